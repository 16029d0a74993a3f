PYTHON ?= python3
BIN := .venv/bin
# A process for each core, so BLAS gets one thread. Whole files go to a process, as their tests share fixtures.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n logical --maxprocesses 4 --dist loadfile

# Compiling only what is imported, and only once, is far quicker than compiling all that is installed.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint docs

demo: .venv/core
	$(BIN)/python examples/quickstart.py

test: .venv/dev
	$(PYTEST) -m "not slow"

test-all: .venv/dev
	$(PYTEST)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# The manual starts at .site/index.html.
docs: .venv/dev
	$(BIN)/mkdocs build --strict

.venv/core: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q --no-compile -e .
	rm -rf symciper.egg-info
	touch $@

.venv/dev: .venv/core
	$(BIN)/python -m pip install -q --no-compile -e ".[dev]"
	rm -rf symciper.egg-info
	touch $@
