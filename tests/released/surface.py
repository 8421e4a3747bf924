"""Describes what a program can rely on: names, parameters, commands, flags and settings."""

import importlib
import inspect
import re
from pathlib import Path

import yaml

import dagpool
from released import uses

MODULES = ("dagpool", "dagpool.metrics", "dagpool.wrappers", "dagpool.learning")


def _parameters(function):
    """Each one's kind, position and default. Those without a default are listed again, as a list
    may not grow: a new one would break the calls that were written without it."""
    described, required = {}, []
    for at, (name, own) in enumerate(inspect.signature(function).parameters.items()):
        if own.kind in (own.VAR_POSITIONAL, own.VAR_KEYWORD):
            described[own.kind.description] = "accepted"
            continue
        place = "" if own.kind == own.KEYWORD_ONLY else f" {at}"
        default = "" if own.default is own.empty else f" = {own.default!r}"
        described[name] = own.kind.description + place + default
        required += [] if default else [name]
    return {"parameters": described, "required": required}


def _members(instance):
    """Leaves out what Gymnasium's base classes define, which goes with Gymnasium's version."""
    classes = [cls for cls in type(instance).__mro__ if cls.__module__.startswith("dagpool")]
    names = {name for owner in (instance, *classes) for name in vars(owner) if name[0] != "_"}
    members = {name: getattr(instance, name) for name in sorted(names)}
    return {
        name: _parameters(member) if inspect.isroutine(member) else "attribute"
        for name, member in members.items()
    }


def python_api():
    modules = {}
    for module in map(importlib.import_module, MODULES):
        values = {name: getattr(module, name) for name in module.__all__}
        modules[module.__name__] = {
            name: _parameters(value) if callable(value) else type(value).__name__
            for name, value in values.items()
        }
    env, wrappers = dagpool.Env(), dagpool.wrappers
    instances = {
        "Env": env,
        "VectorEnv": dagpool.VectorEnv(1),
        "Workload": dagpool.Workload(uses.WORKLOAD),
        "load_scheduler()": dagpool.load_scheduler("fair"),
        "DecimaActWrapper": wrappers.DecimaActWrapper(env),
        "DecimaObsWrapper": wrappers.DecimaObsWrapper(env),
        "DecimaEnvWrapper": wrappers.DecimaEnvWrapper(env),
        "StochasticTimeLimit": wrappers.StochasticTimeLimit(env, 1000),
    }
    return {"modules": modules, "members": {name: _members(own) for name, own in instances.items()}}


def _count_of_values(metavars):
    return "one or more" if "..." in metavars else len(metavars.split())


def command_line(command, words=()):
    """Reads `--help` of a command and of those below it. It needs a wide COLUMNS."""
    text = command(*words, "--help")
    usage = text.partition("\n\n")[0].removeprefix(" ".join(["usage: dagpool", *words]))
    while (shorter := re.sub(r"\[[^][]*\]", "", usage)) != usage:
        usage = shorter
    flags = {}
    for forms, summary in re.findall(r"^  (-\S+(?: \S+)*)(?:\s{2,}([^-\s].*))?$", text, re.M):
        flag = {"values": _count_of_values(forms.split(", ")[-1].partition(" ")[2])}
        if default := re.search(r"default: ([\d.]+)$", summary):
            flag["default"] = default[1]
        flags |= {form.split()[0]: flag for form in forms.split(", ")}
    below = re.findall(r"^    ([a-z][\w-]*)", text, re.M)
    return {
        "flags": flags,
        "required": [word if word[0] == "-" else "value" for word in usage.split()],
        "commands": {name: command_line(command, (*words, name)) for name in below},
    }


def _flat(values, prefix=""):
    flat = {}
    for key, value in values.items():
        is_group = isinstance(value, dict)
        flat |= _flat(value, f"{prefix}{key}.") if is_group else {prefix + key: value}
    return flat


def _not_given(given, as_file=False):
    """Trains for a moment, and returns the settings that the run chose itself."""
    if as_file:
        Path("given.yaml").write_text(yaml.safe_dump(given))
    run = dagpool.train("given.yaml" if as_file else given, threads=1, quiet=True).parent
    settings = _flat(yaml.safe_load((run / "config.yaml").read_text()))
    return {key: value for key, value in settings.items() if key not in _flat(given)}


def setting_defaults():
    """Two runs are kept short by different settings, so that together they show every default."""
    sizes = {"num_sequences": 1, "num_rollouts": 2, "num_batches": 1, "num_validation_episodes": 1}
    one = {"trainer": {"device": "cpu", "max_minutes": 0}, "env": {"job_arrival_cap": 1}}
    other = {"trainer": {**sizes, "num_iterations": 1}, "env": {"job_arrival_rate": 0}}
    return _not_given(one) | _not_given(other)


def file_defaults():
    """What silence means in a YAML file, and what follows from a workload file."""
    dagpool.Workload(uses.WORKLOAD).save("workload.json")
    given = {
        "trainer": {"device": "cpu", "num_iterations": 1, "artifacts_dir": "from-file"},
        "agent": {"gnn_mlp_kwargs": {"act_cls": "LeakyReLU"}},
        "env": {"workload": "workload.json", "mean_time_limit": 5000},
    }
    return _not_given(given, as_file=True)


def _outcome(call):
    try:
        call()
    except (ValueError, OverflowError) as error:
        return type(error).__name__
    return "accepted"


def option_defaults():
    """The environments' options arrive as `**settings`, so only their effects show the defaults."""
    single, vector = dagpool.Env(), dagpool.VectorEnv(2, threads=1)
    padded = dagpool.Env(observation="padded")
    effects = {
        name: {
            "observations": uses.describe_space(env.observation_space),
            "actions": uses.describe_space(env.action_space),
            "render_mode": env.render_mode,
        }
        for name, env in (("Env", single), ("VectorEnv", vector), ("padded", padded))
    }
    single.reset(seed=0)
    effects["on_invalid"] = _outcome(lambda: single.step({"stage_idx": 0, "num_exec": 51}))

    crowded = dagpool.Env(observation="padded", num_executors=1, max_jobs=1, job_arrival_rate=1)
    obs, _ = crowded.reset(seed=0)
    effects["on_overflow"] = _outcome(lambda: crowded.step(obs["action_mask"].argmax()))
    return effects
