"""Runs a sweep: gives the plan's tasks to workers, tries again what fails, and prints progress.

It keeps no state but its store, so after a restart it proposes the same trials and finds their
results. Only cluster.py knows Ray, and most tests replace that with workers in their own process.
"""

import importlib.util
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from dagpool._base.files import remove_partials
from dagpool._base.signals import saving_at_the_end
from dagpool._base.text import errors_from
from dagpool._base.yaml import read_yaml
from dagpool._settings.options import SweepOptions
from dagpool._settings.recipes import find_recipe
from dagpool._sweep.dispatch import RULES, Rule, Worker
from dagpool._sweep.output import check_inputs_are_safe, keep_earlier_report
from dagpool._sweep.plan import Plan, State, Task, Trial
from dagpool._sweep.report import Report, trial_record, trial_text
from dagpool._sweep.store import LOG, Result
from dagpool._sweep.workflow import Workflow
from dagpool._training.artifacts import locked

if TYPE_CHECKING:
    from dagpool._sweep.cluster import Cluster, Outcome

_LOCK = ".sweep.lock"
_SECONDS_BETWEEN_COUNTS = 2
_SECONDS_BETWEEN_REPORTS = 10
_LEAST_SECONDS_WITHOUT_WORKERS = 60  # Replacing a worker takes a few seconds.


def run_sweep(source: Path | Mapping[str, Any], request: SweepOptions) -> dict[str, Any]:
    file = find_recipe(source) if isinstance(source, Path) else None
    with errors_from(file):
        folders = [file.absolute().parent, Path.cwd()] if file else [Path.cwd()]
        workflow = Workflow(read_yaml(file, typed=True) if file else source, folders)
    store = (request.store or (request.output or Path("sweeps")) / "store").expanduser()
    output = (request.output or Path("sweeps", file.stem if file else "sweep")).expanduser()
    check_inputs_are_safe(workflow, file, output, store)
    if not all(map(importlib.util.find_spec, ("ray", "optuna"))):
        raise ImportError("sweeps need Ray and Optuna: pip install 'dagpool[sweep]'")

    coordinator = _Coordinator(workflow, request, store.absolute(), output.absolute())
    if request.dry_run:
        return coordinator.list_tasks()
    busy = f"another sweep is using {output}: wait for it, or choose another --output"
    with locked(output / _LOCK, busy, "run one sweep at a time there"):
        remove_partials(output)
        return coordinator.run()


class _Coordinator:
    def __init__(self, workflow: Workflow, request: SweepOptions, store: Path, output: Path):
        self._request = request
        self._options = workflow.options
        self._output = output
        self._rule: Rule[Task] = RULES[self._options.dispatch](self._options.steal_threshold)
        self._plan = Plan(workflow, store, self._rule.add, self._on_trial)
        self._last_counts = ""
        self._next_counts = self._next_report = 0.0

    def list_tasks(self) -> dict[str, Any]:
        """All that follows a missing result counts as to run."""
        plan, tasks = self._plan, []
        plan.extend()
        for task in plan.tasks.values():
            key, stored = task.folder.name, task.is_over
            tasks += [{"step": task.step.name, "params": task.params, "key": key, "stored": stored}]
            after = "".join(f", after {source.folder.name[:8]}" for source in task.inputs.values())
            self._say(f"{'stored' if stored else 'to run'}  {key[:8]}  {task}{after}")
        counts = f"{plan.counts['pending']} task(s) to run, {plan.num_stored} stored"
        self._say(f"{len(plan.trials)} trial(s): {counts}.")
        if plan.search.num_left:
            self._say(f"Up to {plan.search.num_left} more trial(s) depend on those results.")
        return {"tasks": tasks, "further_trials": plan.search.num_left}

    def run(self) -> dict[str, Any]:
        self._plan.extend()
        if earlier := keep_earlier_report(self._output, self._report().content):
            self._say(f"The report that was in {self._output} is now in {earlier}")
        self._write_report()  # A folder that cannot be written then fails before any work.
        with saving_at_the_end(lambda: self._report().write(plot=True)):
            if self._plan.counts["pending"]:
                from dagpool._sweep.cluster import open_cluster  # Ray is slow to import and start.

                with open_cluster(self._options, self._request) as cluster:
                    self._wait_for_workers(cluster)
                    self._run_tasks(cluster)
        report = self._report()
        self._say(report.summary())
        return report.content

    def _wait_for_workers(self, cluster: "Cluster") -> None:
        """Waits for as many as were asked for, or else as the nodes have room for."""
        deadline = time.monotonic() + self._request.wait
        while True:
            list(cluster.poll())
            came, room = len(cluster.capacities()), len(cluster.slots)
            expected = self._request.workers or max(room, 1)
            no_more_can_come = came == room and not self._request.address
            if came >= expected or no_more_can_come or time.monotonic() > deadline:
                break
        self._say(f"{came} of {expected} worker(s) came.")
        if not came:
            raise RuntimeError(
                "no worker came: does a node have dagpool installed, "
                "and the CPUs and GPUs free that `worker` asks for?"
            )

    def _run_tasks(self, cluster: "Cluster") -> None:
        plan, rule = self._plan, self._rule
        patience = max(self._request.wait, _LEAST_SECONDS_WITHOUT_WORKERS)
        last_worker_seen = time.monotonic()
        while plan.counts["pending"] or plan.counts["running"]:
            rule.set_workers(cluster.capacities())
            if rule.workers:
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > patience:
                raise RuntimeError("all workers are gone: run the sweep again to go on")
            for task, worker in rule.assign():
                task.folder.mkdir(parents=True, exist_ok=True)
                plan.set_state(task, "running")
                cluster.slots[worker.name].submit(task.spec())
            self._show_progress()
            for name, seconds, outcome in cluster.poll():
                self._end_task(rule.known[name], seconds, outcome)
            plan.extend()

    def _end_task(self, worker: Worker[Task], seconds: float, outcome: "Outcome") -> None:
        task = worker.task
        assert task
        if outcome is None:  # The worker had died while idle, which is not held against the task.
            worker.task = None
        elif isinstance(outcome, Result):
            self._rule.finished(worker, seconds, succeeded=True)
            task.result = outcome
            self._plan.set_state(task, "done")
            return
        else:
            self._rule.finished(worker, seconds, succeeded=False)
            task.failed_on.append(worker.name)
            if len(task.failed_on) > self._options.max_retries:
                self._say(f"{task} failed: {outcome}; see {task.folder / LOG}")
                task.error = outcome
                self._plan.set_state(task, "failed")
                return
            self._say(f"{task}: {outcome}; trying again")
        self._plan.set_state(task, "pending")
        self._rule.add(task)

    def _say(self, text: str) -> None:
        if not self._request.quiet:
            print(text, flush=True)

    def _on_trial(self, trial: Trial) -> None:
        if self._request.dry_run:
            return
        error = f"; {trial.error}" if trial.error else ""
        self._say(f"trial {trial.number}: {trial_text(trial)}{error}")
        if self._request.callback:
            self._request.callback(trial_record(trial, self._plan.objective))

    def _show_progress(self) -> None:
        counts = self._plan.counts
        tasks = ", ".join(f"{counts[state]} {state}" for state in get_args(State))
        text = f"workers: {len(self._rule.workers)} alive, {counts['running']} busy; tasks: {tasks}"
        if text != self._last_counts and time.monotonic() > self._next_counts:
            self._say(text)
            self._last_counts, self._next_counts = text, time.monotonic() + _SECONDS_BETWEEN_COUNTS
        if time.monotonic() > self._next_report:
            self._write_report()

    def _report(self) -> Report:
        return Report(self._plan, self._rule.statistics(), self._output)

    def _write_report(self) -> None:
        """A large table is written less often, so that it never takes much of the time."""
        start = time.monotonic()
        self._report().write()
        end = time.monotonic()
        self._next_report = end + max(_SECONDS_BETWEEN_REPORTS, 20 * (end - start))
