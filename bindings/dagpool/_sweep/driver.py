"""Runs a sweep from start to end, and prints its progress."""

import contextlib
import importlib.util
import shlex
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base.signals import saving_at_the_end
from dagpool._base.text import aligned, errors_from
from dagpool._base.yaml import read_yaml
from dagpool._sweep.dispatch import RULES, Rule
from dagpool._sweep.execution import Execution
from dagpool._sweep.output import check_inputs_are_safe, claimed
from dagpool._sweep.plan import Plan, Task, Trial
from dagpool._sweep.report import Report, trial_record
from dagpool._sweep.store import Store
from dagpool._sweep.workflow import Workflow, parse_workflow

_SECONDS_BETWEEN_COUNTS = 2
_SECONDS_BETWEEN_REPORTS = 10
_LEAST_SECONDS_WITHOUT_WORKERS = 60  # Replacing a worker takes a few seconds.


@dataclass(frozen=True)
class SweepRequest:
    output: Path | None
    store: Path | None
    address: str | None
    workers: int | None
    wait: float
    dry_run: bool
    quiet: bool = False
    callback: Callable[[dict[str, Any]], object] | None = None


def run_sweep(source: Path | Mapping[str, Any], request: SweepRequest) -> dict[str, Any]:
    if isinstance(source, Path):
        with errors_from(source):
            content = read_yaml(source, typed=True)
            workflow = parse_workflow(content, [source.absolute().parent, Path.cwd()])
    else:
        workflow = parse_workflow(source, [Path.cwd()])
    name = source.stem if isinstance(source, Path) else "sweep"
    store = (request.store or (request.output or Path("sweeps")) / "store").expanduser()
    output = (request.output or Path("sweeps", name)).expanduser()
    check_inputs_are_safe(workflow, source if isinstance(source, Path) else None, output, store)
    if not all(map(importlib.util.find_spec, ("ray", "optuna"))):
        raise ImportError("sweeps need Ray and Optuna: pip install 'dagpool[sweep]'")

    driver = _Driver(workflow, Store(store), output.absolute(), request)
    if request.dry_run:
        return driver.list_tasks()
    with claimed(output):
        return driver.run()


class _Driver:
    def __init__(
        self, workflow: Workflow, store: Store, output: Path, request: SweepRequest
    ) -> None:
        self._request = request
        self._options = workflow.options
        self._output = output
        self._plan = Plan(workflow, store, self._on_trial)
        self._rule: Rule[Task] = RULES[self._options.dispatch](self._options.steal_threshold)
        self._report = Report(self._plan, output, store.root)
        self._result: dict[str, Any] = {}
        self._last_counts = ""
        self._next_counts = self._next_report = 0.0

    def list_tasks(self) -> dict[str, Any]:
        plan = self._plan
        plan.extend()
        tasks = [
            {
                "step": task.step.name,
                "params": task.params,
                "key": task.folder.name,
                "stored": task.is_over,
            }
            for task in plan.tasks.values()
        ]
        for task in plan.tasks.values():
            after = "".join(f", after {source.folder.name[:8]}" for source in task.inputs.values())
            state = "stored" if task.is_over else "to run"
            self._say(f"{state}  {task.folder.name[:8]}  {task.describe()}{after}")
        counts = f"{plan.counts['pending']} task(s) to run, {plan.num_stored} stored"
        self._say(f"{len(plan.trials)} trial(s): {counts}.")
        if plan.search.num_left:
            self._say(f"Up to {plan.search.num_left} more trial(s) depend on those results.")
        return {"tasks": tasks, "further_trials": plan.search.num_left}

    def run(self) -> dict[str, Any]:
        self._plan.extend()
        self._write_report()  # A folder that cannot be written then fails before any work.
        if self._report.earlier:
            self._say(f"The report that was in {self._output} is now in {self._report.earlier}")
        with saving_at_the_end(lambda: self._write_report(plot=True)):
            if self._plan.counts["pending"]:
                self._execute()
        self._say(self._summary())
        return self._result

    def _execute(self) -> None:
        from dagpool._sweep.cluster import Cluster, connection  # Ray is slow to import and start.

        request, options = self._request, self._options
        most_workers = None if request.address else request.workers
        with (
            connection(request.address, request.workers, options.worker, request.wait),
            contextlib.closing(
                Cluster(options.worker, most_workers, options.task_timeout)
            ) as cluster,
        ):
            execution = Execution(self._plan, self._rule, cluster, self._say)
            execution.wait_for_workers(request.workers, request.wait, bool(request.address))
            execution.run(max(request.wait, _LEAST_SECONDS_WITHOUT_WORKERS), self._on_turn)

    def _say(self, text: str) -> None:
        if not self._request.quiet:
            print(text, flush=True)

    def _on_trial(self, trial: Trial) -> None:
        if self._request.dry_run:
            return
        record = trial_record(self._plan, trial)
        error = f"; {trial.error}" if trial.error else ""
        self._say(f"trial {trial.number}: {_trial_text(record)}{error}")
        if self._request.callback:
            self._request.callback(record)

    def _on_turn(self) -> None:
        counts, workers = self._plan.counts, self._rule.workers
        text = f"workers: {len(workers)} alive, {counts['running']} busy; tasks: " + ", ".join(
            f"{counts[state]} {state}"
            for state in ("pending", "running", "done", "failed", "skipped")
        )
        if text != self._last_counts and time.monotonic() > self._next_counts:
            self._say(text)
            self._last_counts, self._next_counts = text, time.monotonic() + _SECONDS_BETWEEN_COUNTS
        if time.monotonic() > self._next_report:
            self._write_report()

    def _write_report(self, plot: bool = False) -> None:
        plan, start = self._plan, time.monotonic()
        tasks = {
            "computed": plan.counts["done"] - plan.num_stored,
            "stored": plan.num_stored,
            "failed": plan.counts["failed"],
            "skipped": plan.counts["skipped"],
            "unfinished": plan.counts["pending"] + plan.counts["running"],
        }
        about = {
            "failed_trials": sum(trial.error is not None for trial in plan.trials),
            "out_of_patience": plan.search.out_of_patience,
            "tasks": tasks,
            "dispatch": {"rule": self._options.dispatch, **self._rule.statistics()},
        }
        self._result = self._report.write(about, plot=plot)
        # A large table is written less often, so that it never takes much of the time.
        self._next_report = time.monotonic() + max(
            _SECONDS_BETWEEN_REPORTS, 20 * (time.monotonic() - start)
        )

    def _summary(self) -> str:
        result, dispatch = self._result, dict(self._result["dispatch"])
        tasks = ", ".join(
            f"{count} {state}"
            for state, count in result["tasks"].items()
            if count or state == "computed"
        )
        patience = ", when patience ran out" if result["out_of_patience"] else ""
        lines = [f"Ended after {len(result['trials'])} trial(s){patience}. Tasks: {tasks}."]
        if workers := dispatch.pop("workers"):
            lines.append(", ".join(f"{key} {value}" for key, value in dispatch.items()))
            rows = [
                [name, *(f"{round(value, 2):g}" for value in own.values())]
                for name, own in workers.items()
            ]
            lines += aligned([["worker", *next(iter(workers.values()))], *rows])
        if stalled := sum(
            trial.stalls > 0 and trial.score.stalls > 0 for trial in self._plan.trials
        ):
            lines.append(f"{stalled} trial(s) stalled, and rank behind all that stalled less.")
        if best := result["best"]:
            lines.append(f"The best is trial {best['trial']}: {_trial_text(best)}")
        if result["best_config"]:
            lines.append(f"Its model is {result['best_model']}")
            command = shlex.join(["dagpool", "train", "-f", result["best_config"]])
            lines.append(f"To train it again: {command}")
        return "\n".join([*lines, f"The table of trials is in {self._output}"])


def _trial_text(record: Mapping[str, Any]) -> str:
    text = "no value" if record["objective"] is None else f"{record['objective']:.6g}"
    if params := record["params"]:
        text += " with " + " ".join(
            f"{key}={own:.4g}" if isinstance(own, float) else f"{key}={own}"
            for key, own in params.items()
        )
    return f"{text}; it stalled in {record['stalled']} episode(s)" if record["stalled"] else text
