"""Makes the study of a sweep whose trials are means over seeds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dagpool._evaluation.study import NUMBERS, Study, Variant
from dagpool._settings.grid import label_of
from dagpool._sweep.plan import Plan, Task, Trial
from dagpool._sweep.store import CONFIG


def training_behind(task: Task) -> Path | None:
    """Finds the folder of the last train step before a task."""
    for own in task.ancestry():
        if own.step.action.name == "train" and (own.folder / CONFIG).is_file():
            return own.folder
    return None


def study_of(plan: Plan, ranking: Sequence[Trial]) -> Study:
    """Intervals go across the first parameter of `mean_over` that is a seed, or else its first.

    A mean over the others, such as sizes of the cluster, counts as one value of a seed.
    """
    objective, searched = plan.objective, list(plan.workflow.searched)
    across = min(objective.mean_over, key=lambda name: not name.endswith("seed"))
    variants = []
    for trial in ranking:
        by_seed: dict[str, list[float | None]] = {}
        for run in trial.runs:
            value = objective.of(run.tasks[objective.step].result.values)
            by_seed.setdefault(label_of(run.point[across]), []).append(value)
        scores = np.array([[np.mean(np.array(own, float))] for own in by_seed.values()])
        runs = filter(None, (training_behind(run.tasks[objective.step]) for run in trial.runs))
        labels = [label_of(trial.point[name]) for name in searched] or [str(trial.number)]
        variants.append(Variant(labels, scores, int(trial.score.stalls), list(runs)))
    caption = f"Intervals of 95% go across {across}, and differences are paired by it."
    maximises = objective.goal.startswith("max")
    return Study(_short(searched) or ["trial"], objective.metric, variants, maximises, caption)


def _short(names: list[str]) -> list[str]:
    """Leaves out the steps and sections, unless two names would then be one."""
    short = [name.rpartition(".")[2] for name in names]
    return short if len({*short, *NUMBERS}) == len(short) + len(NUMBERS) else names
