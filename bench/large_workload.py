"""Times whole commands on two made-up workloads of 100,000 jobs: large_workload.py [JOBS].

One has a duration for each stage, like an import of Alibaba's trace. The other has one for each
task, like an import of Spark's logs. Both have five stages in a job on average.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

# Such a function draws a stage's `duration_ms`, given its number of tasks.
Durations = Callable[[random.Random, int], object]

COMMANDS = {
    "workload show": "-m dagpool workload show w.json",
    "workload show --json": "-m dagpool workload show w.json --json",
    "eval": "-m dagpool eval --scheduler fair --episodes 2 --workload w.json",
}
PROGRAMS = {
    "Env": "dagpool.Env('w.json').reset(seed=0)",
    "VectorEnv": "dagpool.VectorEnv(64, 'w.json').reset(seed=0)",
    "load and pickle": "pickle.dump(dagpool.Workload.load('w.json'), open('w.pickle', 'wb'))",
    "unpickle": "pickle.load(open('w.pickle', 'rb'))",
}


def for_the_stage(rng: random.Random, _tasks: int) -> object:
    return 1000 * rng.randint(1, 90)


def for_each_task(rng: random.Random, tasks: int) -> object:
    durations = rng.choices(range(100, 3000), k=tasks)
    return {8: {"first": durations[:8], "rest": durations[8:]}}


def write_workload(path: Path, num_jobs: int, durations: Durations) -> None:
    """Writes a job at a time, because a command's peak memory counts from that of this process."""
    rng = random.Random(0)
    with path.open("w") as file:
        file.write('{"templates": [')
        for job in range(num_jobs):
            stages = [
                {
                    "parents": [rng.randrange(stage)] if stage else [],
                    "tasks": tasks,
                    "duration_ms": durations(rng, tasks),
                }
                for stage, tasks in enumerate(
                    rng.choices([1, 2, 4, 8, 16, 40], k=rng.randint(1, 9))
                )
            ]
            text = json.dumps({"name": f"j_{job}", "stages": stages}, separators=(",", ":"))
            file.write(f"{',' if job else ''}\n{text}")
        file.write(f'],\n"arrivals": {[[900 * job, job] for job in range(num_jobs)]}}}')


def measure(label: str, arguments: list[str], folder: str) -> None:
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0:
        sys.exit(f"{label} failed")
    seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6
    print(f"  {label:22} {seconds:5.1f} CPU seconds {peak:6,.0f} MB at the peak", flush=True)


def main() -> None:
    num_jobs = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    for kind, durations in (("stage", for_the_stage), ("task", for_each_task)):
        with tempfile.TemporaryDirectory() as folder:
            write_workload(path := Path(folder, "w.json"), num_jobs, durations)
            size = path.stat().st_size / 1e6
            print(f"{num_jobs:,} jobs with a duration for each {kind}, in {size:.0f} MB:")
            for label, command in COMMANDS.items():
                measure(label, command.split(), folder)
            for label, program in PROGRAMS.items():
                measure(label, ["-c", f"import dagpool, pickle; {program}"], folder)


if __name__ == "__main__":
    main()
