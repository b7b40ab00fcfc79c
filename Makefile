PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.ready
	$(BIN)/physrc analyze sample_data/esn.csv

test: .venv/.ready
	$(BIN)/pytest -q -n 2

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The peer asks for Python 3.12, and runs on 3.11 as well.
bench: .venv/.ready
	$(BIN)/python -m pip install -q --group bench
	$(BIN)/python -m pip install -q --ignore-requires-python --no-deps ipc-module==1.0.1
	$(BIN)/python benchmarks/run.py $(TOPICS)

.venv/.ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q "pip>=25.1"
	$(BIN)/python -m pip install -q -e ".[all]" --group dev
	touch $@
