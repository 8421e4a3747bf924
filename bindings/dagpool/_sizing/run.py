"""Runs `dagpool size`: a coarse batch of candidates, and then batches around the best."""

from collections.abc import Sequence

import numpy as np

from dagpool._base.files import check_page
from dagpool._base.schema import Given
from dagpool._replay.cluster import Cluster, with_machine
from dagpool._replay.executors import doubt_about_cores, executors_of
from dagpool._replay.fidelity import Fidelity
from dagpool._replay.play import AS_LOGGED, Player
from dagpool._replay.plugins import Plugins
from dagpool._replay.recording import Recording
from dagpool._replay.run import Source, check_inputs_are_kept, load_recording
from dagpool._schedulers.resolve import by_name
from dagpool._settings.options import SizeOptions
from dagpool._sizing.candidates import first_batch, neighbours
from dagpool._sizing.report import SizeReport
from dagpool._sizing.search import Search

_REFINEMENTS = 3
_SETTABLE = ("startup_delay", "removal_delay", "warmup_delay", "machine_cores", "machines")


def run_size(
    source: Source, orders: Sequence[str], given: Given, options: SizeOptions
) -> SizeReport:
    given = with_machine(given, options)
    for key in given:
        if key.removeprefix("env.") not in _SETTABLE and not key.startswith("agent."):
            raise ValueError(f"size cannot set {key}, only env.{', env.'.join(_SETTABLE)}")
    check_page(options.html)
    check_inputs_are_kept(source, options, [options.html])
    search = _prepare(source, orders, given, options)

    low, high = search.bounds(options.max_executors)
    if "env.machine_cores" not in given:
        for own in search.clusters:
            if doubt := doubt_about_cores(own.part, own.part.most_slots + 1):
                raise ValueError(doubt)
    reason = _why_not_dynamic(search)
    search.play(first_batch(list(search.players), low, high, not reason), options.threads)
    lead_ms = max(executors_of(own.part).lead_ms for own in search.clusters)
    for _ in range(_REFINEMENTS):
        best = SizeReport(search, options, high, reason).chosen.values()
        search.play(
            (near for own in best for near in neighbours(own, low, high, lead_ms)), options.threads
        )

    report = SizeReport(search, options, high, reason)
    if options.html:
        report.write_page(options.html)
    return report


def _prepare(source: Source, orders: Sequence[str], given: Given, options: SizeOptions) -> Search:
    recording = load_recording(source, options)
    plugins = Plugins(recording, options)
    parts = recording.parts()
    as_recorded = [Cluster.of(part) for part in parts]
    _check_kinds(recording, as_recorded)
    as_logged = Player(AS_LOGGED, options.seed, recording, plugins)
    fidelity = Fidelity(recording, as_recorded, as_logged.play(as_recorded))
    if not fidelity.is_trusted.any():
        worst = fidelity.worst[0]
        raise ValueError(
            f"nothing can be sized, because a replay of {worst['name']} misses the log by "
            f"{worst['error']:+.0%}. The likely cause: {worst['likely_cause']}"
        )
    of_agent = {key: value for key, value in given.items() if key.startswith("agent.")}
    if options.keep_arrivals:
        parts = recording.parts(keep_arrivals=True)
    clusters = [Cluster.of(own, of_agent) for own in parts if fidelity.is_trusted[own.places].any()]
    named = by_name(orders) if orders else _default_orders(clusters)
    players = {name: Player(own, options.seed, recording, plugins) for name, own in named.items()}
    places = np.flatnonzero(fidelity.is_trusted)
    return Search(fidelity, clusters, places, players, given, options.target)


def _check_kinds(recording: Recording, clusters: list[Cluster]) -> None:
    def name(cluster: Cluster) -> str:
        own = cluster.part.application.name
        id = recording.logged[own].id if own in recording.logged else cluster.part.application.id
        return f"{own} ({id})" if id else own

    by_mode = {executors_of(own.part).manager == "local": own for own in clusters}
    if len(by_mode) > 1:
        local, other = name(by_mode[True]), name(by_mode[False])
        raise ValueError(f"{local} ran in local mode and {other} on a cluster: size them apart")
    if unfit := next((own for own in clusters if len(own.env.classes) > 1), None):
        raise ValueError(
            f"{name(unfit)} has resource profiles, which size cannot search: leave its log out, "
            "or replay it with env.classes"
        )


def _default_orders(clusters: list[Cluster]) -> dict[str, str]:
    """These need no more than a line of configuration. The log's own comes first."""
    logged = [own.part.application for own in clusters]
    if any(own.plugin for own in logged):
        return {AS_LOGGED: AS_LOGGED}
    names = logged[0].scheduler, "fifo", *{own.in_fair_mode for own in logged}
    if len(set(names) - {"fifo"}) > 1:  # The applications would differ in FAIR mode.
        return {AS_LOGGED: AS_LOGGED, "fifo": "fifo"}
    return {name: name for name in names}


def _why_not_dynamic(search: Search) -> str | None:
    if search.executors.manager == "local":
        return "local mode has none"
    stages = (own.part.workload._native.stages() for own in search.clusters)
    if any((own["gang"] > own["width"]).any() for own in stages):
        return "Spark refuses barrier stages under it"
    if search.startup_ms is None:
        return "the logs do not show how long an executor takes to start: give that with --startup"
    return None
