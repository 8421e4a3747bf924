"""A small workflow, and ways to run one."""

import csv
import functools
from pathlib import Path

import yaml

import dagpool
from support.fuzzing import with_value

DIAMOND = {
    "steps": {
        "join": {"run": "steps:join", "inputs": ["left", "right"]},
        "source": {"run": "steps:source", "params": {"x": {"min": 1, "max": 3}}},
        "left": {"run": "steps:scale", "inputs": "source", "params": {"by": [10, 20]}},
        "right": {"run": "steps:scale", "inputs": "source", "params": {"by": 100}},
    },
    "objective": {"step": "join", "metric": "value", "goal": "maximize"},
}

# The parameters of a train step that takes a moment.
TRAIN = {
    "trainer": {
        "device": "cpu",
        "num_iterations": 2,
        "num_sequences": 2,
        "num_rollouts": 2,
        "num_batches": 2,
        "num_validation_episodes": 2,
    },
    "env": {"job_arrival_cap": 3, "num_executors": 10},
}

changed = functools.partial(with_value, DIAMOND)


def one_step(run, params, **objective):
    return {
        "steps": {"it": {"run": run, "params": params}},
        "objective": {"step": "it", **objective},
    }


def sweep(content=DIAMOND, **options):
    """The result, and how often each function was called."""
    Path("calls").write_text("")
    result = dagpool.sweep(content, quiet=True, **options)
    names = [line.split()[0] for line in Path("calls").read_text().splitlines()]
    return result, {name: names.count(name) for name in names}


def as_file(content, name="my.yaml"):
    Path(name).write_text(yaml.safe_dump(content, sort_keys=False))
    return name


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))
