"""Dynamic allocation against a manager that looks every 100 ms, and tasks that share cores."""

import copy
import heapq
import math
import random
from dataclasses import dataclass, field

import pytest

import dagpool
from host.reference import draw
from host.spark_reference import SLOTS, TASK_END, SparkReference
from host.test_spark_reference import check_episode, random_content

OFFERS = 2**64 - 2 - 16  # This is the index of the stream that shuffles the executors.


@dataclass(eq=False)
class Executor:
    number: int
    idle_since: int
    is_cold: bool
    busy: int = 0
    readers: list = field(default_factory=list)


class AllocationReference(SparkReference):
    """The rules of docs/sizing.md, word for word."""

    def __init__(self, content, seed, replays, max_wait, **settings):
        vars(self).update(settings)
        self.fewest = math.ceil(self.min_slots / self.executor_slots)
        self.target = max(self.fewest, math.ceil(self.initial_slots / self.executor_slots))
        self.live = [Executor(number, 0, False) for number in range(self.target)]
        self.with_room, self.starting, self.leaving, self.placed = list(self.live), [], [], {}
        self.step_size, self.deadline, self.num_draws, self.slot_time = 1, None, 0, 0
        self.next_look = None
        super().__init__(content, seed, replays, max_wait)

    def run(self):
        if self.next_look is None:
            self.next_look, self.slots = 0, len(self.live) * self.executor_slots
            self.push(0, SLOTS, None)
        return super().run()

    def pass_time(self, time):
        paid = len(self.live) + len(self.leaving)
        self.slot_time += paid * self.executor_slots * (time - self.now)
        self.ending = self.placed.pop(self.events[0][2], None) if not self.events[0][1] else None
        super().pass_time(time)

    def driver_events(self):
        if self.now == self.next_look:
            self.look()
            self.next_look += 100
            self.push(self.next_look, SLOTS, None)
        while self.now in self.starting:
            self.starting.remove(self.now)
            number = min(set(range(self.size)) - {own.number for own in self.live})
            self.live.append(Executor(number, self.now, True))
            self.with_room.append(self.live[-1])
        self.leaving = [time for time in self.leaving if time > self.now]
        self.slots = len(self.live) * self.executor_slots
        while self.events[0][:2] == (self.now, SLOTS):
            heapq.heappop(self.events)
        return super().driver_events()

    def look(self):
        tasks = sum(own.remaining for own in self.waiting()) + sum(own.busy for own in self.live)
        need = math.ceil(max(tasks * self.allocation_ratio, min(tasks, 1)) / self.executor_slots)
        if need < self.target:
            self.target, self.step_size = max(need, self.fewest), 1
        elif self.deadline is not None and self.now >= self.deadline:
            wanted = min(max(self.target, len(self.live)) + self.step_size, need)
            wanted = max(min(wanted, self.size // self.executor_slots), self.fewest)
            self.step_size = 2 * self.step_size if wanted - self.target == self.step_size else 1
            self.target, self.deadline = wanted, self.now + self.sustained_backlog_timeout
        while len(self.live) + len(self.starting) < self.target:
            self.starting.append(self.now + self.startup_delay)
            self.push(self.starting[-1], SLOTS, None)
        for own in list(self.with_room):
            if len(self.live) > self.target and self.has_timed_out(own):
                self.live.remove(own)
                self.with_room.remove(own)
                self.leaving.append(self.now + self.removal_delay)
                self.push(self.leaving[-1], SLOTS, None)

    def has_timed_out(self, own):
        timeout = max(self.idle_timeout, self.shuffle_timeout if own.readers else 0)
        is_needed = own.busy or any(query.completion is None for query in own.readers)
        return not is_needed and self.now >= own.idle_since + timeout

    def submit(self, stage):
        super().submit(stage)
        if self.deadline is None:
            self.deadline = self.now + self.backlog_timeout

    def offer(self):
        self.turn = 0
        opens_round = super().offer()
        if not self.waiting():
            self.deadline, self.step_size = None, 1
        return opens_round

    def push(self, time, kind, subject):
        if kind != TASK_END:
            return super().push(time, kind, subject)
        room, turn = self.with_room, self.turn * (self.turn < len(self.with_room))
        if len(room) - turn > 1:
            bits = draw(draw(self.seed, OFFERS), self.num_draws)
            self.num_draws += 1
            other = turn + (bits % 2**32 * (len(room) - turn) >> 32)
            room[turn], room[other] = room[other], room[turn]
        own, serial = room[turn], next(self.serial)
        own.busy += 1
        self.turn = turn + (own.busy < self.executor_slots)
        if own.busy == self.executor_slots:
            room[turn] = room[-1]
            room.pop()
        self.placed[serial] = own
        time += self.warmup_delay * own.is_cold
        return heapq.heappush(self.events, (time, kind, serial, subject))

    def end_task(self, stage):
        own = self.ending
        if own.busy == self.executor_slots:
            self.with_room.append(own)
        own.busy, own.idle_since, own.is_cold = own.busy - 1, self.now, False
        has_children = any(stage.index in other.above for other in stage.query.stages)
        if has_children and self.shuffle_timeout is not None:
            own.readers.append(stage.query)
        super().end_task(stage)


@pytest.mark.parametrize("seed", range(150))
def test_dynamic_allocation_follows_the_rules(seed):
    rng = random.Random(seed)
    content = random_content(rng, unit=rng.choice([37, 100, 250]))
    content.pop("slots", None)
    size, count = rng.choice([1, 2, 4]), rng.choice([1, 3, 12])
    content["env"]["num_executors"] = size * count

    def time(*more):
        return rng.choice([0, 100, 130, 450, 1000, *more])

    settings = {
        "executor_slots": size,
        "min_slots": rng.choice([0, 0, rng.randint(0, size * count)]),
        "initial_slots": rng.choice([0, rng.randint(0, size * count)]),
        "allocation_ratio": rng.choice([1, 1, 0.3]),
        "shuffle_timeout": time(None, None),
        **{key: time() for key in ("backlog_timeout", "sustained_backlog_timeout", "idle_timeout")},
        **{key: time() for key in ("startup_delay", "removal_delay", "warmup_delay")},
        "slot_weight": rng.choice([0, 0.25]),
    }
    env, reference = check_episode(
        rng, seed, content, rng.random() < 0.5, None, 0.1, None, AllocationReference, settings
    )
    assert env._engine.native.totals([0])["counted_slot_time"] == reference.slot_time


def durations(*stages, copies=False, **settings):
    """Plays a query for each stage, all at once, and returns when each ends."""
    templates = [{"stages": [stage]} for stage in stages]
    content = {"templates": templates, "arrivals": [[0, at] for at in range(len(stages))]}
    env = dagpool.Env(dagpool.Workload(content), rules="spark", arrivals="recorded", **settings)
    env.reset(seed=0)
    while not env.step({"stage_idx": -2, "num_exec": 1})[2]:
        env = copy.deepcopy(env) if copies else env
    return env._engine.native.jobs(0)["completion"].tolist()


def computing(tasks, ms, cpu=1, **usage):
    return {"tasks": tasks, "duration_ms": ms, "usage": {"cpu": cpu, **usage}}


def test_tasks_share_their_machines_cores_with_the_driver():
    one_machine = {"num_executors": 8, "machine_cores": 2}
    assert durations(computing(1, 1000), **one_machine) == [1000]
    # The driver computes for half its time, so n tasks have the stretch s of n/s + 1/(1 + s) = 2.
    assert durations(computing(3, 1000), **one_machine) == [1823]
    assert durations(computing(1, 1000), computing(1, 3000), **one_machine) == [1281, 3281]
    assert durations(computing(3, 1000), computing(4, 700, cpu=0), **one_machine) == [1823, 700]


def test_machines_are_apart_and_a_task_waits_for_a_core_only_while_it_computes():
    two = {"num_executors": 8, "executor_slots": 4, "machines": 2}
    assert durations(computing(8, 1000), machine_cores=2, **two) == [2000]
    assert durations(computing(8, 1000, cpu=0.5), machine_cores=2, **two) == [1000]
    assert durations(computing(8, 1000, cpu=0.5), machine_cores=1, **two) == [2000]


def test_the_recorded_contention_is_taken_out():
    recorded = computing(4, 2500, cpu=0.4, crowd=4)  # Five threads had two cores.
    assert durations(recorded, num_executors=4, machine_cores=2) == [2500]
    assert durations(recorded, num_executors=1, machine_cores=2) == [4000]
    assert durations(recorded, num_executors=1) == [10_000]
    fetching = computing(4, 2500, cpu=0.05, crowd=4, fetch=0.9)
    assert durations(fetching, num_executors=1, machine_cores=2) == [10_000]


@pytest.mark.parametrize("seed", range(30))
def test_no_more_is_computed_than_the_cores_allow_and_a_copy_goes_on_alike(seed):
    rng = random.Random(seed)
    stages = [
        computing(rng.randint(1, 30), rng.randint(100, 900), rng.choice([0, 1, rng.random()]))
        for _ in range(6)
    ]
    cores, machines = rng.choice([1, 2, 3.5]), rng.randint(1, 3)
    cluster = {"num_executors": 12, "executor_slots": 2, "machines": machines}
    if seed % 2:
        cluster |= {"dynamic_allocation": True, "startup_delay": 300, "idle_timeout": 200}
    ends = durations(*stages, machine_cores=cores, **cluster)
    assert durations(*stages, copies=True, machine_cores=cores, **cluster) == ends
    cpu = sum(own["tasks"] * own["duration_ms"] * own["usage"]["cpu"] for own in stages)
    assert max(ends) >= 0.995 * cpu / (cores * machines)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"idle_timeout": 5}, "idle_timeout needs dynamic_allocation=true"),
        ({"dynamic_allocation": True}, "needs startup_delay"),
        ({"machine_cores": 2, "executor_slots": 4}, "multiple of executor_slots"),
        ({"machine_cores": 2, "rules": "decima"}, "machine_cores needs rules=spark"),
        ({"machine_cores": 2, "num_executors": 2000}, "at most 1024 slots"),
        ({"dynamic_allocation": True, "min_slots": 51}, "more than num_executors"),
    ],
)
def test_settings_at_odds_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        dagpool.Env(**{"rules": "spark", **settings})
