# Needs only Python 3.11 or later. Each target sets up .venv from uv.lock first.
PYTHON ?= python3
BIN := .venv/bin
SYNC := $(BIN)/uv sync --quiet --frozen --inexact

.PHONY: demo test lint docs bench

demo: .venv/.synced
	$(BIN)/featstore demo demo

# A test process per core, each with one BLAS thread.
test: .venv/.synced
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --dist=loadfile

lint: .venv/.synced
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy featstore cli
	$(BIN)/lint-imports

docs: .venv/.synced
	$(BIN)/python docs/generate.py

bench: .venv/.synced
	$(SYNC) --group bench
	$(BIN)/python benchmarks/suite.py $(TOPICS)

.venv/.synced: pyproject.toml uv.lock
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	$(SYNC) --python $(BIN)/python
	$(BIN)/python -m compileall -q featstore cli
	touch $@
