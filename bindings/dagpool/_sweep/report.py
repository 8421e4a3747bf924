"""What a sweep reports: the table of trials, the best configuration, the plot and the summary."""

import json
import shlex
from pathlib import Path
from typing import Any

from dagpool._base.files import short_path, write_csv, write_file
from dagpool._base.text import aligned, as_text
from dagpool._settings.config import dump_settings, load_settings
from dagpool._settings.paths import with_paths_for
from dagpool._sweep.objective import Objective
from dagpool._sweep.output import BEST, CSV, JSON, PLOT
from dagpool._sweep.plan import Plan, Run, Trial
from dagpool._sweep.store import CONFIG, MODEL
from dagpool._sweep.study import study_of, training_behind

FORMAT = 1
_MOST_ROWS_SHOWN = 20


def trial_record(trial: Trial, objective: Objective) -> dict[str, Any]:
    """Describes a trial, in a way that does not depend on when or where its tasks ran."""

    def of_run(run: Run) -> dict[str, Any]:
        steps = {
            name: {"state": task.state, "key": task.folder.name, "result": task.result.values}
            for name, task in run.tasks.items()
        }
        return {"params": run.point, "steps": steps, "error": run.error(objective)}

    return {
        "trial": trial.number,
        "status": "unfinished" if trial.num_waiting else "failed" if trial.error else "done",
        "objective": trial.value,
        "stalled": trial.stalls,
        "params": trial.point,
        "error": trial.error,
        "runs": list(map(of_run, trial.runs)),
    }


def trial_text(trial: Trial) -> str:
    text = "no value" if trial.value is None else f"{trial.value:.6g}"
    if params := trial.point.items():
        text += " with " + " ".join(
            f"{key}={own:.4g}" if isinstance(own, float) else f"{key}={own}" for key, own in params
        )
    return f"{text}; it stalled in {trial.stalls} episode(s)" if trial.stalls else text


def _best_training(trial: Trial, objective: Objective) -> Path | None:
    """Finds the folder of the last train step before the objective, in the trial's best run."""
    ends = [run.tasks[objective.step] for run in trial.runs]
    return training_behind(min(ends, key=lambda task: task.score(objective)))


class Report:
    """A sweep as it stands now. `content` is what trials.json holds."""

    def __init__(self, plan: Plan, dispatch: dict[str, Any], folder: Path) -> None:
        self._plan, self._folder = plan, folder
        objective, counts = plan.objective, plan.counts
        valued = (trial for trial in plan.trials if trial.value is not None)
        ranking = sorted(valued, key=lambda trial: trial.score)  # Of equal ones, the earlier leads.
        self._best = best = ranking[0] if ranking else None
        self._training = training = _best_training(best, objective) if best else None
        self._study = study_of(plan, ranking) if best and objective.mean_over else None
        self.content: dict[str, Any] = {
            "format": FORMAT,
            "objective": {key: getattr(objective, key) for key in ("step", "metric", "goal")},
            "store": short_path(plan.store),
            "failed_trials": sum(trial.error is not None for trial in plan.trials),
            "out_of_patience": plan.search.out_of_patience,
            "tasks": {
                "computed": counts["done"] - plan.num_stored,
                "stored": plan.num_stored,
                "failed": counts["failed"],
                "skipped": counts["skipped"],
                "unfinished": counts["pending"] + counts["running"],
            },
            "dispatch": {"rule": plan.workflow.options.dispatch, **dispatch},
            "best": best and trial_record(best, objective),
            "best_config": training and short_path(folder / BEST),
            "best_model": training and short_path(training / MODEL),
            "ranking": [trial.number for trial in ranking],
            "table": self._study and self._study.rows,
            "trials": [trial_record(trial, objective) for trial in plan.trials],
        }

    def write(self, *, plot: bool = False) -> None:
        write_file(self._folder / JSON, json.dumps(self.content, indent=1) + "\n")
        self._write_csv()
        if self._training:
            settings = with_paths_for(load_settings(self._training / CONFIG), self._folder)
            write_file(self._folder / BEST, dump_settings(settings))
        if self._study:
            self._study.write(self._folder, plot=plot)
        if plot and self._best:
            from dagpool._sweep.plot import plot_search  # matplotlib is slow to import.

            metric = "{step}.{metric}".format(**self.content["objective"])
            plot_search(self._plan.trials, metric, self._folder / PLOT)

    def _write_csv(self) -> None:
        """Writes the table of trials, with a row for each run."""
        rows, metrics = [], dict[str, None]()
        ranks = {number: rank for rank, number in enumerate(self.content["ranking"], 1)}
        for trial in self.content["trials"]:
            for run in trial["runs"]:
                results = {
                    f"{name}:{key}": value
                    for name, step in run["steps"].items()
                    for key, value in step["result"].items()
                    if not isinstance(value, dict | list)
                }
                metrics |= dict.fromkeys(results)
                rows.append(trial | run | run["params"] | results)
                rows[-1]["rank"] = ranks.get(trial["trial"])

        params = [*self._plan.workflow.searched, *self._plan.workflow.averaged]
        columns = ["trial", "status", "objective", *params, *metrics, "stalled", "rank", "error"]
        cells = ([_cell(row.get(column)) for column in columns] for row in rows)
        write_csv(self._folder / CSV, columns, cells)

    def summary(self) -> str:
        content, trials, dispatch = self.content, self._plan.trials, dict(self.content["dispatch"])
        counts = content["tasks"].items()
        tasks = ", ".join(f"{n} {state}" for state, n in counts if n or state == "computed")
        patience = ", when patience ran out" if content["out_of_patience"] else ""
        lines = [f"Ended after {len(trials)} trial(s){patience}. Tasks: {tasks}."]
        if workers := dispatch.pop("workers"):
            lines.append(", ".join(f"{key} {value}" for key, value in dispatch.items()))
            rows = [
                [name, *(f"{round(value, 2):g}" for value in own.values())]
                for name, own in workers.items()
            ]
            lines += aligned([["worker", *next(iter(workers.values()))], *rows])
        if stalled := sum(trial.stalls > 0 and trial.score.stalls > 0 for trial in trials):
            lines.append(f"{stalled} trial(s) stalled, and rank behind all that stalled less.")
        if self._study:
            lines += self._study.lines()[: 1 + _MOST_ROWS_SHOWN]
        if self._best:
            lines.append(f"The best is trial {self._best.number}: {trial_text(self._best)}")
        if self._training:
            lines.append(f"Its model is {content['best_model']}")
            command = shlex.join(["dagpool", "train", "-f", content["best_config"]])
            lines.append(f"To train it again: {command}")
        return "\n".join([*lines, f"The table of trials is in {self._folder}"])


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_text(value)
    return json.dumps(value) if isinstance(value, dict | list) else value
