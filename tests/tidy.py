"""Runs clang-tidy once on each C++ and CUDA file: tidy.py BUILD_FOLDER JOBS [FILE...].

The build compiles most files several times, and clang-tidy would check each of those. The CUDA
files are read as the emulator's build compiles them.
"""

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GCC_FLAGS_ARE_FINE = [
    f"--extra-arg=-Wno-{name}"
    for name in ("unknown-warning-option", "ignored-optimization-argument")
]


def main():
    build, jobs, *only = sys.argv[1:]
    commands = {}
    for entry in json.loads(Path(build, "compile_commands.json").read_text()):
        path = Path(entry["file"])
        is_ours = path.is_relative_to(ROOT) and not path.is_relative_to(ROOT / "build")
        if is_ours and "-x cu" not in entry["command"]:
            commands.setdefault(path, entry)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(int(jobs)) as threads:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(path):
            command = ["clang-tidy", "--quiet", *GCC_FLAGS_ARE_FINE, "-p", folder, path]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout + result.stderr, flush=True)
            return result.returncode == 0

        results = list(threads.map(passes, only or commands))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
