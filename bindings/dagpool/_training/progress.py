"""Formats what a training run says about itself: lines of text, and rows of metrics."""

import math
import statistics
from collections.abc import Callable, Sequence

from dagpool import _trainer
from dagpool._evaluation.outcomes import (
    DURATION,
    Measure,
    Outcomes,
    average_num_jobs,
    mean_cost,
    pooled_duration,
)

_COLUMNS = (("job_duration_s", "s"), ("cost", "cost"))  # Each has a name and a unit.
_MOST_LISTED = 6  # A line lists no more scenarios one by one.


def cost_text(measure: Measure, outcomes: Outcomes) -> str:
    value, stalls = measure.pooled(outcomes), int(outcomes["stalls"].sum())
    text = "-" if math.isnan(value) else f"{value:.{1 if measure.unit else 3}f}{measure.unit}"
    return f"{text} ({stalls} stalled)" if stalls else text


def clock_text(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def validation_text(
    measures: Sequence[Measure], ours: Sequence[Outcomes], fair: Sequence[Outcomes]
) -> str:
    """Compares the policy with fair. The lists have an entry for each scenario."""
    texts = []
    scenarios = list(zip(measures, ours, fair, strict=True))
    for measure, own, fairs in scenarios[: 1 if len(scenarios) > _MOST_LISTED else None]:
        text = f"{measure.name} {cost_text(measure, own)}, fair {cost_text(measure, fairs)}"
        if measure.pooled(fairs) > 0 and not own["stalls"].any():
            change = measure.pooled(own) / measure.pooled(fairs) - 1
            text += f", {abs(change):.1%} {'better' if change < 0 else 'worse'} than fair"
        texts.append(text)
    if len(scenarios) > _MOST_LISTED:
        ratio = statistics.fmean(
            each.pooled(own) / (each.pooled(fairs) or 1) for each, own, fairs in scenarios
        )
        texts.append(f"over all {len(scenarios)} scenarios, {ratio:.3f} times fair's on average")
    return "; ".join(texts)


def tensorboard_scalars(loss: _trainer.LossTerms, outcomes: Outcomes) -> dict[str, float]:
    """Returns an iteration's metrics under spark-sched-sim's names."""
    return {
        "policy loss": loss.policy,
        "entropy": loss.entropy,
        "approx kl div": loss.kl,
        "avg num concurrent jobs": average_num_jobs(outcomes),
        "avg job duration": pooled_duration(outcomes),
        "cost": mean_cost(outcomes),
        "completed jobs count": float(outcomes["jobs_completed"].mean()),
        "job arrival count": float(outcomes["jobs_arrived"].mean()),
        "episode length": float(outcomes["decisions"].mean()),
    }


def metric_names(measures: Sequence[Measure]) -> list[str]:
    """Returns the columns of metrics.csv, in the order of `Recorder.record`."""
    names = ["iteration", "seconds", "decisions", "policy_loss", "entropy", "approx_kl"]
    scenarios = ["", *(f"_mix{index}" for index in range(len(measures) - 1))]
    for training, ending in _COLUMNS[: len(statistics_of(measures))]:
        for name in (training, *(f"validation{scenario}_{ending}" for scenario in scenarios)):
            names += [name, f"fair_{name}"]
    return names


def statistics_of(measures: Sequence[Measure]) -> list[Callable[[Outcomes], float]]:
    """Returns what metrics.csv has: durations, and costs too if they are something else."""
    return [pooled_duration] if set(measures) == {DURATION} else [pooled_duration, mean_cost]
