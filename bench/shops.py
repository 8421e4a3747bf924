"""Measures dispatching on the public job shops, beside CP-SAT and job-shop-lib, on one core.

It needs `pip install job-shop-lib`, which brings OR-Tools and the best known makespans.

`env` counts steps a second, with random actions and each observation handed to Python. Packed
arrays have values for every stage and class, which slows VectorEnv down on large shops. On an AMD
EPYC (Zen 4):
    instance        job-shop-lib 1.7.2      Env    VectorEnv(64)
    ta01, 15x15                  1,770   68,000          138,000
    ta41, 30x20                    550   50,000           54,000
    ta71, 100x20                   120   23,000           12,000
"""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import mean
from typing import Any

import numpy as np
from job_shop_lib import benchmarking, graphs, reinforcement_learning
from ortools.sat.python import cp_model

import dagpool

SIZES = ("15x15", "20x15", "20x20", "30x15", "30x20", "50x15", "50x20", "100x20")
BUDGETS_S = (1, 10, 60)


def groups(count: int) -> list[list[str]]:
    """Returns the first so many of each of Taillard's sizes, and then all of Brandimarte's."""
    taillard = [[f"ta{10 * at + own + 1:02}" for own in range(count)] for at in range(len(SIZES))]
    return [*taillard, [f"mk{own:02}" for own in range(1, 11)]]


def score(name: str, makespan: float) -> float:
    """Returns the gap in percent for one of Taillard's, and else the makespan."""
    if name.startswith("mk"):
        return makespan
    best: int = benchmarking.load_benchmark_instance(name).metadata["upper_bound"]
    return 100 * (makespan / best - 1)


def print_row(title: str, by_group: Sequence[float]) -> None:
    *sizes, flexible = by_group
    print(
        f"{title:28}",
        *(f"{own:7.3g}" for own in (*sizes, mean(sizes))),
        f"{flexible:7.4g}",
        flush=True,
    )


def print_dagpool(scheduler: str, samples: int, count: int) -> None:
    runs = [
        {name: dagpool.solve(name, scheduler, samples=samples, threads=1) for name in names}
        for names in groups(count)
    ]
    scores = [mean(score(name, run["makespan"]) for name, run in own.items()) for own in runs]
    print_row(f"{scheduler}, {samples}", scores)
    print_row("  seconds", [mean(run["seconds"] for run in own.values()) for own in runs])


def shop_model(name: str) -> cp_model.CpModel:
    """The usual model: an optional interval for each machine of each operation."""
    jobs = [own["stages"] for own in dagpool.Workload.load(name).to_dict()["templates"]]
    horizon = sum(max(stage["classes"].values()) for job in jobs for stage in job)
    model, on_machine, ends = cp_model.CpModel(), defaultdict(list), []
    for job in jobs:
        ready: Any = 0
        for stage in job:
            start, end = (model.new_int_var(0, horizon, "") for _ in range(2))
            chosen = [model.new_bool_var("") for _ in stage["classes"]]
            for (machine, duration), is_chosen in zip(
                stage["classes"].items(), chosen, strict=True
            ):
                on_machine[machine].append(
                    model.new_optional_interval_var(start, duration, end, is_chosen, "")
                )
            lengths = list(stage["classes"].values())
            model.add(end == start + cp_model.LinearExpr.weighted_sum(chosen, lengths))
            model.add_exactly_one(chosen)
            model.add(start >= ready)
            ready = end
        ends.append(ready)
    for intervals in on_machine.values():
        model.add_no_overlap(intervals)
    model.add_max_equality(makespan := model.new_int_var(0, horizon, ""), ends)
    model.minimize(makespan)
    return model


class Progress(cp_model.CpSolverSolutionCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.best = dict.fromkeys(BUDGETS_S, np.inf)

    def on_solution_callback(self) -> None:
        for budget in (own for own in BUDGETS_S if self.wall_time <= own):
            self.best[budget] = min(self.best[budget], self.objective_value)


def cp_sat(name: str, workers: int, seconds: int) -> dict[int, float]:
    """Returns the best score by each budget, which is infinite without any schedule."""
    solver, progress = cp_model.CpSolver(), Progress()
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = workers, seconds
    solver.solve(shop_model(name), progress)
    return {budget: score(name, own) for budget, own in progress.best.items()}


def steps_a_second(name: str) -> dict[str, float]:
    """Each environment gives its observations to Python, and gets a random legal action."""
    graph = graphs.build_resource_task_graph(benchmarking.load_benchmark_instance(name))
    theirs = reinforcement_learning.SingleJobShopGraphEnv(graph, ["duration", "is_ready"])
    _, info = theirs.reset()
    start = time.perf_counter()
    for _ in range(steps := graph.instance.num_operations):
        _, machine, job = random.choice(info["available_operations_with_ids"])
        *_, info = theirs.step((job, machine))
    rates = {"job-shop-lib": steps / (time.perf_counter() - start)}

    env = dagpool.Env(name)
    obs, _ = env.reset(seed=0)
    start = time.perf_counter()
    for _ in range(steps):
        obs, *_ = env.step(
            {"stage_idx": random.randrange(len(obs["pair_measures"])), "num_exec": 1}
        )
    rates["Env"] = steps / (time.perf_counter() - start)

    envs = dagpool.VectorEnv(64, name, threads=1)
    envs.reset(seed=0)
    start = time.perf_counter()
    for _ in range(steps):
        envs.step(envs.act("random"))
    return rates | {"VectorEnv": 64 * steps / (time.perf_counter() - start)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("dagpool", "cp-sat", "env"))
    parser.add_argument("--model", default="pretrained-shop")
    parser.add_argument("--count", type=int, default=10, help="the first so many of each size")
    parser.add_argument("--workers", type=int, default=8, help="CP-SAT's; pin them with taskset")
    parser.add_argument("--seconds", type=int, default=60, choices=BUDGETS_S)
    given = parser.parse_args()
    if given.part == "env":
        for name in ("ta01", "ta41", "ta71"):
            rounds = [steps_a_second(name) for _ in range(3)]
            print(name, {key: round(max(own[key] for own in rounds)) for key in rounds[0]})
        return

    print(" " * 28, *(f"{own:>7}" for own in (*SIZES, "mean", "mk")))
    if given.part == "dagpool":
        for scheduler in ("spt", "mwkr", "mopnr", given.model):
            print_dagpool(scheduler, 1, given.count)
        print_dagpool(given.model, 512, given.count)
        return
    runs = [
        [cp_sat(name, given.workers, given.seconds) for name in own] for own in groups(given.count)
    ]
    for budget in (own for own in BUDGETS_S if own <= given.seconds):
        print_row(f"CP-SAT, {budget} s", [mean(run[budget] for run in own) for own in runs])


if __name__ == "__main__":
    main()
