"""Times real training runs: their speed, or the CPU time until they are so far ahead of fair."""

import contextlib
import dataclasses
import functools
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dagpool import _core, _trainer
from dagpool._base.schema import update
from dagpool._base.text import aligned
from dagpool._base.threads import parse_threads
from dagpool._benchmark.processes import in_own_process
from dagpool._benchmark.report import Report, describe_machine
from dagpool._evaluation.episodes import Episodes
from dagpool._evaluation.outcomes import Measure
from dagpool._schedulers.resolve import find_scheduler
from dagpool._schedulers.spec import SchedulerSpec
from dagpool._settings import defaults
from dagpool._settings.env import EnvSettings
from dagpool._settings.resolve import TrainRequest
from dagpool._settings.table import Settings
from dagpool._training.loop import train
from dagpool._training.session import Session
from dagpool._workloads.find import load_workload

_SPACING = 1.15  # Each snapshot of the weights comes this many times later than the one before.
_SCREENING_EPISODES = 16
_SCREENING_SLACK = 0.5  # A snapshot plays all episodes if it is within this many percent on those.


def measure_speed(
    file: Path, workload: str | None, threads: Sequence[int], iterations: int
) -> Report:
    """Times the first iterations of a run, with all that it does between them."""
    settings = TrainRequest(file, workload).new_settings
    settings.trainer.check()
    if (iterations := min(iterations, settings.trainer.num_iterations - 1)) == 0:
        raise ValueError(f"{file}: timing needs a trainer.num_iterations of at least 2")
    timings = [in_own_process(_time_iterations, settings, count, iterations) for count in threads]

    machine, rows = describe_machine(), [["threads", "decisions/s", "times the first", "serial"]]
    for count, timing in zip(threads, timings, strict=True):
        rate, serial_share = timing["decisions_per_s"], timing["serial_share"]
        ratio = rate / timings[0]["decisions_per_s"]
        rows.append([str(count), f"{rate:,.0f}", f"{ratio:.2f}", f"{serial_share:.1%}"])
    content = {"file": str(file), "iterations": iterations, "timings": timings, "machine": machine}
    head = f"{file}, {machine['cpu']}, {timings[0]['network']}"
    foot = f"Over {iterations} iterations."
    return Report({"recipe_format": 1, **content}, [head, *aligned(rows), foot])


class _Enough(Exception):
    """Ends the run early, which unlike fewer iterations leaves its schedules as they are."""


def _time_iterations(settings: Settings, threads: int, iterations: int) -> dict[str, Any]:
    """The first iteration only warms up, because memory still grows in it."""
    decisions, times = [], []
    timing: dict[str, Any] = {"threads": threads}

    def watch(session: Session, report: _trainer.IterationReport) -> None:
        decisions.append(sum(int(each["decisions"].sum()) for each in report.outcomes))
        times.append(time.perf_counter())
        if len(decisions) == 1:
            session.pool.start_timing()
        elif len(decisions) > iterations:
            timing["network"] = session.learner.network.description
            timing["decisions_per_s"] = sum(decisions[1:]) / (times[-1] - times[0])
            timing["serial_share"] = session.pool.stop_timing()
            raise _Enough

    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(_Enough):
        trainer = {"artifacts_dir": folder, "max_minutes": None}
        train(update(settings, {"trainer": trainer}), threads, quiet=True, watch=watch)
    return timing


def measure_quality(
    file: Path | None,
    workload: str | None,
    targets: Sequence[float],
    seeds: Sequence[int],
    episodes: int,
) -> Report:
    """Trains for each seed. A target is a lead: the percentage of fair's cost that is saved."""
    settings = TrainRequest(file, workload).new_settings
    settings.trainer.check()
    if settings.agent.is_module:
        raise ValueError(f"{file}: --quality measures only the built-in networks")
    name = load_workload(settings.env.workload_name).name
    each_seed = (update(settings, {"trainer": {"seed": seed}}) for seed in seeds)
    start = time.process_time()  # Python has started, and has read the workload.
    runs = [in_own_process(_time_to_leads, own, start, targets, episodes) for own in each_seed]

    machine = describe_machine()
    rows = [["seed", *(f"to {each:g}%" for each in targets), "to the end", "lead there"]]
    for run in runs:
        times = (f"{own:.1f}" if own else "never" for own in (*run["seconds_to"], run["seconds"]))
        rows.append([str(run["seed"]), *times, f"{run['final_lead']:.1f}%"])
    content = {"quality_format": 1, "workload": name, "episodes": episodes, "targets": targets}
    head = f"Workload {name}, {machine['cpu']}"
    foot = f"CPU seconds to each lead over fair, on {episodes:,} unseen episodes."
    return Report({**content, "runs": runs, "machine": machine}, [head, *aligned(rows), foot])


def _time_to_leads(
    settings: Settings, start: float, targets: Sequence[float], episodes: int
) -> dict[str, Any]:
    times, policies = zip(*_snapshots(settings, start), strict=True)
    lead_of, last = _judge(settings.env, episodes), len(times) - 1
    lead = functools.cache(lambda index, count: lead_of(policies[index], count))

    def reaches(index: int, target: float) -> bool:
        is_close = index == last or lead(index, _SCREENING_EPISODES) >= target - _SCREENING_SLACK
        return is_close and lead(index, episodes) >= target

    return {
        "seed": settings.trainer.seed,
        "seconds_to": [
            next((seconds for index, seconds in enumerate(times) if reaches(index, target)), None)
            for target in targets
        ],
        "seconds": times[last],
        "final_lead": lead(last, episodes),
    }


def _snapshots(settings: Settings, start: float) -> list[tuple[float, SchedulerSpec]]:
    """Trains, and returns policies by CPU time. That begins at `start`, which the parent took."""
    snapshots: list[tuple[float, SchedulerSpec]] = []

    def watch(session: Session, _report: object) -> None:
        if (now := start + time.process_time()) > _SPACING * (snapshots[-1][0] if snapshots else 0):
            model = dataclasses.replace(session.model, weights=session.trainer.weights)
            snapshots.append((now, SchedulerSpec(model=model)))

    with tempfile.TemporaryDirectory() as folder:
        own = update(settings, {"trainer": {"artifacts_dir": folder, "device": "cpu"}})
        best = train(own, threads=1, quiet=True, watch=watch)
        end = start + time.process_time()
        return [*snapshots, (end, find_scheduler(best, settings.agent))]


def _judge(env: EnvSettings, episodes: int) -> Callable[[SchedulerSpec, int], float]:
    """Returns a function that gives a policy's lead on the first so many unseen episodes.

    Those are of the training's scenario, but at least as long as the standard ones.
    """
    if env.job_arrival_cap and env.job_arrival_cap > env.num_initial_jobs:
        cap = max(env.job_arrival_cap, EnvSettings.job_arrival_cap or 0)
        env = dataclasses.replace(env, job_arrival_cap=cap)
    workload, pool = env.load_workload(), _core.ThreadPool(parse_threads(None))

    def costs(spec: SchedulerSpec, count: int) -> Any:
        unseen = Episodes(env, workload, min(count, episodes), defaults.EPISODE_SEED, pool)
        return Measure.of(env).of_episodes(unseen.play(spec).outcomes)

    fair = costs(SchedulerSpec("fair"), episodes)
    return lambda spec, n: float(100 * (1 - costs(spec, n).sum() / (fair[:n].sum() or 1)))
