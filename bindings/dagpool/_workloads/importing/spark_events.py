"""The events of a Spark log that we use, with only the fields that we use.

Of their text, only the application's id and the names of pools can reach a workload.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Annotated, Any

import msgspec
from msgspec import Struct, field

from dagpool import _core
from dagpool._base.spark_conf import Conf, read_conf
from dagpool._workloads.importing.fingerprints import Fingerprints, fingerprints_of
from dagpool._workloads.importing.input_files import InputFile
from dagpool._workloads.importing.streams import BROKEN_STREAM, Progress, as_text

MAX_LINE = 64 << 20  # A line may have this many characters.
_CUT_OFF = "is cut off"

_Time = Annotated[int, msgspec.Meta(ge=0, le=_core.MAX_TIME)]  # A time is in ms since 1970.
_Id = Annotated[int, msgspec.Meta(ge=-1, le=2**62)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
TaskKey = tuple[int, int]  # The attempts at one task share it.


class Rdd(Struct):
    id: _Id = field(name="RDD ID")
    is_barrier: bool = field(name="Barrier", default=False)


class StageInfo(Struct):
    id: _Id = field(name="Stage ID")
    num_tasks: _Id = field(name="Number of Tasks")
    parents: list[_Id] | None = field(name="Parent IDs", default=None)
    rdds: list[Rdd] = field(name="RDD Info", default=[])
    profile: _Id = field(name="Resource Profile Id", default=0)
    name: str | None = field(name="Stage Name", default=None)  # It goes only into a fingerprint.


class StageOutcome(Struct):
    id: _Id = field(name="Stage ID")
    num_tasks: _Id = field(name="Number of Tasks")
    failure: str | None = field(name="Failure Reason", default=None)
    submission: _Time | None = field(name="Submission Time", default=None)


class StageCompleted(Struct):
    stage: StageOutcome = field(name="Stage Info")


class Properties(Struct):
    execution: _Id | None = field(name="spark.sql.execution.id", default=None)
    root_execution: _Id | None = field(name="spark.sql.execution.root.id", default=None)
    pool: str | None = field(name="spark.scheduler.pool", default=None)
    tags: str | None = field(name="spark.job.tags", default=None)

    @property
    def is_broadcast(self) -> bool:
        return "broadcast exchange (runId" in (self.tags or "")


class JobStart(Struct):
    id: _Id = field(name="Job ID")
    # Early releases of Spark 1 log no time, and only the ids of the stages.
    time: _Time | None = field(name="Submission Time", default=None)
    stages: list[StageInfo] | None = field(name="Stage Infos", default=None)
    stage_ids: list[_Id] = field(name="Stage IDs", default=[])
    properties: Properties | None = field(name="Properties", default=None)


class Failure(Struct):
    message: str | None = field(name="Message", default=None)


class JobResult(Struct):
    result: str = field(name="Result")
    failure: Failure | None = field(name="Exception", default=None)


class JobEnd(Struct):
    id: _Id = field(name="Job ID")
    result: JobResult = field(name="Job Result")
    time: _Time | None = field(name="Completion Time", default=None)


class TaskInfo(Struct):
    index: _Id = field(name="Index")  # It counts the tasks of one attempt at the stage.
    launch: _Time = field(name="Launch Time")
    finish: _Time = field(name="Finish Time")
    executor: str = field(name="Executor ID")
    partition: _Id = field(name="Partition ID", default=-1)  # Spark logs it from 3.3 on.
    is_copy: bool = field(name="Speculative", default=False)


class TaskEndReason(Struct):
    reason: str = field(name="Reason")


class ShuffleRead(Struct, frozen=True, gc=False):
    fetch_wait: int = field(name="Fetch Wait Time", default=0)


class TaskMetrics(Struct, gc=False):
    cpu_ns: int = field(name="Executor CPU Time", default=0)
    deserialize_cpu_ns: int = field(name="Executor Deserialize CPU Time", default=0)
    gc_ms: int = field(name="JVM GC Time", default=0)
    shuffle: ShuffleRead = field(name="Shuffle Read Metrics", default=ShuffleRead())

    @property
    def cpu_ms(self) -> float:
        return min(max(self.cpu_ns + self.deserialize_cpu_ns + self.gc_ms * 10**6, 0), 10**18) / 1e6


class TaskEnd(Struct):
    stage: _Id = field(name="Stage ID")
    reason: TaskEndReason = field(name="Task End Reason")
    task: TaskInfo = field(name="Task Info")
    stage_attempt: _Id = field(name="Stage Attempt ID", default=0)
    metrics: TaskMetrics | None = field(name="Task Metrics", default=None)

    def key(self) -> TaskKey:
        task = self.task
        return (-1, task.partition) if task.partition >= 0 else (self.stage_attempt, task.index)


class Resource(Struct):
    addresses: list[str] = []


class ExecutorInfo(Struct):
    cores: _Id = field(name="Total Cores")
    resources: dict[str, Resource] = field(name="Resources", default={})
    host: str | None = field(name="Host", default=None)
    profile: _Id = field(name="Resource Profile Id", default=0)


class ExecutorAdded(Struct):
    id: str = field(name="Executor ID")
    info: ExecutorInfo = field(name="Executor Info")
    time: _Time | None = field(name="Timestamp", default=None)


class ExecutorRemoved(Struct):
    id: str = field(name="Executor ID")
    time: _Time | None = field(name="Timestamp", default=None)


class Excluded(Struct):
    """An executor, or all those of a host, get no more tasks."""

    executor: str | None = field(name="executorId", default=None)
    host: str | None = field(name="hostId", default=None)
    time: _Time | None = None


class Readmitted(Excluded):
    pass


class SparkProperties(Struct):
    task_cpus: Annotated[float, msgspec.Meta(ge=0.001)] = field(name="spark.task.cpus", default=1)
    mode: str = field(name="spark.scheduler.mode", default="FIFO")
    pools_file: str | None = field(name="spark.scheduler.allocation.file", default=None)
    plugins: str = field(name="spark.plugins", default="")
    plugin_folder: str | None = field(name="spark.dagpool.folder", default=None)
    plugin_policy: str | None = field(name="spark.dagpool.running", default=None)
    plugin_digest: str | None = field(name="spark.dagpool.digest", default=None)
    plugin_shadow: str = field(name="spark.dagpool.shadow", default="false")
    plugin_max_wait: str = field(name="spark.dagpool.maxWait", default="never")
    plugin_share_window: str = field(name="spark.dagpool.shareWindow", default="0")
    master: str = field(name="spark.master", default="")
    conf: Conf = {}
    # These are the amounts of `spark.task.resource.NAME.amount` and its like, by NAME.
    task_resources: dict[str, _Amount] = {}
    executor_resources: dict[str, _Amount] = {}


class Request(Struct):
    amount: _Amount = field(name="Amount")


class ProfileAdded(Struct):
    id: _Id = field(name="Resource Profile Id")
    for_task: dict[str, Request] = field(name="Task Resource Requests", default={})
    for_executor: dict[str, Request] = field(name="Executor Resource Requests", default={})


class _EnvironmentUpdate(Struct):
    properties: dict[str, Any] = field(name="Spark Properties")


class ExecutionEnd(Struct):
    id: _Id = field(name="executionId")
    # This is empty after a success. Before Spark 3.4 it is absent, whatever the outcome.
    error: str | None = field(name="errorMessage", default=None)
    time: _Time | None = None


class ExecutionStart(Struct):
    id: int
    root: int
    time: int | None
    fingerprints: Fingerprints | None


class LogStart(Struct):
    version: str = field(name="Spark Version", default="")


class ApplicationStart(Struct, frozen=True):
    id: str | None = field(name="App ID", default=None)
    attempt: str | int | None = field(name="App Attempt ID", default=None)
    time: int | None = field(name="Timestamp", default=None)


class Unreadable(Struct):
    """Stands for a line, or the rest of a file, that cannot be read."""

    where: str


_NAME = re.compile(r'"Event"\s*:\s*"(?:[\w.]*\.)?SparkListener(\w+)"')
_EXECUTION_ID = re.compile(r'"executionId"\s*:\s*([0-9]{1,18})')
_ROOT_ID = re.compile(r'"rootExecutionId"\s*:\s*([0-9]{1,18})')
_TIME = re.compile(r'"time"\s*:\s*([0-9]{1,18})')
_RESOURCE = re.compile(r"spark\.(task|executor)\.resource\.(.+)\.amount")
_PLAN = re.compile(r'"physicalPlanDescription"\s*:\s*(?=")')


def _execution_start(line: str) -> ExecutionStart:
    """Finds the numbers without parsing the line, whose query plan can be of any size and depth."""
    own = _EXECUTION_ID.search(line)
    if own is None:
        raise ValueError("it has no executionId")
    root, time = _ROOT_ID.search(line) or own, _TIME.search(line)
    fingerprints = None
    if plan := _PLAN.search(line):
        with contextlib.suppress(ValueError):  # A plan that is cut off costs only knowledge.
            fingerprints = fingerprints_of(json.JSONDecoder().raw_decode(line, plan.end())[0])
    return ExecutionStart(int(own[1]), int(root[1]), int(time[1]) if time else None, fingerprints)


def _spark_properties(line: str) -> SparkProperties:
    given = msgspec.json.decode(line, type=_EnvironmentUpdate).properties
    amounts: dict[str, Any] = {
        "task_resources": {},
        "executor_resources": {},
        "conf": read_conf(given),
    }
    for key, value in given.items():
        if resource := _RESOURCE.fullmatch(key):
            amounts[f"{resource[1]}_resources"][resource[2]] = value
    return msgspec.convert(given | amounts, SparkProperties, strict=False)


_KINDS = {
    "LogStart": LogStart,
    "ApplicationStart": ApplicationStart,
    "ResourceProfileAdded": ProfileAdded,
    "ExecutorAdded": ExecutorAdded,
    "ExecutorRemoved": ExecutorRemoved,
    **dict.fromkeys(("ExecutorExcluded", "ExecutorBlacklisted"), Excluded),
    **dict.fromkeys(("NodeExcluded", "NodeBlacklisted"), Excluded),
    **dict.fromkeys(("ExecutorUnexcluded", "ExecutorUnblacklisted"), Readmitted),
    **dict.fromkeys(("NodeUnexcluded", "NodeUnblacklisted"), Readmitted),
    "JobStart": JobStart,
    "JobEnd": JobEnd,
    "StageCompleted": StageCompleted,
    "TaskEnd": TaskEnd,
    "SQLExecutionEnd": ExecutionEnd,
}
_DECODERS: dict[str, Callable[[str], Struct]] = {
    "SQLExecutionStart": _execution_start,
    "EnvironmentUpdate": _spark_properties,
    # The decoders are not strict, because Spark writes the numbers in properties as text.
    **{name: msgspec.json.Decoder(kind, strict=False).decode for name, kind in _KINDS.items()},
}


def _lines(text: IO[str]) -> Iterator[str]:
    """Yields the lines of a text. Of one that is too long, it yields only the start."""
    while line := text.readline(MAX_LINE):
        yield line
        while line and not line.endswith("\n"):
            line = text.readline(1 << 20)


def _decode(line: str) -> Struct | None:
    line = line.removeprefix("\ufeff")  # Logs that were joined may each have had this mark.
    if name := _NAME.search(line):
        return _DECODERS[name[1]](line) if name[1] in _DECODERS else None
    if line.strip() and '"Event"' not in line:  # Other listeners name their events freely.
        raise ValueError("it is no event")
    return None


def _problem(line: str, error: Exception) -> str:
    if line.endswith("\n"):
        return f"is damaged ({error})"
    return f"is over the limit of {MAX_LINE:,} characters" if len(line) == MAX_LINE else _CUT_OFF


def read_events(file: InputFile, progress: Progress = lambda _: None) -> Iterator[Struct]:
    number = 0
    try:
        with file.open(progress) as stream:
            for number, line in enumerate(_lines(as_text(stream)), 1):
                try:
                    event = _decode(line)
                except (ValueError, RecursionError) as error:
                    event = Unreadable(f"{file.path}: line {number:,} {_problem(line, error)}")
                if event is not None:
                    yield event
    except BROKEN_STREAM as error:
        problem = _CUT_OFF if isinstance(error, EOFError) else f"is damaged ({error})"
        yield Unreadable(f"{file.path} {problem} after line {number:,}")
