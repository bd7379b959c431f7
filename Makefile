# Every target sets up what it needs in .venv. Needs Python 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo demos test lint speed timings reference

demo: $(VENV)/.product
	$(BIN)/pacore demo --out results

# Two processes fill two cores, so BLAS's threads would only spin against them.
test demos: export OPENBLAS_NUM_THREADS = 1

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile -m "not demos"

demos: $(VENV)/.dev
	$(BIN)/pytest -n 2 -m demos tests/core/report

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# ONLY=beamformers picks one of tests/speed/time_*.py. The peers get an environment of their own.
speed:
	$(MAKE) timings VENV=.venv-speed

timings: $(VENV)/.peers
	$(BIN)/python -m tests.speed $(ONLY)

reference: $(VENV)/.product
	$(BIN)/python -m pacore.authoring.reference

$(VENV)/.uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	touch $@

INSTALL = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

$(VENV)/.product: pyproject.toml $(VENV)/.uv
	$(INSTALL) --editable .
	touch $@

$(VENV)/.dev: pyproject.toml $(VENV)/.uv
	$(INSTALL) --editable ".[dev]"
	touch $@

$(VENV)/.peers: contrib/pacore-peers/pyproject.toml $(VENV)/.dev
	$(INSTALL) --editable . --editable "contrib/pacore-peers[patato,pymust,ustb,spectral]"
	touch $@
