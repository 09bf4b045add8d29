PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.runtime
	$(BIN)/python cli.py discover examples/deployments.csv

test: .venv/.test
	$(BIN)/python -m pytest -q -n auto --dist loadgroup

# mypy names a package after its folder, so it reads the source through a link called rulevault.
lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/source && ln -sfn ../.. .venv/source/rulevault
	cd .venv/source && ../bin/mypy --config-file rulevault/pyproject.toml -p rulevault

bench: .venv/.bench
	$(BIN)/python bench/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	$(BIN)/python -m compileall -q -x '\.venv|tests' .
	touch $@

.venv/.test .venv/.bench: .venv/.%: .venv/.runtime
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@
