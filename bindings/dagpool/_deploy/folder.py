"""Puts the plug-in's folder together: the jar, the policy, the history and `spark.conf`."""

import json
import re
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base.files import check_writable, naming
from dagpool._deploy.history import history_of
from dagpool._deploy.jar import Spark, find_javac, write_jar
from dagpool._schedulers.model import Model
from dagpool._schedulers.spec import find_scheduler
from dagpool._settings.agent import AgentSettings
from dagpool._workloads.importing import import_jobs

FORMAT = 1  # This is kDeploymentFormat in host/plugin/deployment.hpp.
_JAR = "dagpool-spark.jar"
# Spark reads these as separators, escapes or variables in its settings.
_UNFIT_IN_PATH = re.compile(r"[,:$\\\x00-\x1f]")


@dataclass(frozen=True)
class DeployRequest:
    scheduler: str
    agent: AgentSettings
    folder: Path
    logs: Sequence[Path]
    max_jobs: int
    max_wait_ms: int | None
    shadow: bool
    spark_home: Path | None


def deploy(request: DeployRequest) -> str:
    """Writes the folder whole or not at all, and returns what to tell the operator."""
    folder = request.folder.expanduser().resolve()
    _check_folder(folder)
    files = _policy_files(request.scheduler, request.agent)
    spark, javac = Spark.find(request.spark_home), find_javac()
    history, notes = _read_history(request)
    files["history.json"] = _json(history)
    files["spark.conf"] = _spark_conf(folder, request).encode()

    with (
        naming(folder),
        tempfile.TemporaryDirectory(prefix=".dagpool", dir=folder.parent) as scratch,
    ):
        (partial := Path(scratch, "plugin")).mkdir()
        for name, content in files.items():
            (partial / name).write_bytes(content)
        write_jar(partial / _JAR, spark, javac)
        partial.rename(folder)
    return "\n".join(
        [
            *notes,
            _wait_note(request.max_wait_ms),
            f"Wrote {request.scheduler} for Spark {spark.series} to {folder}. To use it:",
            f"  spark-submit --properties-file {folder / 'spark.conf'} ...",
        ]
    )


def _wait_note(max_wait_ms: int | None) -> str:
    if max_wait_ms is None:
        return "Nothing keeps a large query from waiting for ever."
    return (
        f"A query is owed an even share of the slots after {max_wait_ms / 1000:,g} s. "
        f"In a replay, that is env.max_wait={max_wait_ms}."
    )


def _check_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} exists: choose another name, or remove it")
    if unfit := _UNFIT_IN_PATH.search(str(folder)):
        raise ValueError(f"{folder}: Spark's settings cannot hold a path with {unfit[0]!r}")
    if not folder.exists():
        check_writable(folder)


def _json(content: dict[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **content}).encode() + b"\n"


def _policy_files(name: str, agent: AgentSettings) -> dict[str, bytes]:
    spec = find_scheduler(name, agent)
    if spec.heuristic is not None:
        return {"policy.json": _json({"rule": spec.heuristic, "parameters": dict(spec.parameters)})}
    if not isinstance(spec.model, Model) or spec.model.why_cpp_cannot_run:
        reason = spec.model.why_cpp_cannot_run if spec.model else "it is Python code"
        raise ValueError(
            f"the plug-in cannot run {name}: {reason}. Train a built-in network with it as the "
            "trainer.teacher, and deploy that"
        )
    if spec.model.network.architecture != "relative":
        warnings.warn(
            f"{name} depends on the sizes and rules that it was trained on. Check it first, with "
            "dagpool replay and --set env.knowledge=history",
            stacklevel=1,
        )
    from dagpool._schedulers.model_files import model_to_safetensors  # This imports torch.

    return {
        "policy.json": _json({"greedy": spec.greedy}),
        "model.safetensors": model_to_safetensors(spec.model),
    }


def _read_history(request: DeployRequest) -> tuple[dict[str, Any], list[str]]:
    if not request.logs:
        return history_of([]), ["There is no history, so the plug-in learns queries as they end."]
    tally = import_jobs(request.logs, request.max_jobs, quiet=False, fingerprints=True)
    jobs = tally.jobs()
    history = history_of(jobs)
    if not history["queries"]:
        raise ValueError(f"{request.logs[0]}: no query there has a plan or a DAG to know it by")
    kinds = len({job.fingerprints[0] for job in jobs if job.fingerprints})
    notes = [f"The history has {kinds:,} different queries, from {history['num_queries']:,} runs."]
    if 2 * len({(job.application, job.pool) for job in jobs if job.pool}) > len(jobs):
        notes.append(
            "Most of these queries had a pool to themselves. The plug-in orders only inside a "
            "pool, so it will change little unless they share one."
        )
    return history, notes + tally.losses(for_replay=True)


def _spark_conf(folder: Path, request: DeployRequest) -> str:
    max_wait = "never" if request.max_wait_ms is None else f"{request.max_wait_ms}ms"
    settings = {
        "spark.plugins": "org.dagpool.spark.DagpoolPlugin",
        "spark.scheduler.mode": "FAIR",
        "spark.jars": (folder / _JAR).as_uri(),
        # With these, the class is still found if --jars takes the place of spark.jars.
        "spark.driver.extraClassPath": folder / _JAR,
        "spark.executor.extraClassPath": folder / _JAR,
        "spark.dagpool.folder": folder,
        "spark.dagpool.maxWait": max_wait,
        "spark.dagpool.shadow": str(request.shadow).lower(),
    }
    return "".join(f"{key} {value}\n" for key, value in settings.items())
