"""Runs a plan's tasks on a cluster's workers, and tries again what fails."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from dagpool._sweep.dispatch import Rule
from dagpool._sweep.plan import Plan, Task
from dagpool._sweep.results import LOG

if TYPE_CHECKING:
    from dagpool._sweep.cluster import Cluster, Outcome

_POLL_SECONDS = 0.25


class Execution:
    def __init__(
        self, plan: Plan, rule: Rule[Task], cluster: "Cluster", say: Callable[[str], None]
    ) -> None:
        self._plan = plan
        self._rule = rule
        self._cluster = cluster
        self._say = say

    def wait_for_workers(self, wanted: int | None, seconds: float, nodes_may_join: bool) -> None:
        """Waits for `wanted` workers, or by default for as many as the nodes have room for."""
        cluster, deadline = self._cluster, time.monotonic() + seconds
        while True:
            list(cluster.poll(_POLL_SECONDS))
            came, expected = len(cluster.capacities()), wanted or max(cluster.num_places, 1)
            all_there = came == cluster.num_places and not nodes_may_join
            if came >= expected or all_there or time.monotonic() > deadline:
                break
        self._say(f"{came} of {expected} worker(s) came.")
        if not came:
            raise RuntimeError(
                "no worker came: does a node have dagpool installed, "
                "and the CPUs and GPUs free that `worker` asks for?"
            )

    def run(self, seconds_without_workers: float, on_turn: Callable[[], None]) -> None:
        plan, rule = self._plan, self._rule
        last_worker_seen = time.monotonic()
        while plan.counts["pending"] or plan.counts["running"]:
            rule.set_workers(self._cluster.capacities())
            if rule.workers:
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > seconds_without_workers:
                raise RuntimeError("all workers are gone: run the sweep again to go on")
            self._start_tasks()
            on_turn()
            for name, seconds, outcome in self._cluster.poll(_POLL_SECONDS):
                self._end_task(name, seconds, outcome)
            plan.extend()

    def _start_tasks(self) -> None:
        while self._plan.ready:
            self._rule.add(self._plan.ready.popleft())
        for task, worker in self._rule.assign():
            task.folder.mkdir(parents=True, exist_ok=True)
            self._plan.set_state(task, "running")
            self._cluster.submit(worker.name, self._plan.spec_for(task))

    def _end_task(self, name: str, seconds: float, outcome: "Outcome | None") -> None:
        worker = next(worker for worker in self._rule.workers if worker.name == name)
        task = worker.task
        assert task is not None
        if outcome is None:  # The worker had died while idle, which is not held against the task.
            worker.task = None
            self._try_again(task)
            return
        self._rule.finished(worker, seconds, not isinstance(outcome, str))
        if not isinstance(outcome, str):
            task.made = outcome
            self._plan.set_state(task, "done")
            return
        task.failed_on.append(name)
        if len(task.failed_on) <= self._plan.workflow.options.max_retries:
            self._say(f"{task.describe()}: {outcome}; trying again")
            self._try_again(task)
        else:
            self._say(f"{task.describe()} failed: {outcome}; see {task.folder / LOG}")
            task.error = outcome
            self._plan.set_state(task, "failed")

    def _try_again(self, task: Task) -> None:
        self._plan.set_state(task, "pending")
        self._rule.add(task)
