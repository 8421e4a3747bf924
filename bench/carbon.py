"""Compares a model with PCAPS, CAP and threshold rules, in the setting of their paper.

Each rival and the model get the quickest setting that saves as much as the wrapper does in April.
They are then judged in May and June, which no training or tuning has seen.
"""

import argparse
import itertools
import tempfile

import numpy as np

import dagpool

SETTING = {"num_executors": 100, "job_arrival_rate": 1 / 30_000, "signal": "germany-2021"}
SETTING |= {"signal_speed": 60, "signal_weight": 0}
TUNING = {"signal_from": "2021-04-01", "signal_until": "2021-05-01", "seed": 1}
TEST = {"signal_from": "2021-05-01", "seed": 2501}
JOBS = (25, 50, 100)
WEIGHTS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1)
MARGIN = 0.01  # A setting must save this much more in April, since months differ.


def play(names, months, episodes, jobs=JOBS):
    """Returns each one's duration, carbon, busy time and makespan, with their errors if known."""
    runs = [
        dagpool.evaluate(names, "tpch", episodes=episodes, job_arrival_cap=cap, **SETTING, **months)
        for cap in jobs
    ]
    found = {}
    for name in names:
        own, first = ([run["schedulers"][key] for run in runs] for key in (name, names[0]))

        def change(value, own=own, first=first):
            return np.mean([value(a) / value(b) for a, b in zip(own, first, strict=True)]) - 1

        def margin(key, own=own):
            return 1.96 * np.linalg.norm([each[key] for each in own]) / len(own)

        found[name] = {
            "seconds": np.mean([each["mean_job_duration_s"] for each in own]),
            "seconds_margin": margin("stderr_s"),
            "carbon": change(lambda each: each["signal_cost"]),
            "carbon_margin": margin("signal_change_stderr"),
            "duration": change(lambda each: each["mean_job_duration_s"]),
            "busy": change(lambda each: each["utilisation"] * each["makespan_s"]),
            "makespan": change(lambda each: each["makespan_s"]),
            "p99": np.mean([each["percentiles_s"]["99"] for each in own]),
        }
    return found


def show(found):
    for name, own in found.items():
        print(
            f"{name:72} {own['seconds']:6.1f} +/- {own['seconds_margin']:.1f} s "
            f"({own['duration']:+.0%})  carbon {own['carbon']:+.1%} +/- {own['carbon_margin']:.1%}  "
            f"busy {own['busy']:+.1%}  makespan {own['makespan']:+.1%}  p99 {own['p99']:.0f} s"
        )
    print()


def frugal_model(weight, folder):
    """Trains one that never sees a signal, but pays for its executors' time."""
    env = SETTING | {"signal": [1], "signal_weight": weight, "job_arrival_cap": 40}
    trainer = {"num_iterations": 400, "num_sequences": 2, "num_rollouts": 8, "num_batches": 32}
    trainer |= {"device": "cpu", "artifacts_dir": f"{folder}/frugal-{weight}", "final_lr_share": 0}
    config = {"trainer": trainer | {"validation_freq": 100}, "agent": {"waits": False}, "env": env}
    return str(dagpool.train(config, workload="tpch", quiet=True))


def thresholds(inner):
    grid = itertools.product((0.1, 0.3, 0.5, 0.7), (0, 0.1, 0.2, 0.3, 0.4), (3, 8, 24))
    return [f"threshold:level={a},share={b},hours={c}:{inner}" for a, b, c in grid]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="pretrained-carbon")
    parser.add_argument("--published", help="Decima's published model, for the paper's own rows")
    parser.add_argument("--episodes", type=int, default=400, help="for each number of jobs")
    given = parser.parse_args()
    if own := given.published:
        show(play([own, f"pcaps:{own}", f"cap:{own}"], TEST, given.episodes))

    wrappers = ["pcaps:pretrained", "cap:pretrained"]
    with tempfile.TemporaryDirectory() as folder:
        frugal = [frugal_model(weight, folder) for weight in (0.1, 0.2, 0.4)]
        families = [
            [f"{given.model}:weight={weight}" for weight in WEIGHTS],
            [*thresholds("pretrained"), *thresholds("sjf-capped")],
            [*frugal, *(rule for own in frugal for rule in thresholds(own))],
        ]
        tuned = play(["pretrained", *wrappers, *itertools.chain(*families)], TUNING, 200, [50])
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
                list(dict.fromkeys(["pretrained", *wrappers, *chosen, *ends])), TEST, given.episodes
            )
        )


if __name__ == "__main__":
    main()
