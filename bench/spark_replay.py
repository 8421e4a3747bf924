"""Runs the same concurrent SQL queries on a local Spark in several ways, and predicts each run's
mean duration from each run's log.

Needs `pip install pyspark` and Java. Spark listens on loopback only.
"""

import argparse
import math
import os
import random
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import local_spark

import dagpool

# Under adaptive execution, each is a chain of Spark jobs, and some joins turn into broadcasts.
QUERIES = (
    "SELECT key % 7, sum(value) FROM a GROUP BY 1",
    "SELECT key % 5, sum(a.value * b.value) FROM a JOIN b USING (key) GROUP BY 1 ORDER BY 1",
    "SELECT count(*) FROM a WHERE value > (SELECT avg(value) FROM b)",
    """SELECT max(total * c.value) FROM c
       JOIN (SELECT key, sum(a.value + b.value) AS total FROM a JOIN b USING (key) GROUP BY key)
       USING (key)""",
)


class Run(NamedTuple):
    scheduler: str
    slots: int

    def __str__(self) -> str:
        return f"{self.scheduler}, {self.slots}"


def _table(rng: random.Random, computes: bool) -> str:
    """Returns a table with one row for each task, which sleeps or hashes to make that row."""
    tasks, ms = rng.choice([2, 4, 8, 16, 48]), rng.choice([150, 300, 600])
    work = f"length(coalesce(reflect('java.lang.Thread', 'sleep', {ms} + id % 5 * 40), ''))"
    if computes:
        tasks = max(tasks // 4, 1)
        hashed = "(sum, each) -> sum + crc32(sha2(repeat(string(each), 10000), 512)) % 10"
        work = f"aggregate(sequence(id, id + {ms * 4}), 0L, {hashed})"
    return f"SELECT id AS key, id + {work} AS value FROM range(0, {tasks}, 1, {tasks})"


def make_queries(count: int, gap: float, computes: bool, seed: int) -> local_spark.Arrivals:
    rng, clock, queries = random.Random(seed), 0.0, []
    for _ in range(count):
        tables = ", ".join(f"{name} AS ({_table(rng, computes)})" for name in "abc")
        queries.append((clock, f"WITH {tables} {rng.choice(QUERIES)}"))
        clock += rng.expovariate(1 / gap)
    return queries


def print_predictions(logs: dict[Run, list[Path]], cores: int | None) -> None:
    """Each figure is a mean over the rounds."""
    means = {
        run: fmean(dagpool.replay(log)["recorded"]["mean_job_duration_s"] for log in own)
        for run, own in logs.items()
    }

    def predict(log: Path, run: Run) -> float:
        result = dagpool.replay(log, run.scheduler, num_executors=run.slots, cores=cores)
        return float(result["schedulers"][run.scheduler]["mean_job_duration_s"])

    print(f"{'scheduler, slots':24}", *(f"{run!s:>16}" for run in logs))
    print(f"{'mean seconds on Spark':24}", *(f"{mean:16.2f}" for mean in means.values()))
    for source, own in logs.items():
        errors = (fmean(predict(log, run) for log in own) / means[run] - 1 for run in logs)
        print(f"{f'from {source}':24}", *(f"{error:+16.1%}" for error in errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=8, help="one run has twice as many")
    parser.add_argument("--queries", type=int, default=40)
    parser.add_argument("--gap", type=float, default=1.7, help="mean seconds between arrivals")
    parser.add_argument("--compute", action="store_true", help="tasks hash instead of sleeping")
    parser.add_argument("--warm-ups", type=int, default=1, help="runs that are thrown away")
    parser.add_argument("--rounds", type=int, default=1, help="how often each run is made")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep-logs", type=Path, metavar="DIR", help="it is read if it exists")
    given = parser.parse_args()

    queries = make_queries(given.queries, given.gap, given.compute, given.seed)
    runs = [Run(name, given.slots) for name in ("fifo", "fair", "fair-pools")]
    runs.append(Run("fifo", 2 * given.slots))
    with tempfile.TemporaryDirectory() as scratch:
        root, rounds = given.keep_logs or Path(scratch, "logs"), range(given.rounds)
        logs = {run: [root / f"{run[0]}-{run[1]}-{at}" for at in rounds] for run in runs}
        # The JVM's compiler takes cores from the tasks for minutes, and less and less. So the first
        # runs are thrown away, and every other round goes backwards.
        turns = [(runs[0], Path(scratch, str(at))) for at in range(given.warm_ups)]
        turns += [(run, logs[run][at]) for at in rounds for run in runs[:: -1 if at % 2 else 1]]
        for run, folder in [] if root.exists() else turns:
            folder.mkdir(parents=True)
            local_spark.play(queries, *run, folder, ahead=math.inf, more={})
        print_predictions(logs, os.cpu_count() if given.compute else None)


if __name__ == "__main__":
    main()
