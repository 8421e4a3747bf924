"""Checks an answer of `dagpool size` on a real Spark, or times the search on a made-up log.

The check needs PySpark and a JDK. Its standalone cluster listens on loopback only.
"""

import argparse
import json
import multiprocessing
import os
import random
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import local_spark
import numpy as np
from spark_plugin import sleeping_dags

import dagpool

WORKERS = 4  # More JVMs than this, starting at once, slow each other down on two cores.
AS_RECORDED = {
    "spark.executor.cores": 4,
    "spark.dynamicAllocation.enabled": "true",
    "spark.dynamicAllocation.minExecutors": 1,
    "spark.dynamicAllocation.maxExecutors": WORKERS,
    "spark.dynamicAllocation.executorIdleTimeout": "30s",
    "spark.dynamicAllocation.shuffleTracking.timeout": "30s",
}


def bursts(seed: int) -> local_spark.Arrivals:
    """Returns four bursts of eight queries whose tasks sleep."""
    rng, dags = random.Random(seed), sleeping_dags()
    times = sorted(60 * burst + rng.uniform(0, 15) for burst in range(4) for _ in range(8))
    return [(at - times[0], rng.choice(dags)) for at in times]


def play(folder: Path, name: str, arrivals: local_spark.Arrivals, conf: dict[str, Any]) -> None:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    cluster = {
        "spark.master": f"local-cluster[{WORKERS},4,512]",
        "spark.master.rest.enabled": "false",
        "spark.executor.memory": "512m",
        "spark.locality.wait": "0",
        **{f"spark.{side}.extraClassPath": str(folder) for side in ("driver", "executor")},
    }
    (folder / name).mkdir()
    later = [(at + 15, query) for at, query in arrivals]  # The first executors have started then.
    local_spark.play(later, "fifo", 1, folder / name, 0, cluster | conf)


def check(folder: Path, seconds: float, seed: int) -> None:
    local_spark.compile_java("SleepingDag.java", folder)
    arrivals, target = bursts(seed), f"p95={seconds}s"

    def run(name: str, conf: dict[str, Any]) -> None:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as own_jvm:
            if not (folder / name).exists():
                own_jvm.submit(play, folder, name, arrivals, conf).result()

    def show(name: str, own: dict[str, Any]) -> None:
        print(f"{name:20} p95 {own['seconds']['p95']:6.2f} s, {own['slot_hours']:.3f} slot-hours")

    run("recorded", AS_RECORDED)
    answer = dagpool.size(folder / "recorded", target, max_executors=WORKERS)
    show("recorded", answer["recorded"])
    print(json.dumps(conf := answer["cheapest"]["conf"], indent=2))
    show("predicted", answer["cheapest"])
    run("cheapest", AS_RECORDED | conf)
    show("on Spark", dagpool.size(folder / "cheapest", target, max_executors=1)["recorded"])


def write_log(path: Path, num_tasks: int, seed: int) -> None:
    """Writes queries of two stages, each of which had all the 64 slots that it could take."""
    rng, clock, events = np.random.default_rng(seed), 1_000_000, list[dict[str, Any]]()

    def event(name: str, **fields: Any) -> None:
        named = {key.replace("_", " "): value for key, value in fields.items()}
        events.append({"Event": f"SparkListener{name}", **named})

    for executor in range(16):
        info = {"Total Cores": 4, "Host": f"host{executor}"}
        event("ExecutorAdded", Executor_ID=str(executor), Executor_Info=info, Timestamp=clock)
    for job in range(num_tasks // 50):
        sizes = (first := int(rng.integers(20, 50))), 50 - first
        stages = [
            {"Stage ID": 2 * job + at, "Number of Tasks": size, "Parent IDs": [2 * job] * at}
            for at, size in enumerate(sizes)
        ]
        event("JobStart", Job_ID=job, Submission_Time=clock, Stage_Infos=stages)
        for at, size in enumerate(sizes):
            ends = clock + rng.lognormal(7.5, 0.5, size).astype(int)
            for index, end in enumerate(ends.tolist()):
                task = {"Index": index, "Launch Time": clock, "Finish Time": end}
                task["Executor ID"] = str(index % 16)
                reason = {"Reason": "Success"}
                event("TaskEnd", Stage_ID=2 * job + at, Task_End_Reason=reason, Task_Info=task)
            clock = int(ends.max())
        event("JobEnd", Job_ID=job, Completion_Time=clock, Job_Result={"Result": "JobSucceeded"})
        clock += int(rng.exponential(300_000 if job % 20 == 0 else 1000))
    path.write_text("".join(json.dumps(own) + "\n" for own in events))


def time_search(folder: Path, seed: int) -> None:
    write_log(log := folder / "made-up", 100_000, seed)
    start = time.perf_counter()
    answer = dagpool.size(
        log, "p95=20s", ["fifo", "fair", "fair-pools"], startup="10s", keep_arrivals=True
    )
    print(f"{answer['candidates']:,} candidates in {time.perf_counter() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="for the logs")
    parser.add_argument("--p95", type=float, default=25, help="the target, in seconds")
    parser.add_argument("--time", action="store_true", help="time a search on 100,000 tasks")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    (folder := given.folder.absolute()).mkdir(exist_ok=True)
    time_search(folder, given.seed) if given.time else check(folder, given.p95, given.seed)


if __name__ == "__main__":
    main()
