"""Runs workers as Ray actors. Ray starts them, carries tasks to them, and tells when they die."""

import contextlib
import logging
import os
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from dagpool._base.threads import parse_threads
from dagpool._sweep.reaper import reaper
from dagpool._sweep.results import Result
from dagpool._sweep.store import TaskSpec
from dagpool._sweep.workflow import WorkerShare

Outcome = Result | str  # A text says what went wrong.

_GPU_WORTH = 16  # In a worker's capacity, a GPU counts as this many CPUs.


@contextlib.contextmanager
def kept_private() -> Iterator[None]:
    """Ray nodes started within listen on loopback, and speak to no one else."""
    with (
        mock.patch.dict(
            os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"
        ),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # With the dashboard and reporting both off, Ray still starts this process, which then asks
        # the clouds' metadata addresses where it runs. No option prevents that.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _wait_for_head(address: str, seconds: float) -> None:
    """Waits for the cluster to answer, because Ray would try a wrong address for ten minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    deadline = time.monotonic() + seconds
    while host and port.isdecimal():
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
            return
        except (OSError, OverflowError) as error:
            if time.monotonic() > deadline:
                raise ConnectionError(f"no Ray cluster answers at {address}: {error}") from None
            time.sleep(0.5)


@contextlib.contextmanager
def connection(
    address: str | None, workers: int | None, share: WorkerShare, wait: float
) -> Iterator[None]:
    """Joins a Ray cluster or starts a private one, unless the program has started Ray itself."""
    if ray.is_initialized():
        yield
        return
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address:
        _wait_for_head(address, wait)
        try:
            ray.init(address, **quiet)
            yield
        finally:
            ray.shutdown()
        return
    with reaper() as ray_is_up:
        try:
            with kept_private():
                ray.init(
                    "local",
                    num_cpus=max(parse_threads(None), (workers or 1) * (share.cpus or 1)),
                    include_dashboard=False,
                    object_store_memory=128 << 20,  # Only small messages pass through it.
                    **quiet,
                )
            ray_is_up()
            yield
        finally:
            ray.shutdown()


class _Actor:
    def start(self, working_folder: Path, cpus: int, gpus: float) -> None:
        with contextlib.suppress(OSError):  # Only steps with relative paths need it.
            os.chdir(working_folder)
        os.environ["OMP_NUM_THREADS"] = str(cpus)
        if not gpus:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""

    def greet(self) -> None:
        pass

    def carry_out(self, spec: TaskSpec, cpus: int) -> Outcome:
        return spec.carry_out(cpus)


@dataclass
class _WorkerSlot:
    """The place of one worker on a node. When that worker dies, another takes it."""

    node: str
    cpus: int
    gpus: float
    actor: Any = None
    alive: bool = False
    call: Any = None  # The call under way is the worker's start, or its task.
    greeting: Any = None  # This call is sent just before the task, and fails if that never began.
    since: float = 0


def _shares(resources: dict[str, float], share: WorkerShare) -> list[tuple[int, float]]:
    """Returns the CPUs and GPUs of a node's workers. By default each GPU, or else CPU, has one."""
    cpus, gpus = int(resources.get("CPU", 0)), resources.get("GPU", 0)
    own_gpus = min(gpus, 1) if share.gpus is None else share.gpus
    # A share cannot span two GPUs. The margin keeps a rounding error from costing a worker.
    most = int(gpus) * int(1 / own_gpus + 1e-9) if own_gpus else cpus
    own_cpus = share.cpus or max(cpus // max(most, 1), 1)
    return [(own_cpus, own_gpus)] * min(most, cpus // own_cpus)


def _succeeded(call: Any) -> bool:
    try:
        ray.get(call, timeout=10)
    except RayError:
        return False
    return True


class Cluster:
    def __init__(self, share: WorkerShare, most_workers: int | None, task_timeout: float) -> None:
        self._share = share
        self._most_workers = most_workers
        self._task_timeout = task_timeout
        self._places: dict[str, _WorkerSlot] = {}
        self._last_look = float("-inf")

    @property
    def num_places(self) -> int:
        return len(self._places)

    def capacities(self) -> dict[str, float]:
        """Returns the capacity of each worker that is alive."""
        return {
            name: own.cpus + _GPU_WORTH * own.gpus
            for name, own in self._places.items()
            if own.alive
        }

    def submit(self, name: str, spec: TaskSpec) -> None:
        place = self._places[name]
        place.greeting = place.actor.greet.remote()
        place.call, place.since = place.actor.carry_out.remote(spec, place.cpus), time.monotonic()

    def poll(self, seconds: float) -> Iterator[tuple[str, float, Outcome | None]]:
        """Yields the worker, the seconds and the outcome of each task that has ended.

        The outcome is None if the task never began.
        """
        self._follow_nodes()
        calls = [place.call for place in self._places.values() if place.call]
        if calls:
            ray.wait(calls, timeout=seconds)
            ended = set(ray.wait(calls, num_returns=len(calls), timeout=0)[0])
        else:
            time.sleep(seconds)
            return
        for name, place in self._places.items():
            had_task, elapsed = place.alive, time.monotonic() - place.since
            if place.call in ended:
                outcome = self._collect(place)
            elif place.call and had_task and elapsed > self._task_timeout:
                self._dismiss(place)
                outcome = f"passed task_timeout ({self._task_timeout:g} s)"
            else:
                continue
            if had_task:
                yield name, elapsed, outcome

    def close(self) -> None:
        for place in self._places.values():
            self._dismiss(place)

    def _collect(self, place: _WorkerSlot) -> Outcome | None:
        try:
            outcome: Outcome = ray.get(place.call)
        except RayError as error:
            began = place.alive and _succeeded(place.greeting)
            self._dismiss(place)
            if not began:
                return None
            cause = getattr(error, "cause", None)
            return (
                f"its worker failed: {cause!r}"
                if cause
                else f"its worker died ({type(error).__name__})"
            )
        place.call, place.alive = None, True
        return outcome

    def _dismiss(self, place: _WorkerSlot) -> None:
        if place.actor:
            ray.kill(place.actor)
        place.actor, place.call, place.alive = None, None, False

    def _follow_nodes(self) -> None:
        if time.monotonic() - self._last_look < 1:
            return
        self._last_look = time.monotonic()
        known = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = {node["NodeID"]: node for node in known if node["Alive"]}
        for name, place in list(self._places.items()):
            if place.node not in nodes and not place.call:  # A call to a dead node fails by itself.
                del self._places[name]
        for id, node in nodes.items():
            for index, (cpus, gpus) in enumerate(_shares(node["Resources"], self._share)):
                if self._most_workers is None or len(self._places) < self._most_workers:
                    self._places.setdefault(f"{id[:6]}/{index}", _WorkerSlot(id, cpus, gpus))
        for place in self._places.values():
            if place.actor is None:
                where = NodeAffinitySchedulingStrategy(place.node, soft=False)
                actors: Any = ray.remote(_Actor)
                place.actor = actors.options(
                    num_cpus=place.cpus, num_gpus=place.gpus, scheduling_strategy=where
                ).remote()
                place.call = place.actor.start.remote(Path.cwd(), place.cpus, place.gpus)
