"""Times spark-sched-sim, in its own interpreter and on one thread. versus.py runs this.

Usage: time_spark_sched_sim.py CHECKOUT WEIGHTS simulate|learn SEED, in a folder with data/tpch.
The last line that it prints is JSON: decisions for each second of CPU time, resets included.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
import yaml

# This is the standard scenario.
ENV = {
    "num_executors": 50,
    "job_arrival_cap": 200,
    "job_arrival_rate": 4e-5,
    "moving_delay": 2000.0,
    "warmup_delay": 1000.0,
    "data_sampler_cls": "TPCHDataSampler",
}


def play(env: Any, scheduler: Any, seed: int, buffer: Any = None) -> int:
    """Times one episode, without the profiler that its rollout workers run under."""
    obs, _ = env.reset(seed=seed)
    decisions, now, done = 0, 0.0, False
    while not done:
        action, notes = scheduler.schedule(obs)
        following, reward, done, _, info = env.step(action)
        if buffer is not None:
            buffer.add(obs, now, tuple(action.values()), notes["lgprob"], reward)
        obs, now, decisions = following, info["wall_time"], decisions + 1
    if buffer is not None:
        buffer.wall_times.append(now)
    return decisions


def simulate(seed: int) -> dict[str, float]:
    from schedulers import RoundRobinScheduler
    from spark_sched_sim.spark_sched_sim import SparkSchedSimEnv

    env, fair = SparkSchedSimEnv(ENV), RoundRobinScheduler(ENV["num_executors"])
    start = time.process_time()
    decisions = play(env, fair, 2 * seed) + play(env, fair, 2 * seed + 1)
    return {"simulate": decisions / (time.process_time() - start)}


def learn(checkout: Path, weights: str, seed: int) -> dict[str, float]:
    """Times two rollouts of one episode, and then three full epochs of PPO on them."""
    from spark_sched_sim.spark_sched_sim import SparkSchedSimEnv
    from trainers.ppo import PPO
    from trainers.rollout_worker import RolloutBuffer

    config = yaml.safe_load((checkout / "config/decima_tpch.yaml").read_bytes())
    changes = {"device": "cpu", "num_epochs": 3, "target_kl": None, "artifacts_dir": "artifacts"}
    trainer = PPO(
        {**config["agent"], "state_dict_path": weights},
        ENV,
        {**config["trainer"], **changes, "num_sequences": 1, "num_rollouts": 2},
    )
    env = trainer.scheduler.env_wrapper_cls(SparkSchedSimEnv(ENV))
    buffers = [RolloutBuffer(), RolloutBuffer()]

    start = time.process_time()
    decisions = sum(play(env, trainer.scheduler, seed, buffer) for buffer in buffers)
    rollout = decisions / (time.process_time() - start)
    trainer.train_on_rollouts(buffers)
    return {"rollout": rollout, "train": decisions / (time.process_time() - start)}


def main() -> None:
    checkout, weights, work, seed = sys.argv[1:]
    sys.path.insert(0, checkout)
    torch.set_num_threads(1)
    rates = simulate(int(seed)) if work == "simulate" else learn(Path(checkout), weights, int(seed))
    print(json.dumps({"torch": torch.__version__, "decisions_per_s": rates}))


if __name__ == "__main__":
    main()
