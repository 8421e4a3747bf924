"""Plays the parts of a recording once, with one scheduler."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._deploy.policy import why_not_deployable
from dagpool._evaluation.episodes import Episodes
from dagpool._replay.cluster import Cluster
from dagpool._replay.plugins import Plugins
from dagpool._replay.recording import Recording
from dagpool._schedulers.resolve import find_scheduler
from dagpool._schedulers.spec import SchedulerSpec
from dagpool._workloads.format import SPARKS_OWN

Values = npt.NDArray[np.float64]

AS_LOGGED = "as-logged"  # This name stands for each part's own scheduler.
# Any scheduler but an order looks at every queued query for each decision, in quadratic time.
_MOST_QUEUED = 20_000
_MOST_LOOKS = 2e8  # The plug-in looks at every submitted stage for each task.


class Way(enum.Enum):
    """How a scheduler is played, which says what its prediction is worth."""

    SPARK = "spark"  # Spark has it by itself.
    PLUGIN = "plug-in"
    DRIVER = "driver"  # It knows the submitted stages alone, and keeps no pool's share.
    BOUND = "bound"  # It is told the true sizes.


@dataclass(frozen=True)
class Prediction:
    """Its arrays have an entry for each query, in ms."""

    arrival: Values
    duration: Values
    driver: Values  # The query had no submitted stage.
    waiting: Values  # Its tasks waited for slots that it did not have, or for another's stage.
    slot_hours: float
    ways: frozenset[Way]

    @property
    def running(self) -> Values:
        return self.duration - self.driver - self.waiting


def name_as_logged(clusters: Sequence[Cluster]) -> str:
    first, *others = {
        own.part.application.ran_under if own.part.application.plugin else own.scheduler
        for own in clusters
    }
    return AS_LOGGED if others else first


class Player:
    """Stands for a scheduler that `eval` takes, or for `AS_LOGGED`."""

    def __init__(self, given: Any, seed: int, recording: Recording, plugins: Plugins) -> None:
        self._given, self._seed, self._recording, self._plugins = given, seed, recording, plugins
        self._specs: dict[tuple[str, int], SchedulerSpec] = {}

    def spec(self, cluster: Cluster) -> SchedulerSpec:
        key = own, slots = cluster.scheduler, cluster.env.num_executors
        if key not in self._specs:
            given = own if self._given == AS_LOGGED else self._given
            self._specs[key] = find_scheduler(given, cluster.agent, slots)
            if self._specs[key].search:
                raise ValueError(f"{given} cannot play a replay, whose future it would know")
        return self._specs[key]

    def way(self, cluster: Cluster) -> Way:
        """Refuses what would take too long."""
        spec, env = self.spec(cluster), cluster.env
        if self._logged_plugin(cluster):
            return Way.PLUGIN
        if spec.heuristic in SPARKS_OWN:
            return Way.SPARK
        queued = cluster.queue_lengths(self._recording.num_followers)
        if queued.max() > _MOST_QUEUED and spec.heuristic not in _core.ORDERS:
            raise ValueError(
                f"on {env.num_executors:,} slot(s), about {queued.max():,} queries would wait at "
                f"once, and the limit is {_MOST_QUEUED:,} for a scheduler that looks at them all: "
                "raise env.num_executors, lower --max-jobs, or play one of "
                f"{', '.join(_core.ORDERS)}"
            )
        is_deployable = not why_not_deployable(spec)
        blurs_truth = env.known != "driver" and (env.estimate_noise > 0 or env.hide_estimates)
        if env.known == "all" or blurs_truth or (env.known == "history" and not is_deployable):
            return Way.BOUND
        is_quick = _num_looks(cluster, queued) <= _MOST_LOOKS
        return Way.PLUGIN if is_deployable and env.revise_estimates and is_quick else Way.DRIVER

    def play(self, clusters: Sequence[Cluster]) -> Prediction:
        recording = self._recording
        arrival, duration, driver, waiting = np.zeros((4, len(recording.names)))
        slot_hours = 0.0
        for cluster in clusters:
            history = self.history(cluster, _core.Recording.JOBS)
            part, jobs = cluster.part, history.jobs()
            places = part.places[jobs["place"]]
            arrival[places] = jobs["arrival"] + recording.arrivals[part.places[0]]
            duration[places] = jobs["completion"] - jobs["arrival"]
            driver[places], waiting[places] = jobs["driver_time"], jobs["waiting_time"]
            slot_hours += cluster.slot_hours(float(jobs["completion"].max()), history.paid())
        ways = frozenset(map(self.way, clusters))
        return Prediction(arrival, duration, driver, waiting, slot_hours, ways)

    def busy_hours(self, clusters: Sequence[Cluster]) -> float:
        """Each slot's marks begin and end in turn."""
        marks = (self.history(own, _core.Recording.EXECUTORS).marks() for own in clusters)
        signed = (own["time"] * np.where(own["activity"] == _core.BUSY, -1, 1) for own in marks)
        return sum(float(own.sum()) for own in signed) / 3.6e6

    def _logged_plugin(self, cluster: Cluster) -> _core.Deployment | None:
        own = cluster.part.application
        return self._plugins.as_logged(own) if self._given == AS_LOGGED else None

    def history(self, cluster: Cluster, recording: _core.Recording) -> _core.History:
        spec, env, workload = self.spec(cluster), cluster.env, cluster.part.workload._native
        if (way := self.way(cluster)) in (Way.DRIVER, Way.PLUGIN):
            env = replace(env, max_wait=cluster.max_wait_of_plugin)
        if way is Way.DRIVER:
            env = replace(env, knowledge="driver")
        if way is not Way.PLUGIN:
            episode = Episodes(env, workload, 1, self._seed, _core.ThreadPool(1))
            return episode.history(spec, recording)
        own, recognises = cluster.part.application, env.knowledge != "driver"
        logged = self._logged_plugin(cluster)
        plugin = logged or self._plugins.deploy(spec, own, recognises)
        window = own.plugin.share_window if logged and own.plugin else self._plugins.share_window
        fingerprints = [self._recording.fingerprints[name] for name in workload.template_names]
        config, seed = env.native(workload), _core.episode_seed(self._seed, 0, 0)
        return plugin.replay(config, seed, cluster.scheduler, window, fingerprints, recording)


def _num_looks(cluster: Cluster, queued: npt.NDArray[np.int64]) -> float:
    workload = cluster.part.workload._native
    stages, dags = workload.stages(), workload.recorded_arrivals()["dag"]
    depths = np.zeros(workload.num_templates)
    np.maximum.at(depths, stages["dag"], stages["height"] + 1)
    breadths = np.bincount(stages["dag"]) / depths
    tasks = np.bincount(stages["dag"], stages["num_tasks"])
    return float(tasks[dags] @ (queued + breadths[dags] - 1))
