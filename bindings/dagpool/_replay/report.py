"""The results of a replay, as a table, as JSON and as CSV."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.spark_conf import SHUFFLE_TIMEOUT
from dagpool._base.text import aligned, as_text
from dagpool._evaluation.comparison import PERCENTILES
from dagpool._replay.cluster import WHAT_IS_KNOWN, Cluster
from dagpool._replay.fidelity import Fidelity, change, mean_s
from dagpool._replay.play import Prediction, Way
from dagpool._replay.plugins import Plugins
from dagpool._replay.recording import Integers, Recording
from dagpool._replay.signal import SignalReplay
from dagpool._settings.options import ReplayOptions

Ids = dict[str, str | None]  # The keys are the names of applications.

_SHOWN = 5  # The lists of queries and applications have this many at most.
_MEAN = "mean_job_duration_s"
_SPLIT = ("driver", "waiting", "running")
CSV_HEADER = ["scheduler", "application", "query", "recorded_arrival_ms", "recorded_ms"]
CSV_HEADER += ["arrival_ms", "duration_ms", *(f"{key}_ms" for key in _SPLIT)]
_NO_PREDICTION = "Nothing is predicted or ranked, because the replay misses the log."
_WAYS = {
    Way.PLUGIN: "As the plug-in would run, {}, learning queries as they end, keeping pools' shares",
    Way.DRIVER: "Not as the plug-in would run, but learning nothing, and without pools' shares",
    Way.BOUND: "A bound, not a prediction, because no driver knows these true sizes",
}


@dataclass(frozen=True)
class Report:
    fidelity: Fidelity
    plugins: Plugins
    asked: Sequence[Cluster]
    places: Integers  # The predictions are about these queries.
    predictions: dict[str, Prediction]
    options: ReplayOptions
    signal: SignalReplay | None

    @property
    def recording(self) -> Recording:
        return self.fidelity.recording

    def recorded_record(self, places: Integers | slice) -> dict[str, Any]:
        durations = self.recording.durations
        if durations is None:
            return {_MEAN: None, "percentiles_s": None, "slot_hours": None}
        slot_hours = self.fidelity.recorded_slot_hours(places)
        return {**_distribution(durations[places]), "slot_hours": slot_hours}

    def _way_of(self, own: Prediction) -> Way:
        """Of those in which its applications were played, this is the least to be relied on."""
        way = next(each for each in reversed(Way) if each in own.ways)
        is_told = self.plugins.is_foreknown and own is not self.fidelity.replayed
        return Way.BOUND if way is Way.PLUGIN and is_told else way

    def _predicted_record(self, own: Prediction) -> dict[str, Any]:
        recorded, places = self.recording.durations, self.places
        most_waiting = places[np.argsort(-own.waiting[places], kind="stable")][:_SHOWN]
        waited_most = [
            {
                "query": self.recording.names[at],
                "application": self.recording.label_of(at),
                "arrival_s": own.arrival[at] / 1000,
                "recorded_s": None if recorded is None else recorded[at] / 1000,
                "duration_s": own.duration[at] / 1000,
                **{f"{key}_s": getattr(own, key)[at] / 1000 for key in _SPLIT},
            }
            for at in most_waiting.tolist()
            if own.waiting[at] > 0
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
        imported, predictions = self.recording.imported, self.predictions.items()
        return {
            "queries": len(self.recording.names),
            "predicted_queries": len(self.places),
            "recorded": self.recorded_record(slice(None)),
            "replay": self.fidelity.to_json(),
            "schedulers": {name: self._predicted_record(own) for name, own in predictions},
            "applications": self.fidelity.applications,
            "signal": self.signal and self.signal.to_json(),
            "import": imported and imported.to_json(names_files=imported.keeps_names),
        }

    def to_text(self, names_ids: bool = True) -> str:
        """The terminal is the operator's own, so it shows the ids that files leave out."""
        ids = {name: own.id for name, own in self.recording.logged.items() if names_ids}
        paragraphs: list[Iterable[str]] = [self._about_the_replay(ids)]
        if records := {name: self._predicted_record(own) for name, own in self.predictions.items()}:
            paragraphs.append([self._heading(), *self._table(records), *self._caveats()])
            paragraphs.append(self._waited_most(*next(iter(records.items())), ids))
        else:
            paragraphs.append([_NO_PREDICTION])
        if self.signal:
            paragraphs.append(self.signal.lines())
        if imported := self.recording.imported:
            paragraphs.append(imported.losses(for_replay=True, names_files=names_ids))
        return "\n\n".join(filter(None, map("\n".join, paragraphs)))

    def _about_the_replay(self, ids: Ids) -> Iterator[str]:
        fidelity, count = self.fidelity, len(self.fidelity.applications)
        whose = f" of {count:,} applications" if count > 1 else ""
        yield f"{_queries(len(self.recording.names))}{whose} ran {describe(fidelity.clusters)}."
        if (recorded := self.recording.durations) is None:
            yield (
                "The replay's error is unknown, because the workload has no recorded durations. "
                "A new import of its logs has them."
            )
            return
        yield (
            f"The mean duration was {mean_s(recorded):,.2f} s. A replay under {fidelity.scheduler} "
            f"gives {mean_s(fidelity.replayed.duration):,.2f} s, an error of {fidelity.error:+.1%}."
        )
        for each in fidelity.worst[:_SHOWN]:
            id = each["id"] or ids.get(each["name"])
            name = each["name"] + f" ({id})" * bool(id)
            what = (
                f"{name} has an error of {each['error']:+.1%}" if count > 1 else "That is over 10%"
            )
            yield f"{what}. The likely cause: {each['likely_cause']}."
        if (more := len(fidelity.worst) - _SHOWN) > 0:
            yield f"{more:,} more applications have errors over 10%."

    def _heading(self) -> str:
        what = "Predicted" if self.fidelity.is_trusted[self.places].all() else "Replayed"
        parts = [f"{what} seconds {describe(self.asked)}"]
        if self.options.share and len(self.fidelity.clusters) > 1:
            parts.append("shared by all applications")
        asked, usual = self.asked[0].env, self.fidelity.clusters[0].env
        for key in (*WHAT_IS_KNOWN, "max_wait"):
            if (value := getattr(asked, key)) != getattr(usual, key):
                parts.append(f"{key}={value}")
        return f"{', '.join(parts)}:"

    def _table(self, predicted: dict[str, dict[str, Any]]) -> list[str]:
        ranks = [f"p{rank}" for rank in PERCENTILES]
        rows = [["", "mean", "against the replay", *ranks, *_SPLIT, "slot-hours"]]
        for name, record in [("recorded", self.recorded_record(self.places)), *predicted.items()]:
            if record[_MEAN] is not None:
                against = format(record["change"], "+.1%") if "change" in record else ""
                times = [*record["percentiles_s"].values(), *(record.get(f"{k}_s") for k in _SPLIT)]
                cost = np.format_float_positional(
                    record["slot_hours"], 3, fractional=False, trim="-"
                )
                rows.append([name, _seconds(record[_MEAN]), against, *map(_seconds, times), cost])
        return aligned(rows)

    def _caveats(self) -> Iterator[str]:
        if (left_out := len(self.recording.names) - len(self.places)) > 0:
            whose = "of the applications whose error is over 10%"
            yield f"This leaves out {_queries(left_out)} {whose}."
        applications = [cluster.part.application for cluster in self.asked]
        has_history = set(map(self.plugins.has_history, applications))
        start = "from its history" if True in has_history else "without a history"
        start += " where it had one" * (len(has_history) > 1)
        for way, text in _WAYS.items():
            if names := [
                name for name, own in self.predictions.items() if self._way_of(own) is way
            ]:
                yield f"{text.format(start)}: {', '.join(names)}."
        if self.plugins.is_foreknown:
            yield "--history holds queries of these very logs. For a prediction, give earlier ones."
        if any("plugin" in own.doubts for own in applications):
            yield (
                "The folder of the plug-in that ran is gone or has changed, so its history is left "
                "out. Name it with --plugin."
            )
        yield from self._about_executors()
        is_fixed_now = _slots_change(self.fidelity.clusters) and not _slots_change(self.asked)
        if is_fixed_now and not self.asked[0].env.fixed_slots:
            yield (
                "These slots are there throughout, whereas the log's executors came and went. "
                "To see what that alone changes, replay with only env.fixed_slots=true."
            )
        if not self.options.keep_arrivals and (count := self.recording.num_followers):
            yield (
                f"A caller seems to have sent {_queries(count)} right after another had ended. "
                "Such a query moves with that end, unless you give --keep-arrivals."
            )

    def _about_executors(self) -> Iterator[str]:
        env = self.asked[0].env
        if env.dynamic_allocation:
            delays = env.startup_delay or 0, env.warmup_delay, env.removal_delay
            yield (
                "Dynamic allocation is simulated: an executor takes {:,.1f} s to start, {:,.1f} s "
                "more for its first tasks, and {:,.1f} s to stop."
            ).format(*(ms / 1000 for ms in delays))
        if env.dynamic_allocation and (env.shuffle_timeout or 0) > env.idle_timeout:
            yield (
                f"One with shuffle output stays for {(env.shuffle_timeout or 0) / 1000:,g} idle s, "
                f"whatever the idle timeout. {SHUFFLE_TIMEOUT} changes that."
            )
        if env.machine_cores:
            yield f"Tasks share {env.machines:,} machine(s) of {env.machine_cores:g} core(s)."

    def _waited_most(self, name: str, record: dict[str, Any], ids: Ids) -> list[str]:
        if not record["waited_most"]:
            return [f"Under {name}, no query waits for slots that it lacks."]
        rows = [["query", "application", "recorded", "predicted", *_SPLIT]]
        for query, application, _arrival, *times in map(dict.values, record["waited_most"]):
            rows.append([query, ids.get(application) or application, *map(_seconds, times)])
        return [f"These queries wait most under {name}:", *aligned(rows)]

    def query_rows(self) -> Iterator[list[object]]:
        recording = self.recording
        is_predicted = np.zeros(len(recording.names), bool)
        is_predicted[self.places] = True
        for name, own in self.predictions.items():
            times = np.array([own.arrival, own.duration, own.driver, own.waiting, own.running]).T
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


def _slots_change(clusters: Sequence[Cluster]) -> bool:
    return any(cluster.has_changing_slots for cluster in clusters)


def describe(clusters: Sequence[Cluster]) -> str:
    sizes = [cluster.env.num_executors for cluster in clusters]
    low, high = min(sizes), max(sizes)
    up_to = "up to " * _slots_change(clusters)
    if any(own.env.dynamic_allocation for own in clusters) and high > _core.MAX_EXECUTORS // 2:
        return "on as many slots as dynamic allocation asks for"
    if len(sizes) == 1:
        return f"on {up_to}{high:,} slot(s)"
    each = f"{low:,} to {high:,}" if low < high else f"{up_to}{high:,}"
    return f"on each application's own {each} slot(s)"
