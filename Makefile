PYTHON ?= python3.11
VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
KERNELS := $(wildcard $(addprefix src/fastsplit/_kernels/*.,pyx pxd h))

# `make fuzz SEED=N` repeats a run. EXAMPLES is the number for each property.
EXAMPLES ?= 1000
SEED ?= $(shell date +%s)
FUZZ := build/fuzz
# Python's own -fwrapv would hide signed overflow from UBSan.
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-wrapv -fno-omit-frame-pointer -O1 -g1
# Python is not built with ASan, so the runtime is preloaded. Aborting makes pytest name the test.
SANITIZED = LD_PRELOAD=$(shell $(CC) -print-file-name=libasan.so) PYTHONMALLOC=malloc PYTHONPATH=$(CURDIR)/$(FUZZ)/lib \
	ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:malloc_context_size=2 UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
PARSER_TESTS := $(patsubst %,tests/test_%.py,invariant lines codecs damage index index_damage planning limits)

# Each with its package.
BENCH_PROGRAMS := parallel:parallel javac:openjdk-17-jdk-headless \
	bgzip:tabix bzip2:bzip2 gzip:gzip lz4:lz4 pzstd:zstd xz:xz-utils

.PHONY: demo test lint fuzz bench clean

demo: $(VENV)/.built
	$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.test
	$(BIN)/ruff .
	$(BIN)/black --check --quiet .
	$(BIN)/cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy

# A sanitizer reports straight to the descriptor, and would die with it captured.
fuzz: $(VENV)/.test
	FASTSPLIT_CFLAGS='$(SANITIZE)' LDFLAGS='$(SANITIZE)' \
		$(BIN)/python -W ignore setup.py --quiet build --build-base $(FUZZ) --build-lib $(FUZZ)/lib
	$(SANITIZED) FUZZ_EXAMPLES=$(EXAMPLES) $(BIN)/pytest --capture=sys -m hypothesis \
		--hypothesis-profile=fuzz --hypothesis-seed=$(SEED) $(PARSER_TESTS) $(ARGS)

# An installation has its bytecode cached, and start-up is part of some timings.
bench: $(VENV)/.bench
	@for program in $(BENCH_PROGRAMS); do command -v $${program%:*} >/dev/null || \
		echo "$${program%:*} is missing, so its benchmarks will be skipped. Debian has it in $${program#*:}."; done
	$(BIN)/python -m compileall -q src
	$(BIN)/python benchmarks/run.py $(ARGS)

clean:
	rm -rf $(VENV) build dist src/*.egg-info src/fastsplit/_kernels/*.so

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.built: pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# The extra that the file is named after.
$(VENV)/.test $(VENV)/.bench: $(VENV)/.%: pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ $(VENV)/.built
