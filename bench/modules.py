"""Measures the share of the time in training and in evaluation that is inside a user's module.

    python bench/modules.py examples/attention.py:Attention dagpool.nn:DecimaNetwork

Inside are its forward pass, its function for counts, and the backward pass from its results on. The
whole is the call of `train` or `evaluate`, with all that it does.

One core of an AMD EPYC (Zen 3) trains examples/attention.py at 6,600 decisions a second, and
DecimaNetwork at 3,400.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

import dagpool
from dagpool._base.code import find_code


class Stopwatch:
    def __init__(self) -> None:
        self._start, self._inside = time.perf_counter(), 0.0
        self._backward_began: float | None = None

    def timed(self, function: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        results = function(*arguments)
        self._inside += time.perf_counter() - start
        for result in results if isinstance(results, tuple) else [results]:
            if isinstance(result, torch.Tensor) and result.requires_grad:
                result.register_hook(self._begin_backward)  # type: ignore[no-untyped-call]
        return results

    def lap(self) -> tuple[float, float]:
        """Returns the seconds since the last lap, and the share of those that were inside."""
        seconds, inside = time.perf_counter() - self._start, self._inside
        self._start, self._inside = time.perf_counter(), 0
        return seconds, inside / seconds

    def _begin_backward(self, _gradient: torch.Tensor) -> None:
        """Autograd takes the latest operations first, so the loss's own are done by now."""
        if self._backward_began is None:
            self._backward_began = time.perf_counter()
            torch.autograd.Variable._execution_engine.queue_callback(self._end_backward)

    def _end_backward(self) -> None:
        self._inside += time.perf_counter() - (self._backward_began or 0)
        self._backward_began = None


def measure(name: str, workload: str, threads: int) -> None:
    watch = Stopwatch()

    class Timed(find_code(name)):  # type: ignore[misc]
        def forward(self, batch: Any) -> Any:
            stages, counts, *rest = watch.timed(super().forward, batch)
            timed = (lambda rows: watch.timed(counts, rows)) if callable(counts) else counts
            return stages, timed, *rest

    def report(work: str, decisions: float, seconds: float, share: float) -> None:
        print(f"{name}, {work}: {decisions / seconds:,.0f} decisions a second, {share:.0%} inside")

    with tempfile.TemporaryDirectory() as folder:
        trainer = {"num_iterations": 2, "num_sequences": 8, "num_rollouts": 8, "device": "cpu"}
        agent = {"agent_cls": Timed}
        config = {"trainer": trainer | {"artifacts_dir": folder}, "agent": agent}
        watch.lap()
        model = dagpool.train(config, workload=workload, threads=threads, quiet=True)
        training = watch.lap()
        results = dagpool.evaluate({"own": model}, workload, threads=threads, agent=agent)
        evaluation = watch.lap()
        metrics = np.genfromtxt(Path(folder, "metrics.csv"), delimiter=",", names=True)
    report("training", metrics["decisions"].sum(), *training)
    report("evaluation", results["schedulers"]["own"]["decisions"], *evaluation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("modules", nargs="+", metavar="module:Class")
    parser.add_argument("--workload", default="tpch")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    for name in given.modules:
        measure(name, given.workload, given.threads)


if __name__ == "__main__":
    main()
