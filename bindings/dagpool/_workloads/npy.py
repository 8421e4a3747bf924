"""Reads a pickled dict from a .npy file without running code from it.

Only NumPy's array types are admitted, and even those are played by inert stand-ins: the real
constructors can be made to take a file's bytes for pointers.
"""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np


class _Dtype:
    def __init__(self, code: str, *_flags: object) -> None:
        if not re.fullmatch(r"O[48]?|[biuf][1248]", code):
            raise pickle.UnpicklingError(f"it holds values of type {code!r}, which are not numbers")
        self.code = code
        self.byte_order = "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = state[1] if state[1] in ("<", ">") else "="

    def numbers(self, data: str | bytes) -> list[Any]:
        raw = data.encode("latin-1") if isinstance(data, str) else data  # Python 2 wrote text.
        values: list[Any] = np.frombuffer(raw, self.byte_order + self.code).tolist()
        return values


class _Array(list[Any]):
    """Stands in for an array, and holds its values as a flat list."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _version, _shape, dtype, _fortran_order, data = state
        self[:] = data if isinstance(data, list) else dtype.numbers(data)


def _scalar(dtype: _Dtype, data: str | bytes) -> Any:
    return dtype.numbers(data)[0]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Each call returns a new object, because a pickle can set the attributes of whatever it is
        # given.
        match module, name:
            case "numpy", "dtype":
                return lambda *arguments: _Dtype(*arguments)
            case ("numpy", "ndarray") | (
                "numpy.core.multiarray" | "numpy._core.multiarray",
                "_reconstruct",
            ):
                return lambda *_arguments: _Array()
            case "numpy.core.multiarray" | "numpy._core.multiarray", "scalar":
                return lambda *arguments: _scalar(*arguments)
        raise pickle.UnpicklingError(
            f"it refers to {module}.{name}, which is not a NumPy array type"
        )


def load_dict(path: Path) -> dict[Any, Any]:
    """Reads the dict that `numpy.save` wrote. Arrays in it come as flat lists."""
    with path.open("rb") as file:
        try:
            if np.lib.format.read_magic(file) == (1, 0):
                _shape, _order, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                _shape, _order, dtype = np.lib.format.read_array_header_2_0(file)
            content = _Unpickler(file, encoding="latin-1").load() if dtype.hasobject else None
        except Exception as error:  # A damaged pickle can raise anything.
            raise ValueError(f"{path}: cannot be read: {error or type(error).__name__}") from None
    if not (isinstance(content, _Array) and len(content) == 1 and isinstance(content[0], dict)):
        raise ValueError(f"{path}: holds no dict")
    return content[0]
