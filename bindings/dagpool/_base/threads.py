"""Chooses how many threads the engine and torch use."""

import contextlib
import os
from collections.abc import Iterator

from dagpool import _core
from dagpool._base.parsers import integer


@contextlib.contextmanager
def single_threaded_torch(needed: bool = True) -> Iterator[None]:
    """Keeps libtorch to one thread within the block, because our threads share the work out."""
    if not needed:
        yield
        return
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def parse_threads(value: object, key: str = "threads") -> int:
    """Parses a number of threads. None means one for each core that this process may use."""
    if value is None:
        return min(len(os.sched_getaffinity(0)), _core.MAX_THREADS)
    return integer(1, _core.MAX_THREADS)(value, key)
