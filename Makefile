PYTHON ?= python3
BIN := .venv/bin
SERVERS := .tools/servers
SLOW_TESTS := tests/browser tests/crash tests/hosts tests/servers
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock

.PHONY: demo test test-slow servers lint docs fuzz bench lock

demo: .venv/installed
	@$(BIN)/sayso demo

# Tests start Sayso hundreds of times, so it is compiled first. They also spend a third of their time waiting
# for other processes, which a worker more than there are cores makes use of.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile $(SLOW_TESTS:%=--ignore %) $(PYTEST_ARGS)

test-slow: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile $(SLOW_TESTS) $(PYTEST_ARGS)

# The real servers that the packs are tested against. They need none of their install scripts.
# The lock lacks the Kubernetes server's builds for other systems, which `npm ci` would refuse.
servers:
	mkdir -p $(SERVERS)
	cp tests/servers/package.json tests/servers/package-lock.json $(SERVERS)
	npm install --prefix $(SERVERS) --ignore-scripts --no-audit --no-fund --loglevel=error
	grep -v '^#' tests/servers/requirements.txt | while read -r pin; do \
		venv=$(SERVERS)/venvs/$${pin%==*}; \
		$(PYTHON) -m venv $$venv && $$venv/bin/python -m pip install --quiet --disable-pip-version-check $$pin || exit; \
	done

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/python docs/generate.py

fuzz: .venv/installed-dev
	@$(INSTALL) atheris
	$(BIN)/python -m tests.fuzz $(FUZZ_ARGS)

bench: .venv/installed-dev benchmarks/peers/.venv/installed
	$(BIN)/python -m compileall -q src
	npm ci --prefix benchmarks/peers --silent
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

lock: | $(BIN)/python
	@$(INSTALL) uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.15 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Sayso needs Python 3.15 or newer. Try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

# Apart from ours, since it needs an older MCP SDK.
benchmarks/peers/.venv/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing Sayso into .venv ..."
	@$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing Sayso and its test tools into .venv ..."
	@$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed
