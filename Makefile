PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
LOWEST := $(VENV)/lowest/.installed

.PHONY: setup setup-lowest bytecode demo test test-lowest lint gate bench

setup: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# Under PYTHONDONTWRITEBYTECODE, every worker process would compile the source again.
bytecode: $(READY)
	$(BIN)/python -m compileall -q verifier constructions encodings

demo: $(READY)
	rm -rf reports/runs/demo
	$(BIN)/relucert certify iris --out reports/runs/demo
	$(BIN)/relucert check reports/runs/demo

test: bytecode
	$(BIN)/pytest --numprocesses auto --quiet

setup-lowest: $(LOWEST)

$(LOWEST): $(READY)
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --seed --python $(BIN)/python $(VENV)/lowest
	$(BIN)/uv pip install --quiet --python $(VENV)/lowest --resolution lowest-direct \
		--compile-bytecode --editable ".[dev]"
	touch $@

# The same tests, on the lowest version of each library that pyproject.toml allows.
test-lowest: bytecode $(LOWEST)
	$(VENV)/lowest/bin/pytest --numprocesses auto --quiet $(TESTS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gate: bytecode
	$(BIN)/relucert gate
	$(BIN)/relucert gate reports/gate-zoo.toml

bench: bytecode
	$(BIN)/python benchmarks/run.py $(BENCH)
