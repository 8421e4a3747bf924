"""What training does about a GPU that fails, or has little memory. The driver is a mock."""

import dataclasses
from types import SimpleNamespace

import pytest
import torch

from dagpool._base.libtorch import native
from dagpool._settings.config import with_values
from dagpool._settings.table import Settings
from dagpool._training import devices
from dagpool._training.ranks import Ranks
from dagpool._training.session import Session
from dagpool._training.sizing import MemoryBudget, RolloutSize, check_size, iteration_size

ERROR = "unknown error (cudaErrorUnknown; driver for CUDA 12.4, runtime 13.0)"


@pytest.fixture
def driver(monkeypatch):
    def fail(_gpu):
        raise RuntimeError(ERROR)

    found = SimpleNamespace(num_gpus=0, error=ERROR, is_faulty=True)
    monkeypatch.setattr(native, "find_driver", lambda: found)
    monkeypatch.setattr(native, "gpu_info", fail)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    return found


def test_a_drivers_own_error_is_shown(driver):
    assert ERROR in devices.find_device("auto").note
    assert devices.find_device("cuda").gpu == 0  # for the learner to fall back from

    driver.is_faulty = False
    assert devices.find_device("auto").note is None
    with pytest.raises(ValueError, match=r"no GPU.*driver for CUDA 12\.4, runtime 13\.0"):
        devices.find_device("cuda")


def test_a_gpu_that_cannot_be_used_falls_back_to_the_simd_kernels():
    settings = with_values(Settings(), {"env": {"job_arrival_cap": 3}})
    missing = devices.Device(gpu=99, host_bytes=1 << 30, gpu_bytes=0)
    with pytest.warns(UserWarning, match="cannot train on cuda:99: (CUDA failed|.*without nvcc)"):
        session = Session(settings, missing, threads=1)
    assert "SIMD" in session.learner.network.description
    assert session.settings.trainer.num_sequences == 4


def test_working_memory_counts_against_the_gpus():
    sizes = [RolloutSize(simulator=0, steps=1 << 19, observations=1 << 19)]
    trainer = Settings().trainer

    def sequences(working):
        room = MemoryBudget(host=1 << 40, gpu=2 << 30, gpu_working=working, store_on_gpu=True)
        return dataclasses.replace(trainer, **iteration_size(trainer, sizes, room, 1))

    assert sequences(1 << 30).num_sequences == sequences(0).num_sequences // 2
    crowded = MemoryBudget(1 << 40, 2 << 30, 3 << 29, True)
    with pytest.raises(ValueError, match=r"about 2\.5 GiB of GPU memory"):
        check_size(sequences(0), sizes, crowded, Ranks(), is_resumed=False)


class SecondRankFixed(Ranks):
    """The first of two ranks. The other's answers are given."""

    def __init__(self, *answers):
        super().__init__(0, 2)
        self.answers, self.sums_on = list(answers), None

    def exchange(self, value):
        return [value, self.answers.pop(0)]

    def sum_on(self, gpu):
        self.sums_on = gpu


@pytest.mark.parametrize(
    ("answers", "gpu", "sums_on"),
    [
        ([(1, None), True], 0, 0),
        ([(1, None), False], 0, None),
        ([(None, ERROR), False], None, None),
    ],
)
def test_ranks_agree_on_the_device_and_the_way_of_their_sums(
    monkeypatch, recwarn, answers, gpu, sums_on
):
    monkeypatch.setattr(devices, "_num_torch_gpus", lambda: 2)
    monkeypatch.setattr(native, "DeviceRequest", lambda gpu, *_: gpu)
    ranks = SecondRankFixed(*answers)
    learner = devices.agree_on_learner(
        devices.Device(0, 1, 1), True, ranks, lambda gpu: SimpleNamespace(gpu=gpu, warning=None)
    )
    assert (learner.gpu, ranks.sums_on) == (gpu, sums_on)
    expected = [f"all ranks use the CPU, because rank 1 does: {ERROR}"] * (gpu is None)
    assert [str(each.message) for each in recwarn] == expected
