"""Checks a schedule against its instance, and makes Taillard's. It uses nothing of dagpool."""

import itertools
from collections import defaultdict


def check_schedule(jobs, schedule):
    """A job is a list of stages, each (parents, tasks, {class: duration})."""
    by_stage, by_executor = defaultdict(list), defaultdict(list)
    for task in schedule["tasks"]:
        by_stage[task["job"], task["stage"]].append(task)
        by_executor[task["executor"]].append((task["start"], task["end"]))
    counts = {(job, at): own[1] for job, stages in enumerate(jobs) for at, own in enumerate(stages)}
    assert {key: len(own) for key, own in by_stage.items()} == counts, "tasks are missing or extra"

    for (job, stage), tasks in by_stage.items():
        parents, _, durations = jobs[job][stage]
        ready = max((task["end"] for own in parents for task in by_stage[job, own]), default=0)
        for task in tasks:
            duration = durations.get(schedule["executor_classes"][task["executor"]])
            assert task["end"] - task["start"] == duration, "a task has the wrong class or duration"
            assert task["start"] >= ready, "a task starts before its parents have ended"
    for spans in by_executor.values():
        for (_, end), (start, _) in itertools.pairwise(sorted(spans)):
            assert end <= start, "an executor runs two tasks at once"
    assert schedule["makespan"] == max(task["end"] for task in schedule["tasks"])


def chains(shop):
    """A shop has a list of operations for each job, each {machine: duration}."""
    return [
        [
            ([at - 1] * (at > 0), 1, {f"m{key}": time for key, time in own.items()})
            for at, own in enumerate(job)
        ]
        for job in shop
    ]


def taillard(num_jobs, num_machines, time_seed, machine_seed):
    """The generator of his "Benchmarks for basic scheduling problems" (1993)."""

    def generator(seed):
        def draw(low, high):
            nonlocal seed
            seed = seed * 16807 % (2**31 - 1)
            return low + int(seed / (2**31 - 1) * (high - low + 1))

        return draw

    time, machine = generator(time_seed), generator(machine_seed)
    shop = []
    for _ in range(num_jobs):
        order = list(range(num_machines))
        for at in range(num_machines):
            other = machine(at, num_machines - 1)
            order[at], order[other] = order[other], order[at]
        shop.append([{own: time(1, 99)} for own in order])
    return shop


def words(numbers):
    return " ".join(map(str, numbers))


def standard_text(shop, machines):
    lines = (words(number for own in job for number in next(iter(own.items()))) for job in shop)
    return "\n".join([f"{len(shop)} {machines}", *lines, ""])


def taillard_text(shop, machines):
    times = (words(time for own in job for time in own.values()) for job in shop)
    orders = (words(machine + 1 for own in job for machine in own) for job in shop)
    title = "Nb of jobs, Nb of Machines, Time seed, Machine seed, Upper bound, Lower bound"
    return "\n".join(
        [title, f"{len(shop)} {machines} 1 2 3 4", "Times", *times, "Machines", *orders, ""]
    )


def flexible_text(shop, machines):
    def operation(own):
        return words([len(own), *(f"{machine} {time}" for machine, time in own.items())])

    lines = (words([len(job), *map(operation, job)]) for job in shop)
    return "\n".join([f"{len(shop)}\t{machines}\t1.5", *lines, ""])
