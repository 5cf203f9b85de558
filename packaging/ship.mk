# `make install`, `make uninstall` and `make deb`.

ROOT = $(DESTDIR)$(PREFIX)
UNITS := $(wildcard jobs/systemd/*)
MANUAL = awk -v version=$(VERSION) -v name=$(basename $(@F)) -v section=$(subst .,,$(suffix $@)) \
	-f packaging/manual.awk

.PHONY: install uninstall deb

$(BUILD)/man/eoio.1: docs/commands.md packaging/manual.awk
	@mkdir -p $(@D)
	@$(MANUAL) -v about='deliver numbered files exactly once and in order' \
		-v also='**eoio-job**(5), and the pages in share/doc/eoio' $< >$@

$(BUILD)/man/eoio-job.5: docs/job-file.md packaging/manual.awk
	@mkdir -p $(@D)
	@$(MANUAL) -v about='the job file of eoio' \
		-v also='**eoio**(1), and the ready jobs in share/eoio/jobs' $< >$@

install: $(BUILD)/eoio $(BUILD)/man/eoio.1 $(BUILD)/man/eoio-job.5
	@install -D -m 755 $(BUILD)/eoio "$(ROOT)/bin/eoio"
	@install -D -m 644 -t "$(ROOT)/share/man/man1" $(BUILD)/man/eoio.1
	@install -D -m 644 -t "$(ROOT)/share/man/man5" $(BUILD)/man/eoio-job.5
	@install -D -m 644 src/cli/completion.bash "$(ROOT)/share/bash-completion/completions/eoio"
	@install -D -m 644 -t "$(ROOT)/lib/systemd/system" $(UNITS)
	@# By kind, so that no key or store of a job that was tried in the checkout goes along.
	@find jobs sample-data -name '*.state' -prune -o -type f -regextype posix-extended \
		-regex '.*\.(ini|cron|rules|py|sh|sql|txt|xml|xsd|xsl|csv|edi|service|timer)' -print | \
		while read -r file; do install -D -m $$(test -x "$$file" && echo 755 || echo 644) \
		"$$file" "$(ROOT)/share/eoio/$$file" || exit; done
	@find $(wildcard README.md) docs -type f | while read -r file; do \
		install -D -m 644 "$$file" "$(ROOT)/share/doc/eoio/$$file" || exit; done
	@# The pages link to the ready jobs.
	@ln -sfn ../../eoio/jobs "$(ROOT)/share/doc/eoio/jobs"
	@echo "Installed $(ROOT)/bin/eoio"

uninstall:
	cd "$(ROOT)" && rm -rf bin/eoio share/man/man1/eoio.1 share/man/man5/eoio-job.5 share/eoio \
		share/doc/eoio share/bash-completion/completions/eoio $(UNITS:jobs/systemd/%=lib/systemd/system/%)

deb: $(BUILD)/eoio
	@rm -rf $(BUILD)/deb
	@$(MAKE) install PREFIX=/usr DESTDIR=$(BUILD)/deb/debian/eoio >/dev/null
	@packaging/deb.sh $(BUILD) $(VERSION)
