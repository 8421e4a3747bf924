"""Follows the events of a Spark log, and hands each query to the tally when it is over."""

import re
from collections import Counter

from dagpool._workloads.importing import spark_events as events
from dagpool._workloads.importing.application import LEAST_DOUBT, Application
from dagpool._workloads.importing.fingerprints import Fingerprints, describe_dag, fingerprints_of
from dagpool._workloads.importing.spark_logs import Log
from dagpool._workloads.importing.spark_query import Query
from dagpool._workloads.importing.spark_slots import Attempt, Slots, TaskSize
from dagpool._workloads.importing.spark_stage import SparkJob, Stage
from dagpool._workloads.importing.streams import Progress
from dagpool._workloads.importing.tally import Tally

# A log has attempts in the order of their ends, and slots are given in that of their launches. So
# they wait until no job runs, or there are this many.
_MOST_WAITING = 100_000
_MOST_OVER = 500  # They also stop waiting when this many queries wait for them.
_LONGEST_NAME = 200

# These are reasons to drop a query.
_DAMAGED = "a part of its log is damaged or missing"
_FAILED = "it failed or was cancelled"
_TOO_OLD = "the log lacks the times or stages of its jobs, as those of Spark 1.2 and before do"
_NO_PARENTS = "the log lacks the Parent IDs of its stages, as those of Spark 1.3 and before do"
_NO_TASKS = "the log lacks all tasks of a stage that ran"

# These are notes, each of which follows a count.
_SHORT = (
    "kept stage(s) have fewer tasks than Spark planned, because it reused earlier output or lost "
    "events"
)
_STRAYS = (
    "task(s) are left out, because the log lacks the start of their job, or they ended after it"
)
_LOST_PARENT = (
    "kept stage(s) may lack an edge, because a parent ran as part of another query, or the log "
    "does not show where it ran"
)
_OTHER_SIZE = (
    "kept stage(s) have a resource profile whose tasks take other cores or GPUs than a slot has. "
    "Each task takes one slot all the same, so more or fewer run at once than did on Spark"
)


def read_spark_log(parts: Log, name: str, tally: Tally, progress: Progress) -> None:
    log = _Log(name, tally)
    expected = 1
    for part in parts:
        path = part.file.path
        if part.is_compact:
            tally.note(f"{path} is compacted: the history server has removed finished jobs from it")
        elif part.number != expected:
            log.handle(
                events.Unreadable(f"{path} is not the next part: some are missing before it")
            )
        expected = part.number + 1
        for event in events.read_events(part.file, progress, tally.wants_fingerprints):
            log.handle(event)
    log.finish()
    log.describe_application()
    for text, count in log.doubts.items():
        if count:
            tally.note(f"{parts[0].file.path}: {count:,} {text}")


class _Log:
    def __init__(self, name: str, tally: Tally) -> None:
        self.doubts: Counter[str] = Counter()  # The keys are the notes above.
        self._tally = tally
        self._after_gap = False
        # This is None while the log has had no gap.
        self._started_since_gap: set[int] | None = None
        self._application = Application(name)
        self._version = ""
        self._settings = events.SparkProperties()
        self._clock = 0  # It dates the events that lack a time.
        self._slot_time: Counter[str] = Counter()  # The keys are the doubts of an Application.
        self._slots = Slots()
        self._profiles: dict[int, events.ProfileAdded] = {}
        # Each SQL execution that has started and not ended is here.
        self._executions: dict[int, events.ExecutionStart] = {}
        self._by_execution: dict[int, Query] = {}
        # Each running job has its query and its stages here.
        self._jobs: dict[int, tuple[Query, list[Stage]]] = {}
        # These are the stages of the queries not yet handed on.
        self._stages: dict[int, Stage] = {}
        self._open: dict[Query, None] = {}
        self._over: list[Query] = []
        self._waiting: list[Attempt] = []

    def handle(self, event: events.Event) -> None:
        if self._after_gap:
            # A gap spoils the open queries only now, because at the log's end they are just
            # unfinished.
            self._after_gap = False
            for query in self._open:
                query.spoil(_DAMAGED)
            self._started_since_gap = set()

        match event:
            case events.TaskEnd():
                self._end_task(event)
            case events.JobStart():
                self._start_job(event)
            case events.JobEnd():
                self._end_job(event)
            case events.StageCompleted():
                self._end_stage(event.stage)
            case events.ExecutionStart():
                self._executions[event.id] = event
                if self._started_since_gap is not None:
                    self._started_since_gap.add(event.id)
            case events.ExecutionEnd():
                self._end_execution(event)
            case events.ExecutorAdded():
                self._slots.add_executor(event.id, event.info, event.time or self._clock)
            case events.ExecutorRemoved():
                self._slots.remove_executor(event.id, event.time or self._clock)
            case events.EnvironmentUpdate():
                given = self._settings = event.properties
                self._slots.task_size = TaskSize(given.task_cpus, given.task_gpus)
            case events.LogStart():
                self._version = event.version
            case events.ProfileAdded():
                self._profiles[event.id] = event
            case events.ApplicationStart():  # In logs that were joined, ids begin again.
                self.finish()
                self._application.id = event.id and event.id[:_LONGEST_NAME]
            case events.Unreadable():
                self._tally.note(event.where)
                self._after_gap = True

    def finish(self) -> None:
        for query in list(self._open):
            # A job may run under an execution that ended before, or whose start is not logged.
            if query.active_jobs or query.execution in self._executions:
                query.spoil("unfinished when its log ends")
            self._close(query)
        self._jobs.clear()
        self._executions.clear()
        self._hand_on()

    def describe_application(self) -> None:
        own, slots = self._application, self._slots
        own.slots = slots.over_time()
        own.is_fair = self._settings.mode.strip().upper() == "FAIR"
        own.has_pools_file = self._settings.pools_file is not None
        own.default_pool_is_fair = not own.has_pools_file and _has_fair_default(self._version)
        times = {**self._slot_time, "retries": slots.wasted_time, "idle": slots.idle_time}
        own.doubts = {key: time / max(slots.busy_time, 1) for key, time in times.items()}
        if self.doubts[_OTHER_SIZE]:
            own.doubts["task_size"] = max(own.doubts["task_size"], LEAST_DOUBT)
        own.doubts["damage"] = float(self._started_since_gap is not None)

    def _start_job(self, job: events.JobStart) -> None:
        if job.id in self._jobs:
            return
        given = job.properties or events.Properties()
        root = given.root_execution
        if root is None and given.execution is not None:
            own = self._executions.get(given.execution)
            root = own.root if own else given.execution
        submission = self._clock = job.time or 0

        query = None if root is None else self._by_execution.get(root)
        if query is None:
            name = f"job{job.id}" if root is None else f"sql{root}"
            start = None if root is None else self._executions.get(root)
            pool = given.pool[:_LONGEST_NAME] if given.pool else None
            arrival = (start and start.time) or submission
            query = Query(f"{self._application.name}/{name}", root, arrival, pool)
            if self._tally.wants_fingerprints:
                of_plan = start.fingerprints if start else None
                query.fingerprints = _fingerprints_of(job) if root is None else of_plan
            self._open[query] = None
            if root is not None:
                self._by_execution[root] = query
                if self._started_since_gap is not None and root not in self._started_since_gap:
                    query.spoil(_DAMAGED)
        query.arrival = min(query.arrival, submission)
        spark_job = SparkJob(query.num_jobs, submission)
        query.num_jobs += 1
        query.active_jobs += 1

        listed = job.stages or [events.StageInfo(id, num_tasks=0) for id in job.stage_ids]
        if job.time is None or job.stages is None:
            query.spoil(_TOO_OLD)
        elif len(listed) > 1 and any(info.parents is None for info in listed):
            query.spoil(_NO_PARENTS)
        self._jobs[job.id] = query, [self._list_stage(query, info, spark_job) for info in listed]

    def _list_stage(self, query: Query, info: events.StageInfo, job: SparkJob) -> Stage:
        stage, earlier = query.list_stage(info, job), self._stages.get(info.id)
        if earlier is None or not earlier.query.active_jobs:
            self._stages[info.id] = stage
        elif earlier is not stage:  # A stage that two running queries share is the earlier one's.
            stage.shared = stage.shared or (earlier, len(earlier.done))
        return stage

    def _end_task(self, end: events.TaskEnd) -> None:
        reason, task = end.reason.reason, end.task
        stage = self._stages.get(end.stage)
        if stage is None:
            self.doubts[_STRAYS] += reason == "Success"
        elif reason != "Resubmitted":
            # A resubmission repeats an earlier attempt, whose output is lost.
            counts = reason == "Success" and stage.counts(end)
            self._waiting.append(Attempt(task.launch, task.finish, task.executor, stage, counts))
            if len(self._waiting) >= _MOST_WAITING:
                self._hand_on()

    def _end_stage(self, outcome: events.StageOutcome) -> None:
        stage = self._stages.get(outcome.id)
        if stage and stage.submission is None:
            stage.submission = outcome.submission
        if stage and outcome.failure is None and outcome.num_tasks > 0 and not stage.done:
            stage.query.spoil(_NO_TASKS)

    def _end_job(self, job: events.JobEnd) -> None:
        if job.id not in self._jobs:
            return
        query, stages = self._jobs.pop(job.id)
        query.active_jobs -= 1
        self._clock = job.time or 0
        query.end = max(query.end, self._clock)
        if job.time is None:
            query.spoil(_TOO_OLD)
        if job.result.result != "JobSucceeded":
            query.has_failed_job |= query.execution is None or not _was_replanned(job.result)
            for stage in stages:
                stage.abandoned = True
        self._close_if_over(query)

    def _end_execution(self, end: events.ExecutionEnd) -> None:
        self._executions.pop(end.id, None)
        if query := self._by_execution.get(end.id):
            if end.error:
                query.spoil(_FAILED)
            query.end = max(query.end, end.time or 0)
            query.execution_ended = True
            query.execution_succeeded = end.error == ""
            self._close_if_over(query)

    def _close_if_over(self, query: Query) -> None:
        if not query.active_jobs and (query.execution is None or query.execution_ended):
            self._close(query)
        if not self._jobs or len(self._over) >= _MOST_OVER:
            self._hand_on()

    def _close(self, query: Query) -> None:
        # Adaptive execution cancels the jobs that a new plan does not need, and goes on.
        if query.has_failed_job and not query.execution_succeeded:
            query.spoil(_FAILED)
        del self._open[query]
        if query.execution is not None:
            del self._by_execution[query.execution]
        self._over.append(query)

    def _hand_on(self) -> None:
        self._slots.place(self._waiting)
        self._waiting.clear()
        for query in self._over:
            if query.problem or not query.stages_that_ran():
                self._slot_time["dropped"] += sum(map(Stage.slot_time, query.stages.values()))
                self._tally.drop(query.problem or "it ran no task", query.name)
            else:
                self._count_doubts(query)
                span = query.arrival, max(query.end, query.arrival)
                self._tally.offer(
                    query.name,
                    query.template(),
                    span,
                    self._application,
                    query.pool,
                    query.fingerprints,
                )
            self._slots.forget(query)
            for id, stage in query.stages.items():
                if self._stages.get(id) is stage:
                    del self._stages[id]
            query.stages.clear()
        self._over.clear()

    def _count_doubts(self, query: Query) -> None:
        self.doubts[_LOST_PARENT] += query.count_lost_parents()
        for stage in query.stages_that_ran():
            self.doubts[_SHORT] += len(stage.done) < stage.size and not stage.abandoned
            if not self._fills_a_slot(stage.profile):
                self.doubts[_OTHER_SIZE] += 1
                self._slot_time["task_size"] += stage.slot_time()

    def _fills_a_slot(self, profile: int) -> bool:
        """Says whether a resource profile's tasks have the size of the default profile's."""
        if profile <= 0 or profile not in self._profiles:
            return profile <= 0
        amounts = {name: own.amount for name, own in self._profiles[profile].for_task.items()}
        usual = self._slots.task_size
        return TaskSize(amounts.get("cpus", usual.cpus), amounts.get("gpu", 0)) == usual


def _fingerprints_of(job: events.JobStart) -> Fingerprints:
    stages = {
        own.id: (own.name or "", own.num_tasks, own.parents or []) for own in job.stages or []
    }
    return fingerprints_of(describe_dag(stages))


def _was_replanned(result: events.JobResult) -> bool:
    """Says whether a job's end names adaptive execution as the one that cancelled it."""
    message = (result.failure and result.failure.message) or ""
    return "cancelled" in message and "adaptive query execution" in message.lower()


def _has_fair_default(version: str) -> bool:
    """Says whether this Spark, in FAIR mode and without a file of pools, is fair in its one pool.

    Earlier ones are FIFO there (SPARK-42157). An unknown version counts as a recent one.
    """
    numbers = tuple(int(each) for each in re.findall("[0-9]{1,4}", version[:20])[:3])
    return not numbers or numbers >= (3, 3, 2) or (3, 2, 4) <= numbers < (3, 3)
