"""Plays models in the scenario that they were trained in, unless the user asks for another."""

from collections.abc import Callable, Mapping
from typing import Any

from dagpool._settings.env import SCENARIO_KEYS, EnvSettings
from dagpool._settings.table import Settings

Scenario = Mapping[str, Any]
Resolve = Callable[[Scenario], Settings]  # It takes defaults for `env`.


def settings_for(scenarios: Mapping[str, Scenario], resolve: Resolve) -> Settings:
    """Takes each model's scenario by its name. Models that disagree on an open key are refused."""
    chosen: dict[str, Any] = {}
    scenarios = {name: _with_rate(own) for name, own in scenarios.items()}
    for key in SCENARIO_KEYS:
        wishes = {name: own[key] for name, own in scenarios.items() if key in own}
        if not wishes or (key == "knowledge" and not resolve(chosen).env.follows_spark):
            continue
        outcomes = {
            name: getattr(resolve(chosen | {key: wish}).env, key) for name, wish in wishes.items()
        }
        if len(set(outcomes.values())) > 1:
            listed = ", ".join(f"{name} with {value}" for name, value in outcomes.items())
            raise ValueError(
                f"set env.{key}, because the models were trained differently: {listed}"
            )
        chosen[key] = next(iter(wishes.values()))
    return resolve(chosen)


def _with_rate(scenario: Scenario) -> Scenario:
    """The default arrivals suit the default cluster alone, and would swamp a small one."""
    if "num_executors" not in scenario:
        return scenario
    share = scenario["num_executors"] / EnvSettings.num_executors
    rate = {"job_arrival_rate": share * (EnvSettings.job_arrival_rate or 0)}
    return {**scenario, **rate} if share == 1 else {**rate, **scenario}


def difference(scenario: Scenario, env: EnvSettings) -> str:
    """Lists what a model was trained under and is not played under."""
    played = {"rules": env.rules, "knowledge": env.known, "num_executors": env.num_executors}
    own = ((key, scenario.get(key, value), value) for key, value in played.items())
    return ", ".join(f"env.{key}={trained}" for key, trained, value in own if trained != value)
