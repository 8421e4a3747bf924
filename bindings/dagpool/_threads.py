import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def single_threaded_torch(needed: bool = True) -> Iterator[None]:
    """For libtorch under our threads, which share the work out themselves."""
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
