# Each target makes .venv and installs what it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench peers

demo: .venv/has-base
	$(BIN)/python examples/tour.py

test: .venv/has-dev .venv/has-examples
	$(BIN)/python -m pytest -q -n auto $(ARGS)

lint: .venv/has-dev .venv/has-examples
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# For example: make bench ARGS="streaming --only softmax --quick"
bench: peers .venv/has-examples
	$(BIN)/python -m benchmarks $(ARGS)

# PyTorch, JAX and transformers. Without them, the tests that compare against them are skipped.
peers: .venv/has-bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
