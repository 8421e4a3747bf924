"""How close a replay with nothing changed comes to the log. All predictions rest on that."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool._replay.causes import is_too_large, likely_cause
from dagpool._replay.cluster import Cluster
from dagpool._replay.play import Prediction
from dagpool._replay.recording import Recording


def mean_s(durations: npt.NDArray[Any]) -> float:
    return float(durations.mean()) / 1000


def change(new: npt.NDArray[Any], old: npt.NDArray[Any]) -> float:
    """Compares two means. Times are whole ms, so one under 1 counts as 1."""
    return float((new.mean() - old.mean()) / max(old.mean(), 1))


@dataclass(frozen=True)
class Fidelity:
    recording: Recording
    scheduler: str
    clusters: Sequence[Cluster]
    replayed: Prediction

    def error(self, places: Any = slice(None)) -> float | None:
        recorded = self.recording.durations
        if recorded is None:
            return None
        return change(self.replayed.duration[places], recorded[places])

    @functools.cached_property
    def applications(self) -> list[dict[str, Any]]:
        recorded = self.recording.durations
        return [
            {
                "name": own.name,
                "id": own.id,
                "queries": len(places),
                "scheduler": own.ran_under,
                "recorded_s": None if recorded is None else mean_s(recorded[places]),
                "replayed_s": mean_s(self.replayed.duration[places]),
                "error": self.error(places),
                "likely_cause": likely_cause(self.error(places), own.doubts),
            }
            for own, places in self.recording.applications
        ]

    def worst_applications(self) -> list[dict[str, Any]]:
        """Returns those with too large an error, the one that adds most to the whole first."""
        return sorted(
            (own for own in self.applications if own["likely_cause"]),
            key=lambda own: -own["queries"] * abs(own["replayed_s"] - own["recorded_s"]),
        )

    def is_trusted(self) -> npt.NDArray[np.bool_]:
        """Says for each query whether its application replays well enough to predict from.

        A trace has no cluster or scheduler to be true to, so its error tells nothing.
        """
        trusted = np.ones(len(self.recording.names), bool)
        for _, places in self.recording.applications if self.recording.knows_cluster else ():
            trusted[places] = not is_too_large(self.error(places))
        return trusted
