PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest
TESTS ?= -n 2

.PHONY: demo test test-lowest lint docs bench

demo: .venv/.ready
	$(BIN)/physrc analyze sample_data/esn.csv

test: .venv/.ready
	$(BIN)/pytest -q -n 2

# The oldest release of each dependency that pyproject.toml allows, with today's test tools.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install -q uv
	$(LOWEST)/bin/uv pip compile -q --python $(LOWEST) --all-extras --resolution lowest-direct \
		-o $(LOWEST)/lowest.txt pyproject.toml
	$(LOWEST)/bin/uv pip install -q --python $(LOWEST) -c $(LOWEST)/lowest.txt -e ".[all]" --group dev
	$(LOWEST)/bin/pytest -q $(TESTS)

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.ready
	$(BIN)/python -m pip install -q --group docs
	$(BIN)/sphinx-build -q -W --keep-going -E -c docs -d build/doctrees . build/site
	cp build/site/README.html build/site/index.html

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
