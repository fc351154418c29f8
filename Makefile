PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint test-lowest

demo: .venv/.runtime
	$(BIN)/trimemory demo

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The tests, on the lowest version of each dependency that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	sed -n '/^dependencies/,/^dev/p' pyproject.toml | grep -o '"[^"]*>=[^",]*' | sed 's/"//; s/\[.*\]//; s/>=/==/' > .venv-lowest/pins.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/pins.txt --editable '.[dev]'
	.venv-lowest/bin/pytest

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
