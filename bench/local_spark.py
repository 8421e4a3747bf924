"""Runs a real Spark for the other scripts. It needs PySpark and a JDK, and listens on loopback."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyspark
from pyspark.sql import SparkSession

Arrivals = list[tuple[float, str]]  # Each is a time in seconds, and SQL or a DAG that sleeps.

_SETTINGS: dict[str, Any] = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.shuffle.partitions": "8",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.adaptive.autoBroadcastJoinThreshold": "1m",
    "spark.sql.codegen.cache.maxEntries": "10000",
    "spark.dagpool.maxWait": "600s",
}


def compile_java(name: str, folder: Path | str) -> None:
    jars, source = Path(pyspark.__file__).parent / "jars", Path(__file__).with_name(name)
    subprocess.run(["javac", "-cp", f"{jars}/*", "-d", folder, source], check=True)


def start(slots: int, settings: dict[str, Any]) -> Any:
    builder = SparkSession.builder.master(f"local[{slots}]")
    return builder.config(map=_SETTINGS | settings).getOrCreate()


def play(
    arrivals: Arrivals,
    scheduler: str,
    slots: int,
    logs: Path,
    ahead: float,
    more: dict[str, Any],
    users: int = 0,
) -> None:
    """Submits each query at its time, from a thread that plans it `ahead` seconds before.

    With `users`, so many take turns, each in a pool of their own.
    """
    settings = {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": logs.absolute().as_uri(),
        "spark.sql.warehouse.dir": (logs.absolute() / ".warehouse").as_uri(),
        "spark.scheduler.mode": "FIFO" if scheduler == "fifo" else "FAIR",
    }
    spark = start(slots, settings | more)
    context, begin = spark.sparkContext, time.monotonic() + 3

    def call(number: int) -> None:
        arrival, query = arrivals[number]
        if users or scheduler == "fair-pools":
            context.setLocalProperty("spark.scheduler.pool", str(number % (users or len(arrivals))))
        time.sleep(max(begin + arrival - ahead - time.monotonic(), 0))
        plan = spark.sql(query) if query.startswith("WITH") else None
        time.sleep(max(begin + arrival - time.monotonic(), 0))
        if plan is None:
            context._jvm.SleepingDag.run(context._jsc, query)
        else:
            plan.collect()

    with ThreadPoolExecutor(len(arrivals)) as callers:
        list(callers.map(call, range(len(arrivals))))
    spark.stop()
