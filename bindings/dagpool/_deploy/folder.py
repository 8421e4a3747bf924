"""Puts the plug-in's folder together: the jar, the policy, the history and `spark.conf`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dagpool._base.files import check_writable, creating_folder
from dagpool._deploy import policy
from dagpool._deploy.history import history_of
from dagpool._deploy.jar import Spark, find_javac, write_jar
from dagpool._schedulers.resolve import find_scheduler
from dagpool._settings.agent import AgentSettings
from dagpool._workloads.importing import import_jobs

_JAR = "dagpool-spark.jar"
_PLUGINS, _JAVA_OPTIONS = "spark.plugins.defaultList", "spark.driver.defaultJavaOptions"
_CLASS_PATH = "spark.driver.extraClassPath"
# Spark and Java read these as separators, escapes or variables, and drop a space at the end.
_UNFIT_IN_PATH = re.compile(r'[:="\\\x00-\x1f]|\$\{|\s$')
_ONLY_OURS = re.compile(
    r'org\.dagpool\.spark\.DagpoolPlugin,?|("-javaagent:[^"]*|-javaagent:\S*)' + _JAR + '"?'
)


def deploy(
    scheduler: str,
    agent: AgentSettings,
    folder: Path,
    *,
    logs: Sequence[Path],
    max_jobs: int,
    max_wait_ms: int | None,
    share_window_ms: int,
    shadow: bool,
    cluster_mode: bool,
    spark_home: Path | None,
) -> str:
    """Writes the folder whole or not at all, and returns what to tell the operator."""
    _check_folder(folder := folder.expanduser().resolve())
    spec = find_scheduler(scheduler, agent)
    if reason := policy.why_not_deployable(spec):
        raise ValueError(
            f"the plug-in cannot run {scheduler}: {reason}. Train a built-in network with it as "
            "the trainer.teacher, and deploy that"
        )
    spark, javac = Spark.find(spark_home), find_javac()
    history, notes = _read_history(logs, max_jobs)
    site = spark.site_defaults()
    cluster_mode |= site.get("spark.submit.deployMode", "").strip() == "cluster"
    loading = _loading_settings(folder, site, cluster_mode)
    settings = loading | {
        "spark.dagpool.folder": str(folder),
        "spark.dagpool.maxWait": "never" if max_wait_ms is None else f"{max_wait_ms}ms",
        "spark.dagpool.shareWindow": f"{share_window_ms}ms",
        "spark.dagpool.learnt": str(folder / "learnt.json"),
        "spark.dagpool.shadow": str(shadow).lower(),
    }
    conf = "".join(f"{key} {value}\n" for key, value in settings.items()).replace("\\", "\\\\")
    files = {policy.HISTORY: policy.as_file(history), "spark.conf": conf.encode()}

    with creating_folder(folder) as partial:
        for name, content in (policy.policy_files(spec) | files).items():
            (partial / name).write_bytes(content)
        digest = policy.digest_of(partial, (policy.POLICY, policy.MODEL))
        write_jar(partial / _JAR, spark, javac, policy.public_name(spec), digest)
        if copied := sorted(loading.keys() & site.keys()):
            (partial / "spark.conf").chmod(0o600)  # Java options may hold secrets.
            notes.append(
                f"The settings below repeat your site's {' and '.join(copied)}. "
                "If you change that, deploy again."
            )
    if spec.scenario.get("rules") == "decima":
        notes.append(
            "This model was trained under Decima's rules. `dagpool replay` tells how it does "
            "under Spark's."
        )
    if cluster_mode:
        notes.append("Each machine that may run the driver needs the folder at this same path.")
    if max_wait_ms is None:
        notes.append("Nothing keeps a large query from waiting for ever.")
    else:
        notes.append(f"A query is owed an even share of the slots after {max_wait_ms / 1000:,g} s.")
    options = (part for key, value in settings.items() for part in ("--conf", f"{key}={value}"))
    notes.append(f"Wrote {scheduler} for Spark {spark.series} to {folder}. To use it:")
    return "\n".join([*notes, f"  {shlex.join(['spark-submit', *options])} ..."])


def _check_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} exists: choose another name, or remove it")
    if unfit := _UNFIT_IN_PATH.search(str(folder)):
        raise ValueError(f"{folder}: Spark's settings cannot hold a path with {unfit[0]!r}")
    if not folder.exists():
        check_writable(folder)


def _read_history(logs: Sequence[Path], max_jobs: int) -> tuple[dict[str, Any], list[str]]:
    if not logs:
        return history_of([]), ["There is no history, so the plug-in learns queries as they end."]
    imported = import_jobs(logs, max_jobs, quiet=False, keep_latest=True)
    history = history_of(jobs := imported.jobs())
    if not history["queries"]:
        raise ValueError(f"{logs[0]}: no query there has a plan or a DAG to know it by")
    kinds = len({job.fingerprints[0] for job in jobs if job.fingerprints})
    notes = [f"The history has {kinds:,} different queries, from {history['num_queries']:,} runs."]
    return history, notes + imported.losses(for_replay=True)


def _loading_settings(folder: Path, site: dict[str, str], cluster_mode: bool) -> dict[str, str]:
    """Loads the plug-in, and leaves the user's plug-ins, jars, class path and scheduler alone.

    Spark adds these two to `spark.plugins` and to the driver's own Java options. An agent is
    how a jar joins the class path without replacing it. A standalone cluster starts its drivers
    without those options, so in cluster mode the jar has to join the site's class path instead.
    """
    agent = f"-javaagent:{folder / _JAR}"
    added = {
        _PLUGINS: (",", "org.dagpool.spark.DagpoolPlugin"),
        _JAVA_OPTIONS: (" ", f'"{agent}"' if re.search(r"[\s']", agent) else agent),
    }
    if cluster_mode:
        others = (own for own in site.get(_CLASS_PATH, "").split(":") if not own.endswith(_JAR))
        site = site | {_CLASS_PATH: ":".join(others)}
        added = {_PLUGINS: added[_PLUGINS], _CLASS_PATH: (":", str(folder / _JAR))}
    return {
        key: separator.join(filter(None, [_ONLY_OURS.sub("", site.get(key, "")).strip(", "), ours]))
        for key, (separator, ours) in added.items()
    }
