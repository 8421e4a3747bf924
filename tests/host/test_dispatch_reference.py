"""Random actions against the rules of docs/dispatching.md, written here word for word."""

import copy
import random
from dataclasses import dataclass

import numpy as np
import pytest

import dagpool


@dataclass(eq=False)
class Stage:
    arrival: int
    parents: list
    durations: dict  # by class
    unlaunched: int
    unbooked: int
    last_end: int = 0


@dataclass(eq=False)
class Executor:
    of_class: int
    busy_until: int = 0
    booked: Stage | None = None
    has_declined: bool = False


class DispatchReference:
    def __init__(self, content, share):
        self.now, self.share, self.stages = 0, share, []
        classes = content["env"]["classes"]
        self.executors = [
            Executor(at) for at, own in enumerate(classes) for _ in range(own["count"])
        ]
        for time, template in content["arrivals"]:
            first = len(self.stages)
            for spec in content["templates"][template]["stages"]:
                parents = [self.stages[first + at] for at in spec["parents"]]
                durations = {int(name): own for name, own in sorted(spec["classes"].items())}
                self.stages.append(Stage(time, parents, durations, spec["tasks"], spec["tasks"]))

    def wait_for_parents(self, stage):
        return max([0, *(parent.last_end - self.now for parent in stage.parents)])

    def unbooked(self, of_class):
        """Those that are free come first."""
        own = [each for each in self.executors if each.of_class == of_class]
        own = [each for each in own if not each.booked and not each.has_declined]
        return sorted(own, key=lambda each: max(each.busy_until, self.now))

    def free(self, of_class):
        return sum(each.busy_until <= self.now for each in self.unbooked(of_class))

    def pairs(self):
        """Returns the stage, the class and the most executors of each."""
        waits = {
            stage: self.wait_for_parents(stage)
            for stage in self.stages
            if stage.arrival <= self.now and stage.unbooked
            if not any(parent.unlaunched for parent in stage.parents)
        }
        ends = {
            (stage, own): wait + duration
            for stage, wait in waits.items()
            for own, duration in stage.durations.items()
            if self.free(own)
        }

        def may_reserve(stage, of_class):
            rivals = {other: end for (other, own), end in ends.items() if own == of_class}
            can_start = any(waits[other] == 0 for other in rivals)
            return can_start and waits[stage] < self.share * min(rivals.values())

        def may_queue(stage, of_class):
            instead = min((end for (other, _), end in ends.items() if other is stage), default=0)
            if waits[stage] or not self.unbooked(of_class):
                return False
            wait = self.unbooked(of_class)[0].busy_until - self.now
            return wait < self.share * instead and wait + stage.durations[of_class] < instead

        return [
            (stage, own, max(min(self.free(own), stage.unbooked), 1))
            for stage, wait in waits.items()
            for own in stage.durations
            if ((wait == 0 or may_reserve(stage, own)) if self.free(own) else may_queue(stage, own))
        ]

    def step(self, stage, of_class, count):
        """Returns whether the episode is over. Without a stage, it declines."""
        for executor in self.executors if stage is None else ():
            executor.has_declined |= executor.of_class == of_class
        for executor in self.unbooked(of_class)[:count] if stage else ():
            executor.booked = stage
            stage.unbooked -= 1
        self.start_tasks()
        while not self.pairs():
            times = [each.busy_until for each in self.executors] + [
                each.arrival for each in self.stages
            ]
            if max(times) <= self.now:
                return True
            self.now = min(time for time in times if time > self.now)
            for executor in self.executors:
                executor.has_declined = False
            self.start_tasks()
        return False

    def start_tasks(self):
        for executor in self.executors:
            stage = executor.booked
            if stage and executor.busy_until <= self.now and not self.wait_for_parents(stage):
                executor.booked = None
                executor.busy_until = self.now + stage.durations[executor.of_class]
                stage.unlaunched -= 1
                stage.last_end = max(stage.last_end, executor.busy_until)


def random_content(rng):
    classes = [{"name": str(at), "count": rng.choice([1, 1, 3])} for at in range(rng.randint(1, 4))]

    def stage(index):
        fits = rng.sample(classes, rng.randint(1, len(classes)))
        return {
            "tasks": rng.choice([1, 1, 2, 5]),
            "parents": [other for other in range(index) if rng.random() < 0.5],
            "classes": {own["name"]: 2 ** rng.randint(0, 4) for own in fits},
        }

    times = sorted([0, 0, *(rng.randint(0, 40) for _ in range(rng.randint(0, 5)))])
    return {
        "env": {
            "rules": "dispatch",
            "objective": "makespan",
            "arrivals": "recorded",
            "classes": classes,
        },
        "templates": [{"stages": [stage(at) for at in range(rng.randint(1, 6))]} for _ in times],
        "arrivals": [[time, template] for template, time in enumerate(times)],
    }


@pytest.mark.parametrize("seed", range(150))
def test_dispatching_follows_the_rules(seed):
    rng = random.Random(seed)
    content, share, declining = (
        random_content(rng),
        rng.choice([0, 0.5, 1]),
        rng.choice([0, 0, 0.1]),
    )
    reference = DispatchReference(content, share)
    env = dagpool.Env(dagpool.Workload(content), reserve_share=share)
    obs, _ = env.reset(seed=seed)

    done = False
    while not done:
        pairs = reference.pairs()
        stages = list(dict.fromkeys(stage for stage, _, _ in pairs))
        expected = [[stages.index(stage), own] for stage, own, _ in pairs]
        offered = obs["class_mask"][obs["dag_batch"].nodes[:, 2] > 0]
        assert (env.wall_time, np.argwhere(offered).tolist()) == (reference.now, expected)
        if rng.random() < 0.1:
            env = copy.deepcopy(env)  # A copy goes through the saved state.
        stage, of_class, most = rng.choice(pairs)
        if reference.free(of_class) and rng.random() < declining:
            stage = None
        count = rng.randint(1, most)
        stage_idx = stages.index(stage) if stage else -1
        obs, _, *ended, _ = env.step(
            {"stage_idx": stage_idx, "num_exec": count, "class_idx": of_class}
        )
        done = reference.step(stage, of_class, count)
        assert any(ended) == done
    assert env.wall_time == reference.now
    assert ended[0] == (not any(stage.unlaunched for stage in reference.stages))
    assert declining or ended[0]
