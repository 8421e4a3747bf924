"""The plug-in where operators run it. These take minutes, so only `make test-spark` runs them.

Each has one slot. A gate holds it until a large query waits, and then a small one. Spark's own
orders would serve the large one first.
"""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from dagpool._deploy.jar import Spark, find_javac
from spark.scenarios import HANG_S, SLEEP, standalone_cluster, wait_until
from spark.test_plugin import QUICK_AND_LOCAL, deploy, submit

pytestmark = pytest.mark.production

HERE = Path(__file__).parent
TASKS = {"gate": 1, "large": 12, "small": 3}
SMALL_FIRST = [1] + [3] * 3 + [12] * 12
CONNECT_CLIENT = """import sys
from pyspark.sql import SparkSession
spark = SparkSession.builder.remote(f"sc://127.0.0.1:{sys.argv[1]}").getOrCreate()
spark.conf.set("spark.scheduler.pool", sys.argv[2])
spark.sql(sys.argv[3]).collect()"""


@pytest.fixture(scope="module")
def home():
    return Spark.find(None).jars.parent


@pytest.fixture(scope="module")
def folder(tmp_path_factory, home):
    """It has the plug-in, and the user's jars."""
    folder = tmp_path_factory.mktemp("production")
    (folder / "conf").mkdir()
    for name in "Latch", "OwnPlugin", "TwoClients":
        options = "--release", "8", "-proc:none", "-cp", f"{home}/jars/*", "-d", folder / name
        subprocess.run([find_javac(), *options, HERE / f"{name}.java"], check=True)
        Path(shutil.make_archive(folder / name, "zip", folder / name)).rename(
            folder / f"{name}.jar"
        )
    return folder


@pytest.fixture(scope="module")
def options(folder):
    return deploy("least-left", "-o", folder / "plugin")


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch, home, folder):
    monkeypatch.setenv("SPARK_HOME", str(home))
    monkeypatch.setenv("SPARK_CONF_DIR", str(folder / "conf"))
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    (folder / "plugin/learnt.json").unlink(missing_ok=True)


def query(name):
    call = f"'Latch', 'await', '{Path('open').absolute()}'" if name == "gate" else SLEEP
    return f"SELECT reflect({call}) FROM range(0, {TASKS[name]}, 1, {TASKS[name]})"


def events(kind):
    lines = (line for log in Path("logs").iterdir() for line in log.read_text().split("\n")[:-1])
    return [json.loads(line) for line in lines if f'"Event":"SparkListener{kind}"' in line]


def served(start):
    """Has `start` submit each query in turn. Returns the size of each launched task's stage."""
    for count, name in enumerate(TASKS, 1):
        start(name)
        wait_until(lambda count=count: len(events("JobStart")) == count)
    Path("open").touch()
    wait_until(lambda: len(events("JobEnd")) == len(TASKS))
    stages = (own["Stage Infos"][0] for own in events("JobStart"))
    sizes = {own["Stage ID"]: own["Number of Tasks"] for own in stages}
    return [sizes[own["Stage ID"]] for own in events("TaskStart")]


@contextlib.contextmanager
def submitted(home, folder, options, *arguments, **settings):
    Path("logs").mkdir()
    settings = {f"spark.{key.replace('_', '.')}": value for key, value in settings.items()}
    settings |= {"spark.eventLog.enabled": "true", "spark.eventLog.dir": Path("logs").absolute()}
    settings |= {f"spark.eventLog.{key}": "false" for key in ("compress", "rolling.enabled")}
    command = [home / "bin/spark-submit", *options, "--jars", folder / "Latch.jar"]
    for key, value in (QUICK_AND_LOCAL | settings).items():
        command += ["--conf", f"{key}={value}"] * (value is not None)
    with Path("driver.log").open("w") as log:
        process = psutil.Popen([*command, *arguments], stdout=log, stderr=log)
    try:
        yield process
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()
        process.wait(HANG_S)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def served_by_server(server, port, client):
    """Each query comes from a client of its own, in a pool of that name."""

    def listens():
        return any(own.laddr.port == port for own in server.net_connections())

    wait_until(listens)
    clients = []
    order = served(lambda name: clients.append(subprocess.Popen(client(name))))
    assert [own.wait(HANG_S) for own in clients] == [0, 0, 0]
    pools = [own["Properties"]["spark.scheduler.pool"] for own in events("JobStart")]
    assert pools == list(TASKS)
    return order


@pytest.mark.parametrize(
    ("window", "order"), [("1h", SMALL_FIRST), ("0", [1] + [12] * 12 + [3] * 3)]
)
def test_the_connect_server_with_a_pool_for_each_user(home, folder, options, window, order):
    port, name = free_port(), "org.apache.spark.sql.connect.service.SparkConnectServer"
    settings = {"connect_grpc_binding_address": "127.0.0.1", "connect_grpc_binding_port": port}
    settings |= {"master": "local[1]", "scheduler_mode": "FAIR", "dagpool_shareWindow": window}

    def client(name):
        return [sys.executable, "-c", CONNECT_CLIENT, str(port), name, query(name)]

    with submitted(home, folder, options, "--class", name, "spark-internal", **settings) as server:
        assert served_by_server(server, port, client) == order


def test_the_thrift_server_with_a_pool_for_each_user(home, folder, options):
    port, name = free_port(), "org.apache.spark.sql.hive.thriftserver.HiveThriftServer2"
    arguments = ["--class", name, "spark-internal"]
    for setting in f"thrift.port={port}", "thrift.bind.host=127.0.0.1":
        arguments += ["--hiveconf", f"hive.server2.{setting}"]
    settings = {"master": "local[1]", "scheduler_mode": "FAIR", "dagpool_shareWindow": "1h"}

    def client(name):
        script = Path(f"{name}.sql")
        script.write_text(f"SET spark.sql.thriftserver.scheduler.pool={name};\n{query(name)};\n")
        return [home / "bin/beeline", "-u", f"jdbc:hive2://127.0.0.1:{port}", "-f", script]

    with submitted(home, folder, options, *arguments, **settings) as server:
        assert served_by_server(server, port, client) == SMALL_FIRST
    assert json.loads((folder / "plugin/learnt.json").read_text())["num_queries"] == 3


def two_clients(folder):
    pairs = ((Path(name).absolute(), query(name)) for name in TASKS)
    return (
        "--class",
        "TwoClients",
        folder / "TwoClients.jar",
        *(own for pair in pairs for own in pair),
    )


def test_cluster_mode_beside_the_users_jars_and_plugin(home, folder):
    options = deploy("least-left", "--cluster-mode", "-o", "plugin")
    settings = {"submit_deployMode": "cluster", "plugins": "OwnPlugin", "cores_max": 1}
    settings["driver_bindAddress"] = None  # It takes the loopback address of its worker.
    settings |= {"driver_memory": "512m", "executor_memory": "512m"}
    jars = "--jars", f"{folder}/Latch.jar,{folder}/OwnPlugin.jar"

    def logged(text):
        return any(text in log.read_text() for log in Path().rglob("stderr"))

    with (
        standalone_cluster() as (master, _),
        submitted(home, folder, options, *jars, *two_clients(folder), master=master, **settings),
    ):
        assert served(lambda name: Path(name).touch()) == SMALL_FIRST
        wait_until(lambda: logged("dagpool's counters"))
    assert logged("OwnPlugin is in the driver")
    assert logged("OwnPlugin is in an executor")


def test_dynamic_allocation_from_no_executors(home, folder, options):
    settings = {"dynamicAllocation_enabled": "true", "dynamicAllocation_maxExecutors": 1}
    settings |= {"dynamicAllocation_executorIdleTimeout": "1s", "executor_memory": "512m"}
    settings |= {"executor_cores": 1}
    again = Path("again").absolute(), query("small")
    with (
        standalone_cluster() as (master, _),
        submitted(
            home, folder, options, *two_clients(folder), *again, master=master, **settings
        ) as driver,
    ):
        assert served(lambda name: Path(name).touch()) == SMALL_FIRST
        wait_until(lambda: events("ExecutorRemoved"))
        again[0].touch()
        assert driver.wait(HANG_S) == 0
    assert len(events("ExecutorAdded")) >= 2
    assert "recognised=1 unknown=3 liveQueries=0" in Path("driver.log").read_text()


def test_barrier_stages_and_a_stream_beside_batch_queries(folder, options):
    plugin = folder / "plugin"
    options = *options, "--driver-class-path", folder / "Latch"
    results = submit(folder, options, f"barrier={plugin}", f"stream={plugin}")
    barrier, stream = results["barrier"], results["stream"]
    assert (barrier["met"], barrier["active"], barrier["liveQueries"]) == ([2, 2], 1, 0)
    assert barrier["few"] < barrier["many"]
    assert (stream["served"], stream["active"]) == (["few", "some", "many"], 1)
    # The stream's many batches have taken few places in the history.
    assert stream["historySize"] < stream["batches"]


def test_a_driver_with_an_old_glibc(home, folder, options):
    """DAGPOOL_OLD_JDK names a JDK that runs on glibc 2.28. To make one, install conda-forge's
    `openjdk` and `sysroot_linux-64=2.28`, and give `java` that sysroot's loader and libraries with
    `patchelf --set-interpreter ... --force-rpath --set-rpath ...`.
    """
    if not (jdk := os.environ.get("DAGPOOL_OLD_JDK")):
        pytest.skip("DAGPOOL_OLD_JDK is not set")
    # The engine's error about this file shows that its exceptions work there too.
    Path("damaged.json").write_text("{")
    settings = {"master": "local[1]", "dagpool_learnt": Path("damaged.json").absolute()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_HOME", jdk)
        with submitted(home, folder, options, *two_clients(folder), **settings) as driver:
            wait_until(lambda: "dagpool orders" in Path("driver.log").read_text())
            assert any(own.path.endswith("libc-2.28.so") for own in driver.memory_maps())
            assert served(lambda name: Path(name).touch()) == SMALL_FIRST
    assert "damaged.json: it is damaged" in Path("driver.log").read_text()
