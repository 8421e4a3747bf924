"""Puts task attempts into slots. A log names a task's executor, but not its core."""

import bisect
import heapq
import itertools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dagpool._base.spark_conf import DYNAMIC
from dagpool._workloads.format import Timeline, class_of_profile
from dagpool._workloads.importing.spark_events import (
    Excluded,
    ExecutorInfo,
    Readmitted,
    TaskKey,
    TaskMetrics,
)
from dagpool._workloads.importing.spark_query import Query, Stage
from dagpool._workloads.importing.spark_resources import Resources
from dagpool._workloads.importing.spark_usage import crowds

_LONGEST_OFFER = 250  # A driver hands a free slot to a waiting task within so many ms.


class Attempt(NamedTuple):
    launch: int
    finish: int
    executor: str
    stage: Stage
    counts: bool  # A failed attempt does not count, but it still takes a slot and warms it.
    copy_of: TaskKey | None  # A speculative copy has this.
    metrics: TaskMetrics | None


@dataclass(eq=False)
class _Slot:
    free_since: int
    last: Stage | None = None
    attempt: int = 0  # This is its last one's number in that stage.


_ByFinish = list[tuple[int, int, _Slot]]  # This is a heap, whose second number only breaks ties.


@dataclass
class Executor:
    info: ExecutorInfo | None  # The log may not describe it.
    added: int
    machine: int
    removed: int | None = None
    capacity: int = 0
    first_launch: int | None = None
    first_finish: float = math.inf
    last_finish: int | None = None
    exclusions: list[int] = field(default_factory=list)  # Starts and ends take turns.
    busy: _ByFinish = field(default_factory=list)
    free: list[_Slot] = field(default_factory=list)

    @property
    def profile(self) -> int:
        return max(self.info.profile, 0) if self.info else 0

    @property
    def cores(self) -> int:
        return self.info.cores if self.info else 0

    @property
    def idle_from(self) -> int:
        return self.last_finish or self.added

    def take(self, launch: int, count: int, capacity: float) -> list[_Slot]:
        """Takes the slots that were freed last, as a simulated executor would stay with its job."""
        while self.busy and self.busy[0][0] <= launch:
            self.free.append(heapq.heappop(self.busy)[2])
        taken: list[_Slot] = []
        while len(taken) < count:
            if self.free:
                taken.append(self.free.pop())
            elif len(self.busy) + len(taken) < capacity:
                taken.append(_Slot(self.added))
            else:  # The driver launches a slot's next task before it stamps the last one's end.
                taken.append(heapq.heappop(self.busy)[2])
        return taken


@dataclass
class _InUse:
    """The slots that run one query's tasks."""

    ends: _ByFinish = field(default_factory=list)
    busy_until: dict[_Slot, int] = field(default_factory=dict)

    def add(self, launch: int, entry: tuple[int, int, _Slot]) -> int:
        """Adds a busy slot, and returns how many there are now."""
        while self.ends and self.ends[0][0] <= launch:
            finish, _, slot = heapq.heappop(self.ends)
            if self.busy_until.get(slot) == finish:
                del self.busy_until[slot]
        heapq.heappush(self.ends, entry)
        self.busy_until[entry[2]] = entry[0]
        return len(self.busy_until)


class Slots:
    def __init__(self) -> None:
        # A log may list executors before its settings, so slots are counted as late as can be.
        self.resources = Resources()
        self.busy_time = 0  # These three are slots times ms.
        self.wasted_time = 0  # Attempts that do not count held them.
        self.idle_time = 0  # They stood free while their next task's stage had begun.
        self.warmup_time = 0.0  # So many first tasks of new executors took that much longer.
        self.num_warmups = 0
        self._machines: dict[str | None, int] = {}  # The keys are hosts.
        self.first_launch = math.inf
        self.executors: list[Executor] = []
        self._by_id: dict[str, Executor] = {}
        self._in_use: defaultdict[Query, _InUse] = defaultdict(_InUse)
        self._most_in_query = 1
        self._has_strangers = False  # Tasks ran on executors that the log does not describe.
        self._serial = itertools.count()
        self.waits: list[tuple[int, int]] = []  # Tasks waited to the first time, from the second.

    @property
    def has_several_profiles(self) -> bool:
        return len({executor.profile for executor in self.executors}) > 1

    def add_executor(self, id: str, info: ExecutorInfo | None, time: int) -> None:
        self.remove_executor(id, time)
        machine = self._machines.setdefault(info.host if info else None, len(self._machines))
        self._by_id[id] = Executor(info, time, machine)
        self.executors.append(self._by_id[id])

    def remove_executor(self, id: str, time: int) -> None:
        if (executor := self._by_id.get(id)) and executor.removed is None:
            executor.removed = time

    def exclude(self, event: Excluded, time: int) -> None:
        """Takes the event that ends an exclusion too."""
        on_host = (own for own in self._by_id.values() if own.info and own.info.host == event.host)
        for own in on_host if event.host else filter(None, [self._by_id.get(event.executor or "")]):
            if len(own.exclusions) % 2 == isinstance(event, Readmitted):
                own.exclusions.append(time)

    def forget(self, query: Query, ran: list[Stage]) -> None:
        """Keeps only the times at which its tasks would have taken any free slot."""
        self._in_use.pop(query, None)
        for stage in ran:
            if (warmup := stage.usage.warmup()) is not None:
                self.warmup_time += warmup * stage.usage.num_cold
                self.num_warmups += stage.usage.num_cold
            launches = sorted(stage.launches)[: max(stage.size, 1)]
            is_dated = stage.submission is not None or not stage.parents
            start, end = stage.ready_time(0) if is_dated else launches[0], launches[-1]
            if end - start > _LONGEST_OFFER and not stage.is_barrier and stage.profile <= 0:
                self.waits.append((end, start))

    def place(self, attempts: list[Attempt]) -> None:
        """Adds each attempt to its stage, in the wave that its slot's last task gives."""
        attempts = sorted(attempts, key=lambda own: own.launch)
        for attempt in attempts:
            if attempt.executor not in self._by_id:
                self.add_executor(attempt.executor, None, 0)
            self._place(attempt, self._by_id[attempt.executor])
        if attempts:
            self._measure_usage(attempts)

    def _measure_usage(self, attempts: list[Attempt]) -> None:
        """An executor that dynamic allocation has added is cold until its first task ends."""
        self.first_launch = min(self.first_launch, attempts[0].launch)
        since = self.first_launch if self.resources.settings.conf.get(DYNAMIC) else math.inf
        executors = [self._by_id[own.executor] for own in attempts]
        spans = [
            (on.machine, own.launch, max(own.finish, own.launch))
            for own, on in zip(attempts, executors, strict=True)
        ]
        has_metrics = any(own.metrics for own in attempts)
        overlaps = crowds(spans).tolist() if has_metrics else [0] * len(attempts)
        for own, on, crowd in zip(attempts, executors, overlaps, strict=True):
            is_cold = since < on.added and own.launch < on.first_finish
            own.stage.usage.add(max(own.finish - own.launch, 0), own.metrics, crowd, is_cold)

    def _place(self, attempt: Attempt, executor: Executor) -> None:
        launch, finish, _, stage, counts, copy_of, _ = attempt
        executor.added = min(executor.added, launch)
        executor.first_launch = executor.first_launch or launch
        executor.first_finish = min(executor.first_finish, finish)
        executor.last_finish = max(executor.last_finish or 0, finish)
        if not stage.launches:
            stage.width, stage.fits_slots = self.resources.width(executor.info, stage.profile)
            stage.executor_profile = executor.profile
        capacity = executor.capacity = executor.capacity or self.resources.slots_in(executor.info)
        self._has_strangers |= not capacity
        slots = executor.take(launch, min(stage.width, capacity or 1), capacity or math.inf)
        free_since = max(slot.free_since for slot in slots)
        if stage.launches:
            self.idle_time += max(launch - max(free_since, stage.launches[0]), 0)
        held = max(finish - launch, 0) * stage.width
        self.busy_time += held
        self.wasted_time += 0 if counts else held
        wave = _wave(slots[0].last, stage) if counts else None
        number = stage.add_attempt(launch, finish, wave, free_since, copy_of)
        for slot in slots:
            if slot.last:
                slot.last.release(slot.attempt, launch)
            slot.last, slot.attempt, slot.free_since = stage, number, finish
            entry = finish, next(self._serial), slot
            heapq.heappush(executor.busy, entry)
            stage.level = max(stage.level, self._in_use[stage.query].add(launch, entry))
        self._most_in_query = max(self._most_in_query, stage.level)

    def over_time(self, *, usable: bool) -> dict[str, Timeline]:
        """Returns all the slots, or the usable ones, for the class of each resource profile."""
        self.waits.sort()
        profiles = sorted({executor.profile for executor in self.executors} or {0})
        return {class_of_profile(own): self._slots_of(own, usable) for own in profiles}

    def _slots_of(self, profile: int, usable: bool) -> Timeline:
        changes = Counter({0: 0})
        for executor in (own for own in self.executors if own.profile == profile):
            end = self._end_of_use(executor) if usable else executor.removed
            times = [executor.added, *executor.exclusions * usable]
            times = [max(time, executor.added) for time in times if end is None or time < end]
            times += [end] * (len(times) % 2) if end is not None else []
            size = self.resources.slots_in(executor.info)
            for time, change in zip(times, itertools.cycle((size, -size))):
                changes[time] += change

        times = sorted(changes)
        counts = list(itertools.accumulate(changes[time] for time in times))
        is_unknown = (self._has_strangers and profile == 0) or not any(counts)
        fewest = self._most_in_query if is_unknown else 0
        return [(time, max(count, fewest)) for time, count in zip(times, counts, strict=True)]

    def _end_of_use(self, executor: Executor) -> int | None:
        """No event says that an executor is being killed, or is broken.

        It shows in that the executor leaves tasks waiting, and never runs one again.
        """
        idle_from = executor.idle_from
        removed = math.inf if executor.removed is None else executor.removed
        first = bisect.bisect_right(self.waits, (idle_from + _LONGEST_OFFER, math.inf))
        if first < len(self.waits) and not executor.profile:
            passed_over = max(self.waits[first][1], idle_from)
            if passed_over + _LONGEST_OFFER < removed:
                return passed_over if executor.last_finish else executor.added
        return executor.removed


def _wave(before: Stage | None, stage: Stage) -> str:
    if before is stage:
        return "rest"
    return "first" if before and before.query is stage.query else "fresh"
