"""Trains sb3-contrib's MaskablePPO on padded observations.

Needs sb3-contrib.  python maskable_ppo.py [STEPS]
"""

import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import dagpool

SCENARIO: dict[str, Any] = {"num_executors": 3, "job_arrival_cap": 4, "num_initial_jobs": 4}
PADDING: dict[str, Any] = {"observation": "padded", "max_jobs": 4, "max_stages": 80}
KEYS = ["x", "stage_mask"]  # An MLP has little use for lists of edges.


def make_env() -> gymnasium.Env[Any, Any]:
    env = gymnasium.make("dagpool:DagPool-v0", **SCENARIO, **PADDING)
    return gymnasium.wrappers.FilterObservation(env, KEYS)


def evaluate(name: str, act: Callable[[dagpool.VectorEnv, dict[str, Any]], Any]) -> None:
    env = dagpool.VectorEnv(200, **SCENARIO, **PADDING, autoreset_mode="SameStep")
    obs, _ = env.reset(seed=10_000)
    durations, stalls = np.full(env.num_envs, np.nan), 0
    while np.isnan(durations).any():
        obs, _, terminated, truncated, info = env.step(act(env, obs))
        if (first := (terminated | truncated) & np.isnan(durations)).any():
            durations[first] = info["episode_stats"]["mean_job_duration_s"][first]
            stalls += info["final_info"]["stalled"][first].sum()
    print(f"{name}: {durations.mean():.1f} s, {stalls} stalls")


def main(steps: int) -> None:
    envs = VecNormalize(DummyVecEnv([make_env] * 32), norm_obs=False)
    model = MaskablePPO(
        "MultiInputPolicy",
        envs,
        learning_rate=2e-3,
        n_steps=128,
        batch_size=256,
        n_epochs=4,
        seed=0,
    )
    model.learn(steps)

    def predict(_: dagpool.VectorEnv, obs: dict[str, Any]) -> Any:
        return model.predict({key: obs[key] for key in KEYS}, action_masks=obs["action_mask"])[0]

    evaluate("policy", predict)
    evaluate("random", lambda env, _: env.act("random"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
