"""The commands `train` and `eval` as functions."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dagpool import _config, _evaluation, _schema
from dagpool._settings import Settings, parse_seed, parse_threads
from dagpool._workloads import WorkloadName

PathName = str | os.PathLike[str]


def train(
    config: PathName | Mapping[str, Any] | None = None,
    *,
    workload: WorkloadName = None,
    threads: int | None = None,
    quiet: bool = False,
    resume: PathName | None = None,
) -> Path:
    """Does what `dagpool train` does, and returns the path of the best model.

    Args:
        config: A YAML file, or a dict of the sections `trainer`, `agent` and `env` that changes
            the defaults as `--set` does.
        workload: In place of the configuration's.
        threads: One for each core by default.
        quiet: Prints no progress.
        resume: The folder of a run to go on with. Its own settings hold, changed by `config` if
            that is a dict. If no run is there yet, `config` starts one.
    """
    from dagpool import _resume, _training  # these import torch

    resumption = (
        None if resume is None else _resume.find_resumption(Path(resume), config is not None)
    )
    saved = resumption.checkpoint.settings if resumption and resumption.checkpoint else None
    if config is None or isinstance(config, Mapping):
        settings = _config.apply(saved or Settings(), config)
    else:
        settings = saved or _config.load(Path(config))
    return _training.train(
        _config.finish(settings, workload), parse_threads(threads), quiet, resumption
    )


def evaluate(
    schedulers: Any,
    workload: WorkloadName = None,
    *,
    episodes: int = 200,
    seed: int = 0,
    tune: bool = False,
    csv: PathName | None = None,
    plot: PathName | None = None,
    threads: int | None = None,
    agent: Mapping[str, Any] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Does what `dagpool eval` does, and returns what that prints with `--json`.

    Args:
        schedulers: One, a list, or a dict by name. Each is what `--scheduler` takes, a result of
            `load_scheduler`, or a class or object with `schedule(obs)`.
        workload: `"synthetic"` (the default), `"tpch"`, or a folder of traces.
        episodes: How many each scheduler plays.
        seed: Fixes the episodes.
        tune: First fits the heuristics' parameters, on other episodes.
        csv: Where to write a row for each job.
        plot: Where to draw the comparison: a .png, .svg or .pdf.
        threads: One for each core by default.
        agent: As for `load_scheduler`.
        **settings: Those of `Env`, such as `num_executors`.
    """
    if not isinstance(schedulers, Mapping | Sequence) or isinstance(schedulers, str):
        schedulers = [schedulers]
    request = _evaluation.Request(
        _config.finish(_config.apply(Settings(), {"env": settings, "agent": agent}), workload),
        _evaluation.parse_episodes(episodes, "episodes"),
        parse_seed(seed, "seed"),
        parse_threads(threads),
        _schema.boolean(tune, "tune"),
        None if csv is None else Path(csv),
        None if plot is None else Path(plot),
    )
    return _evaluation.evaluate(schedulers, request).to_json()
