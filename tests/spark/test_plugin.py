"""The plug-in on a real Spark: PySpark's, or the one in SPARK_HOME."""

import contextlib
import io
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest

import dagpool
from dagpool import _cli
from dagpool._deploy.jar import Spark, find_javac
from dagpool._deploy.policy import digest_of
from dagpool._workloads.importing import import_jobs
from spark.scenarios import HANG_S, NUM_TASKS, QUICK_JVM, RECORDED_TASK_MS

pytestmark = pytest.mark.slow

SCENARIOS = Path(__file__).with_name("scenarios.py")
LATCH = Path(__file__).with_name("Latch.java")
BLIND = "it's $(here), too"  # This folder has no history, and a name that needs quoting.
OFF = "dagpool is off, and Spark's own order goes on"
QUICK_AND_LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.log.level": "WARN",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def submit(folder, options, *scenarios):
    """Returns each scenario's results, with what Spark logged in it."""
    home = Spark.find(None).jars.parent
    options = list(options)
    for key, value in QUICK_AND_LOCAL.items():
        options += ["--conf", f"{key}={value}"]
    local = {
        "SPARK_HOME": str(home),
        "SPARK_CONF_DIR": str(folder / "conf"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    result = subprocess.run(
        [home / "bin/spark-submit", *options, SCENARIOS, "results.json", *scenarios],
        cwd=folder,
        env=os.environ | local,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=4 * HANG_S,
    )
    assert result.returncode == 0, result.stdout[-5000:]
    results = json.loads((folder / "results.json").read_text())
    logs = result.stdout.split("\nscenario ")[1:]
    return {
        name: {**own, "log": log} for (name, own), log in zip(results.items(), logs, strict=True)
    }


def deploy(*arguments):
    """Returns the options of the command that it prints."""
    with contextlib.redirect_stdout(io.StringIO()) as said:
        assert _cli.main(["deploy", "--max-wait", "never", *map(str, arguments)]) == 0
    return shlex.split(said.getvalue().splitlines()[-1])[1:-1]


def turns(served):
    assert Counter(served) == NUM_TASKS
    return [name for name, _ in itertools.groupby(served)]


def set_durations(plugin):
    """Replaces the history's measured durations, beside which the real clock then stands still."""
    history = json.loads((plugin / "history.json").read_text())
    for query in history["queries"]:
        for stage in query["stages"]:
            stage["task_ms"] = {3: 1e8, 6: 5e6, 12: 2.5e5}.get(stage["tasks"], 1e6)
    (plugin / "history.json").write_text(json.dumps(history | {"mean_work_ms": 1e8}))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with a space")
    for name in ("logs", "conf", "classes"):
        (folder / name).mkdir()
    return folder


@pytest.fixture(scope="module")
def options(folder):
    """Deploys the one jar, with a policy that has no history."""
    with mock.patch.dict(os.environ, JAVA_TOOL_OPTIONS=QUICK_JVM):
        return deploy("least-left", "-o", folder / BLIND)


@pytest.fixture(scope="module")
def misplaced(folder, options):
    """Runs a jar that lacks its library. Spark then goes on by itself, and records the history."""
    plugin, name = shutil.copytree(folder / BLIND, folder / "misplaced"), "dagpool-spark.jar"
    conf = (plugin / "spark.conf").read_text()
    (plugin / "spark.conf").write_text(conf.replace(str(folder / BLIND), str(plugin)))
    with zipfile.ZipFile(folder / BLIND / name) as old, zipfile.ZipFile(plugin / name, "w") as new:
        for each in old.namelist():
            if not each.endswith(".so"):
                new.writestr(each, old.read(each))
    own = "--properties-file", plugin / "spark.conf", "--driver-class-path", folder / "classes"
    scenarios = f"count_alone={plugin}", f"count_under_another_spark={plugin}"
    return submit(folder, own, *scenarios, f"record={folder / 'logs'}")


@pytest.fixture(scope="module")
def recorded_history(folder, misplaced):
    """Deploys the policies that have a history, and returns that as it was measured."""
    with mock.patch("dagpool._deploy.folder.write_jar"):  # They run from the jar that is there.
        deploy("least-left", "--history", folder / "logs", "-o", folder / "known")
        deploy("pretrained-spark:greedy", "--history", folder / "logs", "-o", folder / "model")
    text = (folder / "known/history.json").read_text()
    set_durations(folder / "known")
    set_durations(folder / "model")
    damaged = shutil.copytree(folder / "model", folder / "damaged") / "model.safetensors"
    damaged.write_bytes(damaged.read_bytes()[:-4] + bytes(4))
    return text


@pytest.fixture(scope="module")
def results(folder, options, recorded_history):
    plugins = {"history": "known", "learning": BLIND, "shadow": "known", "overdue": "known"}
    plugins |= {"pools": "known", "exception": "known", "model": "model"}
    plugins |= {"order.damaged": "damaged", "misspelt": "known", "cluster": "known"}
    plugins |= {"learning_beside_another": BLIND, "held_broadcast": BLIND, "site": "known"}
    plugins |= {"other_texts": "known", "inherited_root": "known", "logged": "known"}
    plugins |= {"across_pools": "known", "restart": BLIND}
    subprocess.run([find_javac(), "--release", "8", "-d", folder / "classes", LATCH], check=True)

    # The site's settings come after the plug-in was written.
    pools = '<allocations><pool name="etl"><weight>3</weight></pool></allocations>'
    (folder / "classes/fairscheduler.xml").write_text(pools)
    (folder / "conf/spark-defaults.conf").write_text(
        f"spark.io.encryption.enabled true\nspark.driver.extraClassPath {folder / 'classes'}\n"
    )
    zipfile.ZipFile(folder / "own.jar", "w").close()
    # What one scenario learns must not reach the next, and the pools' shares are tested alone.
    strict = "--conf", "spark.dagpool.learnt=", "--conf", "spark.dagpool.shareWindow=0"
    options = *options, *strict, "--jars", "own.jar"
    return submit(folder, options, *(f"{key}={folder / at}" for key, at in plugins.items()))


def test_with_a_history_the_least_work_is_served_first(results):
    own = results["history"]
    assert turns(own["served"]) == ["many", "some", "few"]
    # The job outside SQL is known by its DAG. Only the gate is new.
    assert (own["count"], own["recognised"], own["unknown"]) == (4, 4, 1)
    assert own["reordered"] > 0
    assert (own["active"], own["liveQueries"]) == (1, 0)


def test_the_history_holds_the_queries_sizes_and_only_numbers(recorded_history):
    stages = [query["stages"][0] for query in json.loads(recorded_history)["queries"][:3]]
    assert [stage["tasks"] for stage in stages] == list(NUM_TASKS.values())
    assert min(stage["task_ms"] for stage in stages) >= RECORDED_TASK_MS
    words = set(re.findall("[A-Za-z_]+", recorded_history))
    keys = "format num_queries mean_tasks mean_work_ms queries fingerprints stages"
    assert words == {*keys.split(), "tasks", "task_ms", "parents"}


def test_without_one_it_goes_by_tasks_and_then_by_what_it_has_seen(results):
    own = results["learning"]
    assert own["first"][0] == "few0"
    assert turns(own["served"]) == ["many", "some", "few"]
    assert own["recognised"] == 6  # The cancelled gate has taught it nothing.


def test_tasks_that_still_run_count_towards_what_it_learns(results):
    assert results["learning_beside_another"]["served"][0] == "some"


def test_a_query_is_recognised_with_other_texts_and_after_it_has_listed_files(results):
    own = results["other_texts"]
    assert (own["rows"], own["recognised"], own["unknown"]) == (3, 1, 0)


def test_a_root_that_has_ended_joins_no_queries(results):
    assert results["inherited_root"]["served"] == ["many", "some", "few"]


def test_a_broadcast_is_served_first(results):
    assert results["held_broadcast"]["broadcast"] < results["held_broadcast"]["few"]


def test_the_printed_command_keeps_the_users_settings_jars_and_pools(results):
    own = results["site"]
    assert (own["active"], own["pools"]) == (1, {"etl": 3, "default": 1})
    assert own["settings"]["spark.io.encryption.enabled"] == "true"
    assert own["settings"]["spark.jars"].endswith("own.jar")


def test_executors_are_told_nothing_of_the_jar(results):
    settings = results["cluster"]["settings"]
    ours = [
        key for key, value in settings.items() if re.search("dagpool-spark|DagpoolPlugin", value)
    ]
    # Spark 3.5 copies the first into the driver's other options.
    assert set(ours) - {"spark.driver.extraJavaOptions"} == {"spark.driver.defaultJavaOptions"}


def test_a_log_from_under_it_replays_under_its_policy(folder, results):
    report = dagpool.replay(folder / "under")
    assert report["replay"]["scheduler"] == "least-left"
    assert report["schedulers"]["least-left"]["played_as"] == "plug-in"
    [application] = import_jobs([folder / "under"], 9, quiet=True).applications.values()
    assert application.plugin.digest == digest_of(folder / "known")


def test_a_model_decides_in_rounds(results):
    own = results["model"]
    assert (own["served"][:12], Counter(own["served"])) == (["many"] * 12, NUM_TASKS)
    assert own["pair"] == ["some"] * 6 + ["few"] * 3
    assert own["rounds"] > 0


def test_shadow_mode_counts_but_leaves_the_order_alone(results):
    own = results["shadow"]
    assert turns(own["served"]) == ["few", "many", "some"]
    assert own["reordered"] > 0
    assert f"reordered={own['reordered']:.0f}" in own["log"]


def test_overdue_queries_go_by_their_age(results):
    assert turns(results["overdue"]["served"]) == ["few", "many", "some"]
    assert results["overdue"]["owed"] > 0


def test_an_operators_pool_keeps_its_share(results):
    assert turns(results["pools"]["served"]) == ["few", "many", "some"]
    assert (results["pools"]["active"], results["pools"]["reordered"]) == (1, 0)


def test_within_the_window_it_orders_across_pools(results):
    assert turns(results["across_pools"]["served"]) == ["many", "some", "few"]


def test_what_it_learns_outlives_a_restart(results):
    own = results["restart"]
    assert (own["served"], own["recognised"]) == (["some"] * 6 + ["few"] * 3, 2)


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("exception", "NumberFormatException"),
        ("order.damaged", "model.safetensors: it is damaged"),
        ("misspelt", "spark.dagpool.shadwo is not one of its settings"),
    ],
)
def test_after_a_failure_sparks_order_goes_on(results, scenario, cause):
    own = results[scenario]
    assert turns(own["served"]) == ["few", "many", "some"]
    assert own["active"] == 0
    (line,) = [line for line in own["log"].splitlines() if OFF in line]
    assert cause in line


def test_a_cluster_survives_failed_tasks_speculation_and_lost_executors(results):
    own = results["cluster"]
    assert turns(own["served"]) == ["many", "some", "few"]
    assert min(own["retried"]) >= 1
    assert own["speculated"][0] == 1
    assert own["after_loss"] == [180, 190, 200, 210]
    assert "Lost executor" in own["log"]
    assert (own["active"], own["liveQueries"]) == (1, 0)


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("count_alone", "has no library for Linux"),
        ("count_under_another_spark", "built for Spark 2.4"),
    ],
)
def test_a_jar_for_another_place_leaves_spark_alone(misplaced, scenario, cause):
    own = misplaced[scenario]
    assert (own["count"], own["active"]) == (10, 0)
    assert own["log"].count(OFF) == 1
    assert cause in own["log"]
