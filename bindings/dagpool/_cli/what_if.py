"""The commands that ask what a real Spark would have done: `replay` and `size`."""

import argparse

from dagpool._cli.arguments import THREADS_HELP, Commands, Flags, add_command, show
from dagpool._settings import defaults
from dagpool._settings.arguments import parse_seed
from dagpool._settings.config import parse_dotted, parse_overrides
from dagpool._settings.options import ReplayOptions, SizeOptions, parse_options

_LOGS_HELP = "Spark event logs and folders of them, or one workload file"


def _add_shared(flags: Flags) -> None:
    summary = "the cores of each machine, which its tasks share; or own, if each slot brings one"
    flags.option("--cores N", summary)
    flags.option("--startup TIME", "from an executor's request to its start; default: as logged")
    flags.settings()
    summary = "let every query arrive when it did, even if it followed another back to back"
    flags.switch("--keep-arrivals", summary)
    flags.importing()
    summary = "logs from which the plug-in knows recurring queries, as for deploy"
    flags.option("--history LOG...", summary)
    summary = "the plug-in's folder, if the log was written under it; default: where the log says"
    flags.option("--plugin DIR", summary)
    flags.share_window()
    flags.option("--seed S", "for what is drawn", parse_seed, default=defaults.EPISODE_SEED)
    flags.option("--html FILE", "write a page with costs, slots over time and critical paths")
    flags.json()


def add_replay(commands: Commands) -> None:
    summary = "predict what another scheduler or cluster would have done to a log's queries"
    flags = add_command(commands, "replay", _replay, summary)
    flags.option("paths LOG_OR_WORKLOAD...", _LOGS_HELP)
    summary = "fifo, fair, fair-pools, least-served, least-left, or any other that eval takes"
    flags.option("--scheduler NAME_OR_FILE...", f"{summary}; default: the log's own")
    summary = "change a property of Spark, such as spark.executor.instances=8; may be repeated"
    flags.option("--conf KEY=VALUE...", summary)
    flags.switch("--share", "run all applications on one pool of slots, instead of each on its own")
    summary = (
        "a CSV file of carbon intensities or prices: say what the work cost, and what waiting saves"
    )
    flags.option("--signal FILE", summary)
    flags.option("--csv FILE", "write a row for each query and scheduler")
    summary = "draw durations, and the effect of the cluster's size: PNG, SVG or PDF"
    flags.option("--plot FILE", summary)
    _add_shared(flags)


def _replay(given: argparse.Namespace) -> None:
    from dagpool._replay.run import run_replay  # The importer is slow to load.

    overrides, options = parse_overrides(given.set), parse_options(ReplayOptions, vars(given))
    overrides |= parse_dotted({"env.signal": given.signal} if given.signal else {})
    show(run_replay(given.paths, given.scheduler, overrides, options), given.json)


def add_size(commands: Commands) -> None:
    summary = "find the cheapest cluster on which a log's queries meet a target"
    flags = add_command(commands, "size", _size, summary)
    flags.option("paths LOG_OR_WORKLOAD...", _LOGS_HELP)
    summary = "such as p95=30s, mean=5s, max=2m, or total=1h for a whole application"
    flags.option("--target MEASURE=TIME...", summary, required=True)
    flags.option("--price P", "of one executor for an hour, or in local mode of one core")
    flags.option("--max-executors N", "the most to try; default: four times the log's")
    summary = "the orders to try; default: fifo and fair, which need no plug-in"
    flags.option("--scheduler NAME_OR_FILE...", summary)
    flags.option("--threads N", THREADS_HELP)
    _add_shared(flags)


def _size(given: argparse.Namespace) -> None:
    from dagpool._sizing.run import run_size

    overrides, options = parse_overrides(given.set), parse_options(SizeOptions, vars(given))
    show(run_size(given.paths, given.scheduler, overrides, options), given.json)
