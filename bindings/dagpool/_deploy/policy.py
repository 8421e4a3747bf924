"""The files from which the plug-in's engine takes its policy and its history."""

import hashlib
import json
from pathlib import Path
from typing import Any

from dagpool import _core
from dagpool._schedulers.model import Model
from dagpool._schedulers.model_files import model_to_safetensors
from dagpool._schedulers.resolve import PRETRAINED
from dagpool._schedulers.spec import SchedulerSpec

POLICY, MODEL, HISTORY = "policy.json", "model.safetensors", "history.json"


def as_file(content: dict[str, Any]) -> bytes:
    return json.dumps({"format": _core.DEPLOYMENT_FORMAT, **content}).encode() + b"\n"


def digest_of(folder: Path, names: tuple[str, ...] = (POLICY, MODEL, HISTORY)) -> str:
    """Returns what Installation.java logs of the folder that it runs."""
    files = filter(Path.is_file, (folder / name for name in names))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]


def why_not_deployable(spec: SchedulerSpec) -> str | None:
    if spec.search:
        return "it searches in the simulator, which the plug-in cannot"
    if spec.needs_signal:
        return "it waits for a signal, which the plug-in cannot"
    if spec.heuristic is not None:
        return None
    if spec.model and spec.model.network.architecture in ("classes", "dispatch"):
        return "it chooses among classes of executors, which the plug-in cannot"
    return spec.model.why_cpp_cannot_run if spec.model else "it is Python code"


def policy_files(spec: SchedulerSpec, recognises: bool = True) -> dict[str, bytes]:
    """A model that has only trained without a history is never shown one."""
    recognises &= spec.scenario.get("knowledge") != "driver"
    blind = {} if recognises else {"recognises": False}
    if isinstance(spec.model, Model):
        policy = {"greedy": spec.greedy} | blind
        return {POLICY: as_file(policy), MODEL: model_to_safetensors(spec.model)}
    return {POLICY: as_file({"rule": spec.heuristic, "parameters": dict(spec.parameters)} | blind)}


def public_name(spec: SchedulerSpec) -> str:
    """Returns the name that Spark's logs hold. A model of the user's own is just `model`."""
    if spec.heuristic is not None:
        values = ",".join(f"{key}={value!r}" for key, value in spec.parameters.items())
        return f"{spec.heuristic}:{values}".rstrip(":")
    is_ours = spec.source is not None and spec.source[0] in PRETRAINED.values()
    return (spec.source[0].stem if spec.source and is_ours else "model") + ":greedy" * spec.greedy
