"""The scenarios that a run plays: the `env` section's, and then those of `trainer.mix`."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from dagpool import _core
from dagpool._base import schema
from dagpool._env.memory import check_initial_jobs
from dagpool._settings.arrivals import Arrivals
from dagpool._settings.env import ALLOCATION_KEYS, EnvSettings
from dagpool._settings.trainer import TrainerSettings
from dagpool._workloads.find import find_workload_file
from dagpool._workloads.summary import two_digits


@dataclass(frozen=True)
class Scenario:
    env: EnvSettings
    workload: _core.Workload
    native: _core.EnvConfig
    weight: float
    gae_lambda: float | None
    num_sequences: int | None  # With None, it has the trainer's, which the device may decide.

    @property
    def trains(self) -> bool:
        return self.num_sequences != 0


def _with_workload_of(entry: dict[str, Any], env: EnvSettings) -> EnvSettings:
    """Puts the defaults of the entry's workload in the place of those of the first one."""
    if "workload" not in entry:
        return env
    first, own = (
        file._env if (file := find_workload_file(name)) else {}
        for name in (env.workload_name, entry["workload"])
    )
    # An instance's machines and numbers of jobs mean nothing for another workload.
    stale = first.keys() & {"classes", "arrivals", "num_initial_jobs", "job_arrival_cap"}
    if "arrivals" in stale:
        stale.add("job_arrival_cap")
    env = dataclasses.replace(env, **{key: getattr(EnvSettings(), key) for key in stale})
    env = schema.update(env, own)
    is_recorded = own.get("arrivals") == "recorded"
    return dataclasses.replace(env, job_arrival_cap=None) if is_recorded else env


def all_scenarios(trainer: TrainerSettings, env: EnvSettings) -> list[Scenario]:
    beta = trainer.beta_discount or 0.0
    if env.beta not in (0, beta) or any("beta" in entry for entry in trainer.mix):
        raise ValueError("in training, trainer.beta_discount sets env.beta: leave that out")
    loaded: dict[object, _core.Workload] = {}  # Scenarios with the same jobs share one object.
    scenarios = []
    for place, entry in enumerate([{}, *trainer.mix], -1):  # `env` is an entry with no changes.
        changes = {key: value for key, value in entry.items() if hasattr(EnvSettings, key)}
        own = _with_workload_of(entry, env)
        own = schema.update(own, {**changes, "beta": entry.get("beta_discount", beta)})
        has_room = own.num_initial_jobs <= (own.job_arrival_cap or _core.MAX_JOBS)
        if entry and not (own.has_end and has_room):
            raise ValueError(
                f"trainer.mix[{place}] needs a job_arrival_cap of at least its num_initial_jobs"
            )
        jobs = own.workload_name, own.held_out, own.split
        workload = loaded[jobs] = loaded.get(jobs) or own.load_workload()
        check_initial_jobs(own, workload)
        weight, decay = entry.get("weight", 1), entry.get("gae_lambda", trainer.gae_lambda)
        scenarios.append(
            Scenario(own, workload, own.native(workload), weight, decay, entry.get("num_sequences"))
        )
    return scenarios


def trained_under(scenarios: list[Scenario]) -> dict[str, Any]:
    """Returns what the model records: all that its scenarios agree on."""
    envs, record = [own.env for own in scenarios], dict[str, Any]()
    env = envs[0]
    file = find_workload_file(env.workload_name)
    if len({own.rules for own in envs}) == 1:
        record["rules"] = env.rules
        if env.follows_spark and len({own.known for own in envs}) == 1:
            record["knowledge"] = env.known
    if {(own.num_executors, own.min_executors) for own in envs} == {(env.num_executors, None)}:
        record["num_executors"] = env.num_executors
        rate = Arrivals.of(env, scenarios[0].workload).job_arrival_rate
        if rate and not file:  # A file's suits no other workload.
            record["job_arrival_rate"] = rate
    is_from_file = file is not None and "classes" in file._env
    if env.classes and not is_from_file and all(own.classes == env.classes for own in envs):
        record |= {"classes": env.classes, "drawn_memory": env.drawn_memory}
    if env.held_out and {(own.held_out, own.split) for own in envs} == {(env.held_out, "training")}:
        record["held_out"] = env.held_out
    allocations = [{key: getattr(own, key) for key in ALLOCATION_KEYS} for own in envs]
    if env.dynamic_allocation and all(own == allocations[0] for own in allocations):
        record |= allocations[0]
    if env.signal and len({own.signal_speed for own in envs}) == 1:
        record["signal_speed"] = env.signal_speed
    if weights := [w for own in envs for w in (own.min_signal_weight, own.signal_weight) if w]:
        middle = math.sqrt(min(weights) * max(weights))
        record["signal_weight"] = middle if len(set(weights)) == 1 else two_digits(middle)
    return record
