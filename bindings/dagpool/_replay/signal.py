"""What a log's work has emitted or cost by a signal, and what waiting would have saved."""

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
from dagpool._replay.play import Player
from dagpool._replay.recording import Recording
from dagpool._schedulers.spec import Wrapper
from dagpool._settings.env import EnvSettings
from dagpool._signals.series import HOUR, date_text

_LIMITS = (HOUR, 4 * HOUR, 12 * HOUR, 24 * HOUR)
_RULE = Wrapper("threshold", {"level": 0.2, "share": 0, "hours": 48})
_MOST_LOOKS = 1e9  # Each round shows the rule all the queries that wait.
_AS_IT_RAN = "as it ran"


def is_of_signal(key: str) -> bool:
    return "signal" in key or key in ("env.watts", "env.wait_limit", "env.forecast_error")


class _LeftOut(Exception):
    """Says why a row cannot be worked out."""


@dataclass(frozen=True)
class _Row:
    cost: float
    mean_ms: float
    longest_ms: float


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

    def play_as_recorded(self, player: Player, clusters: Sequence[Cluster]) -> None:
        self._unit = self._env_of(clusters[0]).signal_unit
        try:
            self._rows[_AS_IT_RAN] = self._play(player, clusters)
        except _LeftOut as error:
            raise ValueError(
                f"the log cannot be replayed with this signal, because {error}"
            ) from None

    def play_waiting(self, player: Player, clusters: Sequence[Cluster]) -> None:
        for limit in _LIMITS if self._env.wait_limit is None else [self._env.wait_limit]:
            self.add(f"waiting up to {limit / HOUR:g} h", player, clusters, limit)
        self._notes.append(
            f"Waiting is the log's own order under {_RULE.text()}, with all its slots there "
            f"throughout and {'an erring' if self._env.forecast_error else 'a perfect'} forecast."
        )

    def add(
        self, name: str, player: Player, clusters: Sequence[Cluster], limit: int | None = None
    ) -> None:
        """With a `limit`, the player is wrapped in the rule that waits."""
        try:
            self._rows[name] = self._play(player, clusters, limit)
        except _LeftOut as error:
            self._notes.append(f"The row {name!r} is left out, because {error}.")

    def _env_of(self, cluster: Cluster) -> EnvSettings:
        return schema.replace(cluster.env, self._given, "env.")

    def _play(self, player: Player, clusters: Sequence[Cluster], limit: int | None = None) -> _Row:
        cost, durations, pool = 0.0, [], _core.ThreadPool(1)
        for cluster in clusters:
            spec, env = player.spec(cluster), self._env_of(cluster)
            arrivals = self._recording.arrivals[cluster.part.places] - self._recording.arrivals[0]
            if limit is not None:
                spec, env = replace(spec, wrapper=_RULE), replace(env, wait_limit=limit)
            if spec.needs_signal:
                env = replace(env, fixed_slots=True)  # The recorded ones would have gone by then.
                _check_queue(arrivals, 48 * HOUR if env.wait_limit is None else env.wait_limit)
            self._check_covers(arrivals[-1] + (limit or 0))
            start = self._start + round(arrivals[0] * env.signal_speed)
            env = replace(env, signal_start=np.datetime_as_string(np.datetime64(start, "ms")) + "Z")
            outcomes, jobs = Episodes(env, cluster.part.workload._native, 1, self._seed, pool).play(
                spec
            )
            self._check_covers(arrivals[0] + jobs["completion"].max())
            cost += float(outcomes["signal_cost"][0]) * env.signal_unit.factor
            durations.append(jobs["completion"] - jobs["arrival"])
        joined = np.concatenate(durations)
        return _Row(cost, float(joined.mean()), float(joined.max()))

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
                    f"{own['saved_share']:.1%}" if shows_share else "",
                    *times,
                ]
            )
        hint = ["For energy or emissions, set env.watts to what a busy slot draws."]
        return [
            f"The signal is {self._series.describe()}.",
            f"The log starts at {date_text(self._start)}, and only busy slots count:",
            *aligned(rows),
            *self._notes,
            *hint * ("executor" in self._unit.name),
        ]


def _check_queue(arrivals: Any, limit: int) -> None:
    waiting = np.arange(len(arrivals)) - arrivals.searchsorted(arrivals - limit)
    if waiting.sum() > _MOST_LOOKS:
        raise _LeftOut(f"up to {waiting.max():,} queries would wait at once: lower --max-jobs")
