"""The `dagpool` command."""

import argparse
import importlib.metadata
import json
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dagpool import _api, _core
from dagpool._base import parsers
from dagpool._base.files import check_new, check_outputs, replacing
from dagpool._base.signals import Terminated
from dagpool._base.threads import parse_threads
from dagpool._benchmark.cases import Sweep, run_sweep
from dagpool._benchmark.doctor import examine
from dagpool._benchmark.measure import DEFAULT_WEIGHTS, Method
from dagpool._benchmark.results import WORKS, compare_benchmarks
from dagpool._cli.arguments import WORKLOAD_HELP, add_command, add_json_option, argument, show
from dagpool._cli.workload import add_workload_commands
from dagpool._evaluation import run as _evaluation
from dagpool._schedulers.spec import model_path
from dagpool._settings.arguments import (
    parse_device,
    parse_episodes,
    parse_num_executors,
    parse_seed,
)
from dagpool._settings.config import changes, finish_settings, load_settings, resolve_settings
from dagpool._settings.table import Settings
from dagpool._settings.trainer import TrainerSettings


def _settings(arguments: argparse.Namespace, *, training: bool) -> Settings:
    change = changes(arguments.file if training else None, arguments.set)
    return resolve_settings(change, arguments.workload, training=training)


def _train(arguments: argparse.Namespace) -> None:
    # A mistake is refused at once, except where a resumed run may have no use for these.
    given = None if arguments.resume else _settings(arguments, training=True)
    if given:
        given.trainer.check()
    from dagpool._training.loop import train
    from dagpool._training.ranks import (  # torch takes seconds to import
        join_ranks,
        ranks_on_this_machine,
    )
    from dagpool._training.resume import find_resumption

    threads = arguments.threads or max(parse_threads(None) // ranks_on_this_machine(), 1)
    with join_ranks() as ranks:
        resumption = None
        if arguments.resume:
            resumption = ranks.from_lead(
                lambda: find_resumption(arguments.resume, arguments.file is not None)
            )
        if resumption and resumption.checkpoint:
            changed = load_settings(None, arguments.set, resumption.checkpoint.settings)
            settings = finish_settings(changed, arguments.workload)
        else:
            settings = given or _settings(arguments, training=True)
        train(settings, threads, resumption=resumption, ranks=ranks)


def _eval(arguments: argparse.Namespace) -> None:
    settings = _settings(arguments, training=False)
    if settings.trainer != TrainerSettings():
        raise ValueError("--set: the trainer's settings mean nothing to eval")
    arguments.threads = parse_threads(arguments.threads)
    names = ("episodes", "seed", "threads", "tune", "csv", "plot")
    request = _evaluation.Request(settings, **{name: getattr(arguments, name) for name in names})
    show(_evaluation.evaluate(arguments.scheduler, request), arguments.json)


def _bench(arguments: argparse.Namespace) -> None:
    sweep = Sweep(
        arguments.work, arguments.envs, arguments.threads, arguments.executors, arguments.device
    )
    if arguments.compare:
        if any((*vars(sweep).values(), arguments.workload, arguments.output, arguments.plot)):
            raise ValueError("--compare measures nothing, and goes only with --json")
        show(compare_benchmarks(*arguments.compare), arguments.json)
        return

    check_outputs(arguments.output, arguments.plot)
    if arguments.output:
        check_new(arguments.output)
    names = ("workload", "weights", "libtorch", "repeats", "seconds")
    result = run_sweep(sweep, Method(*(getattr(arguments, name) for name in names)))
    show(result, arguments.json)
    if arguments.output:
        with replacing(arguments.output) as partial:
            partial.write_text(json.dumps(result.to_json(), indent=2) + "\n")
    if arguments.plot:
        from dagpool._benchmark.plot import plot_benchmark  # matplotlib is slow to import

        plot_benchmark(result, arguments.plot)


def _add_bench_options(bench: argparse.ArgumentParser) -> None:
    axes: list[tuple[str, str, parsers.Parser[Any], str]] = [
        ("--work", "KIND", parsers.choice(*WORKS), f"{', '.join(WORKS)}; default: all"),
        ("--envs", "N", parsers.integer(1, _core.MAX_ENVIRONMENTS), "default: 4096"),
        ("--threads", "N", parse_threads, "default: one for each core"),
        ("--executors", "N", parse_num_executors, "arrivals scale with them; default: 50"),
        ("--device", "D", parse_device, "auto (the default), cpu or cuda[:N]"),
    ]
    group = bench.add_argument_group("sweep", "Every combination of these values is measured.")
    for flag, metavar, parse, summary in axes:
        group.add_argument(
            flag,
            metavar=metavar,
            type=argument(parse),
            nargs="+",
            action="extend",
            default=[],
            help=summary,
        )
    bench.add_argument(
        "--weights",
        metavar="FILE",
        type=model_path,
        default=DEFAULT_WEIGHTS,
        help="the model to time; default: one that comes with dagpool",
    )
    bench.add_argument(
        "--libtorch", action="store_true", help="time plain libtorch, not the kernels"
    )
    bench.add_argument(
        "--repeats",
        metavar="N",
        type=argument(parsers.integer(1, 1000)),
        default=5,
        help="timings of each case, and half as many of train; default: 5",
    )
    bench.add_argument(
        "--seconds",
        metavar="S",
        type=argument(parsers.number(0, 3600)),
        default=0.15,
        help="the least that a timing lasts; default: 0.15",
    )
    bench.add_argument("-o", "--output", metavar="FILE", type=Path, help="write JSON to a new file")
    bench.add_argument(
        "--plot", metavar="FILE", type=Path, help="draw the scaling: PNG, SVG or PDF"
    )
    bench.add_argument(
        "--compare", metavar=("OLD", "NEW"), type=Path, nargs=2, help="compare two JSON files"
    )


def _doctor(arguments: argparse.Namespace) -> None:
    report = examine()
    show(report, arguments.json)
    if report.num_failed:
        raise RuntimeError(f"{report.num_failed} of {len(report.checks)} checks failed")


def _sweep(arguments: argparse.Namespace) -> None:
    names = ("output", "store", "address", "workers", "wait", "dry_run")
    result = _api.sweep(arguments.file, **{name: getattr(arguments, name) for name in names})
    if result.get("failed_trials"):
        raise RuntimeError(f"{result['failed_trials']} of {len(result['trials'])} trial(s) failed")


def _add_sweep_options(sweep: argparse.ArgumentParser) -> None:
    sweep.add_argument("file", metavar="FILE", type=Path, help="the workflow, in YAML")
    sweep.add_argument("-o", "--output", metavar="DIR", help="for the table; default: sweeps/NAME")
    sweep.add_argument(
        "--store", metavar="DIR", help="for results; default: sweeps/store, or store in --output"
    )
    sweep.add_argument("--address", help="join this Ray cluster instead of starting a private one")
    sweep.add_argument(
        "--workers", metavar="N", help="how many to start, or on a cluster, to wait for"
    )
    sweep.add_argument(
        "--wait", metavar="S", default=60, help="the most seconds to wait for them; default: 60"
    )
    sweep.add_argument("--dry-run", action="store_true", help="list what would run")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dagpool", description="Learn to schedule Spark jobs.", allow_abbrev=False
    )
    parser.add_argument(
        "--version", action="version", version=importlib.metadata.version("dagpool")
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, run: Callable[[argparse.Namespace], None], summary: str
    ) -> argparse.ArgumentParser:
        sub = add_command(commands, name, run, summary)
        sub.add_argument("--workload", metavar="W", help=WORKLOAD_HELP)
        return sub

    train = command("train", _train, "train a scheduler")
    train.add_argument("-f", "--file", type=Path, help="a YAML configuration")
    train.add_argument(
        "--resume",
        metavar="DIR",
        type=Path,
        help="go on with the run there; with -f, start it if there is none",
    )

    evaluate = command("eval", _eval, "play the same episodes with several schedulers")
    evaluate.add_argument(
        "--scheduler",
        metavar="NAME_OR_FILE",
        nargs="+",
        action="extend",
        required=True,
        help=f"{', '.join(_core.HEURISTICS)} (with parameters: sjf-capped:c=6,p=0.75), "
        "pretrained, a model file (FILE:greedy not to sample), or a Python class as module:Class",
    )
    evaluate.add_argument(
        "--episodes",
        metavar="N",
        type=argument(parse_episodes),
        default=200,
        help="default: 200",
    )
    evaluate.add_argument(
        "--seed", metavar="S", type=argument(parse_seed), default=0, help="default: 0"
    )

    evaluate.add_argument(
        "--tune",
        action="store_true",
        help="first fit the heuristics' parameters, on other episodes",
    )
    evaluate.add_argument("--csv", metavar="FILE", type=Path, help="write a row for each job")
    evaluate.add_argument(
        "--plot", metavar="FILE", type=Path, help="draw durations and Gantt charts: PNG, SVG or PDF"
    )

    bench = command("bench", _bench, "measure decisions a second")
    _add_bench_options(bench)

    for sub in (train, evaluate):
        sub.add_argument(
            "--threads",
            metavar="N",
            type=argument(parse_threads),
            help="default: one for each core",
        )
        sub.add_argument(
            "--set",
            metavar="SECTION.KEY=VALUE",
            nargs="+",
            action="extend",
            default=[],
            help="change a setting, such as env.num_executors=10; may be repeated",
        )
    doctor = add_command(
        commands, "doctor", _doctor, "check and describe this machine and its GPUs"
    )
    for sub in (evaluate, bench, doctor):
        add_json_option(sub)
    add_workload_commands(commands)
    _add_sweep_options(
        add_command(commands, "sweep", _sweep, "run a workflow over many parameters")
    )
    return parser


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"dagpool: warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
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
    except BrokenPipeError:  # as into `head`; the redirection keeps Python's exit quiet
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, RuntimeError, MemoryError) as error:
        print(f"dagpool: error: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return "out of memory" if isinstance(error, MemoryError) else str(error)
