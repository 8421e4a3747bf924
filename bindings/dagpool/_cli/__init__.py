"""The `dagpool` command. For each subcommand, a function `add_NAME` declares its flags."""

import argparse
import importlib.metadata
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from dagpool._base.code import UserCodeError
from dagpool._base.signals import Terminated
from dagpool._cli import bench, experiments, export, what_if, workload


def build_parser() -> argparse.ArgumentParser:
    """Returns the parser of the whole command line, with each subcommand's flags and help."""
    parser = argparse.ArgumentParser(
        prog="dagpool", description="Learn to schedule Spark jobs.", allow_abbrev=False
    )
    parser.add_argument(
        "--version", action="version", version=importlib.metadata.version("dagpool")
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    experiments.add_train(commands)
    experiments.add_eval(commands)
    experiments.add_explain(commands)
    experiments.add_solve(commands)
    what_if.add_replay(commands)
    what_if.add_size(commands)
    export.add_deploy(commands)
    bench.add_bench(commands)
    bench.add_doctor(commands)
    workload.add_workload(commands)
    experiments.add_sweep(commands)
    export.add_export(commands)
    return parser


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"dagpool: warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            arguments.run(arguments)
    except KeyboardInterrupt:
        print("dagpool: interrupted", file=sys.stderr)
        return 130
    except Terminated as end:
        print("dagpool: terminated", file=sys.stderr)
        return int(end.code or 1)
    except BrokenPipeError:
        # The reader has left, as `head` does. The redirection keeps Python's exit quiet.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except UserCodeError as error:
        print(f"{error.trace}dagpool: error: {error}", file=sys.stderr)
        return 1
    except (ValueError, OSError, ImportError, RuntimeError, MemoryError) as error:
        print(f"dagpool: error: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ModuleNotFoundError) and error.name == "torch":
        return "this needs torch, which is not installed: pip install torch"
    return "out of memory" if isinstance(error, MemoryError) else str(error)
