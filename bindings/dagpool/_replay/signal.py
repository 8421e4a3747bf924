"""What a log's work has emitted or cost by a signal, and what waiting would have saved."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dagpool import _core
from dagpool._base import schema
from dagpool._base.text import aligned
from dagpool._evaluation.episodes import Episodes
from dagpool._evaluation.outcomes import amount_text
from dagpool._replay.cluster import Cluster
from dagpool._replay.play import Player, Way
from dagpool._replay.recording import Recording
from dagpool._schedulers.spec import Wrapper
from dagpool._settings.env import EnvSettings
from dagpool._signals.series import HOUR, date_text

_LIMITS = (HOUR, 4 * HOUR, 12 * HOUR, 24 * HOUR)
# The first waits for the very best hour, which a long log cannot all fit into.
_RULES = [Wrapper("threshold", {"level": level, "share": 0, "hours": 48}) for level in (0, 0.25)]
_MOST_LOOKS = 1e9  # Each round shows the rule all the queries that wait.
_AS_IT_RAN = "as it ran"


def is_of_signal(key: str) -> bool:
    return "signal" in key or key in (
        "env.watts",
        "env.price",
        "env.wait_limit",
        "env.forecast_error",
    )


class _LeftOut(Exception):
    """Says why a row cannot be worked out."""


@dataclass(frozen=True)
class _Row:
    costs: dict[str, float]  # Each application has one.
    mean_ms: float
    longest_ms: float

    @property
    def cost(self) -> float:
        return sum(self.costs.values())


class SignalReplay:
    def __init__(self, recording: Recording, given: schema.Given, seed: int) -> None:
        """`given` has the settings of the signal. One that does not cover the log is refused."""
        self._recording, self._given, self._seed = recording, given, seed
        self._env = env = schema.replace(EnvSettings(), given, "env.")
        if (series := env.series()) is None:
            raise ValueError(f"{next(iter(given))} needs --signal")
        self._series = series
        self._start = self._find_start()
        self._rows: dict[str, _Row] = {}
        self._notes: list[str] = []

    def _find_start(self) -> int:
        """Returns the ms since 1970 at which the first query arrives."""
        hint = "To move the log in time, set env.signal_start to a date in the signal"
        if (start := self._env.signal_source.instant(self._env.signal_start)) is None:
            if not self._recording.imported:
                raise ValueError(
                    "a workload has no dates: replay its logs, or set env.signal_start"
                )
            if not self._series.knows_zone:
                raise ValueError(
                    f"the times in {self._series.name} have no zone: set env.signal_zone"
                )
            start = self._recording.imported.jobs()[0].arrival
        try:
            self._series.place_of(start)
        except ValueError as error:
            raise ValueError(f"the log's start at {error}. {hint}") from None
        return start

    def play_as_recorded(
        self, player: Player, clusters: Sequence[Cluster], asked: Sequence[Cluster]
    ) -> None:
        clusters = [_with_draws_of(asked[0].env, own) for own in clusters]
        self._unit = self._env_of(clusters[0]).signal_unit
        try:
            self._rows[_AS_IT_RAN] = self._play(player, clusters)
        except _LeftOut as error:
            raise ValueError(
                f"the log cannot be replayed with this signal, because {error}"
            ) from None
        end = (
            self._start
            + (self._recording.arrivals[-1] + self._rows[_AS_IT_RAN].longest_ms)
            * self._env.signal_speed
        )
        if gaps := self._series.gaps(self._start, end):
            held = date_text(self._series.times[gaps[0][0]])
            self._notes.append(
                f"The log meets {len(gaps)} gap(s) of the signal. "
                f"The value of {held} fills the first."
            )

    def play_named(self, players: Mapping[str, Player], clusters: Sequence[Cluster]) -> None:
        for name, player in players.items():
            with self._unless_left_out(name):
                self._rows[name] = self._play(player, clusters)
        if any(
            own.way(clusters[0]) is not Way.SPARK or own.spec(clusters[0]).needs_signal
            for own in players.values()
        ):
            self._notes.append(
                "These schedulers play without the plug-in and its history. Those that wait are "
                "not in --csv or --plot."
            )

    def play_waiting(self, player: Player, clusters: Sequence[Cluster]) -> None:
        """Each row has the best of the rules, within its own limit or a shorter one."""
        # The recorded slots would have gone by then.
        if any(own.has_changing_slots and not own.env.dynamic_allocation for own in clusters):
            clusters = [replace(own, env=replace(own.env, fixed_slots=True)) for own in clusters]
            with self._unless_left_out(name := "with all slots throughout"):
                self._rows[name] = self._play(player, clusters)
        played: list[_Row] = []
        for limit in _LIMITS if self._env.wait_limit is None else [self._env.wait_limit]:
            length = f"{limit / HOUR:g} h" if limit >= HOUR else f"{limit / 1000:g} s"
            with self._unless_left_out(name := f"waiting up to {length}"):
                played += [self._play(player, clusters, rule, limit) for rule in _RULES]
                self._rows[name] = min(played, key=lambda own: own.cost)
        self._notes.append(
            "Waiting is the log's own order under the better of threshold:level=0 and 0.25, with "
            f"{'an erring' if self._env.forecast_error else 'a perfect'} forecast."
        )

    @contextlib.contextmanager
    def _unless_left_out(self, name: str) -> Iterator[None]:
        try:
            yield
        except _LeftOut as error:
            self._notes.append(f"The row {name!r} is left out, because {error}.")

    def _env_of(self, cluster: Cluster) -> EnvSettings:
        return schema.replace(cluster.env, self._given, "env.")

    def _play(
        self,
        player: Player,
        clusters: Sequence[Cluster],
        rule: Wrapper | None = None,
        limit: int = 0,
    ) -> _Row:
        costs, durations, pool = {}, [], _core.ThreadPool(1)
        for cluster in clusters:
            spec, env = player.spec(cluster), self._env_of(cluster)
            arrivals = self._recording.arrivals[cluster.part.places] - self._recording.arrivals[0]
            if rule:
                spec, env = replace(spec, wrapper=rule), replace(env, wait_limit=limit)
            if spec.needs_signal:
                env = replace(env, fixed_slots=True)  # The recorded ones would have gone by then.
                _check_queue(arrivals, 48 * HOUR if env.wait_limit is None else env.wait_limit)
            self._check_covers(arrivals[-1] + limit)
            start = self._start + round(arrivals[0] * env.signal_speed)
            env = replace(env, signal_start=np.datetime_as_string(np.datetime64(start, "ms")) + "Z")
            outcomes, jobs = Episodes(env, cluster.part.workload._native, 1, self._seed, pool).play(
                spec
            )
            self._check_covers(arrivals[0] + jobs["completion"].max())
            costs[cluster.part.application.name] = (
                float(outcomes["signal_cost"][0]) * env.signal_unit.factor
            )
            durations.append(jobs["completion"] - jobs["arrival"])
        joined = np.concatenate(durations)
        return _Row(costs, float(joined.mean()), float(joined.max()))

    def _check_covers(self, ms: float) -> None:
        end = self._start + ms * self._env.signal_speed
        if self._series.rows is not None and end > self._series.end:
            raise _LeftOut(
                f"it needs the signal until {date_text(end)}, and that ends at "
                f"{date_text(self._series.end)}"
            )

    def _records(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        before = self._rows[_AS_IT_RAN].cost
        for name, own in self._rows.items():
            yield (
                name,
                {
                    "cost": own.cost,
                    "applications": own.costs,
                    "saved": before - own.cost,
                    "saved_share": (before - own.cost) / abs(before) if before else None,
                    "mean_job_duration_s": own.mean_ms / 1000,
                    "longest_s": own.longest_ms / 1000,
                },
            )

    def to_json(self) -> dict[str, Any]:
        about = {
            "name": self._series.name,
            "unit": self._unit.name,
            "start": date_text(self._start),
        }
        return {**about, "rows": dict(self._records()), "notes": self._notes}

    def lines(self) -> list[str]:
        rows = [["", f"cost ({self._unit.name})", "saved", "mean duration (s)", "longest (s)"]]
        for name, own in self._records():
            shows_share = name != _AS_IT_RAN and own["saved_share"] is not None
            times = (f"{own[key]:,.1f}" for key in ("mean_job_duration_s", "longest_s"))
            rows.append(
                [
                    name,
                    amount_text(own["cost"]),
                    f"{round(own['saved_share'], 3) + 0:.1%}" if shows_share else "",
                    *times,
                ]
            )
        hint = [
            "For a signal per kWh, set env.watts to what a busy slot draws. For an instance's "
            "price, set env.price to a slot's share."
        ]
        return [
            f"The signal is {self._series.describe()}.",
            f"The log starts at {date_text(self._start)}, and only busy slots count:",
            *aligned(rows),
            *self._notes,
            *hint * ("executor" in self._unit.name),
        ]


def _with_draws_of(asked: EnvSettings, recorded: Cluster) -> Cluster:
    """Gives the recorded classes the user's watts or prices, so that all rows have one unit."""
    draws = {
        own["name"].lower(): {key: own[key] for key in own.keys() & {"watts", "price"}}
        for own in asked.classes
    }
    if not any(draws.values()):
        return recorded
    classes = recorded.env.classes
    if not classes or any(own["name"].lower() not in draws for own in classes):
        raise ValueError(
            "the log's slots are not of these classes: set env.watts or env.price instead of theirs"
        )
    classes = tuple(own | draws[own["name"].lower()] for own in classes)
    return replace(recorded, env=replace(recorded.env, classes=classes))


def _check_queue(arrivals: Any, limit: int) -> None:
    waiting = np.arange(len(arrivals)) - arrivals.searchsorted(arrivals - limit)
    if waiting.sum() > _MOST_LOOKS:
        raise _LeftOut(f"up to {waiting.max():,} queries would wait at once: lower --max-jobs")
