# make              build $(BUILD)/cridfs
# make demo         mount the example, and read one path as two users
# make test         run the tests under ASan and UBSan; TESTS='query/*' picks some
# make bench        compare with Polars and DuckDB; ONLY=word picks cases
# make spark        build the Spark connector, $(BUILD)/cridfs-spark.jar
# make test-spark   test it, a cluster and the client recipes; TESTS=cluster picks some
# make bench-spark  compare it with Spark's own CSV reader
# make fuzz         run libFuzzer on each parser for FUZZ_SECONDS; ONLY=name picks some
# make lint         check format, includes, lint and types
# make install      copy the program to $(DESTDIR)$(PREFIX)/bin
# make deb          build a Debian package, $(BUILD)/cridfs_*.deb
# make clean        remove $(BUILD)
#
# All but the first, install and clean first install the packages that they lack.

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O3 -g

ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif
MAKEFLAGS += --no-print-directory --no-builtin-rules

FOLDERS := base expr labels formats index policy gate query filters programs engine deadlines fs cli
SOURCES := $(wildcard $(FOLDERS:=/*.c) $(FOLDERS:=/*/*.c))
LIBRARY_SOURCES := $(filter-out cli/%,$(SOURCES))
TEST_FILES := $(sort $(shell find tests -name '*.c'))
FAULT_SOURCES := $(filter tests/fault/%,$(TEST_FILES))
TEST_SOURCES := $(filter-out tests/bench/% tests/fault/% tests/fuzz/main.c tests/support/mock/%, \
	$(TEST_FILES))
C_FILES := $(SOURCES) $(TEST_FILES)
HEADERS := $(shell find $(FOLDERS) tests -name '*.h')
JAVA_FILES := $(shell find spark/src -name '*.java')

# pkg-config is asked inside the recipes, so after any package has been installed.
MODULES := fuse3 lmdb libxxhash libpcre2-8 yaml-0.1 libsodium zlib libzstd jansson libutf8proc \
	snappy liblz4 yajl libzip expat xlsxwriter libseccomp libsystemd
FLAGS := -std=c11 -D_GNU_SOURCE -Wall -Wextra -I. -pthread $$(pkg-config --cflags $(MODULES))
LIBS := $$(pkg-config --libs $(MODULES)) -lm -pthread
HARDEN := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection -fPIE
HARDEN_LINK := -pie -Wl,-z,relro,-z,now
SANITISE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

# V=1 shows whole commands.
SAY = $(if $(V),,@echo '$(1) $@';)

.PHONY: all packages demo test fuzz bench spark test-spark bench-spark lint install deb clean
.PHONY: have-libraries test-programs lint-format lint-includes lint-tidy lint-scripts lint-types lint-java
.DELETE_ON_ERROR:

all: $(BUILD)/cridfs

packages:
	@scripts/packages build

have-libraries:
	@pkg-config --exists $(MODULES) || \
		{ echo 'Libraries are missing: "make packages" installs them.' >&2; exit 1; }

$(BUILD)/cridfs: $(SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call SAY,link) $(CC) $(CFLAGS) $(HARDEN_LINK) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c | have-libraries
	@mkdir -p $(@D)
	$(call SAY,cc) $(CC) $(FLAGS) $(HARDEN) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

demo: packages
	@$(MAKE) all
	@scripts/as-root scripts/demo $(BUILD)/cridfs

install: all
	install -D -m 755 $(BUILD)/cridfs '$(DESTDIR)$(PREFIX)/bin/cridfs'

deb:
	@scripts/packages build deb
	@$(MAKE) all
	@packaging/build-deb $(BUILD)

clean:
	rm -rf $(BUILD)

# Tests

ASAN := $(BUILD)/asan

test:
	@scripts/packages build test
	@$(MAKE) test-programs
	@scripts/as-root scripts/test $(ASAN) $(if $(TESTS),--filter '$(TESTS)')

test-programs: all $(ASAN)/cridfs $(ASAN)/tests

$(ASAN)/cridfs: $(SOURCES:%.c=$(ASAN)/obj/%.o)
	$(call SAY,link) $(CC) $(SANITISE) $(LDFLAGS) -o $@ $^ $(LIBS)

# The linker sends calls through tests/fault/faults.c: those of a library only if it is static.
WRAPPED = $(shell sed -nE 's/^WRAP[A-Z_]*.([a-z0-9_]+),.*/\1/p' tests/fault/faults.c)
FAULT_LINK = $(WRAPPED:%=-Wl,--wrap=%) \
	-Wl,-Bstatic -llmdb -lpcre2-8 -lyaml -lz -lzstd -lexpat -lcsv -Wl,-Bdynamic

$(ASAN)/tests: $(patsubst %.c,$(ASAN)/obj/%.o,$(LIBRARY_SOURCES) $(TEST_SOURCES) $(FAULT_SOURCES)) \
		| $(ASAN)/mock-host.so
	$(call SAY,link) $(CC) $(SANITISE) $(LDFLAGS) -o $@ $^ $(FAULT_LINK) $(LIBS) -lcriterion

$(ASAN)/mock-host.so: tests/support/mock/host.c
	@mkdir -p $(@D)
	$(call SAY,cc) $(CC) $(FLAGS) -O1 -g -shared -fPIC -o $@ $<

$(ASAN)/obj/%.o: %.c | have-libraries
	@mkdir -p $(@D)
	$(call SAY,cc) $(CC) $(FLAGS) $(CPPFLAGS) $(SANITISE) -MMD -MP -c -o $@ $<

# Fuzzing

FUZZ := $(BUILD)/fuzz
FUZZ_SECONDS ?= 600

fuzz:
	@scripts/packages build fuzz
	@$(MAKE) $(FUZZ)/fuzz
	@scripts/fuzz $(FUZZ) $(FUZZ_SECONDS) $(ONLY)

$(FUZZ)/fuzz: $(patsubst %.c,$(FUZZ)/obj/%.o,$(LIBRARY_SOURCES) $(wildcard tests/fuzz/*targets.c) \
		tests/support/workbook.c tests/fuzz/main.c)
	$(call SAY,link) clang $(SANITISE) -fsanitize=fuzzer -o $@ $^ $(LIBS) -lcsv

$(FUZZ)/obj/%.o: %.c | have-libraries
	@mkdir -p $(@D)
	$(call SAY,cc) clang $(FLAGS) $(SANITISE) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

# Benchmark

bench:
	@scripts/packages build bench
	@$(MAKE) all $(BUILD)/bench/generate
	@scripts/bench $(BUILD) $(ONLY)

$(BUILD)/bench/generate: tests/bench/generate.c
	@mkdir -p $(@D)
	$(call SAY,cc) $(CC) $(FLAGS) $(CFLAGS) -o $@ $<

# Spark

SPARK := $(BUILD)/spark
CLASSES := $(BUILD)/spark-classes
SPARK_JARS = $$($(SPARK)/bin/python -c \
	'from importlib.util import find_spec; print(*find_spec("pyspark").submodule_search_locations)')/jars
JAVAC = javac --release 17 -encoding UTF-8 -proc:none -classpath "$(SPARK_JARS)/*"

spark:
	@scripts/packages java
	@scripts/python-env $(SPARK) pyspark
	@$(MAKE) --silent $(BUILD)/cridfs-spark.jar

$(BUILD)/cridfs-spark.jar: $(shell find spark/src)
	@rm -rf $(CLASSES)
	$(call SAY,javac) $(JAVAC) -d $(CLASSES) $(JAVA_FILES)
	@jar --create --file $@ -C $(CLASSES) . -C spark/src META-INF

test-spark: packages
	@scripts/python-env $(SPARK) pyspark pandas polars duckdb pyarrow openpyxl
	@$(MAKE) all spark
	@scripts/as-root scripts/test-spark $(BUILD) $(TESTS)

bench-spark: packages
	@scripts/python-env $(SPARK) pyspark polars
	@$(MAKE) all spark $(BUILD)/bench/generate
	@PYTHONPATH=tests/spark CRIDFS_JAR=$(abspath $(BUILD))/cridfs-spark.jar \
		$(SPARK)/bin/python -B tests/bench/spark.py $(BUILD)

# Lint

lint:
	@scripts/packages build test lint
	@$(MAKE) --keep-going --output-sync lint-format lint-includes lint-scripts lint-types \
		lint-java lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES) $(HEADERS) $(JAVA_FILES)

lint-includes:
	@scripts/check-includes

lint-scripts:
	shellcheck $$(grep -rlxE '#!/bin/sh|# shellcheck shell=.*' .ci scripts examples spark packaging tests)
	flake8 --max-line-length 100 tests spark

lint-types:
	@$(MAKE) all BUILD=$(BUILD)/strict CFLAGS='$(CFLAGS) -Werror'
	mypy --strict --ignore-missing-imports --cache-dir $(BUILD)/mypy tests/bench tests/spark spark

# -path: the manifests of Spark's own jars name files that it does not ship.
lint-java: spark
	$(call SAY,javac) $(JAVAC) -Xlint:all,-path -Werror -d $(BUILD)/strict/classes $(JAVA_FILES)

lint-tidy: $(C_FILES:%.c=$(BUILD)/tidy/%.ok)

$(BUILD)/tidy/%.ok: %.c $(HEADERS) .clang-tidy
	@mkdir -p $(@D)
	$(call SAY,tidy) clang-tidy --quiet $< -- $(FLAGS) -fno-caret-diagnostics
	@touch $@

-include $(SOURCES:%.c=$(BUILD)/obj/%.d) $(C_FILES:%.c=$(ASAN)/obj/%.d)
-include $(C_FILES:%.c=$(FUZZ)/obj/%.d)
-include tests/races.mk
