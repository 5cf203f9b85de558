# make bench [ROWS="near-small far-large"] [RUNS=3] [PEERS="lftp rclone sftp"]
# make bench ROWS=sftp RCLONE=/path/to/a/current/rclone
# make bench ROWS=features [SHRINK=100]
# make bench-audit: the audit commands and the console on a log of a million records
# make soak [FILES=100000]

RUNS ?= 3
PEERS ?= lftp rclone $(if $(RCLONE),rclone-new,sftp)
SHRINK ?= 1
FILES ?= 100000

.PHONY: bench bench-audit soak bench-tools

bench-tools:
	@packaging/install-packages.sh build demo bench
	@$(MAKE) -s all $(BUILD)/delay_proxy

bench: bench-tools
	@/usr/bin/python3 -B tests/bench/bench.py $(BUILD) $(ROWS) --runs $(RUNS) --peers '$(PEERS)' \
		--shrink $(SHRINK)

bench-audit: $(BUILD)/eoio
	@/usr/bin/python3 -B tests/bench/long_log.py $(BUILD)/eoio

soak: bench-tools
	@/usr/bin/python3 -B tests/bench/soak.py $(BUILD) --files $(FILES)

$(BUILD)/delay_proxy: tests/bench/delay_proxy.c
	@mkdir -p $(@D)
	@$(CC) $(COMPILE) $(STRICTNESS) -O2 -o $@ $<
