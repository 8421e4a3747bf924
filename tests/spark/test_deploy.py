"""`dagpool deploy`, and the history that it writes."""

import json
import platform
import re
import zipfile
from pathlib import Path

import pytest

from dagpool._deploy import history, jar
from dagpool._workloads.importing import import_jobs
from dagpool._workloads.importing.fingerprints import describe_dag, fingerprints_of


def test_fingerprints_ignore_ids_and_then_numbers():
    plan = "Filter (day#{0}L > {1}) Exchange [plan_id={0}] MapPartitionsRDD[{0}] Scan {2}"
    monday = fingerprints_of(plan.format(7, 20260105, "orders"))
    assert fingerprints_of(plan.format(812, 20260105, "orders")) == monday
    tuesday = fingerprints_of(plan.format(812, 20260106, "orders"))
    assert (tuesday[0] == monday[0], tuesday[1] == monday[1]) == (False, True)
    assert set(fingerprints_of(plan.format(7, 20260105, "parts"))).isdisjoint(monday)


def test_the_loose_fingerprint_ignores_texts_and_the_lengths_of_lists():
    def of(condition, pushed, table="sales"):
        return fingerprints_of(
            f"(1) Scan parquet db.{table}\nOutput [1]: [region#5]\n"
            f"PushedFilters: [{pushed}]\n(2) Filter\nCondition : {condition}"
        )

    exact, loose = of("(isnotnull(region#5) AND (region#5 = EMEA))", "EqualTo(region,EMEA)")
    for other in (
        of("(region#5 = APAC)", "EqualTo(region,APAC)"),
        of("region#5 IN (a,b)", "In(a,b)"),
    ):
        assert (other[0] == exact, other[1]) == (False, loose)
    assert of("(city#6 = EMEA)", "")[1] != loose != of("(region#5 = EMEA)", "", "costs")[1]


def test_a_dag_is_described_without_its_ids():
    def dag(left, right, join):
        return describe_dag(
            {left: ("map", 8, []), right: ("map", 3, []), join: ("count", 2, [left, right])}
        )

    assert dag(0, 1, 2) == dag(41, 40, 42) == "count|^^|2|[3, 8]\nmap||3|[]\nmap||8|[]"


@pytest.fixture
def jobs(shared):
    return import_jobs([shared / "spark-runs"], 1000, quiet=True).jobs()


@pytest.mark.slow
def test_each_fingerprint_stands_for_one_run_and_the_latest_are_kept(jobs, monkeypatch):
    whole = history.history_of(jobs)
    listed = [each for query in whole["queries"] for each in query["fingerprints"]]
    assert sorted(listed) == sorted({each for job in jobs for each in job.fingerprints})
    assert whole["num_queries"] == 180

    monkeypatch.setattr(history, "_MOST_FINGERPRINTS", 2)
    kept = [each for query in history.history_of(jobs)["queries"] for each in query["fingerprints"]]
    assert sorted(kept) == sorted(jobs[-1].fingerprints)


@pytest.mark.slow
def test_the_folder_has_all_that_spark_needs(dagpool_command, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")  # So javac starts sooner.
    dagpool_command.ok("deploy", "SJF-capped:c=3", "-o", "out", "--max-wait", "1.5s", "--shadow")
    conf = dict(line.split(" ", 1) for line in Path("out/spark.conf").read_text().splitlines())
    assert (conf["spark.dagpool.maxWait"], conf["spark.dagpool.shadow"]) == ("1500ms", "true")
    assert conf["spark.dagpool.folder"] == str(Path("out").resolve())
    policy = json.loads(Path("out/policy.json").read_text())
    assert policy == {"format": 1, "rule": "sjf-capped", "parameters": {"c": 3, "p": 0.25}}
    with zipfile.ZipFile(
        conf["spark.driver.defaultJavaOptions"].removeprefix("-javaagent:")
    ) as jar:
        assert conf["spark.plugins.defaultList"].replace(".", "/") + ".class" in jar.namelist()
    assert "exists" in dagpool_command.error("deploy", "fair", "-o", "out")
    assert json.loads(Path("out/policy.json").read_text()) == policy


def test_the_library_needs_no_later_glibc_than_2_28():
    if tuple(map(int, platform.libc_ver()[1].split("."))) > (2, 36):
        pytest.skip("a later glibc may have further functions that old_glibc.cpp does not cover")
    needed = re.findall(rb"GLIBC_2\.([0-9]+)", (jar._PARTS / jar._LIBRARY).read_bytes())
    assert max(map(int, needed)) <= 28


def test_it_adds_to_a_sites_own_lists_and_only_once(dagpool_command, monkeypatch):
    monkeypatch.setenv("SPARK_CONF_DIR", ".")
    monkeypatch.setattr("dagpool._deploy.folder.write_jar", lambda *_: None)
    site = Path("spark-defaults.conf")
    site.write_text(
        "spark.plugins.defaultList=a.B\nspark.driver.defaultJavaOptions -Da=b \\\n -Dc\n"
    )
    for folder in ("first one", "second"):
        assert "deploy again" in dagpool_command.ok("deploy", "fair", "-o", folder)
        assert Path(folder, "spark.conf").stat().st_mode & 0o077 == 0
        site.write_text(Path(folder, "spark.conf").read_text())
    assert site.read_text().splitlines()[:2] == [
        "spark.plugins.defaultList a.B,org.dagpool.spark.DagpoolPlugin",
        "spark.driver.defaultJavaOptions -Da=b -Dc "
        f"-javaagent:{Path.cwd()}/second/dagpool-spark.jar",
    ]


def test_in_cluster_mode_the_jar_joins_the_sites_class_path(dagpool_command, monkeypatch):
    monkeypatch.setenv("SPARK_CONF_DIR", ".")
    monkeypatch.setattr("dagpool._deploy.folder.write_jar", lambda *_: None)
    Path("spark-defaults.conf").write_text(
        "spark.submit.deployMode cluster\nspark.driver.extraClassPath /a:/old/dagpool-spark.jar:/b"
    )
    assert "javaagent" not in dagpool_command.ok("deploy", "fair", "-o", "out")
    line = f"spark.driver.extraClassPath /a:/b:{Path.cwd()}/out/dagpool-spark.jar"
    assert line in Path("out/spark.conf").read_text().splitlines()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["least-lift"], "least-left"),
        (["json:loads"], "it is Python code"),
        (["fair", "--spark-home", "."], "is not a Spark"),
        (["fair", "--spark-home", "old"], "is Spark 3.1"),
        (["fair", "--history", "old"], "no usable job in old"),
        (["fair", "--max-wait", "soon"], "seconds, or never"),
        (["fair", "--set", "env.max_wait=5"], "only the agent's settings"),
        (["fair", "-o", "a=b"], "cannot hold a path with '='"),
        (["fair", "-o", "out "], "cannot hold a path with ' '"),
        (["fair", "-o", "absent/out"], "cannot be written"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(dagpool_command, arguments, message):
    Path("old/jars").mkdir(parents=True)
    Path("old/jars/spark-core_2.12-3.1.2.jar").touch()
    assert message in dagpool_command.error("deploy", "-o", "out", *arguments)
    assert [each.name for each in Path().iterdir()] == ["old"]
