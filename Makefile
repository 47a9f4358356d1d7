# Needs only make and Python 3.11 or newer. Each target installs what it uses.

PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin
PEERS := .venv-benchmarks
# Without compiled bytecode, the first run spends longer on imports than on models.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: run test test-slow test-all lint benchmarks

run: .venv/runtime.done .venv/kernels.done
	$(BIN)/recsys run $(ARGS)
	@command -v recsys >/dev/null || echo 'For these commands, first: . $(BIN)/activate' >&2

test: .venv/dev.done .venv/kernels.done
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: .venv/dev.done .venv/kernels.done
	$(PYTEST) -m slow $(ARGS)

test-all: test test-slow

lint: .venv/dev.done
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(PEERS)/benchmarks.done .venv/kernels.done
	$(PEERS)/bin/python -m benchmarks $(ARGS)

$(BIN)/uv:
	$(or $(PYTHON),$(error Install Python 3.11 or newer, or name one: make PYTHON=PATH)) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/runtime.done: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python .venv --editable .
	@touch $@

.venv/dev.done: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python .venv --editable '.[cluster,postgres]' --group dev
	@touch $@

# The peers pin old packages, so they get an environment of their own.
$(PEERS)/benchmarks.done: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(PEERS)
	$(INSTALL) --python $(PEERS) --editable '.[cluster]' --group benchmarks
	@touch $@

# numba sees a change in a kernel's own file, but not in another whose functions it calls.
.venv/kernels.done: $(wildcard recsys/kernels/*.py) | $(BIN)/uv
	find recsys -name '*.nb[ic]' -delete
	@touch $@
