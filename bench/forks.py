"""Times forks of the standard setting on one core, and the decisions of their plays."""

import argparse
import functools
import timeit

import numpy as np

import dagpool

STATES, COPIES = 32, 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", default="tpch")
    parser.add_argument("--rounds", type=int, default=5, help="the fastest of them counts")
    given = parser.parse_args()
    fastest = functools.partial(timeit.repeat, number=1, repeat=given.rounds)

    env = dagpool.VectorEnv(STATES, given.workload, threads=1, allow_decline=True)
    env.reset(seed=0)
    for _ in range(1000):
        obs, *_ = env.step(env.act("pretrained"))
    forks = [functools.partial(env.fork, COPIES, at, seed=0, threads=1) for at in range(STATES)]
    copy_us = np.array([min(fastest(fork)) for fork in forks]) / COPIES * 1e6
    stages = np.diff(obs["job_ptr"][obs["env_ptr"]])
    slope, base = np.polyfit(stages, copy_us, 1)
    print(
        f"A copy takes {np.median(copy_us):.1f} µs at the median, {np.median(stages):.0f} stages:"
    )
    print(f"about {base:.1f} µs, and {slope:.2f} µs for each stage.")
    print(f"A fork of one copy takes {min(fastest(lambda: env.fork(1, 0))) * 1e6:.0f} µs.")

    # Each plays whole episodes. `eval` runs the loop that `dagpool bench` times.
    print(f"{'µs a decision':14} {'play':>6} {'eval':>6}")
    start = dagpool.VectorEnv(64, given.workload, threads=1)
    start.reset(seed=dagpool.episode_seeds(64))
    for name in ("fair", "sjf-capped", "pretrained"):
        played, evaluated = [], []
        for _ in range(given.rounds):
            copies = start.fork(1, seed=0, threads=1)
            seconds = timeit.timeit(functools.partial(copies.play, name), number=1)
            played.append(seconds / copies._engine.native.totals(np.arange(64))["decisions"].sum())
            own = dagpool.evaluate(name, given.workload, episodes=64, threads=1)["schedulers"][name]
            evaluated.append(own["seconds"] / own["decisions"])
        print(f"{name:14} {min(played) * 1e6:6.2f} {min(evaluated) * 1e6:6.2f}")


if __name__ == "__main__":
    main()
