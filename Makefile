PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint generated benchmarks clean

demo: $(VENV)/.runtime
	$(BIN)/hetric-emulator demo

# Kernels are compiled first, once, so that parallel tests do not each compile them.
test: $(VENV)/.test
	$(BIN)/python scripts/compile_kernels.py
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generated: $(VENV)/.runtime
	PYTHON=$(PYTHON) scripts/stubs
	$(BIN)/python scripts/reference.py
	$(BIN)/python scripts/chart_schema.py

benchmarks: $(VENV)/.test
	$(BIN)/python benchmarks/slot_loop.py
	$(BIN)/python benchmarks/round_trip.py
	$(BIN)/python benchmarks/many_networks.py
	$(BIN)/python benchmarks/scaling.py

clean:
	rm -rf $(VENV) .tools examples/*/build hetric-report.html

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[test]'
	touch $@ $(VENV)/.runtime

$(VENV)/.lint: $(VENV)/.test
	$(BIN)/python -m pip install --quiet --editable '.[test,lint]'
	touch $@
