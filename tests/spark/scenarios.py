"""What the plug-in's tests run inside Spark: spark-submit scenarios.py RESULTS NAME[=FOLDER]...

Each scenario has an application of its own, and none depends on how fast the machine is: queries
queue up behind a gate, and Spark numbers their tasks as it launches them. Where the plug-in must
measure one query as longer than another, a latch holds it for longer than the other can have taken.
"""

import contextlib
import json
import os
import shutil
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import psutil
from pyspark import BarrierTaskContext, SparkConf, SparkContext, TaskContext
from pyspark.sql import SparkSession
from pyspark.sql.functions import broadcast, col

# By its tasks, `few` looks the smallest. By its work, the tests make it the largest.
NUM_TASKS = {"few": 3, "many": 12, "some": 6}
RECORDED_TASK_MS = 20
SLEEP = f"'java.lang.Thread', 'sleep', {RECORDED_TASK_MS}L"
HANG_S = 900  # Whatever takes this long has hung.
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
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
        deliver_events(spark)
        for thread in spark._jvm.Thread.getAllStackTraces().keySet().toArray():
            if thread.getName() == "dagpool-report":  # It logs why the plug-in is off.
                thread.join()
    finally:
        spark.stop()


def wait_until(condition):
    deadline = time.monotonic() + HANG_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def deliver_events(spark):
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty(1000 * HANG_S)


def metrics():
    """Returns the plug-in's gauges, as Spark's own sink has written them when it last stopped."""
    files = Path("metrics").glob(f"*.{SOURCE}.*.csv")
    return {
        file.stem.rpartition(".")[2]: float(file.read_text().split()[-1].split(",")[1])
        for file in files
    }


def run_query(spark, name, tasks, call=SLEEP, pool=None):
    """The name keeps its plan apart from the others', and is its job group."""
    spark.sparkContext.setJobGroup(name, "", interruptOnCancel=True)
    spark.sparkContext.setLocalProperty("spark.scheduler.pool", pool)
    query = f"SELECT '{name}', reflect({call}) FROM range(0, {tasks}, 1, {tasks})"
    assert len(spark.sql(query).collect()) == tasks


def latch_of(name, held=1):
    """The query's last tasks wait for a file, and the others find the folder there."""
    file = Path(f"{name}.open").absolute()
    return f"'Latch', 'await', IF(id < {NUM_TASKS[name] - held}, '{file.parent}', '{file}')"


def run_held(spark, name, seconds, held=1):
    """Holds its last tasks for that long, and returns a bound on the time that it took.

    An offer shows the plug-in that they alone are left. The latch stays open for a later run.
    """
    context, tasks, start = spark.sparkContext._jsc.sc(), NUM_TASKS[name], time.monotonic()
    stages = context.taskScheduler().rootPool().schedulableQueue()
    latch = Path(f"{name}.open")
    latch.unlink(missing_ok=True)

    def is_held():
        own = stages.peek()
        return own is not None and (own.tasksSuccessful(), own.runningTasks()) == (
            tasks - held,
            held,
        )

    with ThreadPoolExecutor(1) as caller:
        call = caller.submit(run_query, spark, name, tasks, latch_of(name, held))
        try:
            wait_until(is_held)
            context.schedulerBackend().reviveOffers()
            time.sleep(seconds + 0.05)  # The plug-in rounds each task to whole ms.
        finally:
            latch.touch()
        call.result()
    deliver_events(spark)
    return time.monotonic() - start


def launches(context, name, job=max):
    """Returns Spark's numbers for the first attempts of the tasks in that query's latest job."""
    tracker = context.statusTracker()
    (stage,) = tracker.getJobInfo(job(tracker.getJobIdsForGroup(name))).stageIds
    tasks = context._jsc.sc().statusStore().taskList(stage, 0, 1000)
    return [task.taskId() for task in map(tasks.apply, range(tasks.size())) if task.attempt() == 0]


def queue_behind_gate(spark, slots, *queries):
    """Submits each once the one before it waits, and then cancels the gate that holds them up."""
    context = spark.sparkContext
    scheduler = context._jsc.sc().taskScheduler()
    with ThreadPoolExecutor(4) as callers:
        forever = f"'java.lang.Thread', 'sleep', {1000 * HANG_S}L"
        closed, calls = callers.submit(run_query, spark, "gate", slots, forever), []
        try:
            wait_until(lambda: scheduler.rootPool().runningTasks() == slots)
            for query in queries:
                calls.append(callers.submit(query))
                wait_until(lambda: num_task_sets(scheduler.rootPool()) == 1 + len(calls))
                deliver_events(spark)
        finally:
            context.cancelJobGroup("gate")
        assert "cancelled" in str(closed.exception())
        # A task that was just starting may have missed its interrupt, and would keep its slot.
        is_over = False
        while not is_over:
            is_over = not wait(calls, timeout=5).not_done
            for task in launches(context, "gate"):
                context._jsc.sc().killTaskAttempt(task, True, "the gate is open")
        for call in calls:
            call.result()
    deliver_events(spark)


def served(spark, slots=1, tasks=NUM_TASKS, pools=None, call=lambda name: SLEEP):
    """Returns a name for each task in turn."""
    queries = (
        partial(run_query, spark, name, count, call(name), (pools or {}).get(name))
        for name, count in tasks.items()
    )
    queue_behind_gate(spark, slots, *queries)
    names = {number: name for name in tasks for number in launches(spark.sparkContext, name)}
    return [names[number] for number in sorted(names)]


def only(*names):
    return {name: NUM_TASKS[name] for name in names}


def num_task_sets(pool):
    children = list(pool.schedulableQueue().toArray())
    return sum(num_task_sets(own) if own.schedulableQueue() is not None else 1 for own in children)


def run_job(spark):
    return spark.sparkContext.parallelize(range(4), 2).map(lambda x: (x, x)).groupByKey(3).count()


def record(folder):
    with application(eventLog_enabled="true", eventLog_dir=folder) as spark:
        for name, tasks in NUM_TASKS.items():
            run_query(spark, name, tasks)
        count = run_job(spark)
        write_sales(spark)
        read_sales(spark, "EMEA")
        return {"count": count}


def write_sales(spark):
    for day in range(3):
        sales = spark.sql("SELECT id, IF(id > 0, 'EMEA', 'APAC') AS region FROM range(0, 2, 1, 1)")
        sales.write.parquet(f"sales/day={day}")


def read_sales(spark, *regions):
    """The table lists its files in a job, while the query is being planned."""
    spark.conf.set("spark.sql.sources.parallelPartitionDiscovery.threshold", "1")
    spark.sql(
        "CREATE TABLE sales (id LONG, region STRING, day INT) USING parquet PARTITIONED BY (day) "
        f"LOCATION '{Path('sales').absolute()}'"
    )
    spark.sql("ALTER TABLE sales ADD PARTITION (day=0) PARTITION (day=1) PARTITION (day=2)")
    return len(spark.table("sales").where("day >= 0").where(col("region").isin(*regions)).collect())


def other_texts(folder):
    with application(dagpool_folder=folder) as spark:
        return {"rows": read_sales(spark, "APAC", "LATAM")}


def order(folder, pools=None, **settings):
    with application(dagpool_folder=folder, **settings) as spark:
        return {"served": served(spark, pools=pools)}


def history(folder):
    with application(dagpool_folder=folder) as spark:
        return {"served": served(spark), "count": run_job(spark)}


def model(folder):
    """Only the first pick in a queue is certain, so a second queue has the other two queries.

    If Spark counts a stage's successes late, that keeps its pick after its last launch, and the
    fair order gives out the next slot.
    """
    with application(dagpool_folder=folder) as spark:
        return {"served": served(spark), "pair": served(spark, tasks=only("few", "some"))}


def learning(folder):
    """Each query is held for longer than the one before it took in all, however slow that was."""
    with application(dagpool_folder=folder) as spark:
        # With other numbers in their names, the times of these are replaced, and not averaged in.
        numbered = {f"{name}0": count for name, count in NUM_TASKS.items()}
        first = served(spark, tasks=numbered, call=lambda name: latch_of(name[:-1], held=0))
        took = 0
        for name in "many", "some", "few":
            took = run_held(spark, name, took)
        return {"first": first, "served": served(spark, call=latch_of)}


def learning_beside_another(folder):
    """`few` launches all its tasks at once, and offers go on while they run."""
    with application("local[4]", dagpool_folder=folder) as spark:
        took = run_held(spark, "some", 0, held=3)
        run_held(spark, "few", 4 * took / 3, held=3)  # `some` has had four slots at most.
        return {"served": served(spark, 4, only("few", "some"), call=partial(latch_of, held=3))}


def held_broadcast(folder):
    """The broadcast has more tasks than the other query, so `least-left` would serve it last."""

    def join():
        spark.sparkContext.setJobGroup("join", "")
        assert spark.range(0, 2, 1, 1).join(broadcast(spark.range(0, 20, 1, 20)), "id").collect()

    settings = {"sql_adaptive_enabled": "false", "sql_broadcastTimeout": str(HANG_S)}
    with application(dagpool_folder=folder, **settings) as spark:
        queue_behind_gate(spark, 1, join, partial(run_query, spark, "few", 3))
        context = spark.sparkContext
        return {
            "broadcast": max(launches(context, "join", min)),
            "few": min(launches(context, "few")),
        }


def inherited_root(folder):
    with application(dagpool_folder=folder) as spark:
        spark.range(1).collect()
        deliver_events(spark)
        ended = (
            spark._jsparkSession.sharedState().statusStore().executionsList().head().executionId()
        )

        def run(name, tasks):
            spark.sparkContext.setLocalProperty("spark.sql.execution.root.id", str(ended))
            run_query(spark, name, tasks)

        queue_behind_gate(spark, 1, *(partial(run, *own) for own in NUM_TASKS.items()))
        return {
            "served": sorted(NUM_TASKS, key=lambda name: min(launches(spark.sparkContext, name)))
        }


def site(folder):
    """Returns what is left of the settings in spark-defaults.conf, and of the pools."""
    with application(dagpool_folder=folder, scheduler_mode="FAIR") as spark:
        context = spark.sparkContext._jsc.sc()
        pools = context.getAllPools()
        return {
            "settings": dict(context_settings(spark)),
            "pools": {(own := pools.apply(at)).name(): own.weight() for at in range(pools.size())},
        }


def context_settings(spark):
    return ((each._1(), each._2()) for each in spark.sparkContext._jsc.sc().conf().getAll())


def logged(folder):
    Path("under").mkdir()
    return order(folder, eventLog_enabled="true", eventLog_dir="under")


def two_slots(folder, **settings):
    """Under FIFO, `few` takes both slots. Under FAIR, it would share them."""
    with application("local[2]", dagpool_folder=folder, **settings) as spark:
        return {"served": served(spark, slots=2)}


def shadow(folder):
    return two_slots(folder, dagpool_shadow="true")


def misspelt(folder):
    return two_slots(folder, dagpool_shadwo="true")


def overdue(folder):
    return order(folder, dagpool_maxWait="0s")


def pools(folder):
    file = Path("pools.xml").absolute()
    file.write_text('<allocations><pool name="own"><minShare>1</minShare></pool></allocations>')
    own = {"few": "own", "many": "made-on-the-spot", "some": "made-on-the-spot"}
    return order(folder, own, scheduler_allocation_file=f"file:{file}", scheduler_mode="FAIR")


def across_pools(folder):
    own = {name: name for name in NUM_TASKS}
    return order(folder, own, scheduler_mode="FAIR", dagpool_shareWindow="1h")


def restart(folder):
    """One application learns that `few` is the larger, and the next is asked."""
    settings = {"dagpool_folder": folder, "dagpool_learnt": str(Path("learnt.json").absolute())}
    with application(**settings) as spark:
        run_held(spark, "few", run_held(spark, "some", 0))
    with application(**settings) as spark:
        return {"served": served(spark, tasks=only("few", "some"), call=latch_of)}


def barrier(folder):
    """It needs both slots, and waits among queries that are larger."""

    def meet(_):
        yield len(BarrierTaskContext.get().allGather())

    with application("local[2]", dagpool_folder=folder) as spark:
        context, met = spark.sparkContext, []
        many, few = (partial(run_query, spark, name, NUM_TASKS[name]) for name in ("many", "few"))
        together = context.parallelize(range(2), 2).barrier().mapPartitions(meet)
        queue_behind_gate(spark, 2, many, lambda: met.extend(together.collect()), few)
        return {"met": met, **{name: min(launches(context, name)) for name in ("many", "few")}}


def stream(folder):
    """The batch queries queue up behind one of the stream's batches, which a latch holds."""
    with application(dagpool_folder=folder, dagpool_learnt="") as spark:
        rows = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 1).load()
        call = f"IF(value = 20, '{Path('stream.open').absolute()}', '/')"
        held = rows.selectExpr(f"reflect('Latch', 'await', {call})")
        running = held.writeStream.format("noop").start()
        root = spark.sparkContext._jsc.sc().taskScheduler().rootPool()
        wait_until(lambda: len(running.recentProgress) == 20 and root.runningTasks() == 1)
        with ThreadPoolExecutor(3) as callers:
            for count, name in enumerate(["many", "some", "few"], 2):
                callers.submit(run_query, spark, name, NUM_TASKS[name])
                wait_until(lambda count=count: num_task_sets(root) == count)
            Path("stream.open").touch()
        wait_until(lambda: len(running.recentProgress) >= 30)
        running.stop()
        deliver_events(spark)
        first = sorted(NUM_TASKS, key=lambda name: min(launches(spark.sparkContext, name)))
        return {"served": first, "batches": len(running.recentProgress)}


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


def count_under_another_spark(folder):
    """The driver's class path comes before the jar, so this file stands in for the jar's."""
    built = Path("classes/org/dagpool/spark/build.properties")
    built.parent.mkdir(parents=True)
    built.write_text("spark=2.4")
    try:
        return count_alone(folder)
    finally:
        built.unlink()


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
    options = f"-Dspark.master.rest.enabled=false {QUICK_JVM}"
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
            time.sleep(HANG_S)
        return TaskContext.get().attemptNumber()

    settings = {"speculation": "true", "speculation_efficiency_enabled": "false"}
    settings |= {"executor_memory": "512m", "dagpool_folder": folder}
    settings |= {"speculation_quantile": "0.5", "executor_defaultJavaOptions": QUICK_JVM}
    settings |= {"network_timeout": f"{HANG_S}s"}
    with standalone_cluster() as (master, workers), application(master, **settings) as spark:
        context = spark.sparkContext
        wait_until(lambda: context._jsc.sc().getExecutorMemoryStatus().size() == 3)
        results = {"served": served(spark, slots=2), "settings": dict(context_settings(spark))}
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
