PYTHON ?= python3.15
# MLServer, a client in `make test-clients`, requires Python 3.12 or older. Debian 12's is 3.11.
MLSERVER_PYTHON ?= /usr/bin/python3
BIN := .venv/bin
SERVES := .venv/.serves
READY := .venv/.ready
CLIENTS := build/clients

INSTALL := $(BIN)/pip install --quiet --only-binary :all: --constraint constraints.txt --editable

.PHONY: run test test-slow test-clients test-install lint openapi bench

run: $(SERVES)
	$(BIN)/linsep serve $(ARGS)

# Compiled first, since the tests start many servers, which would each compile the kernels, and the bytecode too where
# they may not write it.
test: $(READY)
	$(BIN)/python -m compileall -q service
	$(BIN)/python -m linsep.workers.precompilation
	$(BIN)/pytest -q -m "not slow and not clients" --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-slow: $(READY)
	$(BIN)/pytest -q -m slow $(ARGS)

test-clients: $(READY) $(CLIENTS)/.ready
	$(BIN)/pytest -q -m clients $(ARGS)

test-install: $(READY)
	$(BIN)/pytest -q tests/install/test_packages.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: $(READY)
	$(BIN)/python -m openapi.generate

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

$(SERVES): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(CLIENTS)/.ready: $(addprefix tests/generated/,requirements.txt mlserver.txt package.json)
	$(PYTHON) -m venv $(CLIENTS)/venv
	$(CLIENTS)/venv/bin/pip install --quiet --no-deps --requirement tests/generated/requirements.txt
	$(MLSERVER_PYTHON) -m venv $(CLIENTS)/mlserver
	$(CLIENTS)/mlserver/bin/pip install --quiet --no-deps --requirement tests/generated/mlserver.txt
	cp tests/generated/package.json $(CLIENTS)
	npm install --prefix $(CLIENTS) --engine-strict --no-package-lock --no-audit --no-fund --ignore-scripts
	touch $@

$(READY): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ $(SERVES)
