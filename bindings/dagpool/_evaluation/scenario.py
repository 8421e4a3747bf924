"""Plays models in the scenario that they were trained in, unless the user asks for another."""

from collections.abc import Mapping
from typing import Any

from dagpool._base.schema import Given
from dagpool._settings.env import ALLOCATION_KEYS, SCENARIO_KEYS, EnvSettings
from dagpool._settings.resolve import resolve_settings

Scenario = Mapping[str, Any]


def env_for(scenarios: Mapping[str, Scenario], given: Given, workload: object) -> EnvSettings:
    """Takes each model's scenario by its name. Models that disagree on an open key are refused."""

    def env(scenario: Scenario) -> EnvSettings:
        return resolve_settings(given, workload, training=False, scenario=scenario).env

    chosen: dict[str, Any] = {}
    scenarios = {name: _with_rate(own) for name, own in scenarios.items()}
    for key in SCENARIO_KEYS:
        wishes = {name: own[key] for name, own in scenarios.items() if key in own}
        if not wishes or (key == "knowledge" and not env(chosen).follows_spark):
            continue
        if key == "held_out" and "env.split" not in given:
            continue
        if key.startswith("signal") and not env(chosen).signal:
            continue
        if key in ALLOCATION_KEYS and not (
            env(chosen).follows_spark and given.get("env.dynamic_allocation", True)
        ):
            continue
        outcomes = {name: getattr(env(chosen | {key: wish}), key) for name, wish in wishes.items()}
        if len(set(map(repr, outcomes.values()))) > 1:
            each = ", ".join(f"{name} with {value}" for name, value in outcomes.items())
            raise ValueError(f"set env.{key}, because the models were trained differently: {each}")
        chosen[key] = next(iter(wishes.values()))
    if not env(chosen).classes or env(chosen).classes[0]["memory"] is None:
        chosen.pop("drawn_memory", None)  # The user has replaced the classes that it was for.
    return env(chosen)


def _with_rate(scenario: Scenario) -> Scenario:
    """The default arrivals suit the default cluster alone, and would swamp a small one."""
    if "num_executors" not in scenario:
        return scenario
    share = scenario["num_executors"] / EnvSettings.num_executors
    rate = {"job_arrival_rate": share * (EnvSettings.job_arrival_rate or 0)}
    return {**scenario, **rate} if share == 1 else {**rate, **scenario}


def difference(scenario: Scenario, env: EnvSettings) -> str:
    """Lists what a model was trained under and is not played under."""
    played: dict[str, object] = {
        "rules": env.rules,
        "knowledge": env.known,
        "num_executors": env.num_executors,
    }
    if env.split == "held_out":
        played["held_out"] = env.held_out
    own = ((key, scenario.get(key, value), value) for key, value in played.items())
    return ", ".join(f"env.{key}={trained}" for key, trained, value in own if trained != value)
