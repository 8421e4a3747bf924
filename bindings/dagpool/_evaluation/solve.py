"""Schedules one instance by dispatching, and keeps the best of many plays."""

import dataclasses
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dagpool import _core
from dagpool._base.files import check_not_inputs, check_outputs, short_path
from dagpool._base.schema import Given
from dagpool._base.text import aligned, size_text
from dagpool._base.threads import torch_threads
from dagpool._env.memory import expected_jobs, free_host_bytes, simulator_bytes
from dagpool._env.timeline import Timeline
from dagpool._schedulers.resolve import find_scheduler, name_of_scheduler
from dagpool._schedulers.spec import SchedulerSpec
from dagpool._settings import defaults
from dagpool._settings.env import EnvSettings
from dagpool._settings.options import SolveOptions
from dagpool._settings.resolve import resolve_settings
from dagpool._settings.table import Settings
from dagpool._workloads.file import Workload
from dagpool._workloads.find import WorkloadName, files_of_workload
from dagpool._workloads.instances import read_instance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT = 1
_BYTES_FOR_TASK = 160  # They are for its two marks, in a list that doubles.
_MOST_LISTED = 60
_MOST_OUTLINED = 2000
_MOST_NUMBERED_ROWS = 30


@dataclass(frozen=True)
class Schedule:
    workload: _core.Workload
    scheduler: str
    options: SolveOptions
    timeline: Timeline
    seconds: float

    def tasks(self) -> list[dict[str, int]]:
        """Returns them by job, by stage and by start. An executor's marks begin and end in turn."""
        marks = self.timeline.marks
        marks = marks[np.argsort(marks["executor"], kind="stable")]
        starts, ends = marks[::2], marks[1::2]
        columns = (starts["job"], starts["stage"], starts["time"], ends["time"], starts["executor"])
        rows = sorted(zip(*(column.tolist() for column in columns), strict=True))
        return [
            dict(zip(("job", "stage", "start", "end", "executor"), row, strict=True))
            for row in rows
        ]

    def executor_classes(self) -> list[str | None]:
        names = [own["name"] for own in self.timeline.classes for _ in range(own["count"])]
        return names or [None] * self.timeline.num_executors

    def to_json(self) -> dict[str, Any]:
        names = self.workload.template_names
        return {
            "format": FORMAT,
            "workload": self.workload.name,
            "scheduler": self.scheduler,
            "samples": self.options.samples,
            "seed": self.options.seed,
            "seconds": self.seconds,
            "makespan": self.timeline.now,
            "executor_classes": self.executor_classes(),
            "job_templates": [names[dag] for dag in self.timeline.jobs["dag"]],
            "tasks": self.tasks(),
        }

    def to_text(self) -> str:
        tasks, samples = self.tasks(), self.options.samples
        title = (
            f"{self.workload.name}, {len(self.timeline.jobs):,} job(s) on "
            f"{self.timeline.num_executors:,} executor(s): "
            f"makespan {self.timeline.now} by {self.scheduler}"
            f"{f', the best of {samples:,}' * (samples > 1)}, in {self.seconds:.2g} s."
        )
        if len(tasks) > _MOST_LISTED:
            return f"{title}\n--json lists its {len(tasks):,} tasks, and --plot draws them."
        classes = self.executor_classes()
        rows = [[*tasks[0], "class"]]
        rows += [[*map(str, task.values()), classes[task["executor"]] or ""] for task in tasks]
        return "\n".join([title, *aligned(rows)])


def solve(source: WorkloadName, scheduler: Any, given: Given, options: SolveOptions) -> Schedule:
    check_outputs(None, options.plot)
    check_not_inputs([options.plot], files_of_workload(source))
    if options.instance is not None:
        if not files_of_workload(source):
            raise ValueError("--instance picks from a file that holds several")
        path = Path(str(source)).expanduser()
        name = f"{short_path(path)}, instance {options.instance}"
        source = Workload._of_instance(read_instance(path, options.instance), name)
    fixed = {"env.rules": "dispatch", "env.objective": "makespan", "env.mean_time_limit": None}
    for key in given.keys() & {*fixed, "env.cost_function"}:
        if given[key] != fixed.get(key):
            raise ValueError(f"solve dispatches whole episodes for their makespan: leave out {key}")
    if given.get("env.signal"):
        raise ValueError("solve goes by the makespan alone: with env.signal, use eval")
    settings = resolve_settings(given | fixed, source, training=False)
    env, workload = settings.env, settings.env.load_workload()
    plays = _plays(scheduler, settings, options.samples)
    _check_memory(env, workload, options.samples)

    start = time.perf_counter()
    pool = _core.ThreadPool(options.threads)
    ended = [
        (name, timeline)
        for name, spec, count in plays
        if count and (timeline := _best_of(spec, count, env, workload, options.seed, pool))
    ]
    if not ended:
        raise ValueError(f"{plays[0][0]} declined until nothing ran any more")
    name, best = min(ended, key=lambda own: own[1].now)
    schedule = Schedule(workload, name, options, best, time.perf_counter() - start)
    if options.plot:
        _draw(schedule, options.plot)
    return schedule


def _plays(
    scheduler: Any, settings: Settings, samples: int
) -> list[tuple[str, SchedulerSpec, int]]:
    """Returns each batch's name, scheduler and size. A model's first play is greedy."""
    plays = []
    for own in defaults.SOLVERS if scheduler is None else [scheduler]:
        name = name_of_scheduler(own)
        spec = find_scheduler(own, settings.agent, settings.env.num_executors)
        if spec.has_scores:
            plays.append((name, dataclasses.replace(spec, greedy=True), 1))
            plays.append((name, spec, samples - 1))
        else:  # The default's rule draws nothing, so its plays would all be alike.
            plays.append((name, spec, 1 if scheduler is None else samples))
    return plays


def _check_memory(env: EnvSettings, workload: _core.Workload, samples: int) -> None:
    jobs, stages = expected_jobs(env, workload), workload.stages()
    tasks = jobs * float(workload.shares()[stages["dag"]] @ stages["num_tasks"])
    needed = samples * (simulator_bytes(env, workload, jobs) + tasks * _BYTES_FOR_TASK)
    if needed > 1 << 26 and needed > (free := free_host_bytes()):
        raise ValueError(
            f"{samples:,} sample(s) of {tasks:,.0f} tasks need about {size_text(needed)} of "
            f"memory, and {size_text(free)} is free"
        )


def _best_of(
    spec: SchedulerSpec,
    count: int,
    env: EnvSettings,
    workload: _core.Workload,
    seed: int,
    pool: _core.ThreadPool,
) -> Timeline | None:
    """Plays the seed's first episode so many times, as one batch. It is None if all stall."""
    scheduler = spec.on(pool)
    plan = _core.RolloutPlan(1, count, seed, recording=_core.Recording.EXECUTORS)
    rollouts = _core.Rollouts(env.native(workload), plan, pool, scheduler.preferred_batch)
    rollouts.begin()
    with torch_threads(spec.torch_threads(pool)):
        rollouts.play(scheduler)
    outcomes = rollouts.outcomes()
    best = int(np.lexsort((outcomes["elapsed"], outcomes["stalls"]))[0])
    if outcomes["stalls"][best]:
        return None
    jobs = rollouts.jobs().reshape(count, -1)[best]
    makespan = int(outcomes["elapsed"][best])
    return Timeline(rollouts.history(best).marks(), jobs, makespan, env.num_executors, env.classes)


def _draw(schedule: Schedule, path: Path) -> None:
    from dagpool._base.figures import saved_figure  # matplotlib is slow to import.
    from dagpool._env.gantt import draw_gantt

    timeline = schedule.timeline
    ms_in_unit = 1000 if timeline.now >= 100_000 else 1
    with saved_figure(path, 10, 5) as figure:
        axes = figure.subplots()
        draw_gantt(axes, timeline, ms_in_unit)
        if len(tasks := schedule.tasks()) <= _MOST_OUTLINED:
            axes.collections[0].set(edgecolor="white", linewidth=0.5, antialiased=True)
        if len(timeline.jobs) > 1 and timeline.num_executors <= _MOST_NUMBERED_ROWS:
            _number_tasks(axes, tasks, timeline.now, ms_in_unit)
        title = f"{schedule.workload.name}: makespan {timeline.now} by {schedule.scheduler}"
        axes.set_title(title, loc="left", pad=14, parse_math=False)
        axes.set_xlabel("time (s)" if ms_in_unit > 1 else "time")


def _number_tasks(
    axes: "Axes", tasks: list[dict[str, int]], makespan: int, ms_in_unit: int
) -> None:
    """Writes its job's number on each task that is wide enough for it."""
    for task in tasks:
        if task["end"] - task["start"] > makespan / 60:
            middle = (task["start"] + task["end"]) / 2 / ms_in_unit
            axes.text(middle, task["executor"], str(task["job"]), ha="center", va="center", size=6)
