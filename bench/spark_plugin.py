"""Plays the same arrivals on a real Spark under its own orders and under the plug-in, and predicts
each run from the log of the FAIR one.

Needs PySpark and a JDK. Spark listens on loopback only. Runs that FOLDER already holds are kept.
"""

import argparse
import json
import math
import multiprocessing
import os
import random
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import local_spark
import matplotlib.figure
import numpy as np
from spark_replay import make_queries

import dagpool
from dagpool._evaluation.outcomes import Estimate
from dagpool._workloads.find import load_workload

LOAD = 0.8
FIRST_SEED = 11  # Lower ones have guided changes to the plug-in.
MEAN_WORK_MS = 15_000  # TPC-H's jobs are shrunk to this, and to a twelfth of their tasks.


class Run(NamedTuple):
    scheduler: str
    knowledge: str | None = None  # A run of the plug-in has this.
    users: int = 0


class Setting(NamedTuple):
    slots: int
    runs: dict[str, Run]


_RUNS = {
    "FIFO": Run("fifo"),
    "FAIR": Run("fair"),
    "a pool each": Run("fair-pools"),
    "least-left, history": Run("least-left", "history"),
    "least-left, none": Run("least-left", "driver"),
    "pretrained-spark, history": Run("pretrained-spark", "history"),
}
SLEEPING = Setting(16, _RUNS)
COMPUTING = Setting(
    os.cpu_count() or 1,
    {name: _RUNS[name] for name in ("FIFO", "FAIR", "least-left, history")}
    | {"four users' pools": Run("fair-pools", None, 4)}
    | {"least-left across them": Run("least-left", "history", 4)},
)
_COMPUTING_QUERIES = (
    "SELECT item, sum(price), count(*) FROM sales WHERE day % 7 < 5 GROUP BY 1 ORDER BY 2 LIMIT 9",
    "SELECT region, avg(price) FROM sales JOIN buyers USING (buyer) GROUP BY 1",
    "SELECT day, count(DISTINCT buyer) FROM sales GROUP BY 1",
    """SELECT sum(place) FROM
       (SELECT rank() OVER (PARTITION BY buyer ORDER BY price) AS place FROM sales)""",
    """SELECT region, max(total) FROM buyers
       JOIN (SELECT buyer, sum(price) AS total FROM sales GROUP BY 1) USING (buyer) GROUP BY 1""",
)


def computing_queries() -> list[str]:
    """Returns joins, aggregates and windows over made-up sales, at four sizes each."""
    columns = {"buyer": "{buyers}", "item": 5000, "day": 365, "price": 10_000}
    drawn = ", ".join(
        f"pmod(hash(id, '{name}'), {most}) AS {name}" for name, most in columns.items()
    )
    tables = (
        f"WITH sales AS (SELECT {drawn} FROM range(0, {{rows}}, 1, {{tasks}})), "
        "buyers AS (SELECT id AS buyer, id % 25 AS region FROM range(0, {buyers}, 1, 2)) "
    )
    return [
        tables.format(rows=50_000 * size, buyers=5000 * size, tasks=max(size // 2, 2)) + query
        for size in (1, 4, 16, 64)
        for query in _COMPUTING_QUERIES
    ]


def sleeping_dags() -> list[str]:
    """Returns TPC-H's templates, as SleepingDag.java takes them."""
    workload = load_workload("tpch")
    stages, edges = workload.stages(), workload.edges()
    dags = []
    for dag in range(workload.num_templates):
        lines, rows = [], np.flatnonzero(stages["dag"] == dag)
        for row in rows:
            tasks = math.ceil(stages["num_tasks"][row] / 12)
            work = stages["num_tasks"][row] * stages["estimate"][row] / workload.mean_work
            parents = edges[edges[:, 1] == row, 0] - rows[0]
            lines.append(" ".join(map(str, [tasks, round(work * MEAN_WORK_MS / tasks), *parents])))
        dags.append("\n".join(lines))
    return dags


def play(folder: Path, slots: int, run: Run, arrivals: local_spark.Arrivals, name: str) -> None:
    if (logs := folder / name).exists():
        return
    (partial := folder / f"{name}.partial").mkdir(exist_ok=True)
    settings = {
        "spark.driver.extraClassPath": f"{folder}:{folder}/least-left-history/dagpool-spark.jar",
        # With its optimising compiler, a JVM would go on getting faster from run to run.
        "spark.driver.defaultJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
        "spark.plugins": "org.dagpool.spark.DagpoolPlugin" if run.knowledge else "",
        "spark.dagpool.folder": f"{folder}/{run.scheduler}-{run.knowledge}",
        "spark.dagpool.shareWindow": "60s",
        "spark.log.level": "WARN",
    }
    local_spark.play(
        arrivals, run.scheduler, slots, partial, ahead=2, more=settings, users=run.users
    )
    partial.rename(logs)


def deploy(folder: Path, run: Run) -> None:
    if run.knowledge and not (output := folder / f"{run.scheduler}-{run.knowledge}").exists():
        history = ["--history", str(folder / "history")] * (run.knowledge == "history")
        command = [sys.executable, "-m", "dagpool", "deploy", run.scheduler, "-o", str(output)]
        subprocess.run(command + history, check=True)


def play_seed(
    folder: Path, setting: Setting, queries: list[str], count: int, gap: float, seed: int
) -> None:
    """The runs take turns at coming first, in case the JVM has not quite warmed up."""
    rng = random.Random(seed)
    times = np.cumsum([0, *(rng.expovariate(1 / gap) for _ in range(count - 1))]).tolist()
    arrivals = [(at, rng.choice(queries)) for at in times]
    slots, runs = setting.slots, list(setting.runs.values())
    play(
        folder,
        slots,
        Run("fair"),
        [(at / 4, query) for at, query in arrivals[:30]],
        f"{seed}-warm-up",
    )
    for turn in range(len(runs)):
        index = (seed + turn) % len(runs)
        play(folder, slots, runs[index], arrivals, f"{seed}-{index}")


def measure(folder: Path, runs: list[Run], seed: int, index: int) -> dict[str, Any]:
    run = runs[index]
    content = dagpool.import_workload(folder / f"{seed}-{index}", quiet=True).to_dict()
    took = content["recording"][0]["duration_ms"]
    by_work = sorted(
        content["templates"],
        key=lambda own: sum(sum(each["recorded_ms"]) for each in own["stages"]),
    )
    fair_log = (
        folder / f"{seed}-{runs.index(Run('fair-pools', None, run.users)) if run.users else 1}"
    )
    history = [folder / "history"] * (run.knowledge == "history")
    replay = dagpool.replay(fair_log, run.scheduler, keep_arrivals=True, history=history)
    return {  # Nothing is predicted from a log that replays badly.
        "seconds": [took[own["name"]] / 1000 for own in by_work],
        "predicted": replay["schedulers"]
        .get(run.scheduler, {})
        .get("mean_job_duration_s", math.nan),
    }


def report(folder: Path, runs: dict[str, Run], seeds: range) -> None:
    results = {
        name: [measure(folder, list(runs.values()), seed, at) for seed in seeds]
        for at, name in enumerate(runs)
    }
    (folder / "results.json").write_text(json.dumps(results))
    seconds = {name: np.array([each["seconds"] for each in own]) for name, own in results.items()}
    fair = seconds["FAIR"].mean(1)
    figure = matplotlib.figure.Figure((10, 4), layout="constrained")
    means, tails = figure.subplots(1, 2)
    print(f"{'':26}   mean  against FAIR    p99  largest tenth  replay's error, and by seed")
    for name, own in seconds.items():
        change = Estimate.of((own.mean(1) - fair) / fair.mean())
        margin = change.interval[1] - change.mean if change.interval else math.nan
        predicted = np.array([each["predicted"] for each in results[name]])
        print(
            f"{name:26}{own.mean():7.2f} {change.mean:+7.1%} ±{margin:5.1%}"
            f"{np.percentile(own, 99):7.1f}{own[:, -(own.shape[1] // 10) :].mean():15.1f}"
            f"{predicted.mean() / own.mean() - 1:+9.1%} ",
            *(f"{error:+.0%}" for error in predicted / own.mean(1) - 1),
        )
        means.barh(name, own.mean(), alpha=0.6)
        means.plot(own.mean(1), [name] * len(own), "k.")
        tails.plot(np.sort(own, None)[::-1], np.arange(1, own.size + 1) / own.size, label=name)
    means.set(xlabel="mean seconds of a query, and each seed's", ylim=means.get_ylim()[::-1])
    tails.set(xlabel="seconds", ylabel="share of the queries that took longer", yscale="log")
    figure.savefig(folder / "results.png", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="for logs and results")
    parser.add_argument("--sql", action="store_true", help="SQL joins instead of TPC-H's DAGs")
    parser.add_argument("--compute", action="store_true", help="SQL that computes, a slot a core")
    parser.add_argument("--queries", type=int, default=60, help="in a run")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--at-once", type=int, default=1, help="seeds that run side by side")
    given = parser.parse_args()

    (folder := given.folder.absolute()).mkdir(exist_ok=True)
    local_spark.compile_java("SleepingDag.java", folder)
    setting = COMPUTING if given.compute else SLEEPING
    if given.compute:
        queries = computing_queries()
    else:
        queries = (
            [text for _, text in make_queries(24, 1, False, 0)] if given.sql else sleeping_dags()
        )

    # Each process has a JVM of its own. The history is a run of every query once.
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(given.at_once, spawn, max_tasks_per_child=1) as processes:
        once = [
            (index * (3.0 if given.compute else 1.0), query) for index, query in enumerate(queries)
        ]
        processes.submit(play, folder, setting.slots, Run("fifo"), once, "history").result()
        for run in setting.runs.values():
            deploy(folder, run)
        history = json.loads((folder / "least-left-history/history.json").read_text())
        gap = history["mean_work_ms"] / 1000 / setting.slots / LOAD
        seeds = range(FIRST_SEED, FIRST_SEED + given.seeds)
        plays = [
            processes.submit(play_seed, folder, setting, queries, given.queries, gap, s)
            for s in seeds
        ]
        for each in plays:
            each.result()
    report(folder, setting.runs, seeds)


if __name__ == "__main__":
    main()
