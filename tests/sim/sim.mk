# make simulate   SEEDS=100000 seeds from FIRST=1, optimised; SEED=N tells the story of one
# make coverage   run the tests, and report the branches that they reach

SEEDS ?= 10000
FIRST ?= 1
SIMULATOR := $(filter-out tests/sim/test_%.c tests/sim/simulate.c,$(wildcard tests/sim/*.c))

.PHONY: simulate coverage

$(filter $(BUILD)/san/tests/sim/%,$(TESTS)): $(SIMULATOR:%.c=$(BUILD)/san/%.o)

# The simulator has a request to stop of its own.
$(BUILD)/simulate: $(patsubst %.c,$(BUILD)/obj/%.o,tests/sim/simulate.c $(filter-out %/scene.c,$(SIMULATOR)) \
		$(filter-out src/base/stop.c src/cli/% src/console/%,$(PARTS)))
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LINK)

simulate: $(BUILD)/simulate
	@$< $(if $(SEED),--trace $(SEED),$(SEEDS) $(FIRST))
