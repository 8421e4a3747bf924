"""Puts task attempts into slots. A log names a task's executor, but not its core."""

import heapq
import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from dagpool._workloads.importing.spark_events import ExecutorInfo
from dagpool._workloads.importing.spark_query import Query, Stage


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
    last: Stage | None = None


_ByFinish = list[tuple[int, int, _Slot]]  # This is a heap, whose second number only breaks ties.


@dataclass
class _Executor:
    busy: _ByFinish = field(default_factory=list)
    free: list[_Slot] = field(default_factory=list)

    def take(self, launch: int, capacity: float) -> _Slot:
        """Takes the slot that was freed last, as a simulated executor would stay with its job."""
        while self.busy and self.busy[0][0] <= launch:
            self.free.append(heapq.heappop(self.busy)[2])
        if self.free:
            return self.free.pop()
        # The driver launches a slot's next task before it stamps the last one's end.
        return heapq.heappop(self.busy)[2] if len(self.busy) >= capacity else _Slot()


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
        self.task_size = TaskSize()
        self.most = 0  # This is the most slots that there were at one time.
        self._known: dict[str, ExecutorInfo] = {}
        self._live: dict[str, int] = {}  # Each executor that is still there has its slots here.
        self._num_live = 0
        self._most_live = 0
        self._executors: defaultdict[str, _Executor] = defaultdict(_Executor)
        self._in_use: defaultdict[Query, _InUse] = defaultdict(_InUse)
        self._serial = itertools.count()

    def set_task_size(self, size: TaskSize) -> None:
        """Counts the slots again, because a log may list executors before its settings."""
        if size != self.task_size:
            self.task_size = size
            self._live = {id: size.slots_in(self._known[id]) for id in self._live}
            self._most_live = self._num_live = sum(self._live.values())

    def add_executor(self, id: str, info: ExecutorInfo) -> None:
        self.remove_executor(id)
        self._known[id] = info
        self._live[id] = self.task_size.slots_in(info)
        self._num_live += self._live[id]
        self._most_live = max(self._most_live, self._num_live)

    def remove_executor(self, id: str) -> None:
        self._num_live -= self._live.pop(id, 0)

    def forget(self, query: Query) -> None:
        self._in_use.pop(query, None)

    def place(self, attempts: list[Attempt]) -> None:
        """Adds each duration to its stage, in the wave that its slot's last task gives."""
        self.most = max(self.most, self._most_live)
        for launch, finish, executor_id, stage, counts in sorted(attempts, key=lambda a: a.launch):
            executor = self._executors[executor_id]
            slot = executor.take(launch, self._capacity(executor_id))
            if counts:
                stage.add(_wave(slot.last, stage), finish - launch)
            slot.last = stage

            entry = finish, next(self._serial), slot
            heapq.heappush(executor.busy, entry)
            stage.level = max(stage.level, self._in_use[stage.query].add(launch, entry))
            self.most = max(self.most, stage.level)

    def _capacity(self, id: str) -> float:
        """Returns an executor's slots. They have no bound if the log does not describe it."""
        info = self._known.get(id)
        return self._live.get(id) or (info and self.task_size.slots_in(info)) or float("inf")


def _wave(before: Stage | None, stage: Stage) -> str:
    if before is stage:
        return "rest"
    return "first" if before and before.query is stage.query else "fresh"
