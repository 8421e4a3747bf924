# make run, make test: from a bare checkout. docs/development.md describes the rest.
# The GPU's steps take the Python that is named, else .venv's, else the system's.
GPU_PYTHON := $(firstword $(PYTHON) $(wildcard .venv/bin/python) python3)
PYTHON ?= python3
JOBS ?= $(shell nproc)
BIN := $(CURDIR)/.venv/bin
BUILD := build/dev
IN_VENV := PATH="$(BIN):$$PATH"

SOURCES := CMakeLists.txt $(shell find cmake host cuda trainers bindings -name '*.[ch]pp' \
	-o -name '*.cu' -o -name '*.cuh' -o -name '*.java' -o -name CMakeLists.txt -o -name '*.cmake')
CXX_FILES = $(shell find host cuda trainers bindings tests bench examples -name '*.[ch]pp' \
	-o -name '*.h' -o -name '*.cu' -o -name '*.cuh' -o -name '*.java')
PYTEST := $(BIN)/pytest --numprocesses $(JOBS) --dist loadfile

.PHONY: run build check test test-build test-library test-gpu gpu-kit bench instructions lint \
	format clean

run: build
	$(BIN)/dagpool train -f config/quickstart.yaml

build: $(BUILD)/.installed

check: test-build
	$(IN_VENV) ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --label-exclude slow
	$(PYTEST) --quiet -m 'not slow'

test: test-build
	$(IN_VENV) ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure
	$(PYTEST)

test-build: build .venv/.test
	$(IN_VENV) cmake -S . -B $(BUILD) -DDAGPOOL_TESTS=ON -DDAGPOOL_SANITIZERS=ON --log-level=WARNING
	$(IN_VENV) cmake --build $(BUILD) --parallel $(JOBS) --target tests

test-library: test-build
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) tests/library.sh $(BIN)/dagpool $(BUILD)/tests/compare

bench: test-build
	@test -d $(BUILD)/bench || { echo "This needs Google Benchmark (libbenchmark-dev)."; exit 1; }
	for program in $(BUILD)/bench/*_bench; do $$program || exit 1; done

instructions: test-build
	$(BIN)/python bench/instructions.py $(BUILD)

test-gpu:
	$(GPU_PYTHON) tests/gpu/run.py $(STEPS) \
		$(if $(RESULTS),--results "$(RESULTS)") $(if $(PATIENCE),--patience $(PATIENCE))

gpu-kit:
	PYTHON=$(GPU_PYTHON) tests/gpu/make_kit.sh

lint: test-build .venv/.lint
	clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tests/tidy.py $(BUILD) $(JOBS)

format: .venv/.lint
	clang-format -i $(CXX_FILES)
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

clean:
	rm -rf build

.venv/.ready: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --group build
	touch $@

.venv/.test .venv/.lint: .venv/.%: .venv/.ready
	$(BIN)/pip install --quiet --group $*
	touch $@

# Without isolation, so that the extension is built with the very torch that will run it.
$(BUILD)/.installed: .venv/.ready $(SOURCES)
	@echo "Building dagpool; the first time takes a few minutes."
	$(IN_VENV) CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) pip install --quiet --no-build-isolation \
		--config-settings build-dir=$(BUILD) --editable .
	touch $@
