"""Counts the instructions of a decision in a fixed simulate, rollout and update, with callgrind.

Unlike a time, the count is the same from run to run, so it shows a change of 3% on a busy machine.
It is compared with the counts in instructions.json, which `--record` replaces.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FORMAT = 1
ALLOWED_RISE = 0.03
RECORD = Path(__file__).with_suffix(".json")
KINDS = ("simulate", "rollout", "update")
SIMD = "avx2" if platform.machine() == "x86_64" else "portable"  # valgrind has no AVX-512


def count(program: Path, kind: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profile")
        options = ["--toggle-collect=*counted_work*", f"--callgrind-out-file={profile}", "--quiet"]
        decisions = subprocess.check_output(
            ["valgrind", "--tool=callgrind", *options, program, kind],
            env={**os.environ, "DAGPOOL_SIMD": SIMD},
        )
        [total] = re.findall(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)
    if int(total) == 0:
        sys.exit(f"callgrind found no counted_work in {program}: was it stripped?")
    return round(int(total) / int(decisions))


def compiler_of(build: Path) -> str:
    facts = max(build.glob("CMakeFiles/*/CMakeCXXCompiler.cmake")).read_text()
    return " ".join(re.findall(r'set\(CMAKE_CXX_COMPILER_(?:ID|VERSION) "(.*)"\)', facts))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, with its benchmarks built")
    parser.add_argument("--record", action="store_true", help="save the counts to compare with")
    args = parser.parse_args()
    program = args.build / "bench/fixed_work"
    if not (shutil.which("valgrind") and program.exists()):
        sys.exit(f"This needs valgrind, and {program}, which needs Google Benchmark.")

    built = f"{compiler_of(args.build)}, {SIMD}"
    counts = {kind: count(program, kind) for kind in KINDS}
    if args.record:
        record = {"format": FORMAT, "built": built, "instructions": counts}
        RECORD.write_text(json.dumps(record, indent=2) + "\n")
    recorded = json.loads(RECORD.read_text())

    rises = {kind: counts[kind] / recorded["instructions"][kind] - 1 for kind in KINDS}
    for kind in KINDS:
        print(f"{kind:<10}{counts[kind]:>10,} instructions a decision  {rises[kind]:+.1%}")
    if built != recorded["built"]:
        sys.exit(
            f"The record is of {recorded['built']}, and this build of {built}: "
            "record the commit before your change with this compiler first."
        )
    if max(rises.values()) > ALLOWED_RISE:
        sys.exit(f"That is more than {ALLOWED_RISE:.0%} above the record.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
