PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel benchmarks

demo: .venv/installed
	$(BIN)/leastwrong fit examples/ice_cream.csv -y cones --save .venv/ice_cream.json
	@echo
	$(BIN)/leastwrong predict .venv/ice_cream.json temp=30 --words

test: .venv/installed-test
	$(BIN)/python -m pytest

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.13 ci --error-on-warnings

wheel: .venv/installed
	PYTHON=$(PYTHON) .ci/check-wheel

benchmarks: .venv/installed-benchmarks
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(SUITES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
