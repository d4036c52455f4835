PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check -c constraints.txt

.PHONY: run test kernels lint bench-tools pins

run: .venv/run.installed
	$(BIN)/dualgap serve $(ARGS)

test: kernels
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

# Compile once, so that the processes that the tests start do not each do it.
kernels: .venv/test.installed
	$(BIN)/python -c "from solvers.fit import warm_up; warm_up()"

lint: .venv/test.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-tools: .venv/bench.installed

# Needs uv. It keeps the versions that are pinned already; ARGS=--upgrade moves them.
pins:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dualgap needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/run.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	@touch $@ .venv/run.installed
