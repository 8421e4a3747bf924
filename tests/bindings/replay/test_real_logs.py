"""What real applications leave in their logs, and what a replay must make of it."""

import gzip
import json
from pathlib import Path

import pytest

import dagpool
from dagpool._workloads.importing import import_jobs
from dagpool._workloads.importing.fingerprints import fingerprints_of
from dagpool._workloads.importing.pools import read_pools
from support.spark_logs import (
    SQL,
    added,
    event,
    in_order,
    job,
    job_end,
    job_start,
    log,
    saved,
    task,
)


def durations(events, **options):
    """Returns each query's replayed seconds."""
    report = dagpool.replay(saved(events), csv="q.csv", keep_arrivals=True, **options)
    assert report["replay"]["error"] == 0
    return [int(line.split(",")[6]) / 1000 for line in Path("q.csv").read_text().split()[1:]]


def start(execution, time, root=None, **more):
    root = execution if root is None else root
    return {
        "Event": f"{SQL}Start",
        "executionId": execution,
        "rootExecutionId": root,
        "time": time,
        **more,
    }


def end(execution, **more):
    return {"Event": f"{SQL}End", "executionId": execution, "errorMessage": "", **more}


def sql_job(number, execution, launch, finish, root=None):
    events = job(number, launch, (launch, finish))
    events[0]["Properties"]["spark.sql.execution.id"] = str(execution)
    if root is not None:
        events[0]["Properties"]["spark.sql.execution.root.id"] = str(root)
    return events


def properties(**given):
    return event(
        "EnvironmentUpdate",
        Spark_Properties={f"spark.{key.replace('_', '.')}": value for key, value in given.items()},
    )


def waves(tasks, at_once, ms, begin=1000):
    return [(begin + at // at_once * ms, begin + (at // at_once + 1) * ms) for at in range(tasks)]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("root-has-ended", {}, [2, 2, 2, 2]),
        ("stage-of-three-queries", {"num_executors": 8}, [6, 5.9, 5.8]),
        ("copy-wins", {}, [20]),
        ("barrier", {}, [10, 12, 1]),
        ("executor-excluded", {}, [8]),
        ("two-tasks-a-gpu", {}, [12]),
        ("stage-takes-four-cpus", {}, [4]),
        ("adaptive-cancels-a-stage", {}, [2]),
        ("task-cpus-remainder", {}, [2]),
        ("broadcast-then-join", {}, [10]),
    ],
)
def test_the_shared_cases(shared, name, options, expected):
    events = map(json.loads, (shared / "cases" / name).read_text().splitlines())
    assert durations(list(events), **options) == expected


@pytest.mark.parametrize("pause", [100, 30_000, 300_000])
def test_an_inherited_root_that_has_ended_joins_nothing(pause):
    events = [added(1)]
    for number in range(3):
        time = 1000 + number * (2000 + pause)
        events += [start(number, time, root=0), *sql_job(number, number, time, time + 2000, root=0)]
        events.append(end(number, time=time + 2000))
    assert durations(events) == [2, 2, 2]
    assert durations([events[0], *events[6:]]) == [2, 2]  # The log has been compacted.


def test_jobs_after_their_execution_join_it_only_if_they_do_its_work():
    first = [added(1), start(0, 1000), *sql_job(0, 0, 1000, 2000), end(0, time=2000)]
    assert durations([*first, *sql_job(1, 0, 2100, 3000), *sql_job(2, 0, 3500, 4000)]) == [3]
    assert durations([*first, *sql_job(1, 0, 30_000, 32_000)]) == [1, 2]
    inherited = (sql_job(at, 0, 2000 + 6000 * at, 4000 + 6000 * at) for at in range(1, 4))
    assert durations([*first, *(each for own in inherited for each in own)]) == [1, 2, 2, 2]
    late = sql_job(1, 0, 30_000, 32_000)
    late[0]["Stage Infos"][0]["RDD Info"].append({"RDD ID": 0})
    assert durations([*first, *late]) == [31]
    assert durations([added(1), start(0, 1000), end(0, time=1010), *sql_job(0, 0, 1100, 3000)]) == [
        2
    ]


@pytest.mark.parametrize("time", [{}, {"time": 3000}])
@pytest.mark.parametrize("result", ["JobSucceeded", "JobFailed", None])
def test_a_query_ends_without_the_job_that_it_has_abandoned(time, result):
    begun, *rest = sql_job(0, 0, 1000, 60_000)
    rest = [rest[0], job_end(0, 60_000, result)] if result else []
    events = [added(2), start(0, 1000), begun, *sql_job(1, 0, 1000, 3000), end(0, **time), *rest]
    assert durations(events) == [2]


def test_queries_wait_for_the_stage_that_they_share():
    def reader(number):
        return job_start(number, 1000 + number, [(0, 4, 0, []), (number + 1, 1, number + 1, [0])])

    events = [added(2), reader(0), reader(1)]
    events += [task(0, at, *span) for at, span in enumerate(waves(4, 2, 5000))]
    # The later query ends first.
    events += [
        task(2, 0, 11_000, 12_000),
        job_end(1, 12_000),
        task(1, 0, 11_000, 13_000),
        job_end(0, 13_000),
    ]
    assert durations(events, num_executors=4) == [7, 5.999]
    assert dagpool.replay("log")["schedulers"]["fifo"]["driver_s"] == 0


@pytest.mark.parametrize("original", [[], [task(0, 1, 1000, 21_005, "TaskKilled")]])
def test_a_task_whose_copy_wins_ends_when_that_does(original):
    begun, quick, copy, ended = job(0, 1000, (1000, 3000), (19_000, 21_000))
    copy["Task Info"]["Speculative"] = True
    assert durations([added(3), begun, quick, copy, ended, *original]) == [20]
    (stage,) = dagpool.import_workload("log", quiet=True).to_dict()["templates"][0]["stages"]
    (lists,) = stage["duration_ms"].values()
    assert sorted(each for own in lists.values() for each in own) == [2000, 20_000]


def test_a_barrier_takes_all_its_slots_or_none():
    barrier = job(1, 1000, *[(11_000, 13_000)] * 4)
    barrier[0]["Stage Infos"][0]["RDD Info"][0]["Barrier"] = True
    events = [
        added(4),
        *in_order(job(0, 1000, (1000, 11_000)) + barrier + job(2, 2000, (2000, 3000))),
    ]
    assert durations(events) == [10, 12, 1]
    assert durations(events, num_executors=6, plot="sizes.png") == [10, 2, 1]
    with pytest.raises(ValueError, match="4 slots at once, so it cannot run on 3"):
        dagpool.replay("log", num_executors=3)


@pytest.mark.parametrize(
    "unusable",
    [
        [],
        [event("ExecutorRemoved", Executor_ID="other", Timestamp=6000)],
        [event("ExecutorBlacklisted", executorId="other", time=500)],
        [event("NodeExcluded", hostId="there", time=500)],
    ],
)
def test_an_executor_that_takes_no_task_has_no_slots_but_is_paid_for(unusable):
    other = added(2, id="other")
    other["Executor Info"]["Host"] = "there"
    assert durations([added(2), other, *unusable, *job(0, 1000, *waves(8, 2, 2000))]) == [8]
    paid = 2 * 8 + 2 * (5 if "Removed" in str(unusable) else 8)
    assert dagpool.replay("log")["schedulers"]["fifo"]["slot_hours"] == pytest.approx(paid / 3600)


def test_an_exclusion_can_end():
    events = job(0, 1000, (1000, 3000), (3000, 5000), (3000, 5000))
    events[3]["Task Info"]["Executor ID"] = "other"
    pause = [
        event(name, executorId="other", time=at)
        for name, at in (("ExecutorExcluded", 500), ("ExecutorUnexcluded", 3000))
    ]
    assert durations([added(1), added(1, id="other"), *pause, *events]) == [4]


@pytest.mark.parametrize("name", ["gpu", "fpga"])
def test_the_scarcest_resource_limits_the_slots(name):
    amounts = {f"task_resource_{name}_amount": "0.5", f"executor_resource_{name}_amount": "1"}
    assert durations([properties(**amounts), added(8), *job(0, 1000, *waves(8, 2, 3000))]) == [12]


def test_a_wide_task_keeps_the_others_out():
    profile = event(
        "ResourceProfileAdded",
        Resource_Profile_Id=1,
        Task_Resource_Requests={"cpus": {"Amount": 4}},
    )
    wide = job(0, 1000, *waves(2, 1, 1000))
    wide[0]["Stage Infos"][0]["Resource Profile Id"] = 1
    events = [added(4), profile, *in_order(wide + job(1, 1500, (3000, 4000)))]
    assert durations(events) == [2, 2.5]
    assert durations(events, num_executors=9) == [1, 1]


def test_an_executor_serves_only_the_stages_of_its_profile():
    profile = event("ResourceProfileAdded", Resource_Profile_Id=1, Task_Resource_Requests={})
    special = added(1, time=3000, id="other")
    special["Executor Info"]["Resource Profile Id"] = 1
    own = job(0, 1000, *waves(2, 1, 1000, 3000))
    own[0]["Stage Infos"][0]["Resource Profile Id"] = 1
    for each in own[1:3]:
        each["Task Info"]["Executor ID"] = "other"
    events = [added(2), profile, special, *own, *job(1, 9000, *waves(3, 2, 1000, 9000))]
    assert durations(events) == [4, 2]

    content = dagpool.import_workload(saved(events), quiet=True).to_dict()
    classes = [{"name": "default", "count": 2}, {"name": "profile-1", "count": 1}]
    assert content["env"]["classes"] == classes
    assert [own["stages"][0]["classes"] for own in content["templates"]] == [
        ["profile-1"],
        ["default"],
    ]
    assert durations(events, fixed_slots=True) == [2, 2]
    assert durations(events, classes=[classes[0] | {"count": 1}, classes[1] | {"count": 9}]) == [
        1,
        3,
    ]
    assert durations(events, num_executors=6) == [1, 1]


def cause(events, **options):
    report = dagpool.replay(saved(events), ["fifo", "least-left"], plot="p.png", **options)
    assert (report["schedulers"], report["predicted_queries"]) == ({}, 0)
    return report["replay"]["likely_cause"]


def test_dropped_events_are_named():
    begun, *tasks, ended = job(0, 1000, *waves(10, 1, 1000))
    assert "listener dropped" in cause([added(1), begun, *tasks[::3], ended])


def test_pools_that_no_setting_names_are_asked_for():
    # The second pool has had the greater weight.
    first, second = (
        job(0, 1000, *waves(8, 1, 1000, 3000), pool="a"),
        job(1, 1000, *waves(2, 1, 1000), pool="b"),
    )
    events = [properties(scheduler_mode="FAIR"), added(1), *in_order(first + second)]
    assert "--pools" in cause(events)


def test_only_the_applications_that_replay_well_are_ranked(dagpool_command):
    begun, *tasks, ended = job(0, 1000, *waves(10, 1, 1000))
    saved([added(1), begun, *tasks[::3], ended], "logs/bad")
    saved([added(1), *job(0, 1000, *waves(2, 1, 1000))], "logs/good")
    report = dagpool.replay("logs", "fair", num_executors=2)
    assert (report["predicted_queries"], report["schedulers"]["fair"]["change"]) == (1, -0.5)
    assert "This leaves out 1 query" in dagpool_command.ok("replay", "logs", "--scheduler", "fair")


def test_a_file_of_pools_is_read_as_spark_reads_it():
    Path("pools.xml").write_text(
        """<allocations><pool name="a"><weight>2.5</weight><minshare>3</minshare>
        <schedulingMode>NONE</schedulingMode></pool><Pool name="b"><weight>9</weight></Pool>
        <group><pool name="c"><weight>+4</weight><minShare>-1</minShare></pool></group>
        </allocations>"""
    )
    notes = []
    pools = read_pools(Path("pools.xml"), notes.append)
    assert pools == {"a": {"name": "a"}, "c": {"name": "c", "weight": 4, "min_share": 0}}
    saved([added(1), *job(0, 0, (0, 1), pool="a")])
    result = import_jobs([Path("log")], 9, quiet=True, pools=Path("pools.xml"))
    ignored = [note for note in result.notes() if "is ignored" in note]
    assert ignored == notes
    for note, word in zip(ignored, ("2.5", "<minshare>", "NONE", "<Pool>"), strict=True):
        assert word in note


def test_a_pool_in_another_case_than_its_description_is_refused():
    content = {"templates": [{"pool": "ETL", "stages": [{"tasks": 1, "duration_ms": 1}]}]}
    with pytest.raises(ValueError, match="in the pool ETL, and pools describes etl"):
        dagpool.Workload(content | {"pools": [{"name": "etl", "weight": 3}]})
    dagpool.Workload(content | {"pools": [{"name": "etl", "weight": 3}, {"name": "ETL"}]})


def test_names_are_written_only_if_asked_for(dagpool_command):
    jobs = [
        job(at, 1000 * at, (1000 * at, 1000 * at + 5), pool=name)
        for at, name in enumerate(["alice", "zed", "alice"])
    ]
    saved(
        [
            event("ApplicationStart", App_ID="app-hidden"),
            properties(scheduler_mode="FAIR"),
            added(1),
            *in_order([each for own in jobs for each in own]),
        ]
    )
    for option in ([], ["--keep-names"]):
        dagpool_command.ok("workload", "import", "log", "-o", f"w{len(option)}.json", *option)
        said = dagpool_command.ok("replay", "log", "--json", "--csv", "q.csv", *option)
        written = Path(f"w{len(option)}.json").read_text()
        for text in (said, Path("q.csv").read_text(), written):
            assert ("app-hidden" in text) == bool(option)
        assert ("alice" in written) == bool(option)
    pools = [own["pool"] for own in json.loads(Path("w0.json").read_text())["templates"]]
    assert pools == ["1", "3", "1"]


def test_databricks_parts_are_known_by_their_names():
    events = [added(1), *job(0, 1000, (1000, 2000), (2000, 3000))]
    Path("logs").mkdir()
    Path("logs/eventlog-2023-11-14--22-00.gz").write_bytes(gzip.compress(log(events[:2])))
    Path("logs/eventlog-2023-11-14--23-00.gz").write_bytes(gzip.compress(log(events[2:3])))
    saved(events[3:], "logs/eventlog")
    report = dagpool.replay("logs")
    assert (report["queries"], report["replay"]["error"], report["import"]["notes"]) == (1, 0, [])


def test_a_log_without_jobs_says_so(dagpool_command):
    saved([event("LogStart", Spark_Version="4.0.0"), added(1)])
    assert "No job starts in the log" in dagpool_command.error("replay", "log")


def test_more_slots_than_the_limit_are_refused(dagpool_command):
    saved([added(36_000), *job(0, 1000, (1000, 2000))])
    for command in (("replay", "log"), ("workload", "import", "log", "-o", "w.json")):
        assert "36,000 slots, and the limit is 32,768" in dagpool_command.error(*command)
    assert not Path("w.json").exists()


def test_a_query_that_lists_files_while_it_is_planned_has_its_plans_fingerprints():
    def fingerprints(*events):
        (query,) = import_jobs([Path(saved([added(1), *events]))], 9, quiet=True).jobs()
        return query.fingerprints

    rest = [start(0, 2000, physicalPlanDescription="Scan"), *sql_job(1, 0, 2000, 3000), end(0)]
    assert (
        fingerprints(*sql_job(0, 0, 1000, 1500), *rest)
        == fingerprints(*rest)
        == fingerprints_of("Scan")
    )


def test_a_history_keeps_the_latest_queries():
    saved(
        [added(1), *(each for at in range(5) for each in job(at, 10 * at, (10 * at, 10 * at + 1)))]
    )
    kept = import_jobs([Path("log")], 2, quiet=True, keep_latest=True).jobs()
    assert [own.name for own in kept] == ["app1/job3", "app1/job4"]
