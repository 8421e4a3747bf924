"""`dagpool doctor` checks and describes this machine."""

import argparse

from dagpool._benchmark.doctor import examine
from dagpool._cli.arguments import Commands, add_command, add_json_option, show


def add_to(commands: Commands) -> None:
    summary = "check and describe this machine and its GPUs"
    add_json_option(add_command(commands, "doctor", _run, summary))


def _run(given: argparse.Namespace) -> None:
    report = examine()
    show(report, given.json)
    if report.num_failed:
        raise RuntimeError(f"{report.num_failed} of {len(report.checks)} checks failed")
