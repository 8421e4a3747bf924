"""Runs a replay: first as the queries ran, to measure its error, and then as the user asks."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dagpool._base.files import check_not_inputs, check_outputs, check_replaceable_csv
from dagpool._evaluation.runners import by_name
from dagpool._replay.play import AS_LOGGED, Cluster, Player
from dagpool._replay.recording import Recording
from dagpool._replay.report import Report
from dagpool._settings import defaults
from dagpool._settings.config import Change
from dagpool._workloads.file import Workload

if TYPE_CHECKING:
    from dagpool._workloads.importing.tally import Tally

_SIZES = (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)  # The plot has clusters of these times the size.


@dataclass(frozen=True)
class ReplayRequest:
    source: Workload | Sequence[Path]
    schedulers: Sequence[Any] | Mapping[str, Any]
    change: Change
    share: bool
    keep_arrivals: bool
    max_jobs: int
    pools: Path | None
    seed: int
    csv: Path | None
    plot: Path | None


def run_replay(request: ReplayRequest) -> Report:
    outputs = [request.csv, request.plot]
    check_outputs(*outputs)
    paths = [] if isinstance(request.source, Workload) else request.source
    inside = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    check_not_inputs(outputs, itertools.chain(inside, filter(None, [request.pools])))
    if request.csv:
        check_replaceable_csv(request.csv, "scheduler,application,")
    named = by_name(request.schedulers) if request.schedulers else {}

    workload, tally = _load(request)
    recording = Recording(workload)
    own = parts = recording.parts()
    if request.share or request.keep_arrivals:
        parts = recording.parts(share=request.share, keep_arrivals=request.keep_arrivals)
    asked = [Cluster.of(part, request.change) for part in parts]
    as_recorded = [Cluster.of(part) for part in own]
    if not recording.knows_cluster:
        as_recorded = [each.resized(asked[0].env.num_executors) for each in as_recorded]
    players = {
        name: Player(given, request.seed)
        for name, given in (named or {_name_of_own(asked): AS_LOGGED}).items()
    }
    for player in players.values():  # What cannot be played is refused before any work.
        check_not_inputs(outputs, player.runner(asked[0]).files_read())
        player.check_queues(recording, asked)

    replayed = Player(AS_LOGGED, request.seed).play(recording, as_recorded)
    is_same = (
        not named
        and parts is own
        and all(a.env == b.env for a, b in zip(asked, as_recorded, strict=True))
    )
    report = Report(
        recording,
        tally,
        _name_of_own(as_recorded),
        as_recorded,
        replayed,
        asked,
        {
            name: replayed if is_same else own.play(recording, asked)
            for name, own in players.items()
        },
        request.keep_arrivals,
    )
    if request.csv:
        report.write_queries(request.csv)
    if request.plot:
        _plot(report, players, request.plot)
    return report


def _name_of_own(clusters: Sequence[Cluster]) -> str:
    first, *others = {cluster.part.scheduler for cluster in clusters}
    return AS_LOGGED if others else first


def _load(request: ReplayRequest) -> "tuple[Workload, Tally | None]":
    source = request.source
    if isinstance(source, Workload) or any(map(_is_workload_file, source)):
        if not isinstance(source, Workload) and len(source) > 1:
            raise ValueError("replay a workload file by itself, without other files")
        if request.pools or request.max_jobs != defaults.IMPORTED_JOBS:
            raise ValueError("--pools and --max-jobs go with logs, and not with a workload")
        return source if isinstance(source, Workload) else Workload.load(source[0]), None
    from dagpool._workloads.importing import import_jobs  # Only an import needs these libraries.

    tally = import_jobs(source, request.max_jobs, quiet=False, pools=request.pools)
    return tally.workload(), tally


def _is_workload_file(path: Path) -> bool:
    """A log is JSON too, but each of its lines names an event."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1 << 16)
    text = head.decode(json.detect_encoding(head), "replace")
    return text.lstrip().startswith("{") and '"Event"' not in text


def _plot(report: Report, players: Mapping[str, Player], path: Path) -> None:
    from dagpool._replay.plot import plot_replay  # matplotlib is slow to import.

    resized = (
        [own.resized(factor * own.env.num_executors) for own in report.asked] for factor in _SIZES
    )
    by_size = {max(own.env.num_executors for own in clusters): clusters for clusters in resized}
    curves = {
        name: {size: player.play(report.recording, own) for size, own in by_size.items()}
        for name, player in players.items()
    }
    plot_replay(report, curves, path)
