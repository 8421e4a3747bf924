"""Finds out what this machine has, whether the kernels work on it, and how fast they are.

Whatever loads torch for the first time or touches a GPU runs in a process of its own, so that a
crash or a hang becomes one line of the report.
"""

import importlib
import subprocess
from collections.abc import Callable
from typing import Any, TypeVar

from dagpool import _core, _trainer
from dagpool._base.threads import parse_threads, torch_threads
from dagpool._benchmark.doctor_report import Check, Report
from dagpool._benchmark.machine import describe_machine
from dagpool._benchmark.measure import DEFAULT_WEIGHTS, Method, measure
from dagpool._benchmark.processes import in_own_process
from dagpool._benchmark.results import Case, Result
from dagpool._settings.agent import NetworkSettings
from dagpool._settings.env import ClusterSettings
from dagpool._workloads.find import load_workload

T = TypeVar("T")

# A check may take this many seconds, because a driver may first have to compile the kernels.
_TIMEOUT = 120
_METHOD = Method(None, DEFAULT_WEIGHTS, libtorch=False, repeats=3, seconds=0.1)
_MOST_ENVIRONMENTS = 4096
_ENVIRONMENTS_FOR_THREAD = 256


def examine() -> Report:
    report = Report(describe_machine([]), _core.BUILT_WITH_TORCH, _ask_nvidia_smi())
    _benchmark(report, "simulate", "cpu")
    if not _attempt(report, "torch", _load_torch):
        return report
    _load_torch()  # Loading is now known to be safe, and the later processes share the result.

    _examine_kernels(report, None)
    report.cuda = _attempt(report, "search for GPUs", _describe_driver, bool(report.nvidia_smi))
    for gpu in range(report.cuda["num_gpus"] if report.cuda else 0):
        if facts := _attempt(report, f"start of cuda:{gpu}", _describe_gpu, gpu):
            report.gpus.append(facts)
            report.machine["gpus"].append(facts["name"])
            _examine_kernels(report, gpu)
    return report


def _attempt(report: Report, name: str, function: Callable[..., T], *arguments: object) -> T | None:
    """Records a check, which passes if the function returns."""
    try:
        result = in_own_process(function, *arguments, timeout=_TIMEOUT)
    except Exception as error:
        report.checks.append(Check(name, str(error) or type(error).__name__))
        return None
    report.checks.append(Check(name, None))
    return result


def _examine_kernels(report: Report, gpu: int | None) -> None:
    device = "cpu" if gpu is None else f"cuda:{gpu}"
    if _attempt(report, f"kernels against libtorch on {device}", _check_kernels, gpu):
        _benchmark(report, "rollout", device)


def _benchmark(report: Report, work: str, device: str) -> None:
    threads = parse_threads(None)
    environments = _MOST_ENVIRONMENTS
    if device == "cpu":
        environments = min(environments, _ENVIRONMENTS_FOR_THREAD * threads)
    case = Case(work, environments, threads, ClusterSettings().num_executors, device)
    if result := _attempt(report, f"{work} on {device}", _measure, case):
        report.results.append(result)


def _ask_nvidia_smi() -> list[str]:
    """Returns a line for each GPU, even one that dagpool cannot see, or the tool's complaint."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, errors="replace", timeout=20)
    except OSError:
        return []
    except subprocess.TimeoutExpired:
        return ["no answer"]
    return [line for line in (answer.stdout or answer.stderr).splitlines() if line]


# The functions below run in processes of their own, and only they may import torch.


def _load_torch() -> bool:
    importlib.import_module("dagpool._base.libtorch")
    return True


def _describe_driver(has_nvidia_smi: bool) -> dict[str, Any]:
    driver = _trainer.find_driver()
    if driver.is_faulty or (has_nvidia_smi and not _trainer.WITH_CUDA):
        raise RuntimeError(driver.error)
    return {
        "runtime": driver.runtime_version,
        "driver": driver.version,
        "num_gpus": driver.num_gpus,
        "note": driver.error,
    }


def _describe_gpu(gpu: int) -> dict[str, Any]:
    info = _trainer.gpu_info(gpu)
    return {
        "device": f"cuda:{gpu}",
        "name": info.name,
        "compute_capability": "{}.{}".format(*info.compute_capability),
        "multiprocessors": info.num_multiprocessors,
        "memory_gb": round(info.total_bytes / 1e9, 1),
        "free_memory_gb": round(info.free_bytes / 1e9, 1),
    }


def _check_kernels(gpu: int | None) -> bool:
    from dagpool._schedulers.model_files import load_model

    model = load_model(DEFAULT_WEIGHTS, NetworkSettings())
    env = ClusterSettings().native(load_workload(None))
    pool = _core.ThreadPool(parse_threads(None))
    with torch_threads(1):
        differing = _trainer.check_kernels(gpu, model.network.native(), model.weights, env, pool)
    if differing:
        raise RuntimeError(f"their {differing} differ from libtorch's")
    return True


def _measure(case: Case) -> Result:
    result = measure(case, _METHOD)
    if case.device != "cpu" and "CUDA" not in str(result.network):
        raise RuntimeError(f"it fell back to {result.network}")
    return result
