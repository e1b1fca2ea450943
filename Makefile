PYTHON ?= python3.11
VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
KERNELS := $(wildcard $(addprefix src/fastsplit/_kernels/*.,pyx pxd h))

.PHONY: demo test lint bench clean

demo: $(VENV)/.built
	$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest

lint: $(VENV)/.test
	$(BIN)/ruff .
	$(BIN)/black --check --quiet .
	$(BIN)/cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy

bench: $(VENV)/.bench
	$(BIN)/pytest benchmarks --benchmark-quiet $(ARGS)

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
