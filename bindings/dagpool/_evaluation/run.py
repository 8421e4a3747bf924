"""Runs an evaluation, in which each scheduler plays the same episodes."""

import itertools
import time
from collections.abc import Mapping, Sequence
from typing import Any

from dagpool import _core
from dagpool._base.files import check_not_inputs, check_outputs, check_replaceable_csv, write_csv
from dagpool._base.schema import Given
from dagpool._env.memory import check_initial_jobs, expected_jobs
from dagpool._evaluation.comparison import CSV_HEADER, Comparison, SchedulerResult
from dagpool._evaluation.episodes import Episodes
from dagpool._evaluation.scenario import env_for
from dagpool._evaluation.trade_off import trade_off
from dagpool._evaluation.trajectories import check_folder, folder_of, play_and_save
from dagpool._evaluation.tuning import tuned
from dagpool._schedulers.resolve import by_name, find_scheduler
from dagpool._schedulers.spec import SchedulerSpec
from dagpool._settings.env import EnvSettings
from dagpool._settings.options import EvalOptions
from dagpool._settings.resolve import resolve_settings
from dagpool._signals.find import signal_path
from dagpool._workloads.find import files_of_workload

# This limits the jobs of all episodes and schedulers, because each is kept for the percentiles.
MAX_JOBS = 200_000_000


def compare_schedulers(
    schedulers: Sequence[Any] | Mapping[str, Any],
    given: Given,
    source: object,
    options: EvalOptions,
) -> Comparison:
    """`source` names the workload, in place of the one in `given`."""
    check_outputs(options.csv, options.plot)
    if options.trajectories:
        check_folder(options.trajectories)
    specs, env = find_schedulers(by_name(schedulers), given, source)
    workload = env.load_workload()
    check_initial_jobs(env, workload)
    if (jobs := expected_jobs(env, workload) * options.episodes * len(specs)) > MAX_JOBS:
        raise ValueError(
            f"that is {jobs:,.0f} jobs, and the limit is {MAX_JOBS:,}: play fewer episodes"
        )
    inputs = [files_of_workload(env.workload_name), *(own.files_read() for own in specs.values())]
    inputs.append([path] if (path := signal_path(env.signal)) else [])
    check_not_inputs([options.csv, options.plot], itertools.chain(*inputs))
    if options.csv:
        check_replaceable_csv(options.csv, CSV_HEADER)
    pool = _core.ThreadPool(options.threads)
    episodes = Episodes(env, workload, options.episodes, options.seed, pool)

    if options.trajectories:
        for spec in specs.values():
            spec.on(pool)  # One that cannot be recorded is refused before any work.

    results: dict[str, SchedulerResult] = {}
    for name, spec in specs.items():
        if options.tune:
            spec = tuned(spec, episodes)
        start = time.perf_counter()
        if options.trajectories:
            folder = folder_of(options.trajectories, len(results), name)
            played = play_and_save(spec, episodes, folder)
        else:
            played = episodes.play(spec)
        seconds = time.perf_counter() - start
        front = trade_off(spec, episodes) if options.plot and env.signal else None
        results[name] = SchedulerResult(*played, seconds, spec, front)

    comparison = Comparison(workload, env, options.seed, results)
    if options.csv:
        write_csv(options.csv, CSV_HEADER, comparison.job_rows())
    if options.plot:
        from dagpool._evaluation.plot import plot_comparison  # matplotlib is slow to import.

        plot_comparison(comparison, options.plot)
    return comparison


def find_schedulers(
    named: Mapping[str, Any], given: Given, workload: object
) -> tuple[dict[str, SchedulerSpec], EnvSettings]:
    """Returns them with the settings that follow from the scenarios of their models."""
    usual = resolve_settings(given, workload, training=False)
    agent, size = usual.agent, usual.env.num_executors
    specs = {name: find_scheduler(own, agent, size) for name, own in named.items()}
    scenarios = {name: own.scenario for name, own in specs.items()}
    env = env_for(scenarios, given, workload)
    for name, own in specs.items():
        if own.needs_signal and not env.signal:
            raise ValueError(f"{name} needs a signal: set env.signal, as in env.signal=day")
        if own.code is not None and env.num_executors != size:
            specs[name] = find_scheduler(named[name], agent, env.num_executors)
    return specs, env
