PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
READY := .venv/ready

.PHONY: help run test lint openapi docs

help:
	@echo "make run      serve on 127.0.0.1:$(PORT), and fit the example through the queue (PORT=8001 for another port)"
	@echo "make test     run the tests (ARGS='tests/cli -x' goes to pytest)"
	@echo "make lint     check formatting, types and the direction of imports"
	@echo "make openapi  write openapi.yaml from the code"
	@echo "make docs     write the generated pages, and build the manual in site/"

run: $(READY)
	@exec $(BIN)/python examples/demo.py --port $(PORT) --home .cogdx

test: $(READY)
	$(BIN)/python -m pytest --numprocesses auto --dist loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: $(READY)
	$(BIN)/python -m cogdx_service.cli.write_openapi > openapi.yaml.new && mv openapi.yaml.new openapi.yaml

docs: $(READY)
	$(BIN)/python docs/generate.py
	$(BIN)/mkdocs build --strict

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "cogdx needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	@echo "Installing cogdx and its dependencies in .venv"
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[test,lint,docs]'
	@touch $@
