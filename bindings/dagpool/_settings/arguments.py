"""The kinds of value that several settings, flags and arguments share."""

import re

from dagpool import _core
from dagpool._base import parsers
from dagpool._base.parsers import Kind, integer, number, optional, text
from dagpool._base.text import suggestion

parse_seed = integer(0, 2**64 - 1)
parse_num_executors = integer(1, _core.MAX_EXECUTORS)
parse_instance = optional(integer(1, 1_000_000))
parse_samples = integer(1, _core.MAX_ENVIRONMENTS)
parse_max_jobs = parsers.integer(1, _core.MAX_TEMPLATES)
parse_episodes = integer(1, 10_000_000)
parse_size = number(0, 1e6)


def _device(value: object, key: str) -> str:
    name = text(value, key).lower()
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4})?", name):
        hint = "did you mean cuda?" if "gpu" in name else suggestion(name, ["auto", "cpu", "cuda"])
        raise ValueError(f"{key} cannot be {value!r}: {hint}")
    return name


parse_device = Kind("auto, cpu, cuda or cuda:N", _device)
