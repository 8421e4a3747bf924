"""Runs join queries on a local Spark, imports its log, and replays it under fifo.

Needs `pip install pyspark` and Java. Spark listens on loopback only.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

from pyspark.sql import SparkSession

import dagpool

QUERIES = (
    """SELECT region, sum(price) FROM orders JOIN customers USING (customer) GROUP BY region""",
    """SELECT brand, avg(price * weight) FROM orders JOIN parts USING (part) GROUP BY brand""",
    """SELECT region, brand, count(*) FROM orders JOIN customers USING (customer)
       JOIN parts USING (part) GROUP BY region, brand""",
    """SELECT region, max(spent) FROM customers
       JOIN (SELECT customer, sum(price) AS spent FROM orders GROUP BY customer) USING (customer)
       GROUP BY region""",
    """SELECT count(*) FROM orders a JOIN orders b ON a.id = b.id + 1 WHERE a.price > b.price""",
)


def _tables(rows: int) -> dict[str, str]:
    """Makes tables that are generated as they are read, so the log holds only the queries."""
    few = max(rows // 5, 1)
    return {
        "orders": f"""SELECT id, pmod(hash(id), {few}) AS customer,
            pmod(hash(id, 1), {few}) AS part, pmod(hash(id, 2), 1000) AS price
            FROM range(0, {rows}, 1, 12)""",
        "customers": f"SELECT id AS customer, id % 25 AS region FROM range(0, {few}, 1, 4)",
        "parts": f"""SELECT id AS part, id % 40 AS brand, id % 7 AS weight
            FROM range(0, {few}, 1, 4)""",
    }


def run_spark(folder: Path, slots: int, rows: int, adaptive: bool) -> list[float]:
    """Returns the seconds that each query took for its caller, planning included."""
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": folder.as_uri(),
        "spark.sql.warehouse.dir": (folder / ".warehouse").as_uri(),
        "spark.sql.shuffle.partitions": "16",
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.sql.adaptive.enabled": str(adaptive).lower(),
    }
    spark = SparkSession.builder.master(f"local[{slots}]").config(map=settings).getOrCreate()
    tables = ", ".join(f"{name} AS ({query})" for name, query in _tables(rows).items())
    seconds = []
    for query in QUERIES:
        start = time.perf_counter()
        spark.sql(f"WITH {tables} {query}").collect()
        seconds.append(time.perf_counter() - start)
    spark.stop()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slots", type=int, default=2)
    parser.add_argument("--rows", type=int, default=10_000_000, help="of the largest table")
    parser.add_argument("--no-adaptive", action="store_true", help="without adaptive execution")
    parser.add_argument("--keep-log", type=Path, metavar="DIR", help="a new folder")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        seconds = run_spark(
            Path(folder), arguments.slots, arguments.rows, not arguments.no_adaptive
        )
        workload = dagpool.import_workload(folder)  # This prints the durations in the log.
        if arguments.keep_log:
            shutil.copytree(folder, arguments.keep_log)
    result = dagpool.evaluate("fifo", workload, arrivals="recorded", episodes=1000)
    replayed = result["schedulers"]["fifo"]["mean_job_duration_s"]
    for_caller = sum(seconds) / len(seconds)
    figures = {
        "slots": result["env"]["num_executors"],
        "for_the_caller_s": for_caller,
        "replayed_s": replayed,
        "error_against_the_caller": replayed / for_caller - 1,
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
