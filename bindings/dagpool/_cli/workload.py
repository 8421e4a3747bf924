"""`dagpool workload import` and `dagpool workload show`."""

import argparse
from pathlib import Path

from dagpool._base.files import check_new, check_outputs
from dagpool._base.text import suggestion
from dagpool._cli.arguments import (
    WORKLOAD_HELP,
    Commands,
    add_command,
    add_json_option,
    argument,
    show,
)
from dagpool._settings import defaults
from dagpool._settings.arguments import parse_max_jobs
from dagpool._workloads.find import find_workload_file, load_workload
from dagpool._workloads.summary import Summary

_MOST_DRAWN = 48


def _import(arguments: argparse.Namespace) -> None:
    from dagpool._workloads.importing import import_jobs  # only this command needs its libraries

    check_new(arguments.output)
    tally = import_jobs(arguments.paths, arguments.max_jobs, quiet=False)
    tally.save(arguments.output)
    show(tally, arguments.json)


def _show(arguments: argparse.Namespace) -> None:
    check_outputs(None, arguments.plot)
    if arguments.template and not (arguments.plot and len(arguments.template) <= _MOST_DRAWN):
        raise ValueError(f"--template picks up to {_MOST_DRAWN} templates for --plot")
    workload, file = load_workload(arguments.workload), find_workload_file(arguments.workload)
    for name in arguments.template:
        if name not in workload.template_names:
            hint = suggestion(name, workload.template_names)
            raise ValueError(f"there is no template {name}: {hint}")

    summary = Summary(workload, file._env if file else {})
    show(summary, arguments.json)
    if arguments.plot:
        from dagpool._workloads.plot import plot_dags  # matplotlib is slow to import

        names = arguments.template or [each["name"] for each in summary.examples()]
        plot_dags(workload, names, arguments.plot)


def add_workload_commands(commands: Commands) -> None:
    group = add_command(commands, "workload", None, "import your own jobs, or look at a workload")
    actions = group.add_subparsers(required=True, metavar="ACTION")

    importing = add_command(actions, "import", _import, "make a workload from logs or a trace")
    importing.add_argument(
        "paths",
        metavar="PATH",
        type=Path,
        nargs="+",
        help="Spark event logs and folders of them, or Alibaba's batch_task.csv or its .tar.gz",
    )
    importing.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=True, help="a new JSON file"
    )
    importing.add_argument(
        "--max-jobs",
        metavar="N",
        type=argument(parse_max_jobs),
        default=defaults.IMPORTED_JOBS,
        help=f"keep the earliest N; default: {defaults.IMPORTED_JOBS}",
    )
    add_json_option(importing)

    showing = add_command(actions, "show", _show, "count what a workload holds, and draw its DAGs")
    showing.add_argument("workload", metavar="W", help=WORKLOAD_HELP.replace(" (the default)", ""))
    showing.add_argument("--plot", metavar="FILE", type=Path, help="draw DAGs: PNG, SVG or PDF")
    showing.add_argument(
        "--template",
        metavar="NAME",
        nargs="+",
        action="extend",
        default=[],
        help="those to draw; default: 12, from the most work to the least",
    )
    add_json_option(showing)
