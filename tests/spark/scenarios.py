"""What the plug-in's tests run inside Spark: spark-submit scenarios.py RESULTS NAME[=FOLDER]...

Each scenario has an application of its own, and none depends on how fast the machine is: queries
queue up behind a gate, and their tasks report when they began.
"""

import contextlib
import itertools
import json
import os
import shutil
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from pyspark import SparkConf, SparkContext, TaskContext
from pyspark.sql import SparkSession

# By their tasks, `few` looks the smallest. By their work, it is the largest.
QUERIES = {"few": (3, 500), "many": (12, 1), "some": (6, 80)}
SOURCE = "plugin.org.dagpool.spark.DagpoolPlugin"


@contextlib.contextmanager
def application(master="local[1]", **settings):
    settings = {f"spark.{key.replace('_', '.')}": value for key, value in settings.items()}
    sink = "spark.metrics.conf.driver.sink.csv"
    settings[f"{sink}.class"] = "org.apache.spark.metrics.sink.CsvSink"
    settings[f"{sink}.directory"] = "metrics"
    shutil.rmtree("metrics", ignore_errors=True)
    Path("metrics").mkdir()
    # A session's builder would leave its settings behind for the next scenario.
    spark = SparkSession(SparkContext(master, "test", conf=SparkConf().setAll(settings.items())))
    try:
        yield spark
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    finally:
        spark.stop()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def metrics():
    """Returns the plug-in's gauges, as Spark's own sink has written them when it last stopped."""
    files = Path("metrics").glob(f"*.{SOURCE}.*.csv")
    return {
        file.stem.rpartition(".")[2]: float(file.read_text().split()[-1].split(",")[1])
        for file in files
    }


def run_query(spark, name, tasks, milliseconds, pool=None):
    """Returns when each of its tasks ran. The name keeps its plan apart from the others'."""
    spark.sparkContext.setLocalProperty("spark.scheduler.pool", pool)
    rows = spark.sql(
        f"""SELECT '{name}', reflect('java.lang.System', 'nanoTime'),
            reflect('java.lang.Thread', 'sleep', {milliseconds}L)
            FROM range(0, {tasks}, 1, {tasks})"""
    ).collect()
    assert len(rows) == tasks
    return [(int(row[1]), name) for row in rows]


def served(spark, slots=1, pools=None):
    """Queues the queries behind a gate, cancels that, and returns a name for each task in turn."""
    context = spark.sparkContext
    scheduler = context._jsc.sc().taskScheduler()

    def gate():
        context.setJobGroup("gate", "", interruptOnCancel=True)
        run_query(spark, "gate", slots, 600_000)

    with ThreadPoolExecutor(4) as callers:
        closed = callers.submit(gate)
        wait_until(lambda: scheduler.rootPool().runningTasks() == slots)
        calls = []
        for name, size in QUERIES.items():
            calls.append(callers.submit(run_query, spark, name, *size, (pools or {}).get(name)))
            wait_until(lambda: num_task_sets(scheduler.rootPool()) == 1 + len(calls))
        context._jsc.sc().listenerBus().waitUntilEmpty()
        context.cancelJobGroup("gate")
        assert "cancelled" in str(closed.exception())
        return [name for _, name in sorted(itertools.chain(*(call.result() for call in calls)))]


def num_task_sets(pool):
    children = list(pool.schedulableQueue().toArray())
    return sum(num_task_sets(own) if own.schedulableQueue() is not None else 1 for own in children)


def run_job(spark):
    return spark.sparkContext.parallelize(range(4), 2).map(lambda x: (x, x)).groupByKey(3).count()


def record(folder):
    with application(eventLog_enabled="true", eventLog_dir=folder) as spark:
        run_query(spark, "warm", 1, 1)
        for name, size in QUERIES.items():
            run_query(spark, name, *size)
        return {"count": run_job(spark)}


def order(folder, pools=None, **settings):
    with application(dagpool_folder=folder, **settings) as spark:
        return {"served": served(spark, pools=pools)}


def history(folder):
    with application(dagpool_folder=folder) as spark:
        return {"served": served(spark), "count": run_job(spark)}


def learning(folder):
    with application(dagpool_folder=folder) as spark:
        return {"first": served(spark), "served": served(spark)}


def shadow(folder):
    return order(folder, dagpool_shadow="true")


def misspelt(folder):
    return order(folder, dagpool_shadwo="true")


def overdue(folder):
    return order(folder, dagpool_maxWait="0s")


def pools(folder):
    file = Path("pools.xml").absolute()
    file.write_text('<allocations><pool name="own"><minShare>1</minShare></pool></allocations>')
    own = {"few": "own", "many": "made-on-the-spot", "some": "made-on-the-spot"}
    return order(folder, own, scheduler_allocation_file=f"file:{file}")


def exception(folder):
    with application(dagpool_folder=folder) as spark:
        spark.sparkContext.setLocalProperty("spark.sql.execution.root.id", "not a number")
        count = run_job(spark)
        spark.sparkContext.setLocalProperty("spark.sql.execution.root.id", None)
        return {"count": count, "served": served(spark)}


def count_alone(folder):
    with application(dagpool_folder=folder) as spark:
        numbers = spark.sparkContext._jsc.sc().range(0, 10, 1, 2)
        return {"count": numbers.count()}


@contextlib.contextmanager
def standalone_cluster():
    """Yields the master's address and the workers. Two loopback addresses stand for two hosts."""

    def start(role, host, *arguments):
        name = f"org.apache.spark.deploy.{role.lower()}.{role}"
        command = [Path(os.environ["SPARK_HOME"], "bin/spark-class"), name, "--host", host]
        environment = os.environ | {"SPARK_LOCAL_IP": host, "SPARK_DAEMON_JAVA_OPTS": options}
        daemons.append(psutil.Popen([*command, "--webui-port", "0", *arguments], env=environment))
        return daemons[-1]

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    master, daemons = f"spark://127.0.0.1:{port}", []
    options = "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1"
    try:
        own = start("Master", "127.0.0.1", "--port", str(port))
        wait_until(lambda: sum(each.status == "LISTEN" for each in own.net_connections()) > 1)
        room = "--cores", "1", "--memory", "512m"
        hosts = "127.0.0.1", "127.0.0.2"
        yield master, [start("Worker", at, *room, "--work-dir", at, master) for at in hosts]
    finally:
        for daemon in daemons:
            for process in [*daemon.children(recursive=True), daemon]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


def cluster(folder):

    def fail_once(value):
        if TaskContext.get().attemptNumber() == 0:
            raise ValueError("this attempt fails")
        return TaskContext.get().attemptNumber()

    def straggle(value):
        if value == 0 and TaskContext.get().attemptNumber() == 0:
            time.sleep(100)
        return TaskContext.get().attemptNumber()

    settings = {"speculation": "true", "speculation_efficiency_enabled": "false"}
    settings |= {"executor_memory": "512m", "dagpool_folder": folder}
    settings |= {
        "speculation_quantile": "0.5",
        "executor_defaultJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    with standalone_cluster() as (master, workers), application(master, **settings) as spark:
        context = spark.sparkContext
        wait_until(lambda: context._jsc.sc().getExecutorMemoryStatus().size() == 3)
        results = {"served": served(spark, slots=2)}
        results["retried"] = context.parallelize(range(2), 2).map(fail_once).collect()
        results["speculated"] = context.parallelize(range(4), 4).map(straggle).collect()
        shuffled = context.parallelize(range(40), 8).map(lambda x: (x % 4, x)).groupByKey(4)
        shuffled.count()
        for worker in workers:
            worker.children()[0].kill()
        results["after_loss"] = sorted(shuffled.mapValues(sum).values().collect())
        return results


if __name__ == "__main__":
    outcomes = {}
    for name, _, given in (argument.partition("=") for argument in sys.argv[2:]):
        print(f"\nscenario {name}", file=sys.stderr, flush=True)
        outcomes[name] = globals()[name.partition(".")[0]](given) | metrics()
    Path(sys.argv[1]).write_text(json.dumps(outcomes))
