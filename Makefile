PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# A worker for each core, but few enough for each to have its own PostgreSQL server and copy of torch.
PARALLEL ?= --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo test lint test-lowest test-slim

demo: .venv/.runtime
	$(BIN)/trimemory demo

test: .venv/.dev
	$(BIN)/pytest $(PARALLEL)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The tests, on the lowest version of each dependency that pyproject.toml allows.
# LangGraph's server and OpenTelemetry keep their pins, or pip tries every release of the one against the other.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	sed -n '/^dependencies/,/^dev/p' pyproject.toml | grep -o '"[^"]*>=[^",]*' | sed 's/"//; s/\[.*\]//; s/>=/==/' > .venv-lowest/pins.txt
	grep -E '^(langgraph-api|opentelemetry)' constraints.txt >> .venv-lowest/pins.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/pins.txt --editable '.[dev]'
	.venv-lowest/bin/pytest $(PARALLEL)

# Every command, on the slim package. Without its extras, the environment must stay under 400 MB.
test-slim:
	$(PYTHON) -m venv --clear .venv-slim
	.venv-slim/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt ./slim
	! .venv-slim/bin/pip list --disable-pip-version-check | grep -E '^(torch|transformers) '
	du -sk .venv-slim | awk '{ mb = $$1 * 1024 / 1e6; printf "%d MB\n", mb; exit mb >= 400 }'
	.venv-slim/bin/python tests/start_commands.py
	.venv-slim/bin/pip install --quiet --disable-pip-version-check --constraint constraints.txt './slim[api,console,mcp]'
	.venv-slim/bin/python tests/start_commands.py --servers

.venv/.runtime: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.12")'
	@echo "Installing into .venv. The first time takes a few minutes."
	$(PYTHON) -m venv .venv
	$(PIP) torch
	$(PIP) --editable .
	@touch $@

.venv/.dev: .venv/.runtime
	$(PIP) --editable '.[dev]'
	@touch $@
