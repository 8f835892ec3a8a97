PYTHON ?= python3
VENV   ?= .venv
BIN    := $(VENV)/bin
NODE_MODULES := tests/plugin_client/node_modules tests/clients/node_modules

.PHONY: run test test-all test-slow lint install-check fuzz

run: $(VENV)/.run
	@$(BIN)/memdeck $(ARGS)

# The quick tests cover every area, and need nothing but Python.
test: $(VENV)/.dev
	$(BIN)/pytest -n auto -m 'not slow' $(ARGS)

test-all: test test-slow

test-slow: $(VENV)/.dev $(if $(shell command -v npm),$(NODE_MODULES))
	$(BIN)/pytest -n auto -m slow $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

install-check: $(VENV)/.dev
	PATH="$$PATH:$(abspath $(BIN))" PYTHON=$(PYTHON) .ci/install

fuzz: $(VENV)/.dev
	nice $(BIN)/python -m tests.fuzz.run $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "memdeck needs Python 3.11 to 3.14. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[serve,ray,dev]'
	@touch $@ $(VENV)/.run

# The plugin's own LanceDB client, and the real coding agents. Without them their tests are skipped.
%/node_modules: %/package.json
	-cd $* && npm install --no-audit --no-fund && touch node_modules
