"""Times the first iterations of a real training run, with all that it does between them."""

import contextlib
import dataclasses
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool import _trainer
from dagpool._base.text import aligned
from dagpool._benchmark.machine import describe_machine
from dagpool._benchmark.processes import in_own_process
from dagpool._settings.config import with_values
from dagpool._settings.resolve import TrainRequest
from dagpool._settings.table import Settings
from dagpool._training.loop import train
from dagpool._training.session import Session

FORMAT = 1


@dataclass(frozen=True)
class Timing:
    threads: int
    network: str
    decisions_per_s: float
    serial_share: float


@dataclass(frozen=True)
class RecipeSpeed:
    file: str
    iterations: int
    timings: list[Timing]
    machine: dict[str, Any]

    def to_json(self) -> dict[str, Any]:
        return {"recipe_format": FORMAT, **dataclasses.asdict(self)}

    def to_text(self) -> str:
        rows = [["threads", "decisions/s", "times the first", "serial"]]
        for each in self.timings:
            ratio = each.decisions_per_s / self.timings[0].decisions_per_s
            rate, share = f"{each.decisions_per_s:,.0f}", f"{each.serial_share:.1%}"
            rows.append([str(each.threads), rate, f"{ratio:.2f}", share])
        head = f"{self.file}, {self.machine['cpu']}, {self.timings[0].network}"
        return "\n".join([head, *aligned(rows), f"Over {self.iterations} iterations."])


class _Enough(Exception):
    """Ends the run early, which unlike fewer iterations leaves its schedules as they are."""


def _time(settings: Settings, threads: int, iterations: int) -> Timing:
    """The first iteration only warms up, because memory still grows in it."""
    decisions: list[int] = []
    start, timing = 0.0, Timing(threads, "", 0, 0)

    def watch(session: Session, report: _trainer.IterationReport) -> None:
        nonlocal start, timing
        decisions.append(sum(int(each["decisions"].sum()) for each in report.outcomes))
        if len(decisions) == 1:
            session.pool.start_timing()
            start = time.perf_counter()
        elif len(decisions) > iterations:
            rate = sum(decisions[1:]) / (time.perf_counter() - start)
            network = session.learner.network.description
            timing = Timing(threads, network, rate, session.pool.stop_timing())
            raise _Enough

    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(_Enough):
        trainer = {"artifacts_dir": folder, "max_minutes": None}
        train(with_values(settings, {"trainer": trainer}), threads, quiet=True, watch=watch)
    return timing


def measure_recipe(
    file: Path, workload: str | None, threads: Sequence[int], iterations: int
) -> RecipeSpeed:
    settings = TrainRequest(file, workload).new_settings
    settings.trainer.check()
    if (iterations := min(iterations, settings.trainer.num_iterations - 1)) == 0:
        raise ValueError(f"{file}: timing needs a trainer.num_iterations of at least 2")
    timings = [in_own_process(_time, settings, count, iterations) for count in threads]
    return RecipeSpeed(str(file), iterations, timings, in_own_process(describe_machine, []))
