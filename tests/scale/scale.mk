# `make bench-audit`: the audit commands and the console on a log of a million records.

.PHONY: bench-audit
bench-audit: $(BUILD)/eoio
	@/usr/bin/python3 tests/scale/long_log.py $(BUILD)/eoio
