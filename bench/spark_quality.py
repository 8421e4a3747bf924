"""Judges a model under Spark's rules, against the best rule that knows as much."""

import argparse
from typing import Any

import dagpool
from dagpool._workloads.find import load_workload

RULES = ["fair", "fair-pools", "least-served", "least-left", "sjf"]
MEAN = "mean_job_duration_s"


def tuned_caps(workload: str, settings: dict[str, Any]) -> str:
    """Fits `sjf-capped` on other episodes, over a coarser grid than `--tune`'s."""
    other: dict[str, Any] = {**settings, "episodes": 24, "seed": settings["seed"] + 1}
    slots = dagpool.evaluate("fair", workload, episodes=1)["env"]["num_executors"]
    kiloseconds = load_workload(workload).mean_work / 1e6
    grid = [
        f"sjf-capped:c={share * slots / kiloseconds**power:.3g},p={power}"
        for share in (0.12, 0.25, 0.5, 0.8)
        for power in (0, 0.5)
    ]
    results = dagpool.evaluate(grid, workload, **other)["schedulers"]
    return min(grid, key=lambda name: results[name][MEAN])


def judge(model: str, workload: str, settings: dict[str, Any]) -> str:
    """The best rule is chosen on the judged episodes themselves, which favours it."""
    rivals = {name: (name, settings) for name in [*RULES, tuned_caps(workload, settings)]}
    if settings["knowledge"] == "driver":
        rivals["least-left, by counts"] = "least-left", settings | {"revise_estimates": False}
    means = {
        label: dagpool.evaluate(name, workload, **own)["schedulers"][name][MEAN]
        for label, (name, own) in rivals.items()
    }
    best = min(means, key=means.__getitem__)
    name, own = rivals[best]
    rule, ours = dagpool.evaluate([name, model], workload, **own)["schedulers"].values()
    change, high = ours["difference_s"] / rule[MEAN], ours["difference_ci95_s"][1] / rule[MEAN]
    tail = ours["percentiles_s"]["99"] / rule["percentiles_s"]["99"] - 1
    return (
        f"fair {means['fair']:.4g}, {best} {rule[MEAN]:.4g}, {model} {ours[MEAN]:.4g}: "
        f"{change:+.1%} ± {high - change:.1%}, p99 {tail:+.0%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--model", default="pretrained-spark")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1229)
    given = parser.parse_args()
    for workload in given.workloads:
        for knowledge in ("history", "driver"):
            settings = {"rules": "spark", "load": 0.8, "knowledge": knowledge}
            settings |= {"episodes": given.episodes, "seed": given.seed}
            print(f"{workload}, {knowledge}:", judge(given.model, workload, settings), flush=True)


if __name__ == "__main__":
    main()
