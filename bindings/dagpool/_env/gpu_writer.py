"""Has a kernel write observations into torch tensors on a GPU, from their packed form."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from dagpool import _core
from dagpool._env.engine import Engine, Layout

_CHECKED_ENVS = 4
_CHECKED_STEPS = 48

_DTYPES = {np.dtype(name): getattr(torch, name) for name in ("bool", "int64", "float32", "float64")}


class GpuWriter:
    """Writes observations on the calling thread's current stream, as a torch operator would.

    After `send`, that is the stream in `recv`. It needs no `reuse_buffers`, as torch's allocator
    reuses memory.
    """

    def __init__(self, workload: _core.Workload, device: torch.device) -> None:
        try:
            from dagpool._cuda import FrameSender
        except ModuleNotFoundError:
            raise RuntimeError("dagpool was built without nvcc") from None
        except ImportError as error:
            raise RuntimeError(f"its CUDA extension does not load: {error}") from error
        self._device = device
        self._sender = FrameSender(workload, device.index)

    def observe(self, batch: _core.EnvBatch, envs: tuple[int, int]) -> dict[str, Any]:
        return dict(self._sender.observe(batch, envs, self._allocate, self._stream()))

    def observe_final(self, batch: _core.EnvBatch, env: int) -> dict[str, Any]:
        return dict(self._sender.observe_final(batch, env, self._allocate, self._stream()))

    def observe_batch(
        self, batch: _core.ObservationBatch, scales: _core.FeatureScales
    ) -> dict[str, Any]:
        return dict(self._sender.observe_batch(batch, scales, self._allocate, self._stream()))

    def _allocate(self, _name: str, shape: Sequence[int], dtype: np.dtype[Any]) -> torch.Tensor:
        return torch.empty(shape, dtype=_DTYPES[dtype], device=self._device)

    def _stream(self) -> int:
        return int(torch.cuda.current_stream(self._device).cuda_stream)


def gpu_named(name: str) -> torch.device | None:
    """Returns the GPU with its index, which for plain "cuda" is the current one, or else None."""
    device = torch.device(name)
    if device.type != "cuda":
        return None
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


def checked_writer(engine: Engine, device: torch.device) -> GpuWriter | None:
    """Returns a writer, or warns and returns None if its kernel cannot run or is wrong."""
    try:
        writer = GpuWriter(engine.options.native(engine.workload).shown_workload, device)
        _check(writer, engine)
    except RuntimeError as error:
        _require_working(device, error)
        warnings.warn(
            f"cannot build observations on {device}: {error}; copying the host's arrays instead",
            stacklevel=1,
        )
        return None
    return writer


def _require_working(device: torch.device, cause: RuntimeError) -> None:
    """A fault in a kernel spoils the GPU for the whole process, so nothing can fall back there."""
    try:
        torch.cuda.synchronize(device)
    except RuntimeError:
        raise RuntimeError(
            f"the kernel that builds observations failed on {device}, which this process can no "
            f"longer use: {cause}. Start again on the CPU, or train with trainer.use_kernels=false"
        ) from cause


def _check(writer: GpuWriter, engine: Engine) -> None:
    """Compares the kernel with the host, on a few new environments with the engine's settings."""
    options = engine.options
    cap = options.job_arrival_cap or _core.MAX_JOBS
    options = dataclasses.replace(options, job_arrival_cap=cap, render_mode=None)
    layout = Layout((min(_CHECKED_ENVS, engine.num_envs),), autoreset="NEXT_STEP")
    trial = Engine(options, layout, engine.workload)
    batch, envs = trial.native, (0, trial.num_envs)
    batch.reset(np.ones(trial.num_envs, bool), range(trial.num_envs), None, None)
    scheduler = _core.make_heuristic("random")
    for step in range(_CHECKED_STEPS + 1):
        if step % 16 == 0:
            got = writer.observe(batch, envs)
            for key, expected in batch.observe(envs, None).items():
                # A GPU fuses the multiplications and additions of the extended features.
                error = 1e-5 if key == "x" and options.extended else 0
                own = got[key].cpu().numpy()
                if not (
                    np.allclose(own, expected, 0, error) if error else np.array_equal(own, expected)
                ):
                    raise RuntimeError(f"the kernel's {key} differs from the host's")
        batch.accept(0, *batch.act(envs, scheduler, 0))
        batch.step(envs)
