"""Finds out why the slowest queries of a prediction are slow."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dagpool import _core
from dagpool._replay.cluster import Cluster
from dagpool._replay.play import Player, Prediction
from dagpool._replay.recording import Integers, Recording

_SLOW_QUERIES = 5
_CULPRITS = 3
_SKEW = 3  # A skewed task takes this many times its stage's median,
_NOTABLE = 0.1  # and nothing is blamed for less than this share of a duration.


@dataclass(frozen=True)
class Step:
    """A stage on a critical path. Its three times add up to its part of the query's duration."""

    stage: str
    tasks: int
    driver_s: float  # It was not yet submitted.
    queued_s: float  # More slots could save this much.
    longest_task_s: float
    median_task_s: float


@dataclass(frozen=True)
class SlowQuery:
    query: str
    application: str
    duration_s: float
    tail_s: float  # The driver took this long after the last stage.
    critical_path: list[Step]

    def total(self, part: str) -> float:
        own: float = sum(getattr(step, part) for step in self.critical_path)
        return own + self.tail_s * (part == "driver_s")

    def skewed(self) -> list[Step]:
        return [
            step
            for step in self.critical_path
            if step.longest_task_s >= _SKEW * step.median_task_s
            and step.longest_task_s - step.median_task_s >= _NOTABLE * self.duration_s
        ]


@dataclass(frozen=True)
class Culprit:
    query: str
    stage: str
    share: float  # It had this much of the busy slots while other slow queries queued.


class Trace:
    """What each slot did in one play of an application."""

    def __init__(self, cluster: Cluster, history: _core.History) -> None:
        self.cluster, self.jobs, self.paid = cluster, history.jobs(), history.paid()
        self._workload = workload = cluster.part.workload._native
        self._stages, self._edges = workload.stages(), workload.edges(with_waits=True)
        self._first_stage = self._stages["dag"].searchsorted(np.arange(workload.num_templates + 1))
        marks = history.marks()
        marks = marks[np.argsort(marks["executor"], kind="stable")]  # They begin and end in turn.
        self._job, self._stage = marks["job"][::2], marks["stage"][::2]
        self.starts, self.ends = marks["time"][::2], marks["time"][1::2]

    def _row(self, job: int, stage: int) -> int:
        return int(self._first_stage[self.jobs["dag"][job]]) + stage

    def _label(self, job: int, stage: int) -> str:
        id = self._stages["spark_id"][self._row(job, stage)]
        return f"stage {id}" if id >= 0 else f"its stage {stage}"

    def critical_path(self, job: int) -> tuple[list[Step], float, list[tuple[int, int]]]:
        """Returns the steps, the seconds after them, and the times in which they queued."""
        first, dag = self._row(job, 0), self.jobs["dag"][job]
        ends = np.zeros(self._first_stage[dag + 1] - first, np.int64)
        is_own = self._job == job
        stages, spans = self._stage[is_own], (self.ends - self.starts)[is_own]
        np.maximum.at(ends, stages, self.ends[is_own])
        edges = self._edges[self._stages["dag"][self._edges[:, 1]] == dag] - first
        steps, queued, stage = [], [], int(ends.argmax())
        while stage >= 0:
            parents, row = edges[edges[:, 1] == stage, 0], self._stages[first + stage]
            parent = int(parents[ends[parents].argmax()]) if len(parents) else -1
            submission = (ends[parent] if parent >= 0 else self.jobs["arrival"][job]) + row["delay"]
            tasks = self._durations(first + stage, spans[stages == stage])
            longest = min(tasks.max(), span := ends[stage] - submission)
            times = np.array([row["delay"], span - longest, longest, np.median(tasks)]) / 1000
            steps.append(Step(self._label(job, stage), len(tasks), *times.tolist()))
            queued.append((submission, ends[stage] - longest))
            stage = parent
        return steps[::-1], float(self.jobs["completion"][job] - ends.max()) / 1000, queued

    def _durations(self, row: int, spans: Integers) -> Integers:
        """A mark may stand for several tasks in a row, but only of their recorded durations."""
        recorded = self._workload.recorded_durations(row)
        is_merged = len(spans) < len(recorded) * self._stages["width"][row]
        return recorded.astype(np.int64) if is_merged else spans

    def holders(self, times: list[tuple[int, int]]) -> dict[tuple[int, str], float]:
        """Returns the ms of slots that each job, and stage of it, had in those times."""
        bounds = np.array(sorted(times))
        clock = np.repeat(np.concatenate([[0], np.diff(bounds).ravel().cumsum()]), 2)[1:-1]
        held = np.diff(np.interp([self.starts, self.ends], bounds.ravel(), clock), axis=0)[0]
        keys, each = np.unique((self._job << 20 | self._stage)[held > 0], return_inverse=True)
        sums = zip(keys.tolist(), np.bincount(each, held[held > 0]).tolist(), strict=True)
        return {(key >> 20, self._label(*divmod(key, 1 << 20))): ms for key, ms in sums}


class Blame:
    def __init__(
        self,
        recording: Recording,
        player: Player,
        clusters: Sequence[Cluster],
        prediction: Prediction,
        places: Integers,
    ) -> None:
        """Plays the applications of the slowest queries again, with a trace."""
        self.slowest: list[SlowQuery] = []
        traces: dict[int, Trace] = {}
        held: dict[tuple[str, str], float] = {}
        all_held = 0.0
        for place in places[np.argsort(-prediction.duration[places], kind="stable")][
            :_SLOW_QUERIES
        ]:
            index, cluster = next(own for own in enumerate(clusters) if place in own[1].part.places)
            if index not in traces:
                traces[index] = Trace(cluster, player.history(cluster, _core.Recording.EXECUTORS))
            by_job = cluster.part.places[traces[index].jobs["place"]]
            job = int(np.flatnonzero(by_job == place)[0])
            steps, tail, queued = traces[index].critical_path(job)
            names = recording.names[place], recording.label_of(place)
            self.slowest.append(SlowQuery(*names, prediction.duration[place] / 1000, tail, steps))
            for (holder, stage), ms in traces[index].holders(queued).items():
                key = recording.names[by_job[holder]], stage
                held[key] = held.get(key, 0) + ms * (holder != job)
                all_held += ms
        self.trace = next(iter(traces.values()))  # It is of the slowest query's application.
        most = sorted(held, key=held.__getitem__, reverse=True)[:_CULPRITS]
        self.culprits = [Culprit(*key, held[key] / all_held) for key in most if held[key]]

    def share(self, part: str) -> float:
        total = sum(own.duration_s for own in self.slowest)
        return sum(own.total(part) for own in self.slowest) / max(total, 1e-3)

    def findings(self) -> Iterator[str]:
        if (driver := self.share("driver_s")) >= _NOTABLE:
            yield f"The driver takes {driver:.0%} of their time, which no executor can shorten."
        for own in self.slowest:
            for step in own.skewed():
                yield (
                    f"{own.query}, {step.stage}, is skewed: one of its {step.tasks:,} tasks takes "
                    f"{step.longest_task_s:,.2f} s, and the median {step.median_task_s:,.2f} s."
                )
        for each in self.culprits if self.share("queued_s") >= _NOTABLE else ():
            yield (
                f"{each.query}, {each.stage}, holds {each.share:.0%} of the busy slots while "
                "these queue."
            )

    def to_json(self) -> dict[str, Any]:
        return {
            "slowest": [
                asdict(own) | {"skewed": [step.stage for step in own.skewed()]}
                for own in self.slowest
            ],
            "culprits": [asdict(own) for own in self.culprits],
        }
