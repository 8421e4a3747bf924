"""Holds a log's tasks and ended queries until they can be made into templates."""

from collections import Counter

from dagpool._workloads.importing import spark_events as events
from dagpool._workloads.importing.collector import LEAST_DOUBT, Application, Collector
from dagpool._workloads.importing.spark_query import Query, SparkJob, Stage
from dagpool._workloads.importing.spark_slots import Attempt, Slots
from dagpool._workloads.importing.spark_template import QueryDag

# A log has attempts in the order of their ends, and slots are given in that of their launches. So
# they wait until no job runs, or there are this many.
_MOST_WAITING = 100_000
_MOST_OVER = 500  # They also stop waiting when this many queries wait for them.

# These are notes, each of which follows a count.
_SHORT = "kept stage(s) have fewer tasks than Spark planned, because it reused earlier output"
_LOST_ENDS = (
    "task(s) are missing from kept stages, because Spark's listener dropped the events of their "
    "ends"
)
_STRAYS = (
    "task(s) are left out, because the log lacks the start of their job, or they ended after it"
)
_LOST_PARENT = (
    "kept stage(s) may lack an edge, because a parent ran as part of a later or a dropped query, "
    "or the log does not show where it ran"
)
_OTHER_SIZE = (
    "kept stage(s) have a resource profile whose tasks take no whole number of slots, so more or "
    "fewer run at once than did on Spark"
)


class Backlog:
    def __init__(self, application: Application, collector: Collector) -> None:
        self.slots = Slots()
        self.stages: dict[int, Stage] = {}  # These are of the queries not yet handed on.
        self.notes: Counter[str] = Counter()  # The keys are the notes above.
        self._application, self._collector = application, collector
        self._slot_time: Counter[str] = Counter()  # The keys are the doubts of an Application.
        self._waiting: list[Attempt] = []
        self.over: list[Query] = []  # These have ended.
        # These speculative copies have won. Their originals are killed, and logged after the job.
        self._winners: dict[tuple[Stage, events.TaskKey], Attempt] = {}
        self._has_kept = self._names_recur = False

    def add_stage(self, job: SparkJob, info: events.StageInfo) -> Stage:
        stage = job.query.stages.setdefault(info.id, Stage(job, info))
        earlier = self.stages.get(stage.id)
        if earlier is None or not earlier.query.active_jobs:
            self.stages[stage.id] = stage
        elif earlier is not stage:  # A stage that two running queries share is the earlier one's.
            stage.shared = stage.shared or (earlier, len(earlier.done))
        return stage

    def add_task(self, end: events.TaskEnd) -> None:
        reason, task = end.reason.reason, end.task
        if (stage := self.stages.get(end.stage)) is None:
            self.notes[_STRAYS] += reason == "Success"
            return
        if reason == "Resubmitted":  # It repeats an earlier attempt, whose output is lost.
            return
        key = end.key()
        counts = reason == "Success" and stage.counts(key)
        copy_of = key if task.is_copy else None
        attempt = Attempt(
            task.launch, task.finish, task.executor, stage, counts, copy_of, end.metrics
        )
        if not counts and not task.is_copy:
            stage.beaten[key] = task.launch
            self._winners.pop((stage, key), None)
        elif counts and task.is_copy and key not in stage.beaten:
            self._winners[stage, key] = attempt
        self._waiting.append(attempt)
        if len(self._waiting) >= _MOST_WAITING:
            self._hand_on()

    def hand_on_if_due(self, is_quiet: bool) -> None:
        if (is_quiet and not self._winners) or len(self.over) >= _MOST_OVER:
            self._hand_on()

    def finish(self) -> None:
        self._hand_on()
        self._names_recur = self._has_kept  # Another log may have been joined to this one.

    def doubts(self) -> dict[str, float]:
        """Returns what a replay leaves out, as shares of the slots' busy time."""
        slots = self.slots
        times = {**self._slot_time, "retries": slots.wasted_time, "idle": slots.idle_time}
        shares = {key: time / max(slots.busy_time, 1) for key, time in times.items()}
        if self.notes[_OTHER_SIZE] or slots.has_several_profiles:
            shares["task_size"] = max(shares.get("task_size", 0), LEAST_DOUBT)
        return shares

    def _hand_on(self) -> None:
        self._assume_originals()
        self.slots.place(self._waiting)
        self._waiting.clear()
        queries, self.over = sorted(self.over, key=lambda query: query.order), []
        for query in queries:  # The list grows during the loop.
            sources = (stage.query for stage in query.stages_elsewhere(query.stages))
            if source := next((own for own in sources if not own.is_handed_on), None):
                source.readers.append(query)
                continue
            self._cut_off_jobs_left_behind(query)
            dag = QueryDag(query)
            self._offer(query, dag)
            self._forget(query, dag)
            queries += query.readers

    def _assume_originals(self) -> None:
        """An original whose end is not logged is taken to have begun with the last other task."""
        if not self._winners:
            return
        by_launch = sorted(self._waiting, key=lambda own: own.launch)
        last = {own.stage: own.launch for own in by_launch if own.copy_of is None}
        for (stage, key), copy in self._winners.items():
            launch = stage.beaten[key] = min(last.get(stage, copy.launch), copy.launch)
            stage.add_attempt(launch, copy.finish, wave=None, slot_free=0, copy_of=None)
        self._winners.clear()

    def _cut_off_jobs_left_behind(self, query: Query) -> None:
        for stage in query.stages.values():
            if stage.job.is_left_behind:
                whole = stage.slot_time()
                stage.cut_off(query.end)
                stage.abandoned = True
                self._slot_time["dropped"] += whole - stage.slot_time()

    def _offer(self, query: Query, dag: QueryDag) -> None:
        if query.problem or not dag.stages:
            self._slot_time["dropped"] += sum(map(Stage.slot_time, query.stages.values()))
            self._collector.drop(query.problem or "it ran no task", query.name)
            return
        self._count_doubts(dag)
        span = query.arrival, max(query.end, query.arrival)
        about = self._application, query.pool, query.fingerprints
        is_kept = self._collector.offer(query.name, dag.template(), span, *about)
        if is_kept and not self._names_recur:
            self._has_kept = True
            for position, stage in enumerate(dag.stages):
                stage.kept_as = query.name, position

    def _forget(self, query: Query, dag: QueryDag) -> None:
        self.slots.forget(query, dag.stages)
        for id, stage in query.stages.items():
            if self.stages.get(id) is stage:
                del self.stages[id]
        query.stages.clear()
        query.is_handed_on = True

    def _count_doubts(self, dag: QueryDag) -> None:
        self.notes[_LOST_PARENT] += dag.count_lost_parents()
        for stage in dag.stages:
            expected = stage.size if stage.num_launched is None else stage.num_launched
            if (lost := expected - len(stage.done)) > 0 and not stage.abandoned:
                self.notes[_LOST_ENDS] += lost
                self._slot_time["lost_ends"] += lost * stage.slot_time() // len(stage.launches)
            else:
                self.notes[_SHORT] += len(stage.done) < stage.size and not stage.abandoned
            if not stage.fits_slots:
                self.notes[_OTHER_SIZE] += 1
                self._slot_time["task_size"] += stage.slot_time()
