"""Chooses the device that trains and the version of the network, and measures the free memory."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch

from dagpool._base.libtorch import native
from dagpool._env.memory import free_host_bytes
from dagpool._training.ranks import Ranks, local_rank, ranks_on_this_machine

# Training may use this share of the free memory. The rest is for arrays that grow, and for other
# programs.
_USABLE_SHARE = 0.7


@dataclass(frozen=True)
class Device:
    gpu: int | None
    host_bytes: int  # An iteration's rollouts may take this much.
    # This is for the rollouts and the network's working memory. It is 0 if the kernels cannot use
    # the GPU.
    gpu_bytes: int
    note: str | None = None

    @property
    def torch_has_gpu(self) -> bool:
        return self.gpu is not None and self.gpu < _num_torch_gpus()


def _num_torch_gpus() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def find_device(name: str, cure: str = "--set trainer.device=cpu", shared: bool = False) -> Device:
    """Finds the device auto, cpu, cuda or cuda:N, on a machine that may be `shared` among ranks."""
    neighbours = ranks_on_this_machine() if shared else 1
    host_bytes = int(_USABLE_SHARE * free_host_bytes() / neighbours)
    if name == "cpu":
        return Device(None, host_bytes, 0)

    driver = native.find_driver()
    if name == "auto" and driver.num_gpus == 0:
        has_gpu = driver.is_faulty or torch.cuda.device_count() > 0
        note = f"cannot train on this machine's GPU: {driver.error}; using the CPU"
        return Device(None, host_bytes, 0, note if has_gpu else None)

    if neighbours > 1 and ":" in name:
        raise ValueError(f"the ranks cannot all use {name}: with cuda, each takes another GPU")
    gpu = int(name.partition(":")[2] or (local_rank() if shared else 0))
    num_gpus = max(driver.num_gpus, _num_torch_gpus())
    if gpu >= num_gpus and not driver.is_faulty:
        found = f"only {num_gpus} (counted from 0)" if num_gpus else f"no GPU: {driver.error}"
        raise ValueError(f"the device is cuda:{gpu}, but this machine has {found}: use {cure}")
    try:
        return Device(gpu, host_bytes, int(_USABLE_SHARE * native.gpu_info(gpu).free_bytes))
    except RuntimeError:
        return Device(gpu, host_bytes, 0)  # The learner meets the same error, and reports it.


def agree_on_learner(
    device: Device,
    use_kernels: bool,
    ranks: Ranks,
    choose: Callable[[native.DeviceRequest], native.Learner],
) -> native.Learner:
    """Returns this rank's learner, with a warning if it is not what was asked for.

    Unless all ranks can use their GPUs, all use the CPU: an iteration's size and the way of the
    sums between them depend on the device.
    """
    learner = choose(native.DeviceRequest(device.gpu, device.torch_has_gpu, use_kernels))
    warning = device.note or learner.warning
    outcomes = ranks.exchange((learner.gpu, warning))
    on_cpu = [(rank, why) for rank, (gpu, why) in enumerate(outcomes) if gpu is None]
    notes = [device.note]
    if on_cpu and learner.gpu is not None:
        rank, why = on_cpu[0]
        notes.append(f"all ranks use the CPU, because rank {rank} does: {why or 'it has no GPU'}")
        learner = choose(native.DeviceRequest(None, False, use_kernels))
    for note in filter(None, (*notes, learner.warning)):
        warnings.warn(note, stacklevel=1)

    # Torch may lack a GPU that the kernels have, and NCCL needs one on every rank.
    if all(ranks.exchange(learner.gpu is not None and device.torch_has_gpu)):
        ranks.sum_on(learner.gpu)
    return learner
