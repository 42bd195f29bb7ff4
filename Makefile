PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo sandbox test lint bench crds

demo: .venv/sandbox-installed
	$(BIN)/muster sandbox --demo

sandbox: .venv/sandbox-installed
	$(BIN)/muster sandbox

test: lint
	tests/fetch-promtool
	$(BIN)/pytest -n 3 --dist worksteal

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev-installed
	$(BIN)/python -m benchmarks $(ONLY)

crds: .venv/dev-installed
	$(BIN)/python -m muster.api.crds crds

.venv/%-installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
