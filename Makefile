PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo sandbox test lint bench crds chromium

demo: .venv/sandbox-installed
	$(BIN)/muster sandbox --demo

sandbox: .venv/sandbox-installed
	$(BIN)/muster sandbox

test: lint chromium
	tests/fetch-promtool
	$(BIN)/pytest -n 3 --dist worksteal

# The dashboard's tests drive it.
chromium:
	@command -v chromium >/dev/null || { \
	  echo "Installing chromium with apt-get."; \
	  apt="env DEBIAN_FRONTEND=noninteractive apt-get -qq"; [ "$$(id -u)" = 0 ] || apt="sudo -n $$apt"; \
	  $$apt update; $$apt install --yes --no-install-recommends chromium >/dev/null; \
	  command -v chromium >/dev/null; \
	} || { echo "The tests need chromium on PATH. Install it (Debian: sudo apt-get install chromium)." >&2; exit 1; }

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
