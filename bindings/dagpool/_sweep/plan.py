"""The tasks that trials need, and how far each has come.

A run of the workflow takes one value of every parameter, so both branches into a step descend from
the same task of any common ancestor. Runs that agree up to a step share its task.
"""

import statistics
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from dagpool._sweep.digests import digest
from dagpool._sweep.results import Result, find_result
from dagpool._sweep.score import WORST, Score, stalls_in
from dagpool._sweep.search import Search
from dagpool._sweep.store import Store, TaskSpec
from dagpool._sweep.workflow import Objective, Step, Workflow, grid_point, grid_size

State = Literal["pending", "running", "done", "failed", "skipped"]


@dataclass(eq=False)
class Task:
    """One step with fixed parameters and inputs. Its folder in the store identifies it."""

    step: Step
    params: dict[str, Any]
    inputs: dict[str, "Task"]
    folder: Path
    kind: str
    state: State = "pending"
    is_queued: bool = False
    made: Result | None = None
    error: str | None = None
    priority: tuple[float, ...] = ()
    failed_on: list[str] = field(default_factory=list)
    children: list["Task"] = field(default_factory=list)
    trials: list["Trial"] = field(default_factory=list)  # These trials wait for it.

    @property
    def is_over(self) -> bool:
        return self.state not in ("pending", "running")

    @property
    def result(self) -> dict[str, Any]:
        return self.made.values if self.made else {}

    @property
    def input_fingerprints(self) -> str:
        """What its inputs gave. An input that is computed again may give something else."""
        inputs = sorted(self.inputs.items())
        return " ".join(task.made.fingerprint for _, task in inputs if task.made)

    @property
    def stalls(self) -> int | None:
        return stalls_in(self.result)

    def ancestry(self, ends_at: Callable[["Task"], bool] = lambda _: False) -> list["Task"]:
        """Lists this task and all that it descends from, the nearest first."""
        tasks = [self]
        for task in tasks:  # The list grows during the loop.
            if not ends_at(task):
                tasks += [each for each in dict.fromkeys(task.inputs.values()) if each not in tasks]
        return tasks

    def stalls_behind(self) -> int:
        """Counts the stalls in the evaluations that this task's result rests on.

        A training's validation counts only where nothing else has played.
        """
        nearest = self.ancestry(ends_at=lambda task: task.stalls is not None)
        counting = [task for task in nearest if task.stalls is not None]
        evaluations = [task for task in counting if task.step.action.run != "train"]
        return sum(task.stalls or 0 for task in evaluations or counting)

    def score(self, objective: Objective) -> Score:
        value = objective.of(self.result)
        return WORST if value is None else Score.of(objective, value, self.stalls_behind())

    def describe(self) -> str:
        varying = (key for key, values in self.step.params.items() if values.size != 1)
        return " ".join([self.step.name, *(f"{key}={self.params[key]}" for key in varying)])


@dataclass(frozen=True)
class Run:
    """One pass through the workflow, with a value for every parameter."""

    point: dict[str, Any]
    tasks: dict[str, Task]  # The keys are the steps' names.


@dataclass(eq=False)
class Trial:
    """One point of the search, and the objective's value there."""

    number: int
    point: dict[str, Any]
    runs: list[Run]  # There is one run, unless the objective is a mean over some parameters.
    num_waiting: int = 0
    value: float | None = None
    stalls: int = 0
    score: Score = WORST
    error: str | None = None


class Plan:
    def __init__(self, workflow: Workflow, store: Store, on_trial: Callable[[Trial], None]) -> None:
        self.workflow = workflow
        self.search = Search(workflow)
        self.trials: list[Trial] = []
        self.tasks: dict[Path, Task] = {}
        self.ready: deque[Task] = deque()  # The caller takes tasks from here.
        self.counts: Counter[State] = Counter()
        self.num_stored = 0
        self._store = store
        self._on_trial = on_trial
        self._by_arguments: dict[tuple[object, ...], Task] = {}

    def extend(self) -> None:
        """Adds the trials that the search can propose by now."""
        averaged = self.workflow.averaged
        for point in self.search.proposals():
            runs = [
                self._run({**point, **grid_point(averaged, at)})
                for at in range(grid_size(averaged))
            ]
            trial = Trial(len(self.trials), point, runs)
            self.trials.append(trial)
            for task in {
                task: None for run in runs for task in run.tasks.values() if not task.is_over
            }:
                task.trials.append(trial)
                trial.num_waiting += 1
            if not trial.num_waiting:
                self._finish(trial)

    def spec_for(self, task: Task) -> TaskSpec:
        inputs = {
            name: {**own.result, "folder": str(own.folder)} for name, own in task.inputs.items()
        }
        files = self._store.files_for(task.step, task.params)
        return TaskSpec(
            task.step.action, task.params, inputs, task.input_fingerprints, task.folder, files
        )

    def set_state(self, task: Task, state: State) -> None:
        self.counts[task.state] -= 1
        self.counts[state] += 1
        task.state = state
        if not task.is_over:
            return
        for child in task.children:
            self._advance(child)
        for trial in task.trials:
            trial.num_waiting -= 1
            if not trial.num_waiting:
                self._finish(trial)

    def _run(self, point: dict[str, Any]) -> Run:
        tasks: dict[str, Task] = {}
        for step in self.workflow.steps.values():
            params, inputs = step.params_at(point), {name: tasks[name] for name in step.inputs}
            arguments = step.name, digest(params), *inputs.values()
            if arguments not in self._by_arguments:
                self._by_arguments[arguments] = self._task(step, params, inputs)
            tasks[step.name] = self._by_arguments[arguments]
        return Run(point, tasks)

    def _task(self, step: Step, params: dict[str, Any], inputs: dict[str, Task]) -> Task:
        folder = self._store.folder_for(
            step, params, {name: task.folder for name, task in inputs.items()}
        )
        if folder in self.tasks:  # Two steps that do the same share a task.
            return self.tasks[folder]
        task = self.tasks[folder] = Task(step, params, inputs, folder, step.name)
        self.counts["pending"] += 1
        for source in dict.fromkeys(inputs.values()):
            source.children.append(task)
        self._advance(task)
        return task

    def _advance(self, task: Task) -> None:
        """Skips a task, takes its stored result or queues it, once its inputs allow."""
        states = {source.state for source in task.inputs.values()}
        if task.is_over or task.is_queued:
            return
        if states & {"failed", "skipped"}:
            self.set_state(task, "skipped")
        elif states <= {"done"}:
            task.made = find_result(task.folder, task.input_fingerprints)
            if task.made:
                self.num_stored += 1
                self.set_state(task, "done")
            else:
                self._queue(task)

    def _queue(self, task: Task) -> None:
        objective = self.workflow.options.objective
        best = min((each.score(objective) for each in task.inputs.values()), default=WORST)
        task.priority = task.step.priority, -best.stalls, -best.loss
        task.is_queued = True
        self.ready.append(task)

    def error_of(self, run: Run) -> str | None:
        objective = self.workflow.options.objective
        for name, task in run.tasks.items():
            if task.state == "failed":
                return f"{name}: {task.error}"
        last = run.tasks[objective.step]
        if last.state == "done" and objective.of(last.result) is None:
            why = f"it returned {', '.join(last.result) or 'nothing'}"
            if last.stalls and objective.metric in last.result:
                why = f"it stalled in {last.stalls} episode(s)"
            return f"{objective.step}: no finite number for {objective.metric}; {why}"
        return None

    def _finish(self, trial: Trial) -> None:
        """Gives a trial its value, which a failure on a side branch does not take away."""
        objective = self.workflow.options.objective
        ends = [run.tasks[objective.step] for run in trial.runs]
        values = [objective.of(task.result) for task in ends]
        trial.stalls = sum(task.stalls_behind() for task in set(ends))
        if None not in values:
            trial.value = statistics.fmean(value for value in values if value is not None)
            trial.score = Score.of(objective, trial.value, trial.stalls)
        trial.error = next(filter(None, map(self.error_of, trial.runs)), None)
        self.search.report(trial.number, trial.score)
        self._on_trial(trial)
