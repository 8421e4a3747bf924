"""What the subcommands of `dagpool` share."""

import argparse
import itertools
import json
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar

from dagpool._base import parsers

T = TypeVar("T")
Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

WORKLOAD_HELP = "synthetic (the default), tpch, a JSON file, or a folder of traces"


class _Result(Protocol):
    def to_json(self) -> dict[str, Any]: ...
    def to_text(self) -> str: ...


def argument(parser: parsers.Parser[T]) -> Callable[[str], T]:
    def parse(value: str) -> T:
        try:
            return parser(value, "it")
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return parse


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], None] | None, summary: str
) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    command.set_defaults(run=run)
    return command


def add_json_option(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON instead of a table")


def show(result: _Result, as_json: bool) -> None:
    if not as_json:
        print(result.to_text())
        return
    # Joined all at once, the pieces of a large workload's summary would take 100 MB.
    pieces = json.JSONEncoder(indent=2).iterencode(result.to_json())
    while text := "".join(itertools.islice(pieces, 10_000)):
        print(text, end="")
    print()
