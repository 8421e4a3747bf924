"""Reads and writes model files, and their export for C++.

A model file is a state dict as `torch.save` writes it. The tensors give the network's widths but
not its activations. We record those in the state dict's `_metadata`, which `load_state_dict`
tolerates where it would refuse a further key.
"""

import dataclasses
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from dagpool._base import schema
from dagpool._base.code import name_of
from dagpool._base.text import errors_from
from dagpool._schedulers.model import AnyModel, Model, Weights, network_of
from dagpool._schedulers.state_dicts import StateDict, read_state_dict, write_arrays
from dagpool._settings.agent import DECIMA, AgentSettings, NetworkSettings
from dagpool._settings.env import SCENARIO_KEYS, ClusterSettings

if TYPE_CHECKING:
    from dagpool._schedulers.module import ModuleModel

# Format 5 has no scenario and never waits, 4 has no flat network or features of the user's, 3 no
# module, 2 no scales and 1 no architecture.
FORMAT = 6
EXPORT_FORMAT = "1"
EXPORT_SUFFIX = ".safetensors"

_GRAPH_BLOCK = "encoder.node_encoder.mlp_prep"
_HEAD_BLOCK = "stage_policy_network.mlp_score"
_LOST_RECORD = (
    "it has lost the record of its architecture, activations and feature scales, as a state dict "
    "does when it is copied into a new dict. Change the loaded one in place, and save that"
)
_HEADS = ("stage_policy_network", "exec_policy_network")
_DEFAULT_AGENT = AgentSettings()


def record_of_network(network: NetworkSettings) -> dict[str, Any]:
    record = dataclasses.asdict(network_of(network))
    return {key: own for key, own in record.items() if own or key not in ("own_features", "waits")}


def model_to_bytes(model: AnyModel) -> bytes:
    record: dict[str, Any] = {"format": FORMAT, "network": record_of_network(model.network)}
    record["scenario"] = dict(model.scenario or {})
    if isinstance(model, Model):
        return write_arrays(model.tensors(), {"dagpool": record})

    import torch

    record |= {"module": name_of(model.template), "keywords": dict(model.keywords)}
    record["code"] = model.code_version
    state: Any = model.module().state_dict()
    state._metadata = {**getattr(state, "_metadata", {}), "dagpool": record}
    torch.save(state, buffer := io.BytesIO())
    return buffer.getvalue()


def model_to_safetensors(model: Model) -> bytes:
    """Returns the same tensors in the format that C++ reads, with host/api/files.cpp."""
    network = json.dumps(record_of_network(model.network))
    metadata = {"dagpool_format": EXPORT_FORMAT, "network": network}
    metadata["scenario"] = json.dumps(dict(model.scenario or {}))
    metadata["checksum"] = _checksum(network, model.weights)
    return safetensors.numpy.save(model.tensors(), metadata)


def _checksum(network: str, weights: Weights) -> str:
    """Safetensors have no checksum of their own. host/api/files.cpp computes the same one."""
    parts = np.frombuffer(network.encode(), np.uint8), weights.view(np.uint32)
    words = np.concatenate(parts, dtype=np.uint64)
    return str(words @ np.arange(1, len(words) + 1, dtype=np.uint64))


def load_model(path: Path, agent: AgentSettings = _DEFAULT_AGENT) -> AnyModel:
    """Reads a built-in model, or a module's if the file holds one and `agent` names a class.

    The agent's network holds if the file records none, as spark-sched-sim's do not.
    """
    with errors_from(path):
        model = _read(path, agent, seed=0)
    if not (isinstance(model, Model) and (names := model.network.own_features)):
        return model
    if agent.feature_function is None:
        raise ValueError(
            f"{path} reads the features {', '.join(names)}, and a file may not choose code to run: "
            f"name their function, as module:function@{path} or in agent.feature_function. "
            "Such a model plays from Python alone, so it can be neither exported nor deployed"
        )
    return dataclasses.replace(model, feature_function=agent.feature_function)


def load_module(path: Path, agent: AgentSettings, seed: int = 0) -> "ModuleModel":
    """Makes the module that `agent` names, with a file's tensors.

    From a built-in model, the module's further tensors stay as `seed` draws them.
    """
    with errors_from(path):
        if not isinstance(model := _read(path, agent, seed), Model):
            return model
        agent = dataclasses.replace(agent, **vars(model.network))
        module = _fresh_module(agent, seed).with_tensors(model.tensors(), may_lack=True)
        return dataclasses.replace(module, scenario=model.scenario)


def _fresh_module(agent: AgentSettings, seed: int) -> "ModuleModel":
    from dagpool._schedulers.module import ModuleModel  # This module imports torch.

    return ModuleModel.fresh(agent, seed)


def _read(path: Path, agent: AgentSettings, seed: int) -> AnyModel:
    if path.suffix.lower() == EXPORT_SUFFIX:
        return _read_exported(path)
    state = read_state_dict(path)
    record = _record_of(state)
    is_built_in = "module" not in record if record else f"{_GRAPH_BLOCK}.0.bias" in state.tensors
    if agent.is_module and not is_built_in:
        return _module_of(state, record, agent, seed)
    if "module" in record:
        raise ValueError(
            f"it holds the weights of the module {record['module']!r}, and a file may not choose "
            f"code to run: name the class, as module:Class@{path} or in agent.agent_cls"
        )
    arrays = {name: _as_array(name, tensor) for name, tensor in state.tensors.items()}
    network = schema.update(DECIMA, record.get("network")) if record else None
    return _model_of(arrays, network or _assumed_network(state, agent), record.get("scenario", {}))


def _record_of(state: StateDict) -> Mapping[str, Any]:
    record = state.metadata.get("dagpool") if isinstance(state.metadata, Mapping) else None
    if not (record and isinstance(record, Mapping)):
        return {}
    if record.get("format") not in range(1, FORMAT + 1):
        raise ValueError(f"has format {record.get('format')}, which needs a newer dagpool")
    return record


def _module_of(
    state: StateDict, record: Mapping[str, Any], agent: AgentSettings, seed: int
) -> "ModuleModel":
    if record:
        given = {"agent_kwargs": agent.agent_kwargs or {}}
        agent = dataclasses.replace(agent, **vars(schema.update(DECIMA, record.get("network"))))
        agent = schema.update(agent, {"agent_kwargs": record.get("keywords", {})})
        agent = schema.update(agent, given)
    elif agent.is_flat and state.metadata is None:
        raise ValueError(
            f"{_LOST_RECORD}. Or set agent.architecture=decima, with the scales if they are "
            "not Decima's"
        )
    module = _fresh_module(agent, seed).with_tensors(state.tensors, may_lack=False)
    scenario = _scenario(record.get("scenario", {}))
    return dataclasses.replace(module, scenario=scenario, trained_with=record.get("code"))


def _as_array(name: str, tensor: Any) -> Any:
    if isinstance(tensor, np.ndarray):
        return tensor
    if not tensor.is_floating_point():
        raise ValueError(f"not a state dict: {name} is not a tensor of floats")
    return tensor.float().numpy(force=True)


def _model_of(
    state: Mapping[str, Any], network: NetworkSettings, scenario: Mapping[str, Any]
) -> Model:
    network = schema.update(network, _widths(state, network))
    return Model(network, _flatten(state, network), scenario=_scenario(scenario))


def _assumed_network(state: StateDict, given: NetworkSettings) -> NetworkSettings:
    """Takes the user's word for a file without our record, or else knows it as spark-sched-sim's.

    Those have torch's own metadata, which a copy into a new dict loses along with our record.
    """
    first = f"{_GRAPH_BLOCK}.0.weight"
    inputs = DECIMA.native().tensor_shapes()[first][1:]
    is_decimas = first in state.tensors and state.tensors[first].shape[1:] == inputs
    is_ours = any(name.partition(".")[0] in _HEADS for name in state.tensors)
    if (is_decimas and state.metadata is not None) or not is_ours:
        mlps = {key: getattr(given, key) for key in ("gnn_mlp_kwargs", "policy_mlp_kwargs")}
        return dataclasses.replace(DECIMA, **mlps)
    if not given.is_flat:
        return dataclasses.replace(network_of(given), own_features=())
    raise ValueError(
        f"{_LOST_RECORD}. For a graph network, you can instead set agent.architecture, with the "
        "scales and activations if they are not Decima's"
    )


def _read_exported(path: Path) -> Model:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            state = {name: file.get_tensor(name) for name in names}
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"damaged, or not a safetensors file ({error})") from None
    if not {"dagpool_format", "network", "checksum"} <= metadata.keys():
        raise ValueError("it was not written by `dagpool export`")
    if metadata["dagpool_format"] != EXPORT_FORMAT:
        raise ValueError("its format needs a newer dagpool")
    network = schema.update(DECIMA, json.loads(metadata["network"]))
    model = _model_of(state, network, json.loads(metadata.get("scenario", "{}")))
    if metadata["checksum"] != _checksum(metadata["network"], model.weights):
        raise ValueError("it is damaged: its checksum does not match")
    return model


def _scenario(given: Mapping[str, Any]) -> dict[str, Any]:
    parsed = schema.update(ClusterSettings(), given)
    return {key: getattr(parsed, key) for key in SCENARIO_KEYS if key in given}


def _widths(state: Mapping[str, Any], network: NetworkSettings) -> dict[str, Any]:
    def outputs(block: str) -> list[int]:
        widths: list[int] = []
        while (bias := state.get(f"{block}.{2 * len(widths)}.bias")) is not None:
            widths.append(bias.size)
        if not widths:
            raise ValueError(f"not a Decima network: it has no {block}.0.bias")
        return widths

    widths: dict[str, Any] = {}
    if not network.is_flat:
        *graph_hidden, embed_dim = outputs(_GRAPH_BLOCK)
        widths = {"embed_dim": embed_dim, "gnn_mlp_kwargs": {"hid_dims": graph_hidden}}
    return widths | {"policy_mlp_kwargs": {"hid_dims": outputs(_HEAD_BLOCK)[:-1]}}


def _flatten(state: Mapping[str, Any], network: NetworkSettings) -> Weights:
    shapes = network.native().tensor_shapes()
    for name in state:
        if name not in shapes:
            raise ValueError(f"{name} is not part of a Decima network")
    parts = []
    for name, shape in shapes.items():
        if name not in state:
            raise ValueError(f"{name} is missing")
        if state[name].shape != shape:
            raise ValueError(f"{name} has shape {tuple(state[name].shape)}, not {shape}")
        parts.append(state[name].astype(np.float32).ravel())
        if not np.isfinite(parts[-1]).all():
            raise ValueError(f"{name} holds values that are not finite")
    return np.concatenate(parts)
