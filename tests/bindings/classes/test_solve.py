"""`dagpool solve`, against known makespans and a checker of schedules."""

import copy
import itertools
import random
import re
from pathlib import Path

import pytest
from PIL import Image

import dagpool
from support.schedules import chains, check_schedule, flexible_text, standard_text, taillard

TA01, TA41 = (15, 15, 840612802, 398197754), (30, 20, 1841414609, 1357882888)


def saved(instance):
    shop = taillard(*instance)
    Path("shop.txt").write_text(standard_text(shop, instance[1]))
    return chains(shop)


@pytest.mark.parametrize(
    ("instance", "makespans"), [(TA01, [1462, 1491, 1438]), (TA41, [2499, 2620, 2538])]
)
def test_the_rules_give_the_makespans_of_a_separate_program(dagpool_command, instance, makespans):
    jobs = saved(instance)
    for rule, makespan in zip(("spt", "mwkr", "mopnr"), makespans, strict=True):
        schedule = dagpool_command.json("solve", "shop.txt", "--scheduler", rule)
        check_schedule(jobs, schedule)
        assert schedule["makespan"] == makespan


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("end", 1, "duration"),
        ("executor", 1, "class"),
        ("stage", 1, "missing"),
        (None, -1, "before|once"),
    ],
)
def test_the_checker_finds_a_fault(key, change, message):
    jobs = saved(TA01)
    task = (schedule := dagpool.solve("shop.txt", "spt"))["tasks"][1]
    for own in [key] if key else ["start", "end"]:
        task[own] += change
    with pytest.raises(AssertionError, match=message):
        check_schedule(jobs, schedule)


def test_the_shipped_model_beats_the_rules_and_samples_improve_on_it():
    jobs = saved(TA41)
    greedy, sampled = (dagpool.solve("shop.txt", samples=count) for count in (1, 32))
    for schedule in (greedy, sampled):
        check_schedule(jobs, schedule)
    assert sampled["makespan"] < greedy["makespan"] < 2400
    assert dagpool.solve("shop.txt", samples=32, threads=1)["tasks"] == sampled["tasks"]
    assert dagpool.solve("shop.txt", samples=32, seed=1)["tasks"] != sampled["tasks"]


@pytest.mark.parametrize("seed", range(12))
def test_a_flexible_shop_gets_a_valid_schedule_from_any_scheduler(seed):
    rng = random.Random(seed)
    machines = range(1, rng.randint(2, 6))

    def operation():
        return {
            own: rng.randint(0, 9) for own in rng.sample(machines, rng.randint(1, len(machines)))
        }

    shop = [[operation() for _ in range(rng.randint(1, 6))] for _ in range(rng.randint(1, 8))]
    Path("shop.fjs").write_text(flexible_text(shop, len(machines)))
    for scheduler in ("pretrained-shop", "random", "mwkr", "fifo", "graphene", "pretrained"):
        check_schedule(chains(shop), dagpool.solve("shop.fjs", scheduler, samples=3, seed=seed))


@pytest.mark.parametrize("seed", range(12))
def test_dags_of_many_tasks_get_a_valid_schedule_on_unlike_executors(seed):
    rng = random.Random(seed)
    classes = [
        {"name": "small", "count": rng.randint(1, 4), "memory": 4, "speed": 2},
        {"name": "large", "count": rng.randint(1, 4), "memory": 16, "speed": 0.5},
    ]

    def stage(index):
        return {
            "parents": [other for other in range(index) if rng.random() < 0.4],
            "tasks": rng.randint(1, 7),
            "duration_ms": 2 * rng.randint(0, 20),
            "memory": rng.choice([0, 4, 5]),
        }

    def durations(own):
        fitting = (each for each in classes if each["memory"] >= own["memory"])
        return {each["name"]: own["duration_ms"] / each["speed"] for each in fitting}

    dags = [[stage(index) for index in range(rng.randint(1, 7))] for _ in range(3)]
    content = {"templates": [{"stages": own} for own in dags], "arrivals": [[0, 0], [0, 1], [0, 2]]}
    jobs = [[(own["parents"], own["tasks"], durations(own)) for own in dag] for dag in dags]
    workload = dagpool.Workload(copy.deepcopy(content))
    for scheduler in ("pretrained-shop", "random", "spt", "tetris"):
        check_schedule(
            jobs,
            dagpool.solve(workload, scheduler, samples=2, classes=classes, arrivals="recorded"),
        )


def test_it_prints_and_draws_the_schedule(dagpool_command):
    Path("two.txt").write_text("2 2\n0 3 1 2\n1 4 0 1\n")
    out = dagpool_command.ok("solve", "two.txt", "--scheduler", "spt", "--plot", "two.png")
    assert "makespan 6 by spt" in out
    rows = [line.split() for line in out.splitlines()[2:]]
    assert rows == [[*own, f"m{own[-1]}"] for own in ("00030", "01461", "10041", "11450")]
    assert len(Image.open("two.png").getcolors(1 << 20)) > 10


def test_by_default_the_better_of_the_model_and_the_rule_counts():
    winners = set()
    for name, seed in itertools.product(["job-shop-6x4", "workflow-30x9"], range(12)):
        each = {
            own: dagpool.solve(name, own, seed=seed)["makespan"]
            for own in ("pretrained-shop", "mwkr")
        }
        best = dagpool.solve(name, seed=seed)
        assert best["makespan"] == each[best["scheduler"]] == min(each.values())
        winners.add(best["scheduler"])
    assert len(winners) == 2


def test_a_generated_instance_follows_the_seed():
    first, again, other = (dagpool.solve("job-shop-6x4", "spt", seed=own) for own in (1, 1, 2))
    assert first["tasks"] == again["tasks"] != other["tasks"]
    assert len(first["tasks"]) == 24


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["job-shop-3x3", "--set", "env.rules=spark"], "leave out env.rules"),
        (["job-shop-3x3", "--samples", "0"], "--samples"),
        (["job-shop-3x300"], "the size may be 1x1 to"),
        (["job-shop-9000x200", "--samples", "60000"], "of memory"),
        (["ta07"], "could not download the instance ta07"),
        (["nowhere.txt"], "ta01"),
        (["job-shop-3x3", "--instance", "2"], "picks from a file"),
        (
            ["empty.txt"],
            "empty.txt: not a workload in JSON: line 1, column 1: (it is empty|unexpected end)",
        ),
    ],
)
def test_a_bad_request_is_named(dagpool_command, arguments, message):
    Path("empty.txt").touch()
    assert re.search(message, dagpool_command.error("solve", *arguments))
