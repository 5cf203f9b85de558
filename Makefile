BUILD ?= build
VERSION := 0.1.0
LIBRARIES := libssh2 sqlite3 libxml-2.0 libxslt libexslt libcurl libcrypto libpcre2-8 jansson inih \
	libmicrohttpd

MAKEFLAGS += -j$(shell nproc) --no-builtin-rules
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wundef -Wwrite-strings
HARDEN := -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection -fPIE
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
COMPILE := -std=c11 -pthread -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DEOIO_VERSION='"$(VERSION)"' \
	-Iinclude $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
LINK := -pthread -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES))

SOURCES := $(wildcard src/*/*.c)
PARTS := $(filter-out src/cli/main.c,$(SOURCES))
SUPPORT := $(wildcard tests/support/*.c)
TESTS := $(patsubst %.c,$(BUILD)/san/%,$(wildcard tests/*/test_*.c))

.PHONY: all test clean
.SECONDARY:

all: $(BUILD)/eoio

$(BUILD)/eoio: $(SOURCES:%.c=$(BUILD)/obj/%.o)
	$(CC) $(CFLAGS) $(LDFLAGS) -pie -Wl,-z,relro,-z,now -o $@ $^ $(LINK)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(WARNINGS) $(HARDEN) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/san/%.o: %.c
	@mkdir -p $(@D)
	@$(CC) $(COMPILE) -Itests $(if $(filter src/%,$<),$(WARNINGS),-Wall -Wextra) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/san/libeoio.a: $(PARTS:%.c=$(BUILD)/san/%.o)
	@rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/san/libsupport.a: $(SUPPORT:%.c=$(BUILD)/san/%.o)
	@rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/san/eoio: $(BUILD)/san/src/cli/main.o $(BUILD)/san/libeoio.a
	@$(CC) $(SANITIZE) -o $@ $^ $(LINK)

$(TESTS): %: %.o $(BUILD)/san/libsupport.a $(BUILD)/san/libeoio.a
	@$(CC) $(SANITIZE) -o $@ $^ $(LINK) -lcmocka

test: $(TESTS) $(BUILD)/san/eoio
	for t in $(TESTS); do EOIO=$(abspath $(BUILD)/san/eoio) $$t || exit 1; done

clean:
	rm -rf $(BUILD)

-include $(wildcard src/*/*.mk tests/*/*.mk)
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
