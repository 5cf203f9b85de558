# make simulate          SEEDS seeds from FIRST on, optimised; SEED=N tells the story of one,
#                        and WITH=word passes over the jobs whose description lacks it
# make simulate-points   a blow at every I/O call of all the small jobs
# make coverage          the branches that the tests reach; ONLY=word picks programs by name

SEEDS ?= 10000
FIRST ?= 1
SIMULATOR := $(filter-out tests/sim/test_%.c tests/sim/simulate.c,$(wildcard tests/sim/*.c))
COVERAGE := $(BUILD)/coverage
COVERAGE_GOAL := 90

.PHONY: simulate simulate-points coverage coverage-report

$(filter $(BUILD)/san/tests/sim/%,$(TESTS)): $(SIMULATOR:%.c=$(BUILD)/san/%.o)

$(filter $(BUILD)/san/tests/sim/%,$(TESTS)) $(BUILD)/simulate: LINK += -Wl,--wrap=machine_start

# The simulator has a request to stop and an examiner of its own.
$(BUILD)/simulate: $(patsubst %.c,$(BUILD)/obj/%.o,tests/sim/simulate.c \
		$(filter-out %/scene.c src/base/stop.c src/content/examiner.c src/cli/% src/console/%,\
		$(SIMULATOR) $(PARTS)))
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LINK)

simulate: $(BUILD)/simulate
	@$< $(if $(SEED),--trace $(SEED),$(SEEDS) $(FIRST) '$(WITH)')

simulate-points: $(BUILD)/simulate
	@$< --points

coverage:
	@packaging/install-packages.sh build demo test coverage
	@mkdir -p $(COVERAGE) && find $(COVERAGE) -name '*.gcda' -delete
	@$(MAKE) run-tests BUILD=$(COVERAGE) \
		SANITIZE='-O0 --coverage -fprofile-update=atomic -fsanitize=leak'
	@$(MAKE) coverage-report

coverage-report:
	@gcovr --root . --filter src/ --branches --txt $(COVERAGE)/branches.txt \
		--html-details $(COVERAGE)/index.html --json $(COVERAGE)/all.json $(COVERAGE)/san/src
	@status=0; for folder in core ledger pickup deliver store; do printf 'src/%-8s' $$folder; \
		gcovr --root . --add-tracefile $(COVERAGE)/all.json --filter src/$$folder/ --print-summary \
		--fail-under-branch $(COVERAGE_GOAL) --output $(COVERAGE)/$$folder.txt \
		>$(COVERAGE)/summary || status=1; \
		grep branches $(COVERAGE)/summary; done; \
		echo "By file: $(COVERAGE)/branches.txt and index.html"; exit $$status
