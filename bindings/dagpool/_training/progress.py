"""Formats what a training run says about itself: lines of text, and rows of metrics."""

import itertools
import math
import statistics
from collections.abc import Sequence
from pathlib import Path

from dagpool import _trainer
from dagpool._base.text import size_text
from dagpool._evaluation import outcomes as stats
from dagpool._evaluation.outcomes import DURATION, Measure, Outcomes
from dagpool._settings.arrivals import describe_arrivals, describe_knowledge, describe_signal
from dagpool._training.resume import Checkpoint
from dagpool._training.session import Session

# Each has the name of its column for training, the ending of those for validation, and its values.
_STATISTICS = (("job_duration_s", "s", stats.pooled_duration), ("cost", "cost", stats.mean_cost))
_MOST_LISTED = 6  # A line lists no more scenarios one by one.


def introduction(session: Session, threads: int, folder: Path, saved: Checkpoint | None) -> str:
    trainer, agent, first = session.settings.trainer, session.settings.agent, session.scenarios[0]
    on_ranks = f" on each of {session.ranks.count} ranks" if session.ranks.count > 1 else ""
    critic = "no critic" if trainer.gae_lambda is None else "a critic"
    mix = " Validation reports env, and then trainer.mix in its order." * bool(trainer.mix)
    own = f", with your features {', '.join(agent.own_features)}" * bool(agent.own_features)
    own += ", and it may wait" * agent.waits
    lag = " Rollouts lag the weights by an iteration." * bool(trainer.overlap)
    network = "" if agent.is_module else f"The architecture is {agent.architecture}{own}.{lag}\n"
    scenario = [describe_arrivals(first.env, first.workload), *describe_knowledge(first.env)]
    scenario += describe_signal(first.env)
    text = (
        f"Training {trainer.trainer_cls} on the workload {first.workload.name} "
        f"with {session.learner.network.description} and {threads} thread(s){on_ranks}.\n"
        f"The optimiser is {trainer.opt_cls}, with {critic}.{mix}\n"
        f"{network}{' '.join(scenario)}\n"
        f"An iteration is {sum(session.sequences)} sequences x {trainer.num_rollouts} "
        f"rollouts, about {size_text(session.memory_bytes)}{on_ranks}. Artifacts go to {folder}"
    )
    if saved:
        text += f"\nResuming after iteration {saved.num_done}."
        if limit := trainer.reached_limit(saved.num_done, saved.seconds):
            text += f" It has ended: to go on, raise trainer.{limit} with --set."
    return text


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
        "avg num concurrent jobs": stats.average_num_jobs(outcomes),
        "avg job duration": stats.pooled_duration(outcomes),
        "cost": stats.mean_cost(outcomes),
        "completed jobs count": float(outcomes["jobs_completed"].mean()),
        "job arrival count": float(outcomes["jobs_arrived"].mean()),
        "episode length": float(outcomes["decisions"].mean()),
    }


def outcome_metrics(
    measures: Sequence[Measure], played: Sequence[tuple[Outcomes, Outcomes]]
) -> dict[str, float]:
    """Returns the columns of metrics.csv for durations, and for costs if they are something else.

    `played` has ours and fair's in training, and then in each scenario's validation, if any.
    """
    scenarios = ["", *(f"_mix{index}" for index in range(len(measures) - 1))]
    row = {}
    for training, ending, statistic in _STATISTICS[: 1 if set(measures) == {DURATION} else 2]:
        names = [training, *(f"validation{scenario}_{ending}" for scenario in scenarios)]
        for name, pair in itertools.zip_longest(names, played):
            row[name], row[f"fair_{name}"] = map(statistic, pair) if pair else [math.nan] * 2
    return row
