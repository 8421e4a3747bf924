"""Scores the model that a training run hands on.

The run's table of metrics cannot do that: it has no stalls, and it does not say which of its
rows belongs to the weights that the trainer kept.
"""

import math
from pathlib import Path

from dagpool import _core
from dagpool._base.libtorch import native
from dagpool._base.threads import single_threaded_torch
from dagpool._evaluation.outcomes import pooled_duration
from dagpool._schedulers.model_files import load_model
from dagpool._settings.table import Settings
from dagpool._training.session import scenarios_of
from dagpool._workloads.find import load_workload


def validate(path: Path, settings: Settings, threads: int) -> dict[str, float]:
    """Plays the run's validation episodes with the model's file, which repeats their outcomes."""
    trainer, model = settings.trainer, load_model(path, settings.agent)
    workload = load_workload(settings.env.workload_name)
    envs = [scenario.native(workload) for scenario in scenarios_of(settings)]
    seed = _core.validation_seed(trainer.seed)
    plan = _core.RolloutPlan(trainer.num_validation_episodes, 1, seed, trainer.rollout_duration)
    validator = native.Validator(envs, plan, model.network.native(), _core.ThreadPool(threads))
    with single_threaded_torch():
        outcomes = validator.validate(0, model.weights).outcomes
    fair = pooled_duration(validator.play(_core.make_heuristic("fair"))[0])
    durations = list(map(pooled_duration, outcomes))
    return {
        "mean_job_duration_s": durations[0],
        "over_fair": durations[0] / (fair or 1),
        "geometric_mean_s": math.prod(each ** (1 / len(durations)) for each in durations),
        "stalled": sum(int(each["stalls"].sum()) for each in outcomes),
    }
