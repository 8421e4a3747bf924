"""The keywords of `Env` and `VectorEnv`, and how they combine with the defaults."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
from gymnasium.vector import AutoresetMode

from dagpool import _core
from dagpool._base import parsers, schema
from dagpool._base.arrays import to_device, to_numpy
from dagpool._base.parsers import boolean, choice, integer, optional
from dagpool._base.schema import setting
from dagpool._settings.arguments import parse_seed
from dagpool._settings.defaults import with_file_defaults
from dagpool._settings.env import EnvSettings
from dagpool._workloads.find import WorkloadName, find_workload_file


@dataclass(frozen=True)
class EnvOptions(EnvSettings):
    """The keywords of both environments. docs/vector-env.md describes them."""

    observation: str = setting("packed", choice("graph", "packed", "padded"))
    # With None, only "graph" allows it.
    allow_decline: bool | None = setting(None, optional(boolean))
    on_invalid: str = setting("raise", choice("raise", "clip"))
    job_info: bool = setting(False, boolean)
    features: str = setting("decima", choice("decima", "extended"))
    max_jobs: int = setting(64, integer(1, 1 << 20))
    max_stages: int = setting(512, integer(1, 1 << 20))
    on_overflow: str = setting("raise", choice("raise", "truncate"))
    render_mode: str | None = setting(None, optional(choice("human", "rgb_array")))

    @property
    def extended(self) -> bool:
        return self.features == "extended"

    @property
    def has_job_info(self) -> bool:
        return self.job_info or self.extended

    @property
    def declines(self) -> bool:
        return self.observation == "graph" if self.allow_decline is None else self.allow_decline


def parse_options(
    observation: str,
    workload: WorkloadName,
    env_cfg: Mapping[str, Any] | None,
    keywords: Mapping[str, Any],
) -> EnvOptions:
    options = EnvOptions(observation=observation)
    # In spark-sched-sim's dictionary, silence means no cap, and the TPC-H traces.
    given: schema.Given = {} if env_cfg is None else {"job_arrival_cap": None, "dataset": "tpch"}
    given |= schema.parse(options, env_cfg)
    if workload is not None:
        given |= schema.parse(options, {"workload": workload})
    given |= schema.parse(options, {k: v for k, v in keywords.items() if k != "render_mode" or v})
    if file := find_workload_file(schema.replace(options, given).workload_name):
        options = with_file_defaults(options, file, given)
    return schema.replace(options, given)


def parse_autoreset_mode(mode: object) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    name = mode.replace("_", "") if isinstance(mode, str) else mode
    return AutoresetMode(parsers.choice(*(m.value for m in AutoresetMode))(name, "autoreset_mode"))


def parse_reset_mask(mask: Any, num_envs: int) -> npt.NDArray[np.bool_]:
    if mask is None:
        return np.ones(num_envs, bool)
    array = to_numpy(mask)
    if array.dtype != bool:
        raise TypeError(f"reset_mask must hold booleans, not {array.dtype}")
    if array.shape != (num_envs,):
        raise ValueError(f"reset_mask must have shape ({num_envs},), not {array.shape}")
    return array.copy()


def parse_torch_device(device: Any) -> str | None:
    if device is None:
        return None
    import torch  # Only those who ask for tensors need torch.

    try:
        name = str(torch.device(device))
        to_device({"probe": np.zeros(1)}, name)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(f"torch cannot use the device {device!r}: {error}") from None
    return name


def parse_futures(seed: Any, count: int, each: int, num_rollouts: object) -> npt.NDArray[np.uint64]:
    """Returns the seed of each fork's future. An int counts up, as in `parse_seeds`."""
    if each % (sharing := integer(1, count)(num_rollouts, "num_rollouts")):
        raise ValueError(f"n ({each}) must be a multiple of num_rollouts")
    if np.ndim(seed) == 0:
        first = secrets.randbits(64) if seed is None else parse_seed(seed, "seed")
        return np.uint64(first) + np.arange(count, dtype=np.uint64) // np.uint64(sharing)
    if len(seed) != count or sharing > 1:
        raise ValueError(
            f"a list of seeds must have one for each of the {count} copies, and "
            "takes the place of num_rollouts"
        )
    return np.array([parse_seed(own, f"seed[{at}]") for at, own in enumerate(seed)], np.uint64)


def parse_origins(envs: Any, num_envs: int, copies: object) -> npt.NDArray[np.int32]:
    """Returns the environment that each fork is to come from."""
    chosen = np.arange(num_envs) if envs is None else np.atleast_1d(to_numpy(envs))
    if chosen.dtype == bool and chosen.shape == (num_envs,):
        chosen = np.flatnonzero(chosen)
    is_list = chosen.ndim == 1 and len(chosen) > 0 and chosen.dtype.kind in "iu"
    if not (is_list and chosen.min() >= 0 and chosen.max() < num_envs):
        raise parsers.wrong_value("envs", f"one or more numbers from 0 to {num_envs - 1}", envs)
    each = integer(1, _core.MAX_ENVIRONMENTS // len(chosen))(copies, "n")
    return np.repeat(chosen.astype(np.int32), each)


def parse_seeds(seed: Any, num_envs: int, num_rollouts: int) -> list[int | None]:
    if seed is None:
        return [None] * num_envs
    if np.ndim(seed) == 0:
        first = parse_seed(seed, "seed")
        return [(first + env // num_rollouts) % 2**64 for env in range(num_envs)]
    if len(seed) != num_envs:
        raise ValueError(f"a list of seeds must have {num_envs}, not {len(seed)}")
    parse = parsers.optional(parse_seed)
    return [parse(own, f"seed[{env}]") for env, own in enumerate(seed)]
