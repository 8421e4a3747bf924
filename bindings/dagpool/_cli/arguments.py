"""Declares the flags and prints the results that several subcommands share."""

import argparse
import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from dagpool._base.parsers import Parser
from dagpool._settings import defaults
from dagpool._settings.arguments import parse_instance, parse_max_jobs

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

WORKLOAD_HELP = (
    "synthetic (the default), tpch, generated-N, a JSON file, a folder of traces, or an instance "
    "as for solve"
)
THREADS_HELP = "how many to use; default: one for each core"
_PATHS = ("FILE", "DIR", "LOG", "YAML", "PATH", "LOG_OR_WORKLOAD")


class _Result(Protocol):
    def to_json(self) -> dict[str, Any]: ...
    def to_text(self) -> str: ...


@dataclass(frozen=True)
class Flags:
    """Those of a command, or of one group in its help."""

    parser: Any

    def group(self, title: str, description: str) -> "Flags":
        return Flags(self.parser.add_argument_group(title, description))

    def switch(self, flag: str, help: str) -> None:
        self.parser.add_argument(flag, action="store_true", help=help)

    def option(self, form: str, help: str, kind: Parser[Any] | None = None, **more: Any) -> None:
        """Adds `-o --output FILE`, the list `--seeds S...`, or the positional `model MODEL`.

        A value that is named like a path becomes one. The help ends with the default, if any.
        """

        def parse(value: str) -> Any:
            try:
                return kind(value, "it") if kind else Path(value) if metavar in _PATHS else value
            except ValueError as error:
                raise argparse.ArgumentTypeError(str(error)) from None

        *flags, metavar = form.removesuffix("...").split()
        if "default" in more:
            help = f"{help}; default: {more['default']}"
        if form.endswith("..."):
            more["nargs"] = "+"
            if form.startswith("-"):  # It may be repeated.
                more |= {"action": "extend", "default": []}
        self.parser.add_argument(*flags, metavar=metavar, help=help, **{"type": parse, **more})

    def workload(self) -> None:
        self.option("--workload W", WORKLOAD_HELP)

    def settings(self, more: str = "") -> None:
        summary = f"change a setting, such as env.num_executors=10{more}; may be repeated"
        self.option("--set SECTION.KEY=VALUE...", summary)

    def importing(self) -> None:
        usual = defaults.IMPORTED_JOBS
        self.option("--max-jobs N", "keep the earliest N", parse_max_jobs, default=usual)
        summary = "Spark's fairscheduler.xml, for the weights of the pools that the logs name"
        self.option("--pools FILE", summary)
        summary = "write the pools' names and the applications' ids, instead of numbers"
        self.switch("--keep-names", summary)

    def share_window(self) -> None:
        summary = "the plug-in may let a pool fall behind its share for this long"
        self.option("--share-window TIME", summary, default=f"{defaults.SHARE_WINDOW_MS // 1000}s")

    def instance(self) -> None:
        self.option(
            "--instance N", "which one, from 1, of a file of several job shops", parse_instance
        )

    def json(self) -> None:
        self.switch("--json", "print JSON instead of a table")


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], None] | None, summary: str
) -> Flags:
    command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(run=run)
    return Flags(command)


def show(result: _Result, as_json: bool) -> None:
    if not as_json:
        print(result.to_text())
        return
    # Joined all at once, the pieces of a large workload's summary would take 100 MB.
    pieces = json.JSONEncoder(indent=2).iterencode(result.to_json())
    while text := "".join(itertools.islice(pieces, 10_000)):
        print(text, end="")
    print()
