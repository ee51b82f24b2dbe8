# Every target does its own set-up, in .venv. It needs only Python 3.11 or later.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt

.PHONY: help demo test test-long lint

help:
	@echo "make demo       serve the DAGs in examples/ on http://localhost:8080 (or on PORT)"
	@echo "make test       run the tests (pass pytest arguments in ARGS)"
	@echo "make test-long  run the slow tests"
	@echo "make lint       check style, types and imports (needs Node.js)"

# The demo keeps to its own DAGs and store, whatever the shell has set for another project.
demo: .venv/has-examples
	AIRFLOW_HOME="$(CURDIR)/examples" TIDEWHEEL_DAGS_FOLDER=dags TIDEWHEEL_EXECUTOR=LocalExecutor \
		exec env -u TIDEWHEEL_DATABASE_URL -u TIDEWHEEL_HOME \
		$(BIN)/tidewheel standalone $(if $(PORT),--port $(PORT))

test: .venv/has-dev
	$(BIN)/pytest -n 2 -m "not slow" $(ARGS)

test-long: .venv/has-dev
	$(BIN)/pytest -m slow $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	npx --yes --package typescript@5 tsc --project tsconfig.json

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit( \
		"tidewheel needs Python 3.11 or later. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	$(PYTHON) -m venv .venv

.venv/has-examples .venv/has-dev: .venv/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing tidewheel[$*] into .venv"
	$(INSTALL) --quiet --editable ".[$*]"
	@touch $@
