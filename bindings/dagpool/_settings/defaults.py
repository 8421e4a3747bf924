"""The defaults that are not a fixed value in the table of settings.

These are the defaults of the commands' arguments, and those that depend on the device, on the
kind of configuration file, or on the workload. All of them give way to what the user sets.
"""

import math
from typing import Any, TypeVar

import numpy as np

from dagpool import _core
from dagpool._base import schema
from dagpool._base.schema import Given
from dagpool._settings.env import EnvSettings
from dagpool._workloads.file import Workload
from dagpool._workloads.summary import feature_scales, template_work, two_digits

Env = TypeVar("Env", bound=EnvSettings)

EPISODES = 200  # `eval` plays this many, with the seed below.
EXPLAINED_EPISODES = 30
RULE_TERMS = 4
EPISODE_SEED = 0
SOLVERS = ("pretrained-shop", "mwkr")  # On real workflows, the rule is usually the better.
BENCH_ENVIRONMENTS = 4096
IMPORTED_JOBS = 100_000
MAX_WAIT_MS = 600_000  # This is the plug-in's.
SHARE_WINDOW_MS = 60_000  # So is this.
SECONDS_FOR_WORKERS = 60  # A sweep waits this long for its workers to come.

# These fill in the sizes that the settings leave open. A GPU needs thousands of environments.
ITERATION = {
    "CPU": {"num_sequences": 4, "num_rollouts": 6, "num_batches": 64},
    "GPU": {"num_sequences": 256, "num_rollouts": 8, "num_batches": 256},
}

# This is what silence means in a file of spark-sched-sim's. So does it in a run's stored settings,
# which lack only what came later than that run.
SPARK_SCHED_SIM = {
    "trainer.entropy_coeff": 0,
    "trainer.final_entropy_share": 1,
    "trainer.num_epochs": 10,
    "trainer.num_batches": 3,
    "trainer.target_kl": 0.01,
    "trainer.gae_lambda": None,
    "trainer.opt_cls": "Adam",
    "trainer.opt_kwargs.lr": None,
    "trainer.final_lr_share": 1,
    "agent.architecture": "decima",
    "agent.policy_mlp_kwargs.hid_dims": (64, 64),
    "env.dataset": "tpch",
}
# Each of these is null there if the file gives the other key.
SPARK_SCHED_SIM_CLEARS = {
    "agent.gnn_mlp_kwargs.act_kwargs.negative_slope": "agent.gnn_mlp_kwargs.act_cls",
    "env.job_arrival_cap": "env.mean_time_limit",
}


def spark_sched_sims(given: Given) -> dict[str, Any]:
    cleared = (key for key, by in SPARK_SCHED_SIM_CLEARS.items() if given.get(by) is not None)
    return SPARK_SCHED_SIM | dict.fromkeys(cleared)


# The rest follow a workload file, so that a new one needs no tuning. The built-in workload and
# folders of traces keep Decima's values.
_HORIZON = 10  # Discounting looks this many job durations ahead.
_CRITIC_HORIZONS = 8  # Advantages decay this many times faster than returns are discounted.


def _own_cluster(workload: Workload) -> int:
    return int(workload._env.get("num_executors", EnvSettings.num_executors))


def default_load(workload: Workload, num_executors: int) -> float:
    """Returns the load at which jobs arrive as fast as on the file's own cluster."""
    return _core.LOAD_OF_FILES * (_own_cluster(workload) / num_executors)


def file_settings(workload: Workload) -> dict[str, Any]:
    """Returns the `env` settings that a file brings. It has no delays unless it says so."""
    return {"moving_delay": 0, "warmup_delay": 0, **workload._env}


def with_file_defaults(env: Env, workload: Workload, given: Given) -> Env:
    """Sets the defaults that follow the file. Some follow what is `given` for `env` too."""
    env = schema.update(env, file_settings(workload))
    asked = schema.replace(env, given)
    how_many = {"job_arrival_cap": None} if asked.arrivals == "recorded" else {}
    load = default_load(workload, asked.num_executors)
    return schema.update(env, {"load": load, **how_many})


def learning_defaults(workload: Workload) -> dict[str, Any]:
    """The discount follows the least time that a job can take, by its work or its path."""
    native = workload._native
    stages = native.stages()
    least = template_work(native) / _own_cluster(workload)
    np.maximum.at(least, stages["dag"], stages["path"])
    beta = two_digits(1000 / (_HORIZON * max(float(least @ native.shares()), 1)))
    decay = float(f"{math.exp(-_CRITIC_HORIZONS * beta):.9g}")
    scales = {f"agent.{name}": scale for name, scale in feature_scales(native).items()}
    return {"trainer.beta_discount": beta, "trainer.gae_lambda": decay, **scales}
