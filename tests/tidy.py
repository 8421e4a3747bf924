"""Runs clang-tidy once on each C++ and CUDA file: tidy.py BUILD_FOLDER JOBS [FILE...].

Files that compile as one are checked as one, which is much quicker. The build compiles most files
several times, and clang-tidy would check each of those. The CUDA files are read as the emulator's
build compiles them.
"""

import json
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Earlier versions also walk through all system headers, which takes three times as long.
CLANG_TIDY = "clang-tidy-22"
GCC_FLAGS_ARE_FINE = [
    f"--extra-arg=-Wno-{name}"
    for name in (
        "unknown-warning-option",
        "ignored-optimization-argument",
        "deprecated-declarations",
    )
]


def sources_of(entry):
    """Returns those of our files that a command compiles."""
    paths = [Path(entry["file"])]
    if paths[0].parent.name == "Unity":
        paths = map(Path, re.findall(r'#include "(.*)"', paths[0].read_text()))
    return {
        own for own in paths if own.is_relative_to(ROOT) and not own.is_relative_to(ROOT / "build")
    }


def main():
    build, jobs, *only = sys.argv[1:]
    commands, covered = {}, set()
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    for entry in sorted(entries, key=lambda entry: -len(sources_of(entry))):
        sources = sources_of(entry) - covered
        is_wanted = not only or any(Path(name).resolve() in sources for name in only)
        if sources and is_wanted and "-x cu" not in entry["command"]:
            commands[entry["file"]] = entry
            covered |= sources

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(int(jobs)) as threads:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(path):
            command = [CLANG_TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy"]
            command += [*GCC_FLAGS_ARE_FINE, "-p", folder, path]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout + result.stderr, flush=True)
            return result.returncode == 0

        results = list(threads.map(passes, commands))
    print(
        f"clang-tidy: {sum(results)} of {len(results)} units are clean, with {len(covered)} files"
    )
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
