"""The ranks that `torchrun` has started, which exchange their values through torch.distributed."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
import torch.distributed as dist
from torch.distributed.rendezvous import rendezvous

from dagpool._training.ranks import Ranks, T


class TorchRanks(Ranks):
    _gpu: torch.device | None = None

    def sum_on(self, gpu: int | None) -> None:
        if self.count > 1 and gpu is not None and _has_nccl():
            self._gpu = torch.device("cuda", gpu)

    def sum(self, values: npt.NDArray[np.float64]) -> None:
        here = torch.from_numpy(values)
        there = here.to(self._gpu or "cpu")
        # NCCL works on torch's current device, which would be GPU 0 in every rank.
        with torch.cuda.device(self._gpu) if self._gpu else contextlib.nullcontext():
            work = dist.all_reduce(there, async_op=True)
            while self._gpu and not work.is_completed():
                time.sleep(0)  # Waiting inside NCCL would keep a signal from saving the run.
            work.wait()
        here.copy_(there)

    def gather(self, value: T) -> list[T]:
        values: list[Any] = [None] * self.count if self.is_lead else []
        dist.gather_object(value, values if self.is_lead else None)
        return values

    def exchange(self, value: T) -> list[T]:
        dist.all_gather_object(values := [value] * self.count, value)
        return values

    def from_lead(self, compute: Callable[[], T]) -> T:
        box: list[Any] = [compute() if self.is_lead else None]
        dist.broadcast_object_list(box)
        value: T = box[0]
        return value


def _has_nccl() -> bool:
    return torch.cuda.is_available() and dist.is_nccl_available()


@contextlib.contextmanager
def join_ranks() -> Iterator[Ranks]:
    # Each attempt has its own prefix, because torchrun keeps its store when it restarts the ranks,
    # with the dead ones' addresses in it.
    store, index, count = next(rendezvous("env://"))
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    dist.init_process_group(
        "cpu:gloo,cuda:nccl" if _has_nccl() else "gloo",
        store=dist.PrefixStore(f"dagpool/{attempt}", store),  # type: ignore[attr-defined]
        rank=index,
        world_size=count,
    )
    yield TorchRanks(index, count)
    # This is skipped after an error, because NCCL would wait for the other ranks, which wait for
    # this one.
    dist.destroy_process_group()
