#!/usr/bin/env bash
# Gathers into .kit/ what `make test-gpu` needs on a machine with no network: the wheels of kit.txt,
# GoogleTest's source, Debian's Google Benchmark, the TPC-H traces and the conformance data. That
# machine must have this one's kind of processor, and one of the Python versions in KIT_PYTHONS.
set -euo pipefail
cd "$(dirname "$0")/../.."

fail() {
  echo "make gpu-kit: $1" >&2
  exit 1
}

shared=${DAGPOOL_SHARED:-../shared}
data=(conformance data/reference data/tpch)
for folder in "${data[@]}"; do
  [ -d "$shared/$folder" ] || fail "$shared/$folder is missing; DAGPOOL_SHARED names another place"
done
dpkg --status libbenchmark-dev libgtest-dev >/dev/null 2>&1 ||
  fail "this needs Debian's libbenchmark-dev and libgtest-dev"

rm -rf .kit
mkdir -p .kit/benchmark .kit/shared/data
cp -r /usr/src/googletest .kit/googletest
{ dpkg --listfiles libbenchmark-dev && ls /usr/lib/*/libbenchmark*.so.*; } | cut -c 2- |
  tar --create --directory / --no-recursion --files-from - | tar --extract --directory .kit/benchmark
for folder in "${data[@]}"; do
  cp -rL --no-preserve=mode "$shared/$folder" ".kit/shared/$folder"
done

platforms=()
for tag in 2014 _2_17 _2_28; do platforms+=(--platform "manylinux${tag}_$(uname -m)"); done
for version in ${KIT_PYTHONS:-3.11 3.12 3.13}; do
  "${PYTHON:-python3}" -m pip download --quiet --no-deps --only-binary=:all: "${platforms[@]}" \
    --python-version "$version" --dest .kit/wheels --requirement tests/gpu/kit.txt
done
du -sh .kit
