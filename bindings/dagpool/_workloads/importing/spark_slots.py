"""Puts task attempts into slots. A log names a task's executor, but not its core."""

import heapq
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dagpool._workloads.importing.spark_events import ExecutorInfo
from dagpool._workloads.importing.spark_query import Query
from dagpool._workloads.importing.spark_stage import Stage


class Attempt(NamedTuple):
    launch: int
    finish: int
    executor: str
    stage: Stage
    counts: bool  # A failed attempt does not count, but it still takes a slot and warms it.


class TaskSize(NamedTuple):
    """What one task takes of its executor."""

    cpus: float = 1
    gpus: float = 0

    def slots_in(self, executor: ExecutorInfo) -> int:
        """Counts the tasks that fit in an executor. What is left over serves no other's tasks."""
        slots = max(int(executor.cores / self.cpus), 0)
        gpu = executor.resources.get("gpu")
        if not (self.gpus and gpu and gpu.addresses):
            return slots
        count = len(gpu.addresses)
        # A fraction is a share of one GPU, so it cannot be made up from two.
        return int(min(slots, count * (1 / self.gpus // 1) if self.gpus < 1 else count / self.gpus))


@dataclass(eq=False)
class _Slot:
    free_since: int
    last: Stage | None = None
    attempt: int = 0  # This is its last one's number in that stage.


_ByFinish = list[tuple[int, int, _Slot]]  # This is a heap, whose second number only breaks ties.


@dataclass
class _Executor:
    info: ExecutorInfo | None  # The log may not describe it.
    added: int
    removed: int | None = None
    busy: _ByFinish = field(default_factory=list)
    free: list[_Slot] = field(default_factory=list)

    def take(self, launch: int, capacity: float) -> _Slot:
        """Takes the slot that was freed last, as a simulated executor would stay with its job."""
        while self.busy and self.busy[0][0] <= launch:
            self.free.append(heapq.heappop(self.busy)[2])
        if self.free:
            return self.free.pop()
        # The driver launches a slot's next task before it stamps the last one's end.
        return heapq.heappop(self.busy)[2] if len(self.busy) >= capacity else _Slot(self.added)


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
        self.task_size = TaskSize()
        self.busy_time = 0  # These three are slots times ms.
        self.wasted_time = 0  # Attempts that do not count held them.
        self.idle_time = 0  # They stood free while their next task's stage had begun.
        self._executors: list[_Executor] = []
        self._by_id: dict[str, _Executor] = {}
        self._in_use: defaultdict[Query, _InUse] = defaultdict(_InUse)
        self._most_in_query = 1
        self._has_strangers = False  # Tasks ran on executors that the log does not describe.
        self._serial = itertools.count()

    def add_executor(self, id: str, info: ExecutorInfo | None, time: int) -> None:
        self.remove_executor(id, time)
        self._by_id[id] = _Executor(info, time)
        self._executors.append(self._by_id[id])

    def remove_executor(self, id: str, time: int) -> None:
        if (executor := self._by_id.get(id)) and executor.removed is None:
            executor.removed = time

    def forget(self, query: Query) -> None:
        self._in_use.pop(query, None)

    def place(self, attempts: list[Attempt]) -> None:
        """Adds each attempt to its stage, in the wave that its slot's last task gives."""
        for launch, finish, executor_id, stage, counts in sorted(attempts, key=lambda a: a.launch):
            if executor_id not in self._by_id:
                self.add_executor(executor_id, None, 0)
            executor = self._by_id[executor_id]
            executor.added = min(executor.added, launch)
            capacity = self._slots_in(executor)
            self._has_strangers |= not capacity
            slot = executor.take(launch, capacity or float("inf"))
            if slot.last:
                slot.last.release(slot.attempt, launch)
            if stage.launches:
                self.idle_time += max(launch - max(slot.free_since, stage.launches[0]), 0)
            self.busy_time += max(finish - launch, 0)
            self.wasted_time += 0 if counts else max(finish - launch, 0)
            wave = _wave(slot.last, stage) if counts else None
            slot.attempt = stage.add_attempt(launch, finish, wave, slot.free_since)
            slot.last, slot.free_since = stage, finish

            entry = finish, next(self._serial), slot
            heapq.heappush(executor.busy, entry)
            stage.level = max(stage.level, self._in_use[stage.query].add(launch, entry))
            self._most_in_query = max(self._most_in_query, stage.level)

    def over_time(self) -> list[tuple[int, int]]:
        """Returns pairs of a time and the number of slots from then on."""
        changes = Counter({0: 0})
        for executor in self._executors:
            changes[executor.added] += self._slots_in(executor)
            if executor.removed is not None:
                changes[max(executor.removed, executor.added)] -= self._slots_in(executor)
        times = sorted(changes)
        counts = list(itertools.accumulate(changes[time] for time in times))
        fewest = self._most_in_query if self._has_strangers or not any(counts) else 0
        return [(time, max(count, fewest)) for time, count in zip(times, counts, strict=True)]

    def _slots_in(self, executor: _Executor) -> int:
        return self.task_size.slots_in(executor.info) if executor.info else 0


def _wave(before: Stage | None, stage: Stage) -> str:
    if before is stage:
        return "rest"
    return "first" if before and before.query is stage.query else "fresh"
