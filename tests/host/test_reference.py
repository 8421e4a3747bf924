"""Random actions on random workloads full of ties, against the literal rules."""

import random

import numpy as np
import pytest

import dagpool
from dagpool import _core
from dagpool._base.classes import executor_classes
from dagpool._env.engine import Engine
from dagpool._env.options import EnvOptions
from host.reference import ClassReference, Reference

GRAPH_KEYS = (
    "nodes",
    "edge_links",
    "dag_ptr",
    "exec_supplies",
    "num_committable_execs",
    "source_job_idx",
)


def random_job(rng, unit):
    def durations(shortest):
        return [unit * rng.randint(0, 5) for _ in range(rng.randint(shortest, 3))]

    def lists():
        fresh = durations(0)
        return fresh, durations(0 if fresh else 1), durations(0)

    order = rng.sample(range(size := rng.randint(1, 6)), size)
    return [
        (
            [other for other in order[: order.index(index)] if rng.random() < 0.4],
            rng.choice([1, 2, 3, 8, 45]),
            {level: lists() for level in rng.sample([2, 5, 10, 20, 33], rng.randint(1, 4))},
        )
        for index in range(size)
    ]


def native_workload(jobs):
    def stage(parents, num_tasks, levels, *factors):
        waves = ("fresh", "first", "rest")
        measured = {level: dict(zip(waves, own, strict=True)) for level, own in levels.items()}
        fits = {"classes": [f"c{at}" for at, own in enumerate(factors) if own]} if factors else {}
        return {"parents": parents, "tasks": num_tasks, "duration_ms": measured, **fits}

    templates = [{"stages": [stage(*each) for each in job]} for job in jobs]
    return dagpool.Workload({"kind": "traces", "templates": templates})._native


@pytest.mark.parametrize("seed", range(150))
def test_episode_follows_the_rules(seed):
    rng = random.Random(seed)
    # The last two pass the time that each kind of event queue has bits for.
    unit = rng.choice([1, 100, 100, 1_000_000, 200_000_000])
    settings = {
        "num_executors": rng.choice([1, 2, 3, 7, 13, 26, 70, 130]),
        "moving_delay": unit * rng.randint(0, 4),
        "warmup_delay": unit * rng.randint(0, 2),
        "beta": rng.choice([0, 10 / unit]),
    }
    jobs = [random_job(rng, unit) for _ in range(4)]
    times = sorted([0, *(unit * rng.randint(0, 60) for _ in range(rng.randint(0, 11)))])
    arrivals = [(time, rng.randrange(len(jobs))) for time in times]
    declining = rng.choice([0, 0, 0.1])

    reference = Reference(seed, [(time, jobs[index]) for time, index in arrivals], **settings)
    options = EnvOptions(observation="graph", **settings)
    engine = Engine(options, workload=native_workload(jobs))
    env = engine.native
    env.reset([True], [seed + 1], None, None)  # leaves commitments and events for the next to clear
    env.step_one(0, 1)
    env.reset([True], [seed], None, [(*each, None, None) for each in arrivals])

    done = False
    while not done:
        seen = env.observe_graph()
        nodes, *rest = (seen[key] for key in GRAPH_KEYS)
        expected_nodes, *expected_rest = reference.observe()
        np.testing.assert_array_equal(nodes, np.float32(expected_nodes))
        assert [np.asarray(part).tolist() for part in rest] == expected_rest

        stage_idx = -1 if rng.random() < declining else rng.randrange(len(reference.choices()))
        action = stage_idx, rng.randint(1, reference.committable())
        reward, terminated, stalled = reference.step(*action)
        expected = pytest.approx(reward, rel=1e-9), reference.now, terminated, stalled, stalled
        assert env.step_one(*action)[:5] == expected
        done = terminated or stalled
    durations = [min(job.completion, reference.now) - job.arrival for job in reference.jobs]
    assert env.totals([0])["job_time"] == sum(durations)
    completions = [min(job.completion, _core.NEVER) for job in reference.jobs]
    assert env.jobs(0)["completion"].tolist() == completions


@pytest.mark.parametrize("seed", range(120))
def test_episode_with_classes_follows_the_rules(seed):
    rng = random.Random(seed)
    counts = [rng.choice([1, 2, 5, 30]) for _ in range(rng.randint(2, 4))]
    factors = [rng.choice([1, 1, 2, 0.5]) for _ in counts]

    def fits():
        own = rng.sample(range(len(counts)), rng.randint(1, len(counts)))
        return [factor * (at in own) for at, factor in enumerate(factors)]

    jobs = [[(*stage, *fits()) for stage in random_job(rng, 100)] for _ in range(4)]
    times = sorted([0, *(100 * rng.randint(0, 60) for _ in range(rng.randint(0, 8)))])
    arrivals = [(time, rng.randrange(len(jobs))) for time in times]
    settings = {"moving_delay": 100 * rng.randint(0, 4), "warmup_delay": 100, "beta": 0}
    declining = rng.choice([0, 0, 0.1])

    reference = ClassReference(seed, [(at, jobs[own]) for at, own in arrivals], counts, **settings)
    reference.slowest = max(1, *(own for job in jobs for stage in job for own in stage[3:]))
    classes = [
        {"name": f"c{at}", "count": own, "speed": 1 / factors[at]} for at, own in enumerate(counts)
    ]
    options = EnvOptions(
        observation="graph",
        classes=executor_classes(classes, ""),
        num_executors=sum(counts),
        **settings,
    )
    env = Engine(options, workload=native_workload(jobs)).native
    env.reset([True], [seed], None, [(*each, None, None) for each in arrivals])

    done = False
    while not done:
        seen, pairs, choices = env.observe_graph(), reference.pairs(), reference.choices()
        nodes, *rest = (seen[key] for key in GRAPH_KEYS)
        expected_nodes, *expected_rest = reference.observe()
        np.testing.assert_array_equal(nodes, np.float32(expected_nodes))
        assert [np.asarray(part).tolist() for part in rest] == expected_rest
        assert seen["class_committable"][0].tolist() == list(
            map(reference.committable, reference.classes)
        )
        offered = np.argwhere(seen["class_mask"][nodes[:, 2] > 0]).tolist()
        assert offered == [[choices.index(stage), own] for stage, own in pairs]

        stage_idx, class_idx = rng.choice(offered)
        count = rng.randint(1, reference.committable(class_idx))
        action = -1 if rng.random() < declining else stage_idx, count, class_idx
        reward, terminated, stalled = reference.step(*action)
        expected = pytest.approx(reward, rel=1e-9), reference.now, terminated, stalled, stalled
        assert env.step_one(*action)[:5] == expected
        done = terminated or stalled
    assert declining or terminated
