"""The commands, as Python functions."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dagpool import _core
from dagpool._base.threads import parse_threads
from dagpool._evaluation.experiment import run_experiment
from dagpool._evaluation.solve import solve as find_schedule
from dagpool._explain.run import explain_model
from dagpool._settings import defaults, options
from dagpool._settings.arguments import parse_episodes, parse_instance, parse_seed
from dagpool._settings.config import parse_values
from dagpool._settings.grid import cells_of, values_listed
from dagpool._settings.options import input_paths, parse_options, several
from dagpool._settings.resolve import TrainRequest
from dagpool._training.loop import Callback
from dagpool._training.start import start_or_resume
from dagpool._workloads.file import Workload
from dagpool._workloads.find import WorkloadName
from dagpool._workloads.instances import is_instance, read_instances

PathName = str | os.PathLike[str]


def train(
    config: PathName | Mapping[str, Any] | None = None,
    *,
    workload: WorkloadName = None,
    threads: int | None = None,
    quiet: bool = False,
    resume: PathName | None = None,
    callbacks: Callback | Sequence[Callback] | None = None,
) -> Path:
    """Trains a scheduler, as `dagpool train` does.

    Args:
        config: A YAML file, a recipe's name, or a dict of the sections `trainer`, `agent` and
            `env`.
        workload: A name, a path or a `Workload`, in place of the configuration's.
        threads: How many to use. One for each core by default.
        quiet: Prints no progress.
        resume: The folder of a run to go on with. Its own settings hold, changed by what is
            new in `config`. If no run is there yet, `config` starts one.
        callbacks: Functions that get each iteration's row of `metrics.csv` as a dict. One that
            returns `True` stops the run, which can be resumed.

    Returns:
        The path of the best model.
    """
    source = config if config is None or isinstance(config, Mapping) else Path(config)
    request, folder = TrainRequest(source, workload), None if resume is None else Path(resume)
    if not all(map(callable, listed := several(callbacks or ()))):
        raise ValueError(f"callbacks must be a list of functions, not {callbacks!r}")
    return start_or_resume(request, folder, parse_threads(threads), quiet=quiet, callbacks=listed)


def evaluate(
    schedulers: Any,
    workload: WorkloadName = None,
    *,
    episodes: int = defaults.EPISODES,
    seed: int = defaults.EPISODE_SEED,
    tune: bool = False,
    csv: PathName | None = None,
    plot: PathName | None = None,
    threads: int | None = None,
    agent: Mapping[str, Any] | None = None,
    trajectories: PathName | None = None,
    report: PathName | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Plays the same episodes with several schedulers, as `dagpool eval` does.

    Args:
        schedulers: One, a list, or a dict by name. Each is what `--scheduler` takes, a result of
            `load_scheduler`, a torch module, a function of packed observations, or a class or
            object with `schedule(obs)`. A list in the place of one is a group of seeds.
        workload: `"synthetic"` (the default), `"tpch"`, a path, or a `Workload`.
        episodes: How many each scheduler plays, 200 by default.
        seed: Fixes the episodes, 0 by default.
        tune: First fits the heuristics' parameters, on other episodes.
        csv: Where to write a row for each job.
        plot: Where to draw the comparison: a .png, .svg or .pdf.
        threads: How many to use. One for each core by default.
        agent: As for `load_scheduler`.
        trajectories: A new folder, for each episode's observations, actions and rewards.
        report: A folder for the table as Markdown, CSV and LaTeX, and for the learning curves.
        **settings: Those of `Env`, such as `num_executors`. A list gives a scenario for each value.

    Returns:
        What the command prints with `--json`.
    """
    chosen = parse_options(options.EvalOptions, locals())
    if isinstance(workload, list | tuple):
        settings, workload = {"workload": workload, **settings}, None
    lists = {key: values_listed(f"env.{key}", own) for key, own in settings.items()}
    single = {key: own for key, own in settings.items() if not lists[key]}
    axes = {f"env.{key}": own for key, own in lists.items() if own}
    cells = cells_of(parse_values({"env": single, "agent": agent}), axes)
    return run_experiment(several(schedulers), cells, workload, chosen).to_json()


def explain(
    model: Any,
    workload: WorkloadName = None,
    *,
    episodes: int = defaults.EXPLAINED_EPISODES,
    seed: int = defaults.EPISODE_SEED,
    terms: int = defaults.RULE_TERMS,
    threads: int | None = None,
    agent: Mapping[str, Any] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Shows what drives a model's choices and fits a rule to it, as `dagpool explain` does.

    Args:
        model: A model with a built-in network, as `evaluate` takes it.
        workload: As for `evaluate`.
        episodes: How many it plays for each score.
        seed: Fixes the episodes.
        terms: The most features in each of the rule's two formulas.
        threads: How many to use. One for each core by default.
        agent: As for `load_scheduler`.
        **settings: Those of `Env`, such as `num_executors`.

    Returns:
        What the command prints with `--json`.
    """
    chosen = parse_options(options.ExplainOptions, locals())
    given = parse_values({"env": settings, "agent": agent})
    return explain_model(model, given, workload, chosen).to_json()


def solve(
    source: WorkloadName,
    scheduler: Any = None,
    *,
    samples: int = 1,
    seed: int = defaults.EPISODE_SEED,
    instance: int | None = None,
    plot: PathName | None = None,
    threads: int | None = None,
    agent: Mapping[str, Any] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Schedules a job shop or a workflow, as `dagpool solve` does.

    Args:
        source: An instance's file or name, or any other workload.
        scheduler: One, in any form that `evaluate` takes. By default the better of
            `pretrained-shop` and `mwkr` counts.
        samples: It keeps the best of so many plays, of which a model's first is greedy.
        seed: Fixes the samples, and a generated instance.
        instance: Which one, from 1, of a file that holds several.
        plot: Where to draw the schedule: a .png, .svg or .pdf.
        threads: How many to use. One for each core by default.
        agent: As for `load_scheduler`.
        **settings: Those of `Env`, such as `classes`.

    Returns:
        What the command prints with `--json`.
    """
    chosen = parse_options(options.SolveOptions, locals())
    given = parse_values({"env": settings, "agent": agent})
    return find_schedule(source, scheduler, given, chosen).to_json()


def episode_seeds(
    episodes: int = defaults.EPISODES, seed: int = defaults.EPISODE_SEED
) -> list[int]:
    """Returns the seeds with which `Env` and `VectorEnv` meet the episodes of `evaluate`.

    Args:
        episodes: How many seeds to return.
        seed: The one given to `evaluate`.
    """
    count, seed = parse_episodes(episodes, "episodes"), parse_seed(seed, "seed")
    return [_core.episode_seed(seed, episode, 0) for episode in range(count)]


def import_workload(
    *paths: PathName,
    max_jobs: int = defaults.IMPORTED_JOBS,
    quiet: bool = False,
    pools: PathName | None = None,
    keep_names: bool = False,
    instance: int | None = None,
) -> Workload:
    """Makes a workload from a cluster's logs or an instance, as `dagpool workload import` does.

    Args:
        *paths: Spark event logs and folders of them, Alibaba's `batch_task.csv`, a job shop, or
            workflows of WfCommons.
        max_jobs: It keeps the earliest, 100,000 by default.
        quiet: Prints nothing. What was dropped then comes as a warning.
        pools: Spark's `fairscheduler.xml`, for the weights of the pools that the logs name.
        keep_names: Writes the pools' names and the applications' ids, instead of numbers.
        instance: Which one, from 1, of a file that holds several job shops.

    Returns:
        The workload, which is not saved.
    """
    from dagpool._workloads.importing import import_jobs  # Only an import needs these libraries.

    chosen = parse_options(options.ImportOptions, locals())
    if any(map(is_instance, files := input_paths(paths))):
        read = read_instances(files, parse_instance(instance, "instance"))
        if not quiet:
            print(read.to_text())
        return Workload._of_instance(read)
    imported = import_jobs(files, quiet=quiet, **vars(chosen))
    if not quiet:
        print(imported.to_text())
    elif imported.losses():
        warnings.warn(imported.to_text(), stacklevel=2)
    return imported.workload()


def replay(
    source: PathName | Sequence[PathName] | Workload,
    schedulers: Any = (),
    *,
    conf: Mapping[str, Any] | None = None,
    cores: float | str | None = None,
    startup: float | str | None = None,
    share: bool = False,
    keep_arrivals: bool = False,
    max_jobs: int = defaults.IMPORTED_JOBS,
    pools: PathName | None = None,
    keep_names: bool = False,
    history: PathName | Sequence[PathName] = (),
    plugin: PathName | None = None,
    share_window: float | str = defaults.SHARE_WINDOW_MS / 1000,
    seed: int = defaults.EPISODE_SEED,
    csv: PathName | None = None,
    plot: PathName | None = None,
    html: PathName | None = None,
    agent: Mapping[str, Any] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Plays a log's queries again, as they ran or with a change, as `dagpool replay` does.

    Args:
        source: Spark event logs and folders of them, a workload file, or a `Workload`.
        schedulers: As for `evaluate`. By default, each application has the one that it ran under.
        conf: Spark's properties to change, such as `{"spark.executor.instances": 8}`.
        cores: The cores of each machine, which its tasks share, or `"own"` if each slot brings one.
        startup: The seconds, or a time like `"1m"`, from an executor's request to its start.
        share: Runs all applications on one pool of slots, instead of each on its own.
        keep_arrivals: Lets every query arrive when it did, even if it followed another.
        max_jobs: As for `import_workload`.
        pools: As for `import_workload`.
        keep_names: As for `import_workload`.
        history: Logs from which the plug-in knows recurring queries, as for `dagpool deploy`.
        plugin: The plug-in's folder, if the log was written under it and that has moved.
        share_window: The seconds for which the plug-in may let a pool fall behind its share.
        seed: Fixes the choices of schedulers that draw.
        html: Where to write a page with costs, slots over time and critical paths.
        csv: Where to write a row for each query and scheduler.
        plot: Where to draw the result: a .png, .svg or .pdf.
        agent: As for `load_scheduler`.
        **settings: `num_executors`, `fixed_slots`, `signal` and the others of docs/replay.md.

    Returns:
        What the command prints with `--json`.
    """
    from dagpool._replay.run import run_replay  # The importer is slow to load.

    chosen = parse_options(options.ReplayOptions, locals())
    given = parse_values({"env": settings, "agent": agent})
    recorded = source if isinstance(source, Workload) else input_paths(source)
    named = () if schedulers is None else several(schedulers)
    return run_replay(recorded, named, given, chosen).to_json()


def size(
    source: PathName | Sequence[PathName] | Workload,
    target: str | Sequence[str],
    schedulers: Any = (),
    *,
    price: float | None = None,
    max_executors: int | None = None,
    threads: int | None = None,
    **more: Any,
) -> dict[str, Any]:
    """Finds the cheapest cluster on which a log's queries meet a target, as `dagpool size` does.

    Args:
        source: As for `replay`.
        target: Such as `"p95=30s"`, or a list of such.
        schedulers: The orders to try. By default, they are those that need no plug-in.
        price: Of one executor for an hour.
        max_executors: The most to try. By default, that is four times the log's.
        threads: By default, there is one for each core.
        **more: `cores`, `startup`, `html` and the other arguments of `replay` that the command has
            too, and the settings of docs/sizing.md.

    Returns:
        What the command prints with `--json`.
    """
    from dagpool._sizing.run import run_size

    chosen = parse_options(options.SizeOptions, locals() | more)
    settings = {key: value for key, value in more.items() if not hasattr(chosen, key)}
    given = parse_values({"agent": settings.pop("agent", None), "env": settings})
    recorded = source if isinstance(source, Workload) else input_paths(source)
    return run_size(recorded, several(schedulers or ()), given, chosen).to_json()


def sweep(
    workflow: PathName | Mapping[str, Any],
    *,
    output: PathName | None = None,
    store: PathName | None = None,
    address: str | None = None,
    workers: int | None = None,
    wait: float = defaults.SECONDS_FOR_WORKERS,
    dry_run: bool = False,
    quiet: bool = False,
    callback: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    """Runs a workflow over many settings, as `dagpool sweep` does. Needs `dagpool[sweep]`.

    Args:
        workflow: A YAML file, or a dict of the same content.
        output: The folder for the table, the best configuration and the plot.
        store: The folder for the results of tasks, which sweeps may share.
        address: The address of a Ray cluster to join. By default it starts a private one.
        workers: How many to start, or on a cluster, to wait for.
        wait: The most seconds to wait for them.
        dry_run: Runs nothing, and returns the `tasks` that the sweep needs.
        quiet: Prints no progress.
        callback: Called with each trial's record when that has ended, stored ones too.

    Returns:
        What it writes to `trials.json`. Tasks that fail raise nothing: see its `failed_trials`.
    """
    from dagpool._sweep.coordinator import run_sweep

    chosen = parse_options(options.SweepOptions, locals())
    return run_sweep(workflow if isinstance(workflow, Mapping) else Path(workflow), chosen)
