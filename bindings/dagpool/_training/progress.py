"""Formats what a training run says about itself: lines of text, and rows of metrics."""

import math
from collections.abc import Sequence

from dagpool._base.libtorch import native
from dagpool._evaluation.outcomes import Outcomes, average_num_jobs, pooled_duration


def duration_text(outcomes: Outcomes) -> str:
    duration, stalls = pooled_duration(outcomes), int(outcomes["stalls"].sum())
    text = "-" if math.isnan(duration) else f"{duration:.1f} s"
    return f"{text} ({stalls} stalled)" if stalls else text


def clock_text(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def validation_text(ours: Sequence[Outcomes], fair: Sequence[Outcomes]) -> str:
    """Compares the policy with fair. Both lists have the outcomes of each scenario."""
    texts = []
    for own, fairs in zip(ours, fair, strict=True):
        text = f"job duration {duration_text(own)}, fair {duration_text(fairs)}"
        if pooled_duration(fairs) > 0 and not own["stalls"].any():
            change = pooled_duration(own) / pooled_duration(fairs) - 1
            text += f", {abs(change):.1%} {'better' if change < 0 else 'worse'} than fair"
        texts.append(text)
    return "; ".join(texts)


def tensorboard_scalars(loss: native.LossTerms, outcomes: Outcomes) -> dict[str, float]:
    """Returns an iteration's metrics under spark-sched-sim's names."""
    return {
        "policy loss": loss.policy,
        "entropy": loss.entropy,
        "approx kl div": loss.kl,
        "avg num concurrent jobs": average_num_jobs(outcomes),
        "avg job duration": pooled_duration(outcomes),
        "completed jobs count": float(outcomes["jobs_completed"].mean()),
        "job arrival count": float(outcomes["jobs_arrived"].mean()),
        "episode length": float(outcomes["decisions"].mean()),
    }


def metric_names(num_scenarios: int) -> list[str]:
    """Returns the columns of metrics.csv, in the order of `Recorder.record`."""
    names = ["iteration", "seconds", "decisions", "policy_loss", "entropy", "approx_kl"]
    names += ["job_duration_s", "fair_job_duration_s"]
    for suffix in ["", *(f"_mix{index}" for index in range(num_scenarios - 1))]:
        names += [f"validation{suffix}_s", f"fair_validation{suffix}_s"]
    return names
