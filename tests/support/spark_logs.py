"""Makes up Spark event logs, and imports them."""

import json
from pathlib import Path

from dagpool._workloads.importing import import_jobs
from dagpool._workloads.importing.fingerprints import fingerprints_of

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


def added(cores, time=0, id="secret"):
    return event(
        "ExecutorAdded", Executor_ID=id, Executor_Info={"Total Cores": cores}, Timestamp=time
    )


def job(number, arrival, *spans, pool=None):
    """A job of one stage, with a task for each span."""
    start = job_start(number, arrival, [(number, len(spans), number, [])])
    if pool:
        start["Properties"]["spark.scheduler.pool"] = pool
    tasks = [task(number, index, *span) for index, span in enumerate(spans)]
    return [start, *tasks, job_end(number, max(end for _, end in spans))]


def saved(events, name="log"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(log(events))
    return name


def in_order(events):
    """Sorts the events of jobs and tasks by their times."""

    def time(own):
        ends = own.get("Completion Time") or own.get("Task Info", {}).get("Finish Time")
        return ends or own["Submission Time"]

    return sorted(events, key=time)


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
    "format": 3,
    "env": {"rules": "spark", "moving_delay": 0, "warmup_delay": 0, "num_executors": 2},
    "templates": [
        {
            "name": "app1/sql7",
            "stages": [
                {
                    "parents": [],
                    "tasks": 4,
                    "duration_ms": {"2": {"fresh": [200, 100], "rest": [20, 30]}},
                    # The second left its slot at the next launch. The killed one began last.
                    "recorded_ms": [200, 98, 20, 6, 30, 40],
                    "spark_id": 0,
                },
                {
                    "parents": [0],
                    "tasks": 2,
                    "duration_ms": {"1": {"first": [40], "rest": [50]}},
                    "recorded_ms": [40, 50],
                    "delay_ms": 100,
                    "spark_job": 1,
                    "spark_id": 2,
                },
            ],
            "tail_ms": 610,
        },
        {
            "name": "app1/job3",
            "stages": [
                {
                    "parents": [],
                    "tasks": 1,
                    "duration_ms": {"1": {"fresh": [70]}},
                    "recorded_ms": [70],
                    "spark_id": 4,
                }
            ],
        },
    ],
    "arrivals": [[0, 0], [3000, 1, {"follows": 0, "gap_ms": 2000}]],
    "recording": [
        {
            "name": "app1",
            "scheduler": "fifo",
            "executors": {
                "slots": 2,
                "cores": 4,
                "machines": 1,
                "manager": "other",
                "lead_ms": 1000,
            },
            "doubts": {"retries": 0.566},
            "default_pool_is_fifo": True,
            "duration_ms": {"app1/sql7": 1000, "app1/job3": 70},
            "fingerprints": {"app1/job3": list(map(str, fingerprints_of("||1|[]")))},
        }
    ],
}


def log(events=EVENTS):
    return "".join(json.dumps(each) + "\n" for each in events).encode()


def imported(*paths, max_jobs=100):
    result = import_jobs([Path(path) for path in paths], max_jobs, quiet=True)
    return result.workload().to_dict(), result.to_json()


def imported_bytes(content, **options):
    Path("log").write_bytes(content)
    return imported("log", **options)
