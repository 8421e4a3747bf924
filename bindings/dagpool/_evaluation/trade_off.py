"""Plays a scheduler over its range of settings, to show what a saving costs in duration."""

from typing import Any

from dagpool._evaluation.episodes import Episodes
from dagpool._evaluation.outcomes import episode_durations, signal_costs
from dagpool._schedulers.spec import SchedulerSpec


def trade_off(spec: SchedulerSpec, episodes: Episodes) -> list[dict[str, Any]]:
    """Returns the settings that no other one beats in both, from the quickest on."""
    points = []
    for own in spec.alternatives(episodes.env.native(episodes.workload), with_weights=True):
        outcomes = episodes.play(own).outcomes
        durations, costs = episode_durations(outcomes), signal_costs(outcomes, episodes.env)
        points.append((float(durations.mean()), float(costs.mean()), own))
    front: list[dict[str, Any]] = []
    for duration, cost, own in sorted(points, key=lambda point: point[:2]):
        if not front or cost < front[-1]["signal_cost"]:
            parameters = dict(own.outer_parameters)
            front.append(
                {"parameters": parameters, "mean_job_duration_s": duration, "signal_cost": cost}
            )
    return front
