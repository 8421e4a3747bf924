"""How close a replay with nothing changed comes to the log, and why. Predictions rest on that."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool._replay.cluster import Cluster
from dagpool._replay.play import Prediction, name_as_logged
from dagpool._replay.recording import Integers, Recording

_TOLERATED_ERROR = 0.1

# These account for any error, and make a log look as if it had the others.
_PLAIN_CAUSES = {
    "cluster_size": "the trace gives neither the cluster's size nor the tasks' own durations",
    "plugin": "dagpool's plug-in ordered this application, and its folder is gone or has changed; "
    "name the one that ran with --plugin",
    "lost_ends": "Spark's listener dropped the events of some tasks' ends; raise "
    "spark.scheduler.listenerbus.eventqueue.capacity",
    "pools": "Spark read its pools from a file; name that with --pools",
}
# Each has the share of the slots' busy time to fill in.
_CAUSES = {
    "dropped": "dropped queries took {:.0%} of the slots' time, and are left out",
    "retries": "failed or speculative attempts took {:.0%} of the slots' time, and a replay "
    "does not wait for a failure before it tries again",
    "task_size": "tasks of another size than a slot took {:.0%} of the slots' time",
    "idle": "slots stood free for {:.0%} of their busy time while tasks waited, as they do for "
    "locality or for a busy driver",
}
# Where no share is large enough, the first of these that is among the doubts is named.
_LESSER_CAUSES = {
    "task_size": "some stages have a resource profile of their own, and may have waited for it",
    "max_jobs": "later queries are left out by --max-jobs, though they took slots too",
    "damage": "a part of the log is damaged or missing",
}
_UNSEEN_POOLS = (
    "Spark may have found a fairscheduler.xml in its conf folder or on its class path, which a log "
    "does not show; name that with --pools"
)
_UNKNOWN = (
    "none stands out in the log. The workload may have been edited since its import, or tasks may "
    "have waited for locality"
)


def mean_s(durations: npt.NDArray[Any]) -> float:
    return float(durations.mean()) / 1000


def change(new: npt.NDArray[Any], old: npt.NDArray[Any]) -> float:
    """Compares two means. Times are whole ms, so one under 1 counts as 1."""
    return float((new.mean() - old.mean()) / max(old.mean(), 1))


def _likely_cause(error: float | None, doubts: Mapping[str, float]) -> str | None:
    """Goes by the doubts that the import has recorded. A small error gets no cause."""
    if error is None or abs(error) <= _TOLERATED_ERROR:
        return None
    least = min(abs(error), 1) / 10  # Anything smaller can hardly explain the error.
    if plain := [text for key, text in _PLAIN_CAUSES.items() if doubts.get(key, 0) >= least]:
        return plain[0]
    causes = [text for key, text in _LESSER_CAUSES.items() if key in doubts][:1]
    share, key = max((doubts.get(key, 0), key) for key in _CAUSES)
    if share >= least:
        causes = [_CAUSES[key].format(share)]
    return ". Otherwise: ".join([_UNSEEN_POOLS] * ("unseen_pools" in doubts) + causes) or _UNKNOWN


class Fidelity:
    def __init__(self, recording: Recording, clusters: Sequence[Cluster], replayed: Prediction):
        self.recording, self.clusters, self.replayed = recording, clusters, replayed
        self.scheduler = name_as_logged(clusters)
        recorded = recording.durations
        self.error = None if recorded is None else change(replayed.duration, recorded)
        self.applications: list[dict[str, Any]] = []
        # This says for each query whether its application replays well enough to predict from.
        self.is_trusted = np.ones(len(recording.names), bool)
        for own, at in recording.applications:
            error = None if recorded is None else change(replayed.duration[at], recorded[at])
            record = {
                "name": own.name,
                "id": own.id,
                "queries": len(at),
                "scheduler": own.ran_under,
                "recorded_s": None if recorded is None else mean_s(recorded[at]),
                "replayed_s": mean_s(replayed.duration[at]),
                "error": error,
                "likely_cause": _likely_cause(error, own.doubts),
            }
            self.applications.append(record)
            # A trace has no cluster or scheduler to be true to, so its error tells nothing.
            self.is_trusted[at] = not (record["likely_cause"] and recording.knows_cluster)
        # These have too large an error. The one that adds most to the whole comes first.
        self.worst = sorted(
            (own for own in self.applications if own["likely_cause"]),
            key=lambda own: -own["queries"] * abs(own["replayed_s"] - own["recorded_s"]),
        )

    def recorded_slot_hours(self, places: Integers | slice) -> float:
        """Adds up the applications that have any of these queries."""
        arrivals, durations = self.recording.arrivals, self.recording.durations
        ends = arrivals + (0 if durations is None else durations)
        is_meant = np.zeros(len(arrivals), bool)
        is_meant[places] = True
        return sum(
            own.slot_hours(float(ends[own.part.places].max() - arrivals[own.part.places[0]]))
            for own in self.clusters
            if is_meant[own.part.places].any()
        )

    def to_json(self) -> dict[str, Any]:
        has_cause = self.worst and abs(self.error or 0) > _TOLERATED_ERROR
        return {
            "scheduler": self.scheduler,
            "mean_job_duration_s": mean_s(self.replayed.duration),
            "error": self.error,
            "likely_cause": self.worst[0]["likely_cause"] if has_cause else None,
        }
