"""Small workloads and policies for the tests of signals."""

import numpy as np

import dagpool

RULES = ["decima", "spark", "dispatch"]
CLASSES = [
    {"name": "lean", "count": 3, "watts": 40},
    {"name": "hungry", "count": 2, "speed": 2, "watts": 200},
]
SMALL = dagpool.Workload(
    {
        "templates": [
            {
                "stages": [
                    {"tasks": 9, "duration_ms": [40, 90]},
                    {"tasks": 2, "duration_ms": 300},
                    {"tasks": 4, "duration_ms": [0, 70], "parents": [0, 1]},
                ]
            },
            {
                "stages": [
                    {"tasks": 1, "duration_ms": 50, "parents": [at - 1] * (at > 0)}
                    for at in range(4)
                ]
            },
        ]
    }
)


def one_stage(tasks, duration):
    return dagpool.Workload(
        {"templates": [{"stages": [{"tasks": tasks, "duration_ms": duration}]}]}
    )


def always_wait(_obs):
    return {"stage_idx": dagpool.WAIT}


def any_action(rng, chance_of_waiting):
    def act(obs):
        count = rng.randint(1, obs["num_committable_execs"])
        if rng.random() < chance_of_waiting:
            return {"stage_idx": dagpool.WAIT, "num_exec": rng.choice([count, None])}
        schedulable = int(np.sum(obs["dag_batch"].nodes[:, 2]))
        return {"stage_idx": rng.randrange(schedulable), "num_exec": count}

    return act


def play(env, policy, seed=None, obs=None, **options):
    """Returns each reward, discounted to the episode's start, and the last info."""
    obs, rewards, is_over = obs or env.reset(seed=seed, options=options)[0], [], False
    beta, start = env._engine.options.beta, 0  # The first step also pays for the time before it.
    while not is_over:
        obs, reward, terminated, truncated, info = env.step(policy(obs))
        assert not info["stalled"]
        rewards.append(reward * np.exp(-beta * start / 1000))
        start, is_over = env.wall_time, terminated or truncated
    return rewards, info
