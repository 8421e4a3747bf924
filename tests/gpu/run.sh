#!/usr/bin/env bash
# `make test-gpu`: the tests that otherwise run on the emulator, on a real GPU; then
# compute-sanitizer, a short training run and the benchmark. It uses the Python that is there and
# downloads nothing if .kit/ is (see make_kit.sh). With --build-only it stops before it needs a GPU.
set -euo pipefail
cd "$(dirname "$0")/../.."

python=${PYTHON:-$(test -x .venv/bin/python && echo "$PWD/.venv/bin/python" || command -v python3)}
PATH=$(dirname "$python"):$PATH
build=$PWD/build/gpu
options=()
if [ -d .kit ]; then
  options+=("-Ccmake.define.FETCHCONTENT_SOURCE_DIR_GOOGLETEST=$PWD/.kit/googletest")
  export benchmark_ROOT=$PWD/.kit/benchmark/usr
  [ -d .kit/shared ] && export DAGPOOL_SHARED=$PWD/.kit/shared
fi
export PYTHONPATH=$build/site:$PWD/.kit/python PYTHONUNBUFFERED=1 OMP_NUM_THREADS=1
export DAGPOOL_TEST_BUILD=$build/tests DAGPOOL_TEST_GPU=1

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

step "Build"
"$python" -m pip install --quiet --no-index --no-deps --no-build-isolation --upgrade \
  --target "$build/site" -Cbuild-dir="$build" -Cbuild.targets="all;gpu_tests" \
  -Ccmake.define.DAGPOOL_CUDA=ON -Ccmake.define.DAGPOOL_TESTS=ON "${options[@]}" .
"$python" -m dagpool eval --scheduler fair --episodes 2
[ "${1:-}" = --build-only ] && exit

# All the checks run even if one fails: time on a GPU may be scarce.
failed=()
check() {
  step "$1"
  "${@:2}" || failed+=("$1")
}

train() {
  "$python" -m dagpool train -f config/quickstart.yaml --set trainer.device=cuda \
    trainer.num_sequences=64 trainer.num_iterations=60 trainer.max_minutes=1 \
    trainer.artifacts_dir="$build/artifacts" | tee "$build/train.log" &&
    grep -q "with CUDA kernels" "$build/train.log" &&
    grep -q "The best weights.*better than fair" "$build/train.log"
}

gpu_test=$build/tests/trainers_gpu_test
check "Kernels and pipeline" "$gpu_test" --gtest_brief=1
check "Conformance" "$python" -m pytest -q tests/trainers
for tool in memcheck racecheck initcheck synccheck; do
  check "compute-sanitizer $tool" compute-sanitizer --tool "$tool" --error-exitcode 1 \
    "$gpu_test" --gtest_brief=1 --gtest_filter='*Kernels*cuda*:CudaAdvantages*'
done
check "Training" train
check "Benchmark" "$python" -m dagpool bench --device cuda
if [ -d "$build/bench" ]; then
  check "Kernel benchmarks" "$build/bench/cuda_bench"
else
  step "No kernel benchmarks: Google Benchmark was not found"
fi

step "Done"
if [ ${#failed[@]} -gt 0 ]; then
  printf 'Failed: %s\n' "${failed[@]}"
  exit 1
fi
