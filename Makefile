PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint compare

demo: .venv/has-demo
	$(BIN)/python -m benchmarks.demo

test: .venv/has-dev
	$(BIN)/python -m pytest -q

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

compare: .venv/has-demo
	$(BIN)/python -m benchmarks.compare

# Each marker stands for one installed extra.
.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
