"""Follows the events of a Spark log, and finds out which query each job and task belongs to."""

import contextlib
import re

from dagpool._base.parsers import parse_max_wait, parse_time
from dagpool._workloads.format import Plugin, named_slots, total_slots
from dagpool._workloads.importing import spark_events as events
from dagpool._workloads.importing.collector import Application, Collector
from dagpool._workloads.importing.fingerprints import describe_dag, fingerprints_of
from dagpool._workloads.importing.spark_allocation import describe_executors
from dagpool._workloads.importing.spark_backlog import Backlog
from dagpool._workloads.importing.spark_logs import Log
from dagpool._workloads.importing.spark_query import Query, SparkJob, Stage
from dagpool._workloads.importing.streams import Progress

_LONGEST_NAME = 200
# Jobs may name an execution that has ended. Those of `toLocalIterator` do its work, and others
# have only inherited its id. The former come within the first of these ms, or share its data and
# come within the second.
_SHORT_PAUSE = 5_000
_LONG_PAUSE = 60_000
_LATE_EVENT = 1_000  # The end of a job may be logged so many ms after that of its execution.

# These are reasons to drop a query.
_DAMAGED = "a part of its log is damaged or missing"
_FAILED = "it failed or was cancelled"
_TOO_OLD = "the log lacks the times or stages of its jobs, as those of Spark 1.2 and before do"
_NO_PARENTS = "the log lacks the Parent IDs of its stages, as those of Spark 1.3 and before do"
_NO_TASKS = "the log lacks all tasks of a stage that ran"


def read_spark_log(parts: Log, name: str, collector: Collector, progress: Progress) -> None:
    log = _Log(name, collector)
    expected = 1
    for part in parts:
        path = part.file.path
        if part.is_compact:
            collector.note(
                f"{path} is compacted: the history server has removed finished jobs from it"
            )
        elif part.number != expected and not part.is_dated:
            gap = f"{path} is not the next part: some are missing before it"
            log.handle(events.Unreadable(gap))
        expected = part.number + 1
        for event in events.read_events(part.file, progress):
            log.handle(event)
    log.finish()
    log.describe_application()
    for text, count in log.backlog.notes.items():
        if count:
            collector.note(f"{parts[0].file.path}: {count:,} {text}")


class _Log:
    def __init__(self, name: str, collector: Collector) -> None:
        self._collector = collector
        self._application = Application(name)
        self.backlog = Backlog(self._application, collector)
        self._slots = self.backlog.slots
        self._after_gap = self._has_gap = False
        self._version = ""
        self._clock = 0  # It dates the events that lack a time.
        self._roots: dict[int, int] = {}  # Each SQL execution that is running has its root here.
        self._ended: set[int] = set()  # These are the other executions.
        self._by_execution: dict[int, Query] = {}
        self._jobs: dict[int, tuple[SparkJob, list[Stage]]] = {}  # These are running.
        self._open: dict[Query, None] = {}
        self._lingering: dict[Query, None] = {}  # These have ended, but further jobs may come.

    def handle(self, event: object) -> None:
        # A gap spoils the open queries only now, because at the log's end they are just unfinished.
        if self._after_gap:
            self._after_gap, self._has_gap = False, True
            for query in self._open.keys() - self._lingering.keys():
                query.spoil(_DAMAGED)

        match event:
            case events.TaskEnd():
                self._clock = max(self._clock, event.task.finish)
                self.backlog.add_task(event)
            case events.JobStart():
                self._start_job(event)
            case events.JobEnd():
                self._end_job(event)
            case events.StageCompleted():
                self._end_stage(event.stage)
            case events.ExecutionStart():
                self._start_execution(event)
            case events.ExecutionEnd():
                self._end_execution(event)
            case events.ExecutorAdded():
                self._slots.add_executor(event.id, event.info, event.time or self._clock)
            case events.ExecutorRemoved():
                self._slots.remove_executor(event.id, event.time or self._clock)
            case events.Excluded():
                self._slots.exclude(event, event.time or self._clock)
            case events.SparkProperties():
                self._slots.resources.settings = event
            case events.LogStart():
                self._version = event.version
            case events.ProfileAdded():
                self._slots.resources.profiles[event.id] = event
            case events.ApplicationStart():  # In logs that were joined, ids begin again.
                self.finish()
                self._application.id = event.id and event.id[:_LONGEST_NAME]
            case events.Unreadable():
                self._collector.note(event.where)
                self._after_gap = True

    def finish(self) -> None:
        for query in list(self._open):
            # A job may run under an execution whose start is not logged.
            if query.active_jobs or query.execution in self._roots:
                query.spoil("unfinished when its log ends")
            self._close(query)
        for known in (self._jobs, self._roots, self._ended):
            known.clear()
        self.backlog.finish()

    def describe_application(self) -> None:
        own, settings = self._application, self._slots.resources.settings
        own.class_slots = self._slots.over_time(usable=True)
        own.slots = total_slots(named_slots(own.class_slots))
        own.paid_slots = total_slots(named_slots(self._slots.over_time(usable=False)))
        own.is_fair = settings.mode.strip().upper() == "FAIR"
        own.has_pools_file = settings.pools_file is not None
        own.default_pool_is_fair = not own.has_pools_file and _has_fair_default(self._version)
        own.plugin, own.plugin_folder = _plugin_of(settings), settings.plugin_folder
        own.executors = describe_executors(self._slots)
        own.doubts = self.backlog.doubts() | {"damage": float(self._has_gap)}

    def _new_query(self, kind: str, id: int) -> Query:
        query = Query(f"{self._application.name}/{kind}{id}", id if kind == "sql" else None)
        self._open[query] = None
        if query.execution is not None:
            self._by_execution[id] = query
        return query

    def _root_of(self, execution: int, named: int | None) -> int:
        """A thread inherits the root of the execution that made it, and keeps it for good."""
        may_be_open = self._has_gap and named not in self._ended
        return named if named is not None and (named in self._roots or may_be_open) else execution

    def _start_execution(self, start: events.ExecutionStart) -> None:
        root = self._roots[start.id] = self._root_of(start.id, start.root)
        self._ended.discard(start.id)
        namesake = self._by_execution.get(start.id)  # Logs that were joined have such.
        if namesake and namesake in self._lingering:
            self._close(namesake)
        self._close_lingering()
        if root == start.id:
            # It may have run jobs already, to list files while it was being planned.
            query = self._by_execution.get(root) or self._new_query("sql", root)
            query.arrival = min(filter(None, (query.arrival, start.time)), default=0)
            query.fingerprints = start.fingerprints

    def _query_of(self, job: events.JobStart, given: events.Properties) -> Query:
        execution = given.root_execution if given.execution is None else given.execution
        if execution is not None:
            root = self._roots.get(execution, self._root_of(execution, given.root_execution))
            query = self._by_execution.get(root)
            if root not in self._ended and query is None:
                query = self._new_query("sql", root)
                query.problem = _DAMAGED if self._has_gap else None
            if query and (root not in self._ended or root != execution or _continues(query, job)):
                return query
        query = self._new_query("job", job.id)
        listed = job.stages or []
        dag = {own.id: (own.name or "", own.num_tasks, own.parents or []) for own in listed}
        query.fingerprints = fingerprints_of(describe_dag(dag))
        return query

    def _start_job(self, job: events.JobStart) -> None:
        if job.id in self._jobs:
            return
        given = job.properties or events.Properties()
        submission = self._clock = job.time or 0
        self._close_lingering()
        query = self._query_of(job, given)
        self._lingering.pop(query, None)
        if not query.num_jobs:
            query.first_job = job.id
            query.pool = given.pool[:_LONGEST_NAME] if given.pool else None
        query.arrival = min(query.arrival or submission, submission)
        spark_job = SparkJob(query, query.num_jobs, submission, given.execution, given.is_broadcast)
        query.num_jobs += 1
        query.active_jobs += 1

        listed = job.stages or [events.StageInfo(id, num_tasks=0) for id in job.stage_ids]
        if job.time is None or job.stages is None:
            query.spoil(_TOO_OLD)
        elif len(listed) > 1 and any(info.parents is None for info in listed):
            query.spoil(_NO_PARENTS)
        self._jobs[job.id] = spark_job, [self.backlog.add_stage(spark_job, own) for own in listed]

    def _end_stage(self, outcome: events.StageOutcome) -> None:
        if (stage := self.backlog.stages.get(outcome.id)) is None:
            return
        if stage.submission is None:
            stage.submission = outcome.submission
        if outcome.failure is None:
            stage.num_launched = max(stage.num_launched or 0, outcome.num_tasks)
            if outcome.num_tasks > 0 and not stage.done and not stage.job.is_left_behind:
                stage.query.spoil(_NO_TASKS)

    def _end_job(self, job: events.JobEnd) -> None:
        if job.id not in self._jobs:
            return
        spark_job, stages = self._jobs.pop(job.id)
        query, self._clock = spark_job.query, job.time or 0
        if job.time is None:
            query.spoil(_TOO_OLD)
        if job.result.result != "JobSucceeded":
            is_needed = query.execution is None or not _was_replanned(job.result)
            is_late = spark_job.is_left_behind and self._clock > query.end + _LATE_EVENT
            query.has_failed_job |= is_needed and not is_late
            for stage in stages:
                stage.abandoned = True
        if not spark_job.is_left_behind:
            query.active_jobs -= 1
            query.end = max(query.end, self._clock)
            self._close_if_over(query)

    def _end_execution(self, end: events.ExecutionEnd) -> None:
        self._roots.pop(end.id, None)
        self._ended.add(end.id)
        if (query := self._by_execution.get(end.id)) is None:
            return
        if end.error:
            query.spoil(_FAILED)
        query.end = max(query.end, end.time or self._clock)
        query.execution_end = query.end
        query.execution_succeeded = end.error == ""
        if 0 < query.active_jobs < query.num_jobs:
            self._leave_jobs_behind(query)
        self._close_if_over(query)

    def _leave_jobs_behind(self, query: Query) -> None:
        """Adaptive execution does not wait for a job that its new plan has no use for."""
        for job, _ in self._jobs.values():
            if job.query is query and job.execution not in self._roots and not job.is_left_behind:
                job.is_left_behind = True
                query.active_jobs -= 1

    def _close_if_over(self, query: Query) -> None:
        if not query.active_jobs and query.execution is None:
            self._close(query)
        elif not query.active_jobs and query.execution_end is not None:
            self._lingering[query] = None
        self.backlog.hand_on_if_due(is_quiet=not self._jobs)

    def _close_lingering(self) -> None:
        while (
            query := next(iter(self._lingering), None)
        ) and query.end + _LONG_PAUSE < self._clock:
            self._close(query)

    def _close(self, query: Query) -> None:
        # Adaptive execution cancels the jobs that a new plan does not need, and goes on. Their
        # finished tasks stay, as they took slots.
        if query.has_failed_job and not query.execution_succeeded:
            query.spoil(_FAILED)
        del self._open[query]
        self._lingering.pop(query, None)
        if query.execution is not None:
            del self._by_execution[query.execution]
        if query.num_jobs:
            self.backlog.over.append(query)


def _continues(query: Query, job: events.JobStart) -> bool:
    """Says whether a job belongs to a query whose execution has ended."""
    is_prompt = (job.time or 0) <= (query.execution_end or 0) + _SHORT_PAUSE
    if is_prompt or not query.num_jobs:
        return True
    data = {stage.last_rdd for stage in query.stages.values()}
    return any(rdd.id in data for info in job.stages or [] for rdd in info.rdds)


def _plugin_of(settings: events.SparkProperties) -> Plugin | None:
    is_loaded = settings.plugin_policy or "DagpoolPlugin" in settings.plugins
    is_idle = settings.plugin_shadow.strip().lower() == "true" or settings.plugin_policy == "off"
    if is_loaded and settings.plugin_folder and not is_idle:
        with contextlib.suppress(ValueError):  # The plug-in has refused such a time too.
            max_wait = parse_max_wait(settings.plugin_max_wait, "spark.dagpool.maxWait")
            window = parse_time(settings.plugin_share_window, "spark.dagpool.shareWindow")
            return Plugin(settings.plugin_policy, max_wait, settings.plugin_digest, window)
    return None


def _was_replanned(result: events.JobResult) -> bool:
    """Says whether a job's end names adaptive execution as the one that cancelled it.

    Before Spark 3.4, nothing else shows that the job's execution may have succeeded.
    """
    message = (result.failure and result.failure.message) or ""
    return "cancelled" in message and "adaptive query execution" in message.lower()


def _has_fair_default(version: str) -> bool:
    """Says whether this Spark, in FAIR mode and without a file of pools, is fair in its one pool.

    Earlier ones are FIFO there (SPARK-42157). An unknown version counts as a recent one.
    """
    numbers = tuple(int(each) for each in re.findall("[0-9]{1,4}", version[:20])[:3])
    return not numbers or numbers >= (3, 3, 2) or (3, 2, 4) <= numbers < (3, 3)
