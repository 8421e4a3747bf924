"""Generates random instances of a given size, under names such as `job-shop-20x15`.

Such a workload is a large stock of random jobs, of which each episode draws a new instance. It
never changes, so all draws come from `Random.random`, whose sequence Python guarantees.
"""

import random
import re
from collections.abc import Callable

from dagpool import _core
from dagpool._workloads.instances.instance import WORKFLOW, Instance, Operation, Stages

NAME = re.compile(r"(job-shop|flexible-shop|workflow)-(\d{1,9})x(\d{1,9})", re.IGNORECASE)
MAX_SIZE = 10_000
_STAGES_IN_STOCK = 40_000

_Draw = Callable[[int, int], int]  # It draws evenly between two numbers, both included.


def generate(name: str) -> Instance:
    kind, _, sizes = name.lower().rpartition("-")
    size, machines = map(int, sizes.split("x"))
    if not (1 <= size <= MAX_SIZE and 1 <= machines <= _core.MAX_CLASSES):
        raise ValueError(f"{name}: the size may be 1x1 to {MAX_SIZE}x{_core.MAX_CLASSES}")
    source = random.Random(1000 * size + machines).random

    def draw(low: int, high: int) -> int:
        return low + int(source() * (high - low + 1))

    if kind == "workflow":
        speeds = (
            {"name": f"m{at}", "count": 1, "speed": draw(5, 20) / 10} for at in range(machines)
        )
        stock = [_workflow(draw, size) for _ in range(_STAGES_IN_STOCK // size)]
        return Instance(WORKFLOW, stock, list(speeds), drawn=1)
    job = _job if kind == "job-shop" else _flexible_job
    jobs = [job(draw, machines) for _ in range(_STAGES_IN_STOCK // max(machines, 10))]
    return Instance.of_shop(kind, jobs, range(machines), drawn=size)


def _some(draw: _Draw, count: int, among: int) -> list[int]:
    """Draws so many different numbers below `among`, in a random order."""
    left = list(range(among))
    return [left.pop(draw(0, len(left) - 1)) for _ in range(count)]


def _job(draw: _Draw, machines: int) -> list[Operation]:
    """As in Taillard's instances, it visits every machine once, for 1 to 99."""
    return [{machine: draw(1, 99)} for machine in _some(draw, machines, machines)]


def _flexible_job(draw: _Draw, machines: int) -> list[Operation]:
    """Each operation has 1 to 5 machines, and a duration of 1 to 20 on each."""
    return [
        {machine: draw(1, 20) for machine in _some(draw, draw(1, min(machines, 5)), machines)}
        for _ in range(draw(max(machines // 2, 1), max(3 * machines // 2, 5)))
    ]


def _workflow(draw: _Draw, tasks: int) -> Stages:
    """Each task has up to three parents among the latest few, which makes the workflow's width."""
    width = draw(2, max(tasks // 3, 2))
    return [
        {
            "tasks": 1,
            "parents": sorted(
                {at for _ in range(draw(1, 3)) if (at := task - draw(1, width)) >= 0}
            ),
            "duration_ms": draw(10, 990),
        }
        for task in range(tasks)
    ]
