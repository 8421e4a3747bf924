"""The results of a replay, as a table, as JSON and as CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool._base.files import write_csv
from dagpool._base.text import aligned, as_text
from dagpool._evaluation.comparison import PERCENTILES
from dagpool._replay.causes import is_too_large
from dagpool._replay.cluster import WHAT_IS_KNOWN, Cluster
from dagpool._replay.fidelity import Fidelity, change, mean_s
from dagpool._replay.play import Prediction, Way
from dagpool._replay.recording import Integers, Recording
from dagpool._workloads.importing.tally import Tally

_SHOWN = 5  # The lists of queries and applications have this many at most.
_MEAN = "mean_job_duration_s"
_SPLIT = ("driver", "waiting", "running")
CSV_HEADER = ["scheduler", "application", "query", "recorded_arrival_ms", "recorded_ms"]
CSV_HEADER += ["arrival_ms", "duration_ms", *(f"{key}_ms" for key in _SPLIT)]
_WAYS = {
    Way.PLUGIN: "As the plug-in would run, {}, learning queries as they end, inside each pool",
    Way.DRIVER: "Not as the plug-in would run, but learning nothing, and across pools",
    Way.BOUND: "A bound, not a prediction, because no driver knows these true sizes",
}


@dataclass(frozen=True)
class Conditions:
    shares_slots: bool
    keeps_arrivals: bool
    keeps_names: bool
    has_history: set[bool]  # The applications may differ in that.
    is_foreknown: bool  # The history holds some of the very runs that are replayed.


@dataclass(frozen=True)
class Report:
    fidelity: Fidelity
    tally: Tally | None  # This is the import's, if logs were given.
    asked: Sequence[Cluster]
    places: Integers  # The predictions are about these queries.
    predictions: dict[str, Prediction]
    conditions: Conditions

    @property
    def recording(self) -> Recording:
        return self.fidelity.recording

    def recorded_record(self, places: Integers | None = None) -> dict[str, Any]:
        durations = self.recording.durations
        if durations is None:
            return {_MEAN: None, "percentiles_s": None, "slot_hours": None}
        arrivals, ends = self.recording.arrivals, self.recording.arrivals + durations
        is_meant = np.full(len(durations), places is None)
        is_meant[[] if places is None else places] = True
        slot_hours = sum(
            own.slot_hours(float(ends[own.part.places].max() - arrivals[own.part.places[0]]))
            for own in self.fidelity.clusters
            if is_meant[own.part.places].any()
        )
        return {**_distribution(durations[is_meant]), "slot_hours": slot_hours}

    def _way_of(self, own: Prediction) -> Way:
        """Of those in which its applications were played, this is the least to be relied on."""
        way = next(each for each in reversed(Way) if each in own.ways)
        is_told = self.conditions.is_foreknown and own is not self.fidelity.replayed
        return Way.BOUND if way is Way.PLUGIN and is_told else way

    def _most_waiting(self, own: Prediction) -> list[int]:
        ranked = self.places[np.argsort(-own.waiting[self.places], kind="stable")]
        return [at for at in ranked[:_SHOWN].tolist() if own.waiting[at] > 0]

    def _predicted_record(self, own: Prediction) -> dict[str, Any]:
        recorded, places = self.recording.durations, self.places
        waited_most = [
            {
                "query": self.recording.names[at],
                "application": (application := self.recording.application_of(at)).id
                or application.name,
                "arrival_s": own.arrival[at] / 1000,
                "recorded_s": None if recorded is None else recorded[at] / 1000,
                "duration_s": own.duration[at] / 1000,
                **{f"{key}_s": getattr(own, key)[at] / 1000 for key in _SPLIT},
            }
            for at in self._most_waiting(own)
        ]
        return {
            **_distribution(own.duration[places]),
            "change": change(own.duration[places], self.fidelity.replayed.duration[places]),
            "played_as": self._way_of(own).value,
            **{f"{key}_s": mean_s(getattr(own, key)[places]) for key in _SPLIT},
            "slot_hours": own.slot_hours,
            "waited_most": waited_most,
        }

    def to_json(self) -> dict[str, Any]:
        fidelity = self.fidelity
        worst = fidelity.worst_applications()
        has_cause = worst and is_too_large(fidelity.error())
        return {
            "queries": len(self.recording.names),
            "predicted_queries": len(self.places),
            "recorded": self.recorded_record(),
            "replay": {
                "scheduler": fidelity.scheduler,
                _MEAN: mean_s(fidelity.replayed.duration),
                "error": fidelity.error(),
                "likely_cause": worst[0]["likely_cause"] if has_cause else None,
            },
            "schedulers": {
                name: self._predicted_record(own) for name, own in self.predictions.items()
            },
            "applications": fidelity.applications,
            "import": self.tally.to_json(self.conditions.keeps_names) if self.tally else None,
        }

    def _id_of(self, name: str) -> str | None:
        """The terminal is the operator's own, so it shows the ids that files leave out."""
        logged = self.tally.applications().get(name) if self.tally else None
        return logged.id if logged else None

    def to_text(self) -> str:
        own = self.to_json()
        paragraphs = [self._fidelity(own)]
        if self.predictions:
            paragraphs += self._table(own), self._waited_most(own)
        else:
            paragraphs.append(
                ["Nothing is predicted or ranked, because the replay misses the log."]
            )
        paragraphs.append(self.tally.losses(for_replay=True) if self.tally else [])
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    def _fidelity(self, own: dict[str, Any]) -> list[str]:
        count, replay = len(self.fidelity.applications), own["replay"]
        whose = f" of {count:,} applications" if count > 1 else ""
        lines = [f"{_queries(own['queries'])}{whose} ran {describe(self.fidelity.clusters)}."]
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
        worst = self.fidelity.worst_applications()
        if count == 1 and worst:
            return [*lines, f"That is over 10%. The likely cause: {worst[0]['likely_cause']}."]
        for each in worst[:_SHOWN]:
            id = each["id"] or self._id_of(each["name"])
            name = each["name"] + f" ({id})" * bool(id)
            lines.append(
                f"{name} has an error of {each['error']:+.1%}. "
                f"The likely cause: {each['likely_cause']}."
            )
        more = len(worst) - _SHOWN
        return lines + [f"{more:,} more applications have errors over 10%."] * (more > 0)

    def _conditions(self) -> str:
        asked, usual = self.asked[0].env, self.fidelity.clusters[0].env
        keys = (*WHAT_IS_KNOWN, "max_wait")
        changed = [key for key in keys if getattr(asked, key) != getattr(usual, key)]
        shared = ", shared by all applications" * (
            self.conditions.shares_slots and len(self.fidelity.clusters) > 1
        )
        return shared + "".join(f", {key}={getattr(asked, key)}" for key in changed)

    def _table(self, own: dict[str, Any]) -> list[str]:
        ranks = [f"p{rank}" for rank in PERCENTILES]
        rows = [["", "mean", "against the replay", *ranks, *_SPLIT, "slot-hours"]]
        recorded = (
            [("recorded", self.recorded_record(self.places))]
            if own["recorded"][_MEAN] is not None
            else []
        )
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
        is_untrusted = not self.fidelity.is_trusted()[self.places].all()
        what = "Replayed" if is_untrusted else "Predicted"
        lines = [f"{what} seconds {describe(self.asked)}{self._conditions()}:", *aligned(rows)]
        if (left_out := own["queries"] - len(self.places)) > 0:
            lines.append(
                f"This leaves out {_queries(left_out)} of the applications whose error is over 10%."
            )
        start = "from its history" if True in self.conditions.has_history else "without a history"
        start += " where it had one" * (len(self.conditions.has_history) > 1)
        for way, text in _WAYS.items():
            if names := [
                name for name, each in self.predictions.items() if self._way_of(each) is way
            ]:
                lines.append(f"{text.format(start)}: {', '.join(names)}.")
        if self.conditions.is_foreknown:
            lines.append(
                "--history holds queries of these very logs. For a prediction, give earlier ones."
            )
        if any("plugin" in each.part.application.doubts for each in self.asked):
            lines.append(
                "The folder of the plug-in that ran is gone or has changed, so its history is left "
                "out. Name it with --plugin."
            )
        varied, varies = (
            any(each.has_changing_slots for each in clusters)
            for clusters in (self.fidelity.clusters, self.asked)
        )
        if varied and not varies and not self.asked[0].env.fixed_slots:
            lines.append(
                "These slots are there throughout, whereas the log's executors came and went. "
                "To see what that alone changes, replay with only env.fixed_slots=true."
            )
        if not self.conditions.keeps_arrivals and (count := self.recording.num_followers):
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
            rows.append([query, self._id_of(application) or application, *map(_seconds, times)])
        return [f"These queries wait most under {name}:", *aligned(rows)]

    def write_queries(self, path: Path) -> None:
        write_csv(path, CSV_HEADER, self._query_rows())

    def _query_rows(self) -> Iterator[list[object]]:
        recording = self.recording
        is_predicted = np.zeros(len(recording.names), bool)
        is_predicted[self.places] = True
        for name, own in self.predictions.items():
            times = np.column_stack(
                [own.arrival, own.duration, own.driver, own.waiting, own.running]
            )
            for application, places in recording.applications:
                for at in places[is_predicted[places]].tolist():
                    texts = name, application.id or application.name, recording.names[at]
                    recorded = "" if recording.durations is None else recording.durations[at]
                    predicted = (round(time) for time in times[at].tolist())
                    yield [*map(as_text, texts), recording.arrivals[at], recorded, *predicted]


def _distribution(durations: npt.NDArray[Any]) -> dict[str, Any]:
    percentiles = {str(rank): float(np.percentile(durations, rank)) / 1000 for rank in PERCENTILES}
    return {_MEAN: mean_s(durations), "percentiles_s": percentiles}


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
