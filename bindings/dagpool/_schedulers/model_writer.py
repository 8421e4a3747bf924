"""Writes model files, which are state dicts as `torch.save` writes them.

The tensors give the network's widths but not its activations. We record those in the state dict's
`_metadata`, which `load_state_dict` tolerates where it would refuse a further key.
"""

import dataclasses
import io
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from dagpool._base.code import name_of
from dagpool._schedulers.model import AnyModel, Model, Weights, network_of
from dagpool._settings.agent import NetworkSettings

# Format 5 has no scenario, 4 no flat network or features of the user's, 3 no module, 2 no
# scales and 1 no architecture.
FORMAT = 6


def record_of_network(network: NetworkSettings) -> dict[str, Any]:
    record = dataclasses.asdict(network_of(network))
    if not network.own_features:
        del record["own_features"]
    return record


def model_to_bytes(model: AnyModel) -> bytes:
    record: dict[str, Any] = {"format": FORMAT, "network": record_of_network(model.network)}
    record["scenario"] = dict(model.scenario or {})
    if isinstance(model, Model):
        return _torch_archive(model.tensors(), {"dagpool": record})

    import torch

    record |= {"module": name_of(model.template), "keywords": dict(model.keywords)}
    record["code"] = model.code_version
    state: Any = model.module().state_dict()
    state._metadata = {**getattr(state, "_metadata", {}), "dagpool": record}
    torch.save(state, buffer := io.BytesIO())
    return buffer.getvalue()


def _torch_archive(tensors: Mapping[str, Weights], metadata: object) -> bytes:
    """Does what `torch.save` does. Importing torch would take a tenth of a short run's time.

    The archive holds a pickle of the dict, in which each tensor names the member with its bytes.
    """

    def pickled(*values: object) -> bytes:
        """Returns the opcodes that push the values. Bytes are such opcodes already."""
        return b"".join(v if isinstance(v, bytes) else pickle.dumps(v, 2)[2:-1] for v in values)

    def as_tuple(*values: object) -> bytes:
        return pickled(pickle.MARK, *values, pickle.TUPLE)

    opcodes: list[object] = [pickle.PROTO + b"\x02", OrderedDict()]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for index, (name, array) in enumerate(tensors.items()):
            archive.writestr(zipfile.ZipInfo(f"model/data/{index}"), array.astype("<f4").tobytes())
            kind = pickle.GLOBAL + b"torch\nFloatStorage\n"
            storage = as_tuple("storage", kind, str(index), "cpu", array.size) + pickle.BINPERSID
            strides = (array.shape[1], 1) if array.ndim == 2 else (1,)
            arguments = as_tuple(storage, 0, array.shape, strides, False, OrderedDict())
            rebuild = pickle.GLOBAL + b"torch._utils\n_rebuild_tensor_v2\n"
            opcodes += [name, rebuild, arguments, pickle.REDUCE, pickle.SETITEM]
        content = pickled(*opcodes, {"_metadata": metadata}, pickle.BUILD, pickle.STOP)
        for name, data in (("data.pkl", content), ("byteorder", b"little"), ("version", b"3\n")):
            archive.writestr(zipfile.ZipInfo(f"model/{name}"), data)
    return buffer.getvalue()
