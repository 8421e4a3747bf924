"""The commands that play schedulers: `train`, `eval`, `explain`, `solve` and `sweep`."""

import argparse

from dagpool import _core
from dagpool._base.schema import Given
from dagpool._base.threads import parse_threads
from dagpool._cli.arguments import THREADS_HELP, Commands, add_command, show
from dagpool._evaluation.experiment import run_experiment
from dagpool._evaluation.solve import solve
from dagpool._explain.run import explain_model
from dagpool._settings import defaults
from dagpool._settings.arguments import parse_episodes, parse_samples, parse_seed
from dagpool._settings.config import parse_overrides, split_override, with_given
from dagpool._settings.grid import cells_of, values_listed
from dagpool._settings.options import (
    EvalOptions,
    ExplainOptions,
    SolveOptions,
    SweepOptions,
    parse_options,
)
from dagpool._settings.resolve import TrainRequest
from dagpool._settings.table import Settings
from dagpool._training.start import start_or_resume


def add_train(commands: Commands) -> None:
    flags = add_command(commands, "train", _train, "train a scheduler")
    flags.option("-f --file FILE", "a YAML configuration, or the name of a recipe such as fast")
    flags.option("--resume DIR", "go on with the run there; with -f, start it if there is none")
    flags.workload()
    flags.option("--threads N", THREADS_HELP, parse_threads)
    flags.settings()


def _train(given: argparse.Namespace) -> None:
    request = TrainRequest(given.file, given.workload, parse_overrides(given.set))
    start_or_resume(request, given.resume, given.threads, distributed=True)


def add_eval(commands: Commands) -> None:
    flags = add_command(commands, "eval", _eval, "play the same episodes with several schedulers")
    summary = (
        f"{', '.join(_core.HEURISTICS)} (with parameters: sjf-capped:c=6,p=0.75), "
        "pretrained, a model file (FILE:greedy not to sample), a Python class or function as "
        "module:Name, a torch module as module:Class@FILE, or any of them after search:, cap:, "
        "pcaps: or threshold:. A pattern such as 'runs/a-*' is a group of seeds, and LABEL= before "
        "any of these names it"
    )
    flags.option("--scheduler NAME_OR_FILE...", summary, required=True)
    summary = "how many each scheduler plays"
    flags.option("--episodes N", summary, parse_episodes, default=defaults.EPISODES)
    flags.option("--seed S", "fixes the episodes", parse_seed, default=defaults.EPISODE_SEED)
    flags.switch("--tune", "first fit the heuristics' parameters, on other episodes")
    flags.option("--csv FILE", "write a row for each job")
    flags.option(
        "--plot FILE",
        "draw durations, Gantt charts and any trade-off with a signal: PNG, SVG or PDF",
    )
    summary = "save each episode's observations, actions and rewards in a new folder"
    flags.option("--trajectories DIR", summary)
    flags.option("--report DIR", "write the table as Markdown, CSV and LaTeX, and learning curves")
    flags.workload()
    flags.option("--threads N", THREADS_HELP, parse_threads)
    flags.settings(", or play each of env.num_executors=10,50")
    flags.json()


def _eval(given: argparse.Namespace) -> None:
    single, axes = [], {}
    for override in given.set:
        key, value = split_override(override)
        if listed := values_listed(key, value):
            axes[key] = listed
        else:
            single.append(override)
    cells, options = (
        cells_of(_overrides(single, "eval"), axes),
        parse_options(EvalOptions, vars(given)),
    )
    show(run_experiment(given.scheduler, cells, given.workload, options), given.json)


def add_explain(commands: Commands) -> None:
    flags = add_command(
        commands, "explain", _explain, "show what drives a model, and fit a rule to it"
    )
    flags.option("model MODEL", "pretrained, a model file or a run's folder")
    summary = "how many it plays for each score"
    flags.option("--episodes N", summary, parse_episodes, default=defaults.EXPLAINED_EPISODES)
    flags.option("--seed S", "fixes the episodes", parse_seed, default=defaults.EPISODE_SEED)
    flags.option("--terms N", "the most features in a formula", default=defaults.RULE_TERMS)
    flags.workload()
    flags.option("--threads N", THREADS_HELP, parse_threads)
    flags.settings()
    flags.json()


def _explain(given: argparse.Namespace) -> None:
    overrides, options = (
        _overrides(given.set, "explain"),
        parse_options(ExplainOptions, vars(given)),
    )
    show(explain_model(given.model, overrides, given.workload, options), given.json)


def _overrides(written: list[str], command: str) -> Given:
    overrides = parse_overrides(written)
    if with_given(Settings(), overrides).trainer != Settings.trainer:
        raise ValueError(f"--set: the trainer's settings mean nothing to {command}")
    return overrides


def add_solve(commands: Commands) -> None:
    flags = add_command(commands, "solve", _solve, "schedule a job shop or a workflow")
    summary = (
        "a job shop in the standard, Taillard's or the .fjs layout, a workflow of WfCommons, a "
        "workload file, ta01 to ta80, mk01 to mk10, or a size such as job-shop-20x15"
    )
    flags.option("file INSTANCE", summary)
    summary = "any that eval takes; by default the better of pretrained-shop and mwkr"
    flags.option("--scheduler NAME_OR_FILE", summary)
    summary = "keep the best of N plays, of which a model's first is greedy"
    flags.option("--samples N", summary, parse_samples, default=1)
    summary = "fixes the samples, and a generated instance"
    flags.option("--seed S", summary, parse_seed, default=defaults.EPISODE_SEED)
    flags.instance()
    flags.option("--plot FILE", "draw the schedule: PNG, SVG or PDF")
    flags.option("--threads N", THREADS_HELP, parse_threads)
    flags.settings()
    flags.json()


def _solve(given: argparse.Namespace) -> None:
    overrides, options = _overrides(given.set, "solve"), parse_options(SolveOptions, vars(given))
    show(solve(given.file, given.scheduler, overrides, options), given.json)


def add_sweep(commands: Commands) -> None:
    flags = add_command(commands, "sweep", _sweep, "run a workflow over many parameters")
    flags.option("file FILE", "the workflow, in YAML")
    flags.option("-o --output DIR", "for the table; default: sweeps/NAME")
    flags.option("--store DIR", "for results; default: sweeps/store, or store in --output")
    flags.option("--address ADDRESS", "join this Ray cluster instead of starting a private one")
    flags.option("--workers N", "how many to start, or on a cluster, to wait for")
    flags.option("--wait S", "the most seconds to wait for them", default=SweepOptions.wait)
    flags.switch("--dry-run", "list what would run")


def _sweep(given: argparse.Namespace) -> None:
    from dagpool._sweep.coordinator import run_sweep

    result = run_sweep(given.file, parse_options(SweepOptions, vars(given)))
    if result.get("failed_trials"):
        raise RuntimeError(f"{result['failed_trials']} of {len(result['trials'])} trial(s) failed")
