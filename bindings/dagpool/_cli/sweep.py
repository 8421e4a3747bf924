"""`dagpool sweep` runs a workflow over many values of its parameters."""

import argparse
from pathlib import Path

from dagpool._api import sweep
from dagpool._cli.arguments import Commands, add_command, add_option
from dagpool._settings import defaults


def add_to(commands: Commands) -> None:
    command = add_command(commands, "sweep", _run, "run a workflow over many parameters")
    command.add_argument("file", metavar="FILE", type=Path, help="the workflow, in YAML")
    add_option(command, "-o --output", "DIR", "for the table; default: sweeps/NAME")
    summary = "for results; default: sweeps/store, or store in --output"
    add_option(command, "--store", "DIR", summary)
    summary = "join this Ray cluster instead of starting a private one"
    command.add_argument("--address", help=summary)
    add_option(command, "--workers", "N", "how many to start, or on a cluster, to wait for")
    summary = "the most seconds to wait for them"
    add_option(command, "--wait", "S", summary, default=defaults.SECONDS_FOR_WORKERS)
    command.add_argument("--dry-run", action="store_true", help="list what would run")


def _run(given: argparse.Namespace) -> None:
    names = ("output", "store", "address", "workers", "wait", "dry_run")
    result = sweep(given.file, **{name: getattr(given, name) for name in names})
    if result.get("failed_trials"):
        raise RuntimeError(f"{result['failed_trials']} of {len(result['trials'])} trial(s) failed")
