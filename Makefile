BIN := .venv/bin
# uv selects the interpreter in .python-version, and downloads it if it is missing.
UV := $(or $(shell command -v uv),.tools/bin/uv)
INSTALL := $(UV) pip install --quiet --python $(BIN)/python --compile-bytecode
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --durations 10
TOOL_REQUIREMENTS := $(wildcard requirements/tools-*.txt)

.PHONY: run unit test test-generators lint bench lock

run: .venv/runtime
	$(BIN)/crd-openapi serve --demo

unit: .venv/dev
	$(PYTEST) --dist worksteal tests/unit

test: .venv/dev
	$(PYTEST) --ignore tests/generators

test-generators: .venv/tools
	$(PYTEST) tests/generators

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/tools
	$(BIN)/python -m compileall -q aggregator
	$(BIN)/python -m benchmarks $(or $(CRDS),schemas/demo) $(BENCH_FLAGS)

LOCK := $(UV) pip compile --quiet --upgrade --universal --python-version $(shell cat .python-version) --no-header --no-annotate
lock: | $(UV)
	$(LOCK) pyproject.toml --output-file requirements/runtime.txt
	$(LOCK) requirements/dev.in --output-file requirements/dev.txt

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/python -m pip install --quiet --disable-pip-version-check --constraint requirements/dev.txt uv

.venv/interpreter: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv
	touch $@

.venv/runtime: .venv/interpreter pyproject.toml requirements/runtime.txt
	$(INSTALL) --requirement requirements/runtime.txt --editable .
	touch $@

.venv/dev: .venv/runtime requirements/dev.txt
	$(INSTALL) --requirement requirements/dev.txt
	touch $@

.venv/tools: .venv/dev $(TOOL_REQUIREMENTS)
	$(INSTALL) --constraint requirements/runtime.txt $(addprefix --requirement ,$(TOOL_REQUIREMENTS))
	touch $@
