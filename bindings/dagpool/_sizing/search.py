"""Plays candidates in batches, and keeps what each would cost and take."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from tqdm import tqdm

from dagpool._base import spark_conf as spark
from dagpool._base.schema import Given
from dagpool._deploy.policy import why_not_deployable
from dagpool._replay.cluster import Cluster, most_possible_slots
from dagpool._replay.executors import executors_of, settings_for
from dagpool._replay.fidelity import Fidelity
from dagpool._replay.play import Player, Prediction
from dagpool._replay.recording import Integers
from dagpool._settings.targets import Target
from dagpool._sizing.candidates import Candidate

SAME_COST = 0.01  # A smaller share is no saving.


@dataclass(frozen=True)
class Outcome:
    slot_hours: float
    seconds: dict[str, float]  # It has each target's measure.

    def lateness(self, targets: Iterable[Target]) -> float:
        """At 1 or less, it meets them all."""
        return max(self.seconds[own.measure] / own.seconds for own in targets)


class Search:
    def __init__(
        self,
        fidelity: Fidelity,
        clusters: list[Cluster],
        places: Integers,
        players: dict[str, Player],
        given: Given,
        targets: tuple[Target, ...],
    ) -> None:
        """The clusters are those of the applications that replay well, with their queries."""
        self.fidelity, self.clusters, self.places = fidelity, clusters, places
        self.players, self.targets = players, targets
        self.given = {key[4:]: value for key, value in given.items() if key.startswith("env.")}
        self.executors = executors_of(max(clusters, key=lambda own: len(own.part.places)).part)
        self.outcomes: dict[Candidate, Outcome] = {}

    def conf_of(self, candidate: Candidate) -> spark.Conf:
        modes = {"fifo": "FIFO", "fair": "FAIR", "fair-pools": "FAIR"}
        mode = {spark.MODE: modes[candidate.order]} if candidate.order in modes else {}
        return candidate.conf(self.executors) | mode

    def clusters_of(self, candidate: Candidate) -> list[Cluster]:
        def changed(own: Cluster) -> Cluster:
            settings = settings_for(own.part, self.conf_of(candidate))
            if self.given.get("machine_cores"):
                settings["machines"] = executors_of(own.part).machines
            return replace(own, env=replace(own.env, **settings | self.given))

        return [changed(own) for own in self.clusters]

    @property
    def startup_ms(self) -> int | None:
        given: int | None = self.given.get("startup_delay", self.executors.startup_ms)
        return given

    def outcome_of(self, arrival: Any, duration: Any, slot_hours: float) -> Outcome:
        parts = (own.part.places for own in self.clusters)
        span = max(float((arrival[at] + duration[at]).max() - arrival[at].min()) for at in parts)
        own = duration[self.places]
        return Outcome(slot_hours, {each.measure: each.of(own, span) for each in self.targets})

    def predict(self, candidate: Candidate) -> Prediction:
        return self.players[candidate.order].play(self.clusters_of(candidate))

    def play(self, candidates: Iterable[Candidate], threads: int) -> None:
        """The engine releases Python's lock, so the threads share one workload."""

        def play_one(candidate: Candidate) -> Outcome:
            own = self.predict(candidate)
            return self.outcome_of(own.arrival, own.duration, own.slot_hours)

        if any(why_not_deployable(own.spec(self.clusters[0])) for own in self.players.values()):
            threads = 1  # The user's code may keep a state.
        new = [own for own in dict.fromkeys(candidates) if own not in self.outcomes]
        with ThreadPoolExecutor(threads) as pool:
            played = tqdm(pool.map(play_one, new), total=len(new), leave=False, disable=None)
            self.outcomes |= zip(new, played, strict=True)

    def cheapest(self, among: Iterable[Candidate], margin: float = 0) -> Candidate | None:
        """Returns the one that meets the targets even if it takes that share longer.

        Of those whose costs are as good as equal, it is the fastest.
        """
        lateness = {own: self.outcomes[own].lateness(self.targets) for own in among}
        costs = {
            own: self.outcomes[own].slot_hours
            for own in lateness
            if lateness[own] * (1 + margin) <= 1
        }
        limit = (1 + SAME_COST) * min(costs.values(), default=0)
        return min(
            (own for own in costs if costs[own] <= limit), key=lateness.__getitem__, default=None
        )

    def nearest(self) -> Candidate:
        """Returns the cheapest of those that come within 1% of the fastest."""
        least = min(own.lateness(self.targets) for own in self.outcomes.values())
        return self.cheapest(self.outcomes, 1 / (1.01 * least) - 1) or next(iter(self.outcomes))

    def bounds(self, most: int | None) -> tuple[int, int]:
        """Returns the range of executors. By default it ends at four times the log's."""
        own = self.executors
        slots_each = own.slots / own.cores if own.manager == "local" else own.slots
        gang = max(each.part.workload._native.largest_gang for each in self.clusters)
        recorded = max(each.part.most_slots for each in self.clusters)
        most_slots = most_possible_slots(self.given.get("machine_cores"), own.machines)
        low, limit = math.ceil(gang / slots_each), int(most_slots / slots_each)
        high = min(most or max(math.ceil(4 * recorded / slots_each), 8), limit)
        if high < low:
            raise ValueError(f"--max-executors must be at least {low:,} for these tasks")
        return low, high
