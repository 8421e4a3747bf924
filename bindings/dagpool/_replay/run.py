"""Runs a replay: first as the queries ran, to measure its error, and then as the user asks."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dagpool._base.files import (
    check_not_inputs,
    check_outputs,
    check_page,
    check_replaceable_csv,
    write_csv,
)
from dagpool._base.schema import Given
from dagpool._replay.cluster import Cluster, with_machine
from dagpool._replay.executors import doubt_about_cores
from dagpool._replay.fidelity import Fidelity
from dagpool._replay.play import AS_LOGGED, Player, name_as_logged
from dagpool._replay.plugins import Plugins
from dagpool._replay.recording import Recording
from dagpool._replay.report import CSV_HEADER, Report
from dagpool._replay.signal import SignalReplay, is_of_signal
from dagpool._schedulers.resolve import by_name
from dagpool._settings import defaults
from dagpool._settings.options import ReplayOptions, WhatIfOptions
from dagpool._signals.find import signal_path
from dagpool._workloads.file import Workload
from dagpool._workloads.importing import import_jobs

Source = Workload | Sequence[Path]


def run_replay(
    source: Source,
    schedulers: Sequence[Any] | Mapping[str, Any],
    given: Given,
    options: ReplayOptions,
) -> Report:
    check_outputs(options.csv, options.plot)
    check_page(options.html)
    check_inputs_are_kept(source, options, [options.csv, options.plot, options.html])
    if options.csv:
        check_replaceable_csv(options.csv, CSV_HEADER)
    given = with_machine(given, options)
    named = by_name(schedulers) if schedulers else {}
    of_signal = {key: value for key, value in given.items() if is_of_signal(key)}
    given = {key: value for key, value in given.items() if key not in of_signal}
    if path := signal_path(of_signal.get("env.signal")):
        check_not_inputs([options.csv, options.plot], [path])
    recording = load_recording(source, options, options.share)
    signal = SignalReplay(recording, of_signal, options.seed) if of_signal else None
    plugins = Plugins(recording, options)

    own = parts = recording.parts()
    if options.share or options.keep_arrivals:
        parts = recording.parts(share=options.share, keep_arrivals=options.keep_arrivals)
    asked = [Cluster.of(part, given, options.conf) for part in parts]
    for each in asked if "env.machine_cores" not in given else ():
        if doubt := doubt_about_cores(each.part, each.env.num_executors):
            raise ValueError(doubt)
    as_recorded = [Cluster.of(part) for part in own]
    if not recording.knows_cluster:
        as_recorded = [each.resized(asked[0].env.num_executors) for each in as_recorded]
    players = {
        name: Player(scheduler, options.seed, recording, plugins)
        for name, scheduler in (named or {name_as_logged(asked): AS_LOGGED}).items()
    }
    for name, player in players.items():  # What cannot be played is refused before any work.
        check_not_inputs([options.csv, options.plot], player.spec(asked[0]).files_read())
        if player.spec(asked[0]).needs_signal and not signal:
            raise ValueError(f"{name} needs --signal")
        for cluster in asked:
            player.way(cluster)

    as_logged = Player(AS_LOGGED, options.seed, recording, plugins)
    if signal:
        signal.play_as_recorded(as_logged, as_recorded, asked)
        signal.play_named(players if named or asked != as_recorded else {}, asked)
        signal.play_waiting(as_logged, asked)
        # Those that wait stand in the signal's table alone.
        players = {
            name: own for name, own in players.items() if not own.spec(asked[0]).needs_signal
        }
        players = players or {name_as_logged(asked): as_logged}

    replayed = as_logged.play(as_recorded)
    fidelity = Fidelity(recording, as_recorded, replayed)
    if not named and asked == as_recorded:
        places, predictions = np.arange(len(recording.names)), dict.fromkeys(players, replayed)
    else:
        places = np.flatnonzero(fidelity.is_trusted)
        asked = [each for each in asked if fidelity.is_trusted[each.part.places].any()]
        predictions = {name: player.play(asked) for name, player in players.items() if asked}
    report = Report(fidelity, plugins, asked, places, predictions, options, signal)
    if options.csv:
        write_csv(options.csv, CSV_HEADER, report.query_rows())
    if options.plot:
        from dagpool._replay.plot import plot_replay  # matplotlib is slow to import.

        plot_replay(report, list(players.values()), options.plot)
    if options.html:
        from dagpool._replay.plot import write_replay_page

        write_replay_page(report, list(players.values()), options.html)
    return report


def check_inputs_are_kept(
    source: Source, options: WhatIfOptions, outputs: list[Path | None]
) -> None:
    logs = [] if isinstance(source, Workload) else source
    paths = filter(None, [*logs, *options.history, options.pools])
    inputs = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    check_not_inputs(outputs, inputs)


def load_recording(source: Source, options: WhatIfOptions, shares_slots: bool = False) -> Recording:
    pools, max_jobs = options.pools, options.max_jobs
    if not (isinstance(source, Workload) or any(map(_is_workload_file, source))):
        logs = import_jobs(
            source, max_jobs, quiet=False, pools=pools, keep_names=options.keep_names
        )
        return Recording(logs.workload(shares_slots), logs)
    if not isinstance(source, Workload) and len(source) > 1:
        raise ValueError("replay a workload file by itself, without other files")
    if pools or max_jobs != defaults.IMPORTED_JOBS:
        raise ValueError("--pools and --max-jobs go with logs, and not with a workload")
    return Recording(source if isinstance(source, Workload) else Workload.load(source[0]), None)


def _is_workload_file(path: Path) -> bool:
    """A log is JSON too, but each of its lines names an event."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(1 << 16)
    text = head.decode(json.detect_encoding(head), "replace")
    return text.lstrip().startswith("{") and '"Event"' not in text
