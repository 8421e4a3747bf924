#!/usr/bin/env bash
# Gathers into .kit/ what `make test-gpu` needs on a machine with no network, beyond torch and the
# build tools: GoogleTest's source, Debian's Google Benchmark, a few small Python packages, and the
# conformance data.
set -euo pipefail
cd "$(dirname "$0")/../.."

rm -rf .kit
mkdir .kit
if [ -d /usr/src/googletest ]; then
  cp -r /usr/src/googletest .kit/googletest
else
  git clone --quiet --depth 1 --branch v1.17.0 https://github.com/google/googletest.git .kit/googletest
fi
if files=$(dpkg --listfiles libbenchmark-dev 2>/dev/null); then
  mkdir .kit/benchmark
  # shellcheck disable=SC2086
  find $files /usr/lib/*/libbenchmark*.so.* -maxdepth 0 ! -type d -exec cp -a --parents {} .kit/benchmark \;
fi
# These are pure Python, so they suit any version of it.
"${PYTHON:-python3}" -m pip install --quiet --no-deps --no-compile --target .kit/python \
  gymnasium farama-notifications cloudpickle pooch platformdirs

shared=${DAGPOOL_SHARED:-../shared}
if [ -d "$shared/conformance" ]; then
  mkdir -p .kit/shared/data
  cp -r --no-preserve=mode "$shared"/{conformance,tools} .kit/shared
  cp -r --no-preserve=mode "$shared"/data/{reference,tpch} .kit/shared/data
fi
du -sh .kit
