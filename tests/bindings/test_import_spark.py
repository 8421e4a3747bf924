import gc
import gzip
import json
import random
import tracemalloc
from pathlib import Path

import pytest

import dagpool
from dagpool._workloads.importing import import_jobs
from dagpool._workloads.importing.streams import zstd
from support.fuzzing import damaged_bytes, damaged_value

# Written by bench/spark_replay.py. Its paths, environment and updates of plans are taken out.
OWN_LOG = Path(__file__).parent / "data/spark_joins.zstd"
SQL = "org.apache.spark.sql.execution.ui.SparkListenerSQLExecution"


def event(name, **fields):
    return {"Event": f"SparkListener{name}", **{k.replace("_", " "): v for k, v in fields.items()}}


def job_start(job, time, stages, execution=None):
    """A stage is (id, tasks, last RDD, parents)."""
    infos = [
        {"Stage ID": id, "Number of Tasks": tasks, "RDD Info": [{"RDD ID": rdd}], "Parent IDs": up}
        for id, tasks, rdd, up in stages
    ]
    properties = {} if execution is None else {"spark.sql.execution.id": str(execution)}
    return event(
        "JobStart", Job_ID=job, Submission_Time=time, Stage_Infos=infos, Properties=properties
    )


def job_end(job, time, result="JobSucceeded"):
    return event("JobEnd", Job_ID=job, Completion_Time=time, Job_Result={"Result": result})


def task(stage, index, launch, finish, reason="Success", attempt=0):
    info = {"Index": index, "Launch Time": launch, "Finish Time": finish, "Executor ID": "secret"}
    return event(
        "TaskEnd",
        Stage_ID=stage,
        Stage_Attempt_ID=attempt,
        Task_End_Reason={"Reason": reason},
        Task_Info=info,
    )


EVENTS = [
    event("LogStart", Spark_Version="2.4.8"),
    event("ExecutorAdded", Executor_ID="secret", Executor_Info={"Total Cores": 4}),
    event("EnvironmentUpdate", Spark_Properties={"spark.task.cpus": "2", "user": "secret"}),
    {"Event": f"{SQL}Start", "executionId": 7, "description": "SELECT secret"},
    job_start(0, 1000, [(0, 4, 10, [])], 7),
    task(0, 1, 1001, 1101),
    task(0, 2, 1099, 1119),  # launched before the driver stamped the end of the one above
    task(0, 3, 1119, 1125, "ExceptionFailure"),
    task(0, 3, 1125, 1155),
    task(0, 0, 1000, 1200),
    task(0, 0, 1160, 1201, "TaskKilled"),
    job_end(0, 1200),
    {"Event": f"{SQL}Start", "executionId": 8, "rootExecutionId": 7},
    job_start(1, 1300, [(1, 4, 10, []), (2, 2, 11, [1])], 8),  # stage 1 is stage 0, skipped
    task(2, 0, 1300, 1340),
    task(2, 0, 1300, 1340, "Resubmitted"),
    task(2, 1, 1340, 1390),
    task(2, 0, 1390, 1999, attempt=1),
    job_end(1, 2000),
    {"Event": f"{SQL}End", "executionId": 8},
    {"Event": f"{SQL}End", "executionId": 7},
    job_start(2, 3000, [(3, 1, 12, [])]),
    task(3, 0, 3000, 3010, "ExceptionFailure"),
    job_end(2, 3010, "JobFailed"),
    job_start(3, 4000, [(4, 1, 13, [])]),
    task(4, 0, 4000, 4070),
    job_end(3, 4070),
]
EXPECTED = {
    "format": 1,
    "env": {"moving_delay": 0, "warmup_delay": 0, "num_executors": 2},
    "templates": [
        {
            "name": "app1/sql7",
            "stages": [
                {
                    "parents": [],
                    "tasks": 4,
                    "duration_ms": {"2": {"fresh": [200, 100], "rest": [20, 30]}},
                },
                {"parents": [0], "tasks": 2, "duration_ms": {"1": {"first": [40], "rest": [50]}}},
            ],
        },
        {
            "name": "app1/job3",
            "stages": [{"parents": [], "tasks": 1, "duration_ms": {"1": {"fresh": [70]}}}],
        },
    ],
    "arrivals": [[0, 0], [3000, 1]],
}


def log(events=EVENTS):
    return "".join(json.dumps(each) + "\n" for each in events).encode()


def imported(*paths, max_jobs=100):
    tally = import_jobs([Path(path) for path in paths], max_jobs, quiet=True)
    return tally.workload().to_dict(), tally.to_json()


def imported_bytes(content, **options):
    Path("log").write_bytes(content)
    return imported("log", **options)


@pytest.mark.parametrize(
    "form",
    [
        bytes,
        gzip.compress,
        lambda plain: zstd.compress(plain[:999]) + zstd.compress(plain[999:]),
        lambda plain: b"\xef\xbb\xbf" + plain.replace(b"\n", b"\r\n\r\n"),
        bytes.rstrip,
    ],
)
def test_a_log_worked_by_hand(form):
    content, report = imported_bytes(form(log()))
    assert content == EXPECTED
    assert report["dropped_by_reason"] == {"it failed or was cancelled": 1}
    assert report["notes"] == []


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("dsAndDf_eventlog.zstd", [4, 0, 13, 9, 651]),
        ("rp_sql_eventlog.zstd", [2, 0, 5, 3, 217]),
        ("tasks_executors_fail_compressed_eventlog.zstd", [27, 1, 128, 101, 8039]),
        ("eventlog_v2_local-1623876083964", [1, 0, 4, 3, 2801]),
        ("local-1776286786993.zstd", [8, 1, 22, 12, 40]),
        ("truncated_eventlog", [1, 1, 1, 0, 12]),
        ("application_1628109047826_1317105", [1, 0, 1, 0, 4]),
        ("", [44, 3, 174, 128, 11_764]),
    ],
)
def test_real_logs(shared, dagpool_command, name, counts):
    report = dagpool_command.json(
        "workload", "import", shared / "data/spark-logs" / name, "-o", "w"
    )
    own = dagpool_command.json("workload", "show", "w")
    assert [
        own["templates"],
        report["dropped"],
        own["stages"],
        own["edges"],
        own["tasks"],
    ] == counts


def test_our_own_log_replays_in_the_time_that_spark_took():
    content, report = imported(OWN_LOG)
    assert [len(each["stages"]) for each in content["templates"]] == [4, 4, 6, 5, 4]
    result = dagpool.evaluate("fifo", dagpool.Workload(content), arrivals="recorded")
    replayed = result["schedulers"]["fifo"]["mean_job_duration_s"]
    assert replayed == pytest.approx(report["recorded_mean_job_duration_s"], rel=0.15)


def test_default_training_passes_fair():
    workload = dagpool.import_workload(OWN_LOG)
    short = {"trainer": {"num_iterations": 20, "device": "cpu"}}
    model = dagpool.train(short, workload=workload, quiet=True)
    result = dagpool.evaluate({"fair": "fair", "ours": model}, workload, episodes=50)
    assert result["schedulers"]["ours"]["difference_ci95_s"][1] < 0


@pytest.mark.parametrize("compress", [bytes, lambda plain: gzip.compress(plain, 0)])
def test_a_log_cut_anywhere_keeps_just_the_queries_that_ended(compress):
    whole = compress(log())
    first_end = whole.index(b'End", "executionId": 7}') + 24
    for size in range(first_end, whole.rindex(b"Succeeded"), 7):
        assert imported_bytes(whole[:size])[0]["templates"] == EXPECTED["templates"][:1]
    with pytest.raises(ValueError, match=r"no usable job in log\nDropped 1: unfinished"):
        imported_bytes(whole[: first_end - 2])


def test_a_damaged_line_costs_the_query_that_ran():
    content, report = imported_bytes(log().replace(b'"Launch Time": 1099', b'"Launch Time": x'))
    assert content["templates"] == EXPECTED["templates"][1:]
    assert report["dropped_by_reason"]["a part of its log is damaged or missing"] == 1
    assert report["notes"][0].startswith("log: line 7 is damaged")


def test_a_query_whose_start_is_lost_is_dropped():
    Path("events_2_app").write_bytes(
        log([{"Event": f"{SQL}Start", "executionId": 8, "rootExecutionId": 7}, *EVENTS[13:]])
    )
    content, report = imported("events_2_app")
    assert content["templates"] == EXPECTED["templates"][1:]
    assert report["dropped_by_reason"]["a part of its log is damaged or missing"] == 1


def test_a_cut_zstd_frame_is_reported():
    content, report = imported_bytes(zstd.compress(log(EVENTS[:21])) + zstd.compress(log())[:-9])
    assert content["templates"] == EXPECTED["templates"][:1]
    assert report["notes"] == ["log is cut off after line 21"]


def test_a_log_beside_its_packed_copy_counts_once():
    Path("app").write_bytes(log())
    Path("app.zstd").write_bytes(zstd.compress(log()))
    content, report = imported(".")
    assert (content, report["notes"]) == (EXPECTED, ["Skipped app.zstd: app stands for it"])
    Path("app").rename("app.lz4").write_bytes(b"LZ4Block")
    assert imported(".")[0] == EXPECTED


def test_a_history_folder():
    rolling = Path("history/eventlog_v2_app")
    rolling.mkdir(parents=True)
    for number in range(14):  # 10 sorts before 2 as text
        (rolling / f"events_{number + 1}_app").write_bytes(log(EVENTS[2 * number : 2 * number + 2]))
    (rolling / "appstatus_app.inprogress").touch()
    (rolling / ".events_1_app.crc").write_text("crc")
    Path("history/other.lz4").write_bytes(b"LZ4Block....")
    content, report = imported("history", rolling)
    assert content == EXPECTED
    [note] = report["notes"]
    assert "other.lz4: compressed with lz4" in note

    (rolling / "events_4_app").unlink()
    assert imported(rolling)[0]["templates"] == EXPECTED["templates"][1:]


def test_max_jobs_keeps_the_earliest():
    content, report = imported_bytes(log(EVENTS[:3] + EVENTS[-3:] + EVENTS[3:-3]), max_jobs=1)
    assert [each["name"] for each in content["templates"]] == ["app1/sql7"]
    assert report["dropped_by_reason"]["later than the first --max-jobs"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x82SNAPPY\0", "snappy, which dagpool does not read. Have Spark write logs with spark."),
        (b"ZV\1", "spark.eventLog.compression.codec=zstd"),
        (b"", "log: empty"),
        (b"hello", "neither a Spark event log nor"),
        (log(EVENTS[:3]), "no usable job in log"),
    ],
)
def test_what_cannot_be_imported_leaves_no_file(dagpool_command, content, message):
    Path("log").write_bytes(content)
    assert message in dagpool_command.error("workload", "import", "log", "-o", "w.json")
    assert not Path("w.json").exists()


def test_no_file_is_overwritten(dagpool_command):
    Path("log").write_bytes(log())
    assert "log exists" in dagpool_command.error("workload", "import", "log", "-o", "log")


@pytest.mark.parametrize("before", [[], [job_start(10**6, 0, [])]], ids=["idle", "always busy"])
def test_memory_does_not_grow_with_the_log(before):
    def peak(jobs):
        each = lambda n: (job_start(n, n, [(n, 1, n, [])]), task(n, 0, n, n + 1), job_end(n, n + 1))  # noqa: E731
        Path("log").write_bytes(log(before) + log(one for n in range(jobs) for one in each(n)))
        gc.collect()  # empties Python's free lists, whose reuse tracemalloc does not see
        tracemalloc.start()
        imported("log", max_jobs=10)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(5000) < peak(1000) + 30_000


def test_fuzzed_logs_give_a_workload_or_a_message():
    rng, outcomes = random.Random(0), set()
    for turn in range(900):
        whole = (bytes, gzip.compress, zstd.compress)[turn // 2 % 3](log())
        events = damaged_value(damaged_value(EVENTS, rng), rng)
        if turn % 10 == 1:
            events = rng.sample(EVENTS, len(EVENTS))
        Path("log").write_bytes(log(events) if turn % 2 else damaged_bytes(whole, rng))
        try:
            tally = import_jobs([Path("log")], 100, quiet=True)
        except ValueError as error:
            outcomes.add(str(error).startswith(("log", "no usable job in log")))
        else:
            outcomes.add(f"{len(dagpool.Env(tally.workload()).template_names)} kept")
    assert False not in outcomes
    assert {True, "1 kept", "2 kept"} <= outcomes
