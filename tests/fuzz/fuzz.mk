# make fuzz [DURATION=60] [FUZZERS="sftp names"]: each fuzzer for that long. What they have learnt,
# and any input that fails, stays in build/fuzz.

DURATION ?= 60
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

.PHONY: fuzz

fuzz:
	@packaging/install-packages.sh build fuzz
	@/usr/bin/python3 -B tests/fuzz/seed.py $(BUILD)/fuzz/corpus
	@$(MAKE) $(FUZZERS:%=run-fuzzer-%)

run-fuzzer-%: $(BUILD)/fuzz/fuzz_%
	@cd $(BUILD)/fuzz && if ./fuzz_$* -max_total_time=$(DURATION) -timeout=20 -max_len=4096 \
		-artifact_prefix=$*- corpus/$* >$*.log 2>&1; then echo "$*: $$(tail -n 1 $*.log)"; \
		else tail -n 40 $*.log; exit 1; fi

$(BUILD)/fuzz/%.o: %.c | libraries
	@mkdir -p $(@D)
	@clang $(COMPILE) -Itests $(filter-out --param=%,$(SANITIZE)) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(BUILD)/fuzz/libeoio.a: $(PARTS:%.c=$(BUILD)/fuzz/%.o)
	@rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/fuzz/fuzz_%: $(BUILD)/fuzz/tests/fuzz/fuzz_%.o $(BUILD)/fuzz/libeoio.a
	@clang $(filter-out --param=%,$(SANITIZE)) -fsanitize=fuzzer -o $@ $^ $(LINK)
