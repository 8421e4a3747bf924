"""Measures what hindered a stage's tasks: neighbours on their machine, and a new executor."""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from dagpool._workloads.importing.spark_events import TaskMetrics

# A cold task that is slower than its stage's others by more ms than this is slow for other reasons.
_LONGEST_WARMUP = 5000


@dataclass(slots=True)
class Usage:
    """Sums over a stage's attempts, in ms."""

    count: int = 0
    time: int = 0
    cpu: float = 0
    fetch: int = 0
    crowd: int = 0  # This is the time of all tasks on their machine meanwhile.
    num_cold: int = 0
    cold_time: int = 0

    def add(self, time: int, metrics: TaskMetrics | None, crowd: int, is_cold: bool) -> None:
        self.count += 1
        self.time += time
        self.crowd += crowd
        if metrics:
            self.cpu += min(metrics.cpu_ms, time)
            self.fetch += min(max(metrics.shuffle.fetch_wait, 0), time)
        if is_cold:
            self.num_cold += 1
            self.cold_time += time

    def warmup(self) -> float | None:
        """Returns how much longer a cold attempt took than the others, if there are both kinds."""
        if not 0 < self.num_cold < self.count:
            return None
        usual = (self.time - self.cold_time) / (self.count - self.num_cold)
        return min(max(self.cold_time / self.num_cold - usual, 0), _LONGEST_WARMUP)

    def shares(self) -> dict[str, float]:
        """Returns a stage's `usage` in a workload file."""
        times = {"cpu": self.cpu, "fetch": self.fetch, "crowd": self.crowd if self.cpu else 0}
        times["warmup"] = (self.warmup() or 0) * self.num_cold
        shares = {key: round(time / max(self.time, 1), 3) for key, time in times.items()}
        return {key: share for key, share in shares.items() if share}


def crowds(spans: list[tuple[int, int, int]]) -> npt.NDArray[np.int64]:
    """Takes attempts as machine, launch and finish. Returns each one's overlap with them all."""
    machines, launches, finishes = np.array(spans, np.int64).reshape(-1, 3).T
    times = np.concatenate([launches, finishes])
    order = np.lexsort(
        [times, np.concatenate([machines, machines])]
    )  # None runs between two machines.
    running = np.where(order < len(spans), 1, -1).cumsum()
    task_time = np.zeros_like(times)  # It adds up all attempts until each of those times.
    task_time[order[1:]] = (running[:-1] * np.diff(times[order])).cumsum()
    return task_time[len(spans) :] - task_time[: len(spans)]
