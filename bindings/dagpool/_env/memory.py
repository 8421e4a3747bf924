"""Estimates memory, so that what cannot fit is refused before it starts."""

import contextlib
import math
import resource
from pathlib import Path

import numpy as np
import psutil

from dagpool import _core
from dagpool._base.text import size_text
from dagpool._settings.env import ClusterSettings


def free_host_bytes() -> int:
    """Returns the least that anything allows. psutil sees no container's or process's limit."""
    used = psutil.Process().memory_info()
    rooms = [psutil.virtual_memory().available]
    rooms += [limit - used.rss for limit in _cgroup_limits(Path("/"))]
    for kind, taken in ((resource.RLIMIT_AS, used.vms), (resource.RLIMIT_DATA, used.data)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            rooms.append(limit - taken)
    return max(int(min(rooms)), 0)


def _cgroup_limits(root: Path) -> list[int]:
    """Lists the limits of our groups and of those above them, in both versions of cgroups."""
    groups = {Path()}
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            own = Path(line.split(":", 2)[-1].lstrip("/"))
            groups |= {own, *own.parents}
    limits = []
    for group in groups:
        for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError):  # It says "max" if there is none.
                limits.append(int((root / "sys/fs/cgroup" / file).read_text()))
    return limits


def simulator_bytes(env: ClusterSettings, workload: _core.Workload, active_jobs: float) -> float:
    """Estimates one environment's bytes, with the slack that its tables have after growing."""
    stages_in_job = workload.num_stages / workload.num_templates
    return (
        2048
        + 64 * env.num_executors
        + (256 + 8 * env.classes_on_offer) * (stages_in_job + 1) * active_jobs
    )


def check_initial_jobs(env: ClusterSettings, workload: _core.Workload) -> None:
    """Refuses at once an episode whose first jobs alone would pass the limit or fill the memory."""
    jobs = min(env.num_initial_jobs, env.job_arrival_cap or _core.MAX_JOBS)
    if jobs < 1000 or env.arrivals == "recorded":  # These are quick to play, or are in memory.
        return
    stages = jobs * float(np.bincount(workload.stages()["dag"]) @ workload.shares())
    if stages > _core.MAX_ROWS:
        raise ValueError(
            f"num_initial_jobs: {jobs:,} jobs have about {stages:,.0f} stages, "
            f"and the limit for the jobs active at once is {_core.MAX_ROWS:,}"
        )
    if (needed := simulator_bytes(env, workload, jobs)) > (free := free_host_bytes()):
        raise ValueError(
            f"num_initial_jobs: {jobs:,} jobs need about {size_text(needed)} of memory, "
            f"and {size_text(free)} is free"
        )


def expected_jobs(env: ClusterSettings, workload: _core.Workload) -> float:
    cap = env.job_arrival_cap or _core.MAX_JOBS
    if env.arrivals == "recorded":
        times = workload.recorded_arrivals()["time"][:cap]
        return max(float(np.exp(-times / (env.mean_time_limit or math.inf)).sum()), 1)
    later, rate = cap - env.num_initial_jobs, env.arrival_rate(workload)
    if rate == 0:
        return env.num_initial_jobs
    if env.mean_time_limit is None:
        return env.num_initial_jobs + later
    # The later jobs number the mean of the lesser of `later` and an exponential count of arrivals.
    mean = rate * env.mean_time_limit
    return env.num_initial_jobs - mean * math.expm1(-later / mean)
