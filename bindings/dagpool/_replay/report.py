"""The results of a replay, as a table, as JSON and as CSV."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from dagpool._base.files import write_csv
from dagpool._base.text import aligned, as_text
from dagpool._evaluation.comparison import PERCENTILES
from dagpool._replay.causes import is_too_large, likely_cause
from dagpool._replay.play import WHAT_IS_KNOWN, Cluster, Prediction
from dagpool._replay.recording import Recording

if TYPE_CHECKING:
    from dagpool._workloads.importing.tally import Tally

_SHOWN = 5  # The lists of queries and applications have this many at most.
_MEAN = "mean_job_duration_s"
_SPLIT = ("driver", "waiting", "running")


@dataclass(frozen=True)
class Report:
    recording: Recording
    tally: "Tally | None"  # This is the import's, if logs were given.
    own_scheduler: str
    as_recorded: Sequence[Cluster]
    replayed: Prediction
    asked: Sequence[Cluster]
    predictions: dict[str, Prediction]
    keeps_arrivals: bool

    def _error(self, places: Any = slice(None)) -> float | None:
        recorded = self.recording.durations
        if recorded is None:
            return None
        return _change(self.replayed.duration[places], recorded[places])

    @functools.cached_property
    def _applications(self) -> list[dict[str, Any]]:
        recorded = self.recording.durations
        return [
            {
                "name": own.name,
                "id": own.id,
                "queries": len(places),
                "scheduler": own.scheduler,
                "recorded_s": None if recorded is None else _mean_s(recorded[places]),
                "replayed_s": _mean_s(self.replayed.duration[places]),
                "error": self._error(places),
                "likely_cause": likely_cause(self._error(places), own.doubts),
            }
            for own, places in self.recording.applications
        ]

    def _worst_applications(self) -> list[dict[str, Any]]:
        """Returns those with too large an error, the one that adds most to the whole first."""
        return sorted(
            (own for own in self._applications if own["likely_cause"]),
            key=lambda own: -own["queries"] * abs(own["replayed_s"] - own["recorded_s"]),
        )

    def recorded_record(self) -> dict[str, Any]:
        durations = self.recording.durations
        if durations is None:
            return {_MEAN: None, "percentiles_s": None, "slot_hours": None}
        arrivals, ends = self.recording.arrivals, self.recording.arrivals + durations
        slot_hours = sum(
            own.slot_hours(float(ends[own.part.places].max() - arrivals[own.part.places[0]]))
            for own in self.as_recorded
        )
        return {**_distribution(durations), "slot_hours": slot_hours}

    def _predicted_record(self, own: Prediction) -> dict[str, Any]:
        recorded = self.recording.durations
        waited_most = [
            {
                "query": self.recording.names[at],
                "application": self.recording.application_of(at),
                "arrival_s": own.arrival[at] / 1000,
                "recorded_s": None if recorded is None else recorded[at] / 1000,
                "duration_s": own.duration[at] / 1000,
                **{f"{key}_s": getattr(own, key)[at] / 1000 for key in _SPLIT},
            }
            for at in np.argsort(-own.waiting, kind="stable")[:_SHOWN]
            if own.waiting[at] > 0
        ]
        return {
            **_distribution(own.duration),
            "change": _change(own.duration, self.replayed.duration),
            **{f"{key}_s": _mean_s(getattr(own, key)) for key in _SPLIT},
            "slot_hours": own.slot_hours,
            "waited_most": waited_most,
        }

    def to_json(self) -> dict[str, Any]:
        worst = self._worst_applications()
        has_cause = worst and is_too_large(self._error())
        return {
            "queries": len(self.recording.names),
            "recorded": self.recorded_record(),
            "replay": {
                "scheduler": self.own_scheduler,
                _MEAN: _mean_s(self.replayed.duration),
                "error": self._error(),
                "likely_cause": worst[0]["likely_cause"] if has_cause else None,
            },
            "schedulers": {
                name: self._predicted_record(own) for name, own in self.predictions.items()
            },
            "applications": self._applications,
            "import": self.tally.to_json() if self.tally else None,
        }

    def to_text(self) -> str:
        own = self.to_json()
        paragraphs = [self._fidelity(own), self._table(own), self._waited_most(own)]
        paragraphs.append(self.tally.losses(for_replay=True) if self.tally else [])
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def _fidelity(self, own: dict[str, Any]) -> list[str]:
        count, replay = len(self._applications), own["replay"]
        whose = f" of {count:,} applications" if count > 1 else ""
        lines = [f"{_queries(own['queries'])}{whose} ran {describe(self.as_recorded)}."]
        if replay["error"] is None:
            return [
                *lines,
                "The replay's error is unknown, because the workload has no recorded durations. "
                "A new import of its logs has them.",
            ]
        lines.append(
            f"The mean duration was {own['recorded'][_MEAN]:,.2f} s. A replay under "
            f"{replay['scheduler']} gives {replay[_MEAN]:,.2f} s, "
            f"an error of {replay['error']:+.1%}."
        )
        worst = self._worst_applications()
        if count == 1 and worst:
            return [*lines, f"That is over 10%. The likely cause: {worst[0]['likely_cause']}."]
        for each in worst[:_SHOWN]:
            name = each["name"] + f" ({each['id']})" * bool(each["id"])
            lines.append(
                f"{name} has an error of {each['error']:+.1%}. "
                f"The likely cause: {each['likely_cause']}."
            )
        more = len(worst) - _SHOWN
        return lines + [f"{more:,} more applications have errors over 10%."] * (more > 0)

    def _conditions(self) -> str:
        asked, usual = self.asked[0].env, self.as_recorded[0].env
        keys = (*WHAT_IS_KNOWN, "max_wait")
        changed = [key for key in keys if getattr(asked, key) != getattr(usual, key)]
        shared = ", shared by all applications" * (len(self.asked) < len(self.as_recorded))
        return shared + "".join(f", {key}={getattr(asked, key)}" for key in changed)

    def _table(self, own: dict[str, Any]) -> list[str]:
        ranks = [f"p{rank}" for rank in PERCENTILES]
        rows = [["", "mean", "against the replay", *ranks, *_SPLIT, "slot-hours"]]
        recorded = [("recorded", own["recorded"])] if own["recorded"][_MEAN] is not None else []
        for name, record in [*recorded, *own["schedulers"].items()]:
            rows.append(
                [
                    name,
                    _seconds(record[_MEAN]),
                    format(record["change"], "+.1%") if "change" in record else "",
                    *map(_seconds, record["percentiles_s"].values()),
                    *(_seconds(record.get(f"{key}_s")) for key in _SPLIT),
                    np.format_float_positional(record["slot_hours"], 3, fractional=False, trim="-"),
                ]
            )
        lines = [f"Predicted seconds {describe(self.asked)}{self._conditions()}:", *aligned(rows)]
        varied, varies = (
            any(each.has_changing_slots for each in clusters)
            for clusters in (self.as_recorded, self.asked)
        )
        if varied and not varies and not self.asked[0].env.fixed_slots:
            lines.append(
                "These slots are there throughout, whereas the log's executors came and went. "
                "To see what that alone changes, replay with only env.fixed_slots=true."
            )
        if not self.keeps_arrivals and (count := self.recording.num_followers):
            lines.append(
                f"A caller seems to have sent {_queries(count)} right after another had ended. "
                "Such a query moves with that end, unless you give --keep-arrivals."
            )
        return lines

    def _waited_most(self, own: dict[str, Any]) -> list[str]:
        name, record = next(iter(own["schedulers"].items()))
        if not record["waited_most"]:
            return [f"Under {name}, no query waits for slots that it lacks."]
        rows = [["query", "application", "recorded", "predicted", *_SPLIT]]
        for query, application, _arrival, *times in map(dict.values, record["waited_most"]):
            rows.append([query, application, *map(_seconds, times)])
        return [f"These queries wait most under {name}:", *aligned(rows)]

    def write_queries(self, path: Path) -> None:
        header = ["scheduler", "application", "query", "recorded_arrival_ms", "recorded_ms"]
        header += ["arrival_ms", "duration_ms", *(f"{key}_ms" for key in _SPLIT)]
        write_csv(path, header, self._query_rows())

    def _query_rows(self) -> Iterator[list[object]]:
        recording = self.recording
        for name, own in self.predictions.items():
            times = np.column_stack(
                [own.arrival, own.duration, own.driver, own.waiting, own.running]
            )
            for application, places in recording.applications:
                for at in places.tolist():
                    texts = name, application.id or application.name, recording.names[at]
                    recorded = "" if recording.durations is None else recording.durations[at]
                    predicted = (round(time) for time in times[at].tolist())
                    yield [*map(as_text, texts), recording.arrivals[at], recorded, *predicted]


def _mean_s(durations: npt.NDArray[Any]) -> float:
    return float(durations.mean()) / 1000


def _change(new: npt.NDArray[Any], old: npt.NDArray[Any]) -> float:
    """Compares two means. Times are whole ms, so one under 1 counts as 1."""
    return float((new.mean() - old.mean()) / max(old.mean(), 1))


def _distribution(durations: npt.NDArray[Any]) -> dict[str, Any]:
    percentiles = {str(rank): float(np.percentile(durations, rank)) / 1000 for rank in PERCENTILES}
    return {_MEAN: _mean_s(durations), "percentiles_s": percentiles}


def _queries(count: int) -> str:
    return "1 query" if count == 1 else f"{count:,} queries"


def _seconds(value: float | None) -> str:
    return "" if value is None else f"{value:,.2f}"


def describe(clusters: Sequence[Cluster]) -> str:
    sizes = [cluster.env.num_executors for cluster in clusters]
    low, high = min(sizes), max(sizes)
    up_to = "up to " * any(cluster.has_changing_slots for cluster in clusters)
    if len(sizes) == 1:
        return f"on {up_to}{high:,} slot(s)"
    each = f"{low:,} to {high:,}" if low < high else f"{up_to}{high:,}"
    return f"on each application's own {each} slot(s)"
