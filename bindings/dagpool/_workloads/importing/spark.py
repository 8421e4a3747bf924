"""Follows the events of a Spark log, and hands each query to the tally when it is over."""

from dagpool._workloads.importing import spark_events as events
from dagpool._workloads.importing.sources import Source, part_number
from dagpool._workloads.importing.spark_query import Query, Stage
from dagpool._workloads.importing.spark_slots import Attempt, Slots
from dagpool._workloads.importing.streams import Progress
from dagpool._workloads.importing.tally import Application, Tally

# A log has attempts in the order of their ends, and slots are given in that of their launches. So
# they wait until no job runs, or there are this many.
_MOST_WAITING = 100_000
_MOST_OVER = 500  # They also stop waiting when this many queries wait for them.

_DAMAGED = "a part of its log is damaged or missing"


def read_spark_log(source: Source, name: str, tally: Tally, progress: Progress) -> None:
    log = _Log(name, tally)
    expected = 1
    for part in source.parts:
        if part.suffix == ".compact":
            tally.note(f"{part} is compacted: the history server has removed finished jobs from it")
        elif part_number(part) != expected:
            log.handle(
                events.Unreadable(f"{part} is not the next part: some are missing before it")
            )
        expected = part_number(part) + 1
        for event in events.read_events(part, progress):
            log.handle(event)
    log.finish()
    if log.num_short:
        tally.note(
            f"{source.parts[0]}: {log.num_short:,} kept stage(s) have fewer tasks than Spark "
            "planned, because it reused earlier output or lost events"
        )
    if log.num_strays:
        tally.note(
            f"{source.parts[0]}: {log.num_strays:,} task(s) are left out, because the log lacks "
            "the start of their job, or they ended after it"
        )


class _Log:
    def __init__(self, name: str, tally: Tally) -> None:
        self.num_strays = 0
        self.num_short = 0
        self._name = name
        self._tally = tally
        self._after_gap = False
        # This is None while the log has had no gap.
        self._started_since_gap: set[int] | None = None
        self._application = Application()
        self._slots = Slots()
        # Each SQL execution that has started and not ended has its root here.
        self._roots: dict[int, int] = {}
        self._by_execution: dict[int, Query] = {}
        self._jobs: dict[int, Query] = {}  # Each running job has its query here.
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
            case events.ExecutionStart():
                self._roots[event.id] = event.root
                if self._started_since_gap is not None:
                    self._started_since_gap.add(event.id)
            case events.ExecutionEnd():
                self._end_execution(event)
            case events.ExecutorAdded():
                self._slots.add_executor(event.id, max(event.info.cores, 0))
            case events.ExecutorRemoved():
                self._slots.remove_executor(event.id)
            case events.EnvironmentUpdate():
                self._slots.task_cpus = event.properties.task_cpus
            case events.ApplicationStart():  # In logs that were joined, ids begin again.
                self.finish()
            case events.Unreadable():
                self._tally.note(event.where)
                self._after_gap = True

    def finish(self) -> None:
        for query in list(self._open):
            # A job may run under an execution that ended before, or whose start is not logged.
            if query.active_jobs or query.execution in self._roots:
                query.spoil("unfinished when its log ends")
            self._close(query)
        self._jobs.clear()
        self._roots.clear()
        self._hand_on()

    def _start_job(self, job: events.JobStart) -> None:
        if job.id in self._jobs:
            return
        given = job.properties or events.Properties()
        root = given.root_execution
        if root is None and given.execution is not None:
            root = self._roots.get(given.execution, given.execution)

        query = None if root is None else self._by_execution.get(root)
        if query is None:
            name = f"job{job.id}" if root is None else f"sql{root}"
            query = Query(f"{self._name}/{name}", root, job.time)
            self._open[query] = None
            if root is not None:
                self._by_execution[root] = query
                if self._started_since_gap is not None and root not in self._started_since_gap:
                    query.spoil(_DAMAGED)
        query.arrival = min(query.arrival, job.time)
        query.active_jobs += 1
        self._jobs[job.id] = query
        for info in job.stages:
            stage = query.list_stage(info)
            # A stage that two running queries share is the earlier one's.
            if info.id not in self._stages or not self._stages[info.id].query.active_jobs:
                self._stages[info.id] = stage

    def _end_task(self, end: events.TaskEnd) -> None:
        reason, task = end.reason.reason, end.task
        stage = self._stages.get(end.stage)
        if stage is None:
            self.num_strays += reason == "Success"
        elif reason != "Resubmitted":
            # A resubmission repeats an earlier attempt, whose output is lost.
            counts = reason == "Success" and stage.counts(end)
            self._waiting.append(Attempt(task.launch, task.finish, task.executor, stage, counts))
            if len(self._waiting) >= _MOST_WAITING:
                self._hand_on()

    def _end_job(self, job: events.JobEnd) -> None:
        if query := self._jobs.pop(job.id, None):
            query.active_jobs -= 1
            query.end = max(query.end, job.time)
            if job.result.result != "JobSucceeded":
                query.spoil("it failed or was cancelled")
            self._close_if_over(query)

    def _end_execution(self, end: events.ExecutionEnd) -> None:
        self._roots.pop(end.id, None)
        if query := self._by_execution.get(end.id):
            if end.error:
                query.spoil("it failed or was cancelled")
            query.execution_ended = True
            self._close_if_over(query)

    def _close_if_over(self, query: Query) -> None:
        if not query.active_jobs and (query.execution is None or query.execution_ended):
            self._close(query)
        if not self._jobs or len(self._over) >= _MOST_OVER:
            self._hand_on()

    def _close(self, query: Query) -> None:
        del self._open[query]
        if query.execution is not None:
            del self._by_execution[query.execution]
        self._over.append(query)

    def _hand_on(self) -> None:
        self._slots.place(self._waiting)
        self._waiting.clear()
        self._application.slots = self._slots.most
        for query in self._over:
            stages = query.template_stages()
            if query.problem or not stages:
                self._tally.drop(query.problem or "it ran no task", query.name)
            else:
                self.num_short += sum(
                    0 < len(each.done) < each.size for each in query.stages.values()
                )
                span = query.arrival, max(query.end, query.arrival)
                self._tally.offer(query.name, stages, span, self._application)
            self._slots.forget(query)
            for id, stage in query.stages.items():
                if self._stages.get(id) is stage:
                    del self._stages[id]
            query.stages.clear()
        self._over.clear()
