"""The defaults that are not a fixed value in the table of settings.

These are the defaults of the commands' arguments, and those that depend on the device, on the
kind of configuration file, or on the workload. All of them give way to what the user sets.
"""

import json
import math
from typing import Any

import numpy as np

from dagpool import _core
from dagpool._settings.env import EnvSettings
from dagpool._workloads.file import Workload
from dagpool._workloads.summary import template_work, two_digits

EPISODES = 200  # `eval` plays this many, with the seed below.
EPISODE_SEED = 0
BENCH_ENVIRONMENTS = 4096
IMPORTED_JOBS = 100_000
SECONDS_FOR_WORKERS = 60  # A sweep waits this long for its workers to come.

# These fill in the sizes that the settings leave open. A GPU needs thousands of environments.
ITERATION = {
    "CPU": {"num_sequences": 4, "num_rollouts": 6, "num_batches": 64},
    "GPU": {"num_sequences": 256, "num_rollouts": 8, "num_batches": 256},
}

# This is what silence means in spark-sched-sim's files, and so in every file that does not choose
# dagpool's defaults. Each key has its value, and the key that a file must give for that to hold.
SPARK_SCHED_SIM: dict[str, tuple[float | None, str | None]] = {
    "trainer.entropy_coeff": (0, None),
    "trainer.num_epochs": (10, None),
    "trainer.num_batches": (3, None),
    "trainer.clip_range": (0.2, None),
    "trainer.target_kl": (0.01, None),
    "agent.gnn_mlp_kwargs.act_kwargs.negative_slope": (None, "agent.gnn_mlp_kwargs.act_cls"),
    "env.job_arrival_cap": (None, "env.mean_time_limit"),
}

# A run that has no file, and that sets only these of the trainer's and the agent's keys, has said
# nothing of how to learn. It takes `quick_learning`.
NOT_ABOUT_LEARNING = {"agent.feature_function"} | {
    f"trainer.{name}"
    for name in (
        *("device", "use_kernels", "seed", "num_iterations", "max_minutes", "artifacts_dir"),
        *("checkpointing_freq", "checkpoint_minutes", "validation_freq"),
        *("num_validation_episodes", "use_tensorboard"),
    )
}
_CRITIC_HORIZONS = 8  # Advantages decay this many times faster than returns are discounted.


def quick_learning(beta: float) -> dict[str, Any]:
    """Returns the settings for the flat network, SOAP and the built-in critic."""
    trainer = {
        "opt_cls": "SOAP",
        "opt_kwargs": {"lr": 5e-3},
        "final_lr_share": 0.05,
        "gae_lambda": round(math.exp(-_CRITIC_HORIZONS * beta), 9),
        "entropy_coeff": 0.003,
        "final_entropy_share": 0,
    }
    agent = {"architecture": "flat", "policy_mlp_kwargs": {"hid_dims": (32, 16)}}
    return {"trainer": trainer, "agent": agent}


# The rest follow a workload file, so that a new one needs no tuning. The built-in workload and
# folders of traces keep Decima's values.
_HORIZON = 10  # Discounting looks this many job durations ahead.


def env_defaults(workload: Workload, arrivals: str = "poisson") -> dict[str, Any]:
    how_many = {"job_arrival_cap": None} if arrivals == "recorded" else {}
    return {
        "load": _core.LOAD_OF_FILES,
        "moving_delay": 0,
        "warmup_delay": 0,
        **how_many,
        **workload._env,
    }


def beta_discount(workload: _core.Workload, env: EnvSettings) -> float:
    """Chooses a discount rate from the least time that a job can take, by its work or its path."""
    stages = workload.stages()
    least = template_work(workload) / env.num_executors
    np.maximum.at(least, stages["dag"], stages["path"])
    return two_digits(1000 / (_HORIZON * max(float(least @ workload.shares()), 1)))


def default_text(key: str, value: object) -> str:
    """Writes a setting's default for a reader, as it would stand in a file."""
    name = key.removeprefix("trainer.")
    if value is None and name in ITERATION["CPU"]:
        return ", ".join(f"{sizes[name]} on a {device}" for device, sizes in ITERATION.items())
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)
