"""Compares a model with PCAPS, CAP and threshold rules, in the setting of their paper.

Each rival and the model get the quickest setting that saves as much as the wrapper does in April.
They are then judged in May and June, which no training or tuning has seen.
"""

import argparse
import itertools
import statistics
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np

import dagpool

Records = list[dict[str, Any]]
Results = dict[str, dict[str, float]]

SETTING: dict[str, Any] = {"num_executors": 100, "job_arrival_rate": 1 / 30_000}
SETTING |= {"signal": "germany-2021", "signal_speed": 60, "signal_weight": 0}
TUNING = {"signal_from": "2021-04-01", "signal_until": "2021-05-01", "seed": 1}
TEST = {"signal_from": "2021-05-01", "seed": 2501}
JOBS = (25, 50, 100)
WEIGHTS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1)
MARGIN = 0.01  # A setting must save this much more in April, since months differ.


def change(own: Records, first: Records, *keys: str) -> float:
    """Returns the mean change, over the numbers of jobs, in the product of these results."""
    ratios = [np.prod([a[key] / b[key] for key in keys]) for a, b in zip(own, first, strict=True)]
    return float(np.mean(ratios)) - 1


def margin(own: Records, key: str) -> float:
    return 1.96 * float(np.linalg.norm([each[key] for each in own])) / len(own)


def play(
    names: list[str], months: dict[str, Any], episodes: int, jobs: Sequence[int] = JOBS
) -> Results:
    """The changes are against the first scheduler."""
    runs = [
        dagpool.evaluate(names, "tpch", episodes=episodes, job_arrival_cap=cap, **SETTING, **months)
        for cap in jobs
    ]
    found = {}
    for name in names:
        own, first = ([run["schedulers"][key] for run in runs] for key in (name, names[0]))
        found[name] = {
            "seconds": statistics.fmean(each["mean_job_duration_s"] for each in own),
            "seconds_margin": margin(own, "stderr_s"),
            "carbon": change(own, first, "signal_cost"),
            "carbon_margin": margin(own, "signal_change_stderr"),
            "duration": change(own, first, "mean_job_duration_s"),
            "busy": change(own, first, "utilisation", "makespan_s"),
            "makespan": change(own, first, "makespan_s"),
            "p99": statistics.fmean(each["percentiles_s"]["99"] for each in own),
        }
    return found


def show(found: Results) -> None:
    line = (
        "{name:72} {seconds:6.1f} +/- {seconds_margin:.1f} s ({duration:+.0%})  p99 {p99:.0f} s  "
        "carbon {carbon:+.1%} +/- {carbon_margin:.1%}  busy {busy:+.1%}  makespan {makespan:+.1%}"
    )
    print(*(line.format(name=name, **own) for name, own in found.items()), "", sep="\n")


def frugal_model(weight: float, folder: str) -> str:
    """Trains one that never sees a signal, but pays for its executors' time."""
    env = SETTING | {"signal": [1], "signal_weight": weight, "job_arrival_cap": 40}
    trainer: dict[str, Any] = {"num_iterations": 400, "num_sequences": 2, "num_rollouts": 8}
    trainer |= {"num_batches": 32, "validation_freq": 100}
    trainer |= {"device": "cpu", "artifacts_dir": f"{folder}/frugal-{weight}", "final_lr_share": 0}
    config = {"trainer": trainer, "agent": {"waits": False}, "env": env}
    return str(dagpool.train(config, workload="tpch", quiet=True))


def thresholds(inner: str) -> list[str]:
    grid = itertools.product((0.1, 0.3, 0.5, 0.7), (0, 0.1, 0.2, 0.3, 0.4), (3, 8, 24))
    return [f"threshold:level={a},share={b},hours={c}:{inner}" for a, b, c in grid]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="pretrained-carbon")
    parser.add_argument("--published", help="Decima's published model, for the paper's own rows")
    parser.add_argument("--episodes", type=int, default=400, help="for each number of jobs")
    given = parser.parse_args()
    if own := given.published:
        show(play([own, f"pcaps:{own}", f"cap:{own}"], TEST, given.episodes))

    wrappers = ["pcaps:pretrained-2", "cap:pretrained-2"]
    with tempfile.TemporaryDirectory() as folder:
        frugal = [frugal_model(weight, folder) for weight in (0.1, 0.2, 0.4)]
        families = [
            [f"{given.model}:weight={weight}" for weight in WEIGHTS],
            [*thresholds("pretrained-2"), *thresholds("sjf-capped")],
            [*frugal, *(rule for own in frugal for rule in thresholds(own))],
        ]
        tuned = play(["pretrained-2", *wrappers, *itertools.chain(*families)], TUNING, 200, [50])
        chosen = [
            min(
                (
                    own
                    for own in family
                    if tuned[own]["carbon"] <= tuned[wrapper]["carbon"] - MARGIN
                ),
                key=lambda own: tuned[own]["seconds"],
            )
            for family in families
            for wrapper in wrappers
        ]
        ends = [f"{given.model}:weight={weight}" for weight in (0.02, 1)]
        show(
            play(
                list(dict.fromkeys(["pretrained-2", *wrappers, *chosen, *ends])),
                TEST,
                given.episodes,
            )
        )


if __name__ == "__main__":
    main()
