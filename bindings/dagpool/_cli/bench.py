"""`dagpool bench` measures decisions a second, or compares two such measurements."""

import argparse
import functools
import json
from pathlib import Path

from dagpool import _core
from dagpool._base.files import check_new, check_not_inputs, check_outputs, creating
from dagpool._base.parsers import choice, integer, number
from dagpool._base.threads import parse_threads
from dagpool._benchmark.cases import CaseGrid, run_benchmark
from dagpool._benchmark.measure import DEFAULT_WEIGHTS, Method
from dagpool._benchmark.results import WORKS, compare_benchmarks
from dagpool._cli.arguments import (
    Commands,
    add_command,
    add_json_option,
    add_option,
    add_workload_option,
    show,
)
from dagpool._schedulers.spec import model_path
from dagpool._settings import defaults
from dagpool._settings.arguments import parse_device, parse_num_executors
from dagpool._settings.env import ClusterSettings
from dagpool._workloads.find import files_of_workload


def add_to(commands: Commands) -> None:
    command = add_command(commands, "bench", _run, "measure decisions a second")
    add_workload_option(command)
    group = command.add_argument_group("sweep", "Every combination of these values is measured.")
    add_axis = functools.partial(add_option, group, nargs="+")
    add_axis("--work", "KIND", f"{', '.join(WORKS)}; default: all", choice(*WORKS))
    summary = f"default: {defaults.BENCH_ENVIRONMENTS}"
    add_axis("--envs", "N", summary, integer(1, _core.MAX_ENVIRONMENTS))
    add_axis("--threads", "N", "default: one for each core", parse_threads)
    summary = f"arrivals scale with them; default: {ClusterSettings.num_executors}"
    add_axis("--executors", "N", summary, parse_num_executors)
    add_axis("--device", "D", "auto (the default), cpu or cuda[:N]", parse_device)

    summary = "the model to time; default: one that comes with dagpool"
    add_option(command, "--weights", "FILE", summary, type=model_path)
    command.set_defaults(weights=DEFAULT_WEIGHTS)
    summary = "time plain libtorch, not the kernels"
    command.add_argument("--libtorch", action="store_true", help=summary)
    summary = "timings of each case, and half as many of train"
    add_option(command, "--repeats", "N", summary, integer(1, 1000), default=5)
    summary = "the least that a timing lasts"
    add_option(command, "--seconds", "S", summary, number(0, 3600), default=0.15)
    add_option(command, "-o --output", "FILE", "write JSON to a new file", type=Path)
    add_option(command, "--plot", "FILE", "draw the scaling: PNG, SVG or PDF", type=Path)
    command.add_argument(
        "--compare", metavar=("OLD", "NEW"), type=Path, nargs=2, help="compare two JSON files"
    )
    add_json_option(command)


def _run(given: argparse.Namespace) -> None:
    grid = CaseGrid(given.work, given.envs, given.threads, given.executors, given.device)
    if given.compare:
        if any((*vars(grid).values(), given.workload, given.output, given.plot)):
            raise ValueError("--compare measures nothing, and goes only with --json")
        show(compare_benchmarks(*given.compare), given.json)
        return

    check_outputs(given.output, given.plot)
    check_not_inputs([given.plot], [*files_of_workload(given.workload), given.weights])
    if given.output:
        check_new(given.output)
    method = Method(given.workload, given.weights, given.libtorch, given.repeats, given.seconds)
    result = run_benchmark(grid, method)
    show(result, given.json)
    if given.output:
        with creating(given.output) as partial:
            partial.write_text(json.dumps(result.to_json(), indent=2) + "\n")
    if given.plot:
        from dagpool._benchmark.plot import plot_benchmark  # matplotlib is slow to import.

        plot_benchmark(result, given.plot)
