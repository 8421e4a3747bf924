"""A scheduler of your own, compared with the built-in ones.

Run this file, or from its folder:  dagpool eval --scheduler fair custom_heuristic:SmallestJobFirst
"""

from typing import Any

import numpy as np

import dagpool


class SmallestJobFirst:
    """Serves the job with the least total work, up to a third of the cluster."""

    def __init__(self, num_executors: int) -> None:
        self.cap = max(num_executors // 3, 1)

    def schedule(self, obs: dict[str, Any]) -> dict[str, int]:
        rows = np.flatnonzero(obs["dag_batch"].nodes[:, 2])  # These stages are schedulable.
        jobs = np.searchsorted(obs["dag_ptr"], rows, side="right") - 1
        free = obs["num_committable_execs"]
        room = np.where(jobs == obs["source_job_idx"], free, self.cap - obs["exec_supplies"][jobs])
        best = np.lexsort((obs["job_work"][jobs], room <= 0))[0]
        return {"stage_idx": best, "num_exec": min(free, room[best]) if room[best] > 0 else free}


if __name__ == "__main__":
    results = dagpool.evaluate(["fair", "sjf-capped", SmallestJobFirst], episodes=10)
    for name, result in results["schedulers"].items():
        print(f"{name}: {result['mean_job_duration_s']:.1f} s")
