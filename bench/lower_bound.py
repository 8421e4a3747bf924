"""A lower bound on the mean job duration at setting C, where all jobs arrive at time 0.

Every task counts with the lowest mean that any list of its stage has on the cluster's levels. A job
that ever uses n executors also takes n moves, which count as its work. Its end is its mean busy
time, the mean of the moments at which its work is done, plus its lag behind that:

- The mean busy times add up to no less than if the jobs ran one after another on all executors,
  the smallest first. So of each two jobs, the lesser work delays the other.
- The lag is at least half of the job's time on n executors. It is also at least the mean, over its
  work, of the longest path from that work to its end.

With the moves of the larger of two jobs left out, each job can take its best n by itself.
"""

import argparse
import functools
import statistics
from typing import Any

import numpy as np
import numpy.typing as npt

import dagpool

EXECUTORS, JOBS, MOVING_DELAY = 50, 20, 2000
LEVELS = ("5", "10", "20", "40", "50")
SIZES = np.arange(1, EXECUTORS + 1)
Values = npt.NDArray[np.float64]


def least_tasks(stage: dict[str, Any]) -> tuple[float, float]:
    """Returns the least mean ms of an executor's first task in the stage, and of any task."""
    measured = stage["duration_ms"]
    firsts, rests = [], []
    for level in LEVELS:
        lists = measured.get(level) or measured[max(measured, key=int)]
        firsts += [statistics.fmean(lists[name]) for name in ("fresh", "first") if lists[name]]
        rests += [statistics.fmean(lists["rest"])] if lists["rest"] else []
    return min(firsts), min(firsts + rests)


def work_and_lags(stages: list[dict[str, Any]]) -> tuple[float, Values]:
    """Returns a job's least work without its moves, and its least lag for each of SIZES."""
    tasks = list(map(least_tasks, stages))
    work = [
        first + (own["tasks"] - 1) * rest for own, (first, rest) in zip(stages, tasks, strict=True)
    ]

    @functools.cache
    def path_after(stage: int) -> Any:
        children = (at for at, own in enumerate(stages) if stage in own["parents"])
        spans = (np.maximum(work[at] / SIZES, tasks[at][0]) + path_after(at) for at in children)
        return functools.reduce(np.maximum, spans, 0)

    whole = sum(work) + MOVING_DELAY * SIZES
    by_paths = sum(own * (own / SIZES / 2 + path_after(at)) for at, own in enumerate(work)) / whole
    return sum(work), np.maximum(by_paths, whole / SIZES / 2)


def least_total(jobs: list[tuple[float, Values]]) -> float:
    """Returns a bound on the sum of the jobs' durations."""
    jobs, total = sorted(jobs, key=lambda job: job[0]), 0.0
    for place, (work, lags) in enumerate(jobs):
        whole = work + MOVING_DELAY * SIZES
        delays = sum(np.minimum(whole, larger) for larger, _ in jobs[place + 1 :])
        total += ((whole / 2 + delays) / EXECUTORS + lags).min()
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1225)
    given = parser.parse_args()
    workload = dagpool.Workload.load("tpch")
    of_template = [work_and_lags(own["stages"]) for own in workload.to_dict()["templates"]]

    batch = {"num_executors": EXECUTORS, "num_initial_jobs": JOBS, "job_arrival_cap": JOBS}
    env = dagpool.VectorEnv(given.episodes, workload, env_cfg=batch, job_info=True)
    obs, _ = env.reset(seed=dagpool.episode_seeds(given.episodes, given.seed))
    episodes = obs["job_template"].reshape(-1, JOBS)
    totals = [least_total([of_template[dag] for dag in jobs]) for jobs in episodes]
    print(f"No scheduler's mean job duration can be below {np.mean(totals) / JOBS / 1000:.1f} s.")


if __name__ == "__main__":
    main()
