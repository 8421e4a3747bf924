"""Writes what a sweep leaves: the table of trials, the best configuration and the plot."""

import json
from pathlib import Path
from typing import Any

from dagpool._base.files import short_path, write_csv, write_file
from dagpool._base.text import as_text
from dagpool._settings.config import dump_settings, load_settings
from dagpool._settings.paths import with_paths_for
from dagpool._sweep.output import BEST, CSV, JSON, PLOT, keep_earlier_report
from dagpool._sweep.plan import Plan, Run, Task, Trial
from dagpool._sweep.results import CONFIG, MODEL

FORMAT = 1


def trial_record(plan: Plan, trial: Trial) -> dict[str, Any]:
    """Describes a trial, in a way that does not depend on when or where its tasks ran."""

    def of_run(run: Run) -> dict[str, Any]:
        steps = {
            name: {"state": task.state, "key": task.folder.name, "result": task.result}
            for name, task in run.tasks.items()
        }
        return {"params": run.point, "steps": steps, "error": plan.error_of(run)}

    return {
        "trial": trial.number,
        "status": "unfinished" if trial.num_waiting else "failed" if trial.error else "done",
        "objective": trial.value,
        "stalled": trial.stalls,
        "params": trial.point,
        "error": trial.error,
        "runs": list(map(of_run, trial.runs)),
    }


def _ranking(plan: Plan) -> list[Trial]:
    """Lists the trials that have a value, the best first. Of equal ones, the earlier leads."""
    valued = (trial for trial in plan.trials if trial.value is not None)
    return sorted(valued, key=lambda trial: trial.score)


def _best_training(plan: Plan, trial: Trial) -> Task | None:
    """Finds the last train step before the objective, in the trial's best run."""
    objective = plan.workflow.options.objective
    ends = [run.tasks[objective.step] for run in trial.runs]
    for task in min(ends, key=lambda task: task.score(objective)).ancestry():
        if task.step.action.run == "train" and (task.folder / CONFIG).is_file():
            return task
    return None


class Report:
    def __init__(self, plan: Plan, folder: Path, store: Path) -> None:
        self._plan = plan
        self._folder = folder
        self._store = store
        self._written = False
        self.earlier: Path | None = None  # The report that was in the folder has moved here.

    def write(self, about: dict[str, Any], *, plot: bool) -> dict[str, Any]:
        plan, objective = self._plan, self._plan.workflow.options.objective
        ranking = _ranking(plan)
        best = ranking[0] if ranking else None
        training = best and _best_training(plan, best)
        content = {
            "format": FORMAT,
            "objective": {
                "step": objective.step,
                "metric": objective.metric,
                "goal": objective.goal,
            },
            "store": short_path(self._store),
            **about,
            "best": best and trial_record(plan, best),
            "best_config": training and short_path(self._folder / BEST),
            "best_model": training and short_path(training.folder / MODEL),
            "ranking": [trial.number for trial in ranking],
            "trials": [trial_record(plan, trial) for trial in plan.trials],
        }
        if not self._written:
            self.earlier = keep_earlier_report(self._folder, content)
            self._written = True
        write_file(self._folder / JSON, json.dumps(content, indent=1) + "\n")
        self._write_csv(content["trials"], content["ranking"])
        if training:
            settings = with_paths_for(load_settings(training.folder / CONFIG), self._folder)
            write_file(self._folder / BEST, dump_settings(settings))
        if plot and best:
            from dagpool._sweep.plot import plot_search  # matplotlib is slow to import.

            plot_search(plan.trials, f"{objective.step}.{objective.metric}", self._folder / PLOT)
        return content

    def _write_csv(self, trials: list[dict[str, Any]], ranking: list[int]) -> None:
        """Writes the table of trials, with a row for each run."""
        rows, metrics = [], dict[str, None]()
        ranks = {number: rank for rank, number in enumerate(ranking, 1)}
        for trial in trials:
            for run in trial["runs"]:
                results = {
                    f"{name}:{key}": value
                    for name, step in run["steps"].items()
                    for key, value in step["result"].items()
                    if not isinstance(value, dict | list)
                }
                metrics |= dict.fromkeys(results)
                head = {key: trial[key] for key in ("trial", "status", "objective", "stalled")}
                head["rank"] = ranks.get(trial["trial"])
                rows.append({**head, **run["params"], **results, "error": run["error"]})

        params = [*self._plan.workflow.searched, *self._plan.workflow.averaged]
        columns = ["trial", "status", "objective", *params, *metrics, "stalled", "rank", "error"]
        cells = ([_cell(row.get(column)) for column in columns] for row in rows)
        write_csv(self._folder / CSV, columns, cells)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_text(value)
    return json.dumps(value) if isinstance(value, dict | list) else value
