PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo lab test test-slow lint format bench pins

demo: .venv/.installed
	@$(BIN)/mobex run params/demo.yml

lab: .venv/.installed
	$(BIN)/jupyter lab --LabApp.default_url=/lab/tree/notebooks

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-slow: .venv/.installed-test .venv/.installed-bench
	$(BIN)/pytest -m slow --numprocesses 2 -rP

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Also brings each notebook's unedited twin up to date, and clears its outputs.
PAIR := $(BIN)/python -c 'from mobex.workbook.notebooks import pair_up; pair_up()'
format: .venv/.installed-test
	$(PAIR)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(PAIR)
	$(BIN)/jupyter nbconvert --log-level WARN --clear-output notebooks/*.ipynb

bench: .venv/.installed-bench
	$(BIN)/python benchmarks/run.py $(PARTS)

# Needs uv. One file pins every supported Python and platform.
pins:
	uv pip compile pyproject.toml --all-extras --universal --upgrade --python $(PYTHON) \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@ .venv/.installed
