PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-all lint crds lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements/dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements/dev.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -r requirements/dev.txt -e .
	touch $@

demo: $(INSTALLED)
	$(BIN)/tidegate demo

test: $(INSTALLED)
	$(BIN)/pytest -m "not heavy"

test-all: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

crds: $(INSTALLED)
	$(BIN)/python -m controller.cli.write_crds manifests/crds

lock: $(INSTALLED)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra sklearn --extra xgboost --extra storage --group dev pyproject.toml -o requirements/dev.txt
