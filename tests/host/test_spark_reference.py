"""Random actions on random workloads full of ties, against the literal rules of Spark."""

import copy
import random

import pytest

import dagpool
from host.spark_reference import ORDERS, SparkReference


def random_content(rng, num_queries=None, unit=None):
    """With a number of queries, it has small stages and few slots, so that a long queue forms."""
    unit = unit or rng.choice([1, 1, 100, 1_000_000])
    slots = rng.choice([2, 3, 7] if num_queries else [1, 2, 3, 7, 13, 70])

    def times(count):
        return [unit * rng.randint(0, 5) for _ in range(count)]

    def stage(earlier):
        tasks = rng.choice([1, 2, 4] if num_queries else [1, 2, 3, 8, 45])
        levels = rng.sample([2, 5, 10], rng.randint(1, 2))
        return {
            "parents": [other for other in earlier if rng.random() < 0.3],
            "waits_for": [other for other in earlier if rng.random() < 0.1],
            "tasks": tasks,
            "duration_ms": {level: {"first": times(2), "rest": times(2)} for level in levels},
            "recorded_ms": times(rng.choice([0, tasks, tasks + 2])),
            "delay_ms": rng.choice([0, *times(1)]),
            "spark_job": rng.randrange(2),
        }

    def template():
        order = rng.sample(range(size := rng.randint(1, 6)), size)
        stages = [stage(order[: order.index(index)]) for index in range(size)]
        return {"stages": stages, "tail_ms": rng.choice([0, *times(1)])}

    later = num_queries - 1 if num_queries else rng.randint(0, 13)
    starts = sorted([0, *(unit * rng.randint(0, 60) for _ in range(later))])
    content = {
        "env": {"rules": "spark", "num_executors": slots},
        "templates": [template() for _ in range(4)],
        "arrivals": [[time, rng.randrange(4)] for time in starts],
    }
    for place, arrival in enumerate(content["arrivals"]):
        if place and rng.random() < 0.2:
            arrival.append({"follows": rng.randrange(place), "gap_ms": times(1)[0]})
    if rng.random() < 0.4:
        counts = [*(rng.randint(0, slots) for _ in range(4)), slots]
        moments = sorted(rng.sample(range(60), 5))
        content["slots"] = [[unit * at, n] for at, n in zip(moments, counts, strict=True)]
    if rng.random() < 0.5:
        for own in content["templates"][1:]:
            own["pool"] = rng.choice(["a", "b", "z"])
        content["pools"] = [
            {
                "name": name,
                "weight": rng.randint(1, 3),
                "min_share": rng.choice([0, 1, 4]),
                "mode": rng.choice(["fifo", "fair"]),
            }
            for name in rng.sample(["a", "b", "default"], 2)
        ]
    return content


@pytest.mark.parametrize("seed", range(360))
def test_episode_follows_the_rules(seed):
    rng = random.Random(seed)
    content, replays = random_content(rng), rng.random() < 0.5
    max_wait = rng.choice([0, 7, 30, 3000]) if seed >= 300 else None
    check_episode(rng, seed, content, replays, max_wait, copying=0.1)


@pytest.mark.parametrize("seed", range(20))
def test_a_long_queue_follows_the_rules(seed):
    rng = random.Random(seed)
    max_wait = 100 if seed >= 15 else None
    # Stages are parked only once an order has lasted, and a copy starts without any.
    content, orders = random_content(rng, num_queries=50), [list(ORDERS)[seed % 5]]
    check_episode(rng, seed, content, True, max_wait, copying=0.005, orders=orders)


@pytest.mark.parametrize("seed", range(130))
def test_barriers_wide_tasks_and_shared_stages_follow_the_rules(seed):
    rng, is_long = random.Random(seed), seed >= 120
    content = random_content(rng, num_queries=50 if is_long else None)
    slots, templates = content["env"]["num_executors"], content["templates"]
    for dag, template in enumerate(templates):
        for stage in template["stages"]:
            width = stage["slots_per_task"] = rng.choice([1, 1, rng.randint(1, min(slots, 4))])
            stage["barrier"] = stage["tasks"] * width <= slots and rng.random() < 0.4
            if dag and rng.random() < 0.4:
                other = rng.randrange(dag)
                stage["awaits"] = [[other, rng.randrange(len(templates[other]["stages"]))]]
    orders = [list(ORDERS)[seed % 5]] if is_long else None
    check_episode(rng, seed, content, rng.random() < 0.7, None, 0.005 if is_long else 0.1, orders)


def check_episode(
    rng, seed, content, replays, max_wait, copying, orders=None, rules=SparkReference, settings=None
):
    settings = settings or {}
    arrivals = "recorded" if replays else "poisson"
    env = dagpool.Env(
        dagpool.Workload(content),
        arrivals=arrivals,
        max_wait=max_wait,
        knowledge="all",
        **({"dynamic_allocation": True, **settings} if settings else {}),
    )
    env.reset(seed=seed + 1)  # This leaves a state for the next reset to clear.
    env.step({"stage_idx": 0, "num_exec": 1})
    given = {} if replays else {"arrivals": [each[:2] for each in content["arrivals"]]}
    obs, _ = env.reset(seed=seed, options=given)
    reference = rules(content, seed, replays, max_wait, **settings)
    picking = rng.choice([0, 0.2] if orders else [0, 0.5, 1])
    orders = orders or rng.sample([-1, *ORDERS], rng.choice([1, 6]))

    done, total = False, 0
    while not done:
        nodes = obs["dag_batch"].nodes
        choices = [stage.remaining for stage in reference.choices()]
        assert nodes[nodes[:, 2] > 0, 0].tolist() == choices
        assert (env.wall_time, obs["num_committable_execs"], len(obs["exec_supplies"])) == (
            reference.now,
            reference.committable(),
            len(reference.active()),
        )
        if rng.random() < copying:
            env = copy.deepcopy(env)  # A copy goes through the saved state.
        stage_idx = rng.randrange(len(choices)) if rng.random() < picking else rng.choice(orders)
        count = rng.randint(1, reference.committable())
        obs, reward, done, truncated, _ = env.step({"stage_idx": stage_idx, "num_exec": count})
        assert (done, truncated) == (reference.step(stage_idx, count), False)
        total += reward

    jobs, queries = env._engine.native.jobs(0), reference.queries
    expected = [(own.place, own.arrival, own.completion, own.driver) for own in queries]
    assert jobs[["place", "arrival", "completion", "driver_time"]].tolist() == expected
    assert jobs["waiting_time"] == pytest.approx([own.waiting for own in queries])
    for_slots = settings["slot_weight"] * reference.slot_time if settings else 0
    assert -total == pytest.approx(sum(own.completion - own.arrival for own in queries) + for_slots)
    return env, reference
