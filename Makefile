# make run, make test: from a bare checkout. docs/development.md describes the rest.
# The GPU's steps take the Python that is named, else .venv's, else the system's.
GPU_PYTHON := $(firstword $(PYTHON) $(wildcard .venv/bin/python) python3)
PYTHON ?= python3
JOBS ?= $(shell nproc)
BIN := $(CURDIR)/.venv/bin
BUILD := build/dev
WHEEL_BUILD ?= build/wheel
IN_VENV := PATH="$(BIN):$$PATH" CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS)
PIP_INSTALL := $(BIN)/pip install --quiet --no-compile

# The CUDA kernels are built for this machine's GPU (native), for every GPU (all), or not (off).
HAS_GPU := $(shell nvidia-smi --list-gpus 2>/dev/null | grep -c ^GPU)
CUDA ?= $(if $(filter 0,$(HAS_GPU)),off,native)
CUDA_ARGS_off := -DDAGPOOL_CUDA=OFF
CUDA_ARGS_native := -DDAGPOOL_CUDA=AUTO;-DCMAKE_CUDA_ARCHITECTURES=native
CUDA_ARGS_all := -DDAGPOOL_CUDA=ON;-UCMAKE_CUDA_ARCHITECTURES
CUDA_ARGS = $(or $(CUDA_ARGS_$(CUDA)),$(error CUDA must be off, native or all))
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

SOURCES := CMakeLists.txt $(wildcard config/*.yaml) $(shell find cmake host cuda trainers bindings -name '*.[ch]pp' \
	-o -name '*.cu' -o -name '*.cuh' -o -name '*.java' -o -name CMakeLists.txt -o -name '*.cmake')
CXX_FILES = $(shell find host cuda trainers bindings tests bench examples -name '*.[ch]pp' \
	-o -name '*.h' -o -name '*.cu' -o -name '*.cuh' -o -name '*.java')
PYTEST := $(BIN)/pytest --numprocesses $(JOBS) --dist loadfile

.PHONY: run build wheel docs check test test-configure test-build test-library test-wheel test-spark test-gpu \
	gpu-kit bench instructions lint lint-style lint-types format clean

run: build
	$(BIN)/dagpool train -f config/quickstart.yaml

build: $(BUILD)/.installed-$(CUDA)

# The libraries of torch stay outside, because the user's own torch has loaded them.
wheel: .venv/.torch .venv/.wheel
	rm -rf $(WHEEL_BUILD)/dist
	$(IN_VENV) pip wheel --quiet --no-build-isolation --no-deps --wheel-dir $(WHEEL_BUILD)/dist \
		--config-settings build-dir=$(WHEEL_BUILD) .
	$(IN_VENV) auditwheel repair --exclude libtorch_cpu.so --exclude libc10.so --wheel-dir dist \
		$(WHEEL_BUILD)/dist/*.whl

docs: build .venv/.docs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict --quiet

check: test-build
	$(IN_VENV) ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --label-exclude slow
	$(PYTEST) --quiet -m 'not slow and not production'

test: test-build
	$(IN_VENV) ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure
	$(PYTEST)

test-configure: build
	$(IN_VENV) cmake -S . -B $(BUILD) -DDAGPOOL_TESTS=ON -DDAGPOOL_SANITIZER=address --log-level=WARNING

test-build: test-configure .venv/.test
	$(IN_VENV) cmake --build $(BUILD) --target tests

test-library: test-build
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) tests/library.sh $(BIN)/dagpool $(BUILD)/tests/compare

test-wheel: wheel .venv/.test
	tests/wheel.sh $(BIN)/python

test-spark: build .venv/.test .venv/.spark
	$(BIN)/pytest -m production tests/spark

bench: test-build
	@test -d $(BUILD)/bench || { echo "This needs Google Benchmark (libbenchmark-dev)."; exit 1; }
	$(IN_VENV) cmake --build $(BUILD) --target benchmarks
	for program in $(BUILD)/bench/*_bench; do $$program || exit 1; done

instructions: test-configure
	$(IN_VENV) cmake --build $(BUILD) --target fixed_work
	$(BIN)/python bench/instructions.py $(BUILD)

test-gpu:
	$(GPU_PYTHON) tests/gpu/run.py $(STEPS) \
		$(if $(RESULTS),--results "$(RESULTS)") $(if $(PATIENCE),--patience $(PATIENCE))

gpu-kit:
	PYTHON=$(GPU_PYTHON) tests/gpu/make_kit.sh

lint: lint-style lint-types

# These need no build.
lint-style: .venv/.lint
	clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check

lint-types: test-configure .venv/.lint .venv/.test .venv/.docs
	for module in _core _trainer; do $(BIN)/pybind11-stubgen --exit-code -o bindings dagpool.$$module || exit 1; done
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
	$(PIP_INSTALL) 'pip>=25.1'
	$(PIP_INSTALL) --group build
	touch $@

# PyPI's torch brings several GB of CUDA, so without a GPU it is only the second choice.
.venv/.torch: .venv/.ready
	test $(HAS_GPU) = 0 && $(PIP_INSTALL) --retries 0 --timeout 10 --index-url $(TORCH_CPU_INDEX) \
		'torch>=2.11' 2>/dev/null || \
		{ echo "Installing torch with CUDA, which is several GB."; $(PIP_INSTALL) 'torch>=2.11'; }
	touch $@

.venv/.test: .venv/.torch
.venv/.test .venv/.lint .venv/.docs .venv/.wheel .venv/.spark: .venv/.%: .venv/.ready
	$(PIP_INSTALL) --group $*
	touch $@

# Without isolation, so that the extension is built with the very torch that will run it.
$(BUILD)/.installed-$(CUDA): .venv/.torch $(SOURCES)
	@echo "Building dagpool, which takes up to two minutes on two cores without CUDA."
	rm -f $(BUILD)/.installed-*
	$(IN_VENV) $(PIP_INSTALL) --no-build-isolation --config-settings build-dir=$(BUILD) \
		--config-settings 'cmake.args=$(CUDA_ARGS)' --editable .
	touch $@
