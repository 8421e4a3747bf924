"""Puts a user's torch module behind the trainer, on the device that the run asks for."""

import dataclasses
import warnings

import torch

from dagpool import _core
from dagpool._base.libtorch import native
from dagpool._env.engine import Engine
from dagpool._env.gpu_writer import checked_writer
from dagpool._env.options import EnvOptions
from dagpool._schedulers.module import ModuleModel
from dagpool._schedulers.module_policy import LearningPolicy, LossOptions
from dagpool._settings.table import Settings


def learning_policy(
    model: ModuleModel, settings: Settings, workload: _core.Workload, gpu: int | None
) -> LearningPolicy:
    """On a GPU, the kernel expands the packed observations there if it passes its check."""
    trainer, module, writer = settings.trainer, model.module(), None
    if gpu is not None:
        module.to(device := torch.device("cuda", gpu))
        env = dataclasses.replace(settings.env, cost_function=None)
        engine = Engine(EnvOptions(**vars(env), features="extended"), workload=workload)
        writer = checked_writer(engine, device) if trainer.use_kernels else None
    options = LossOptions(trainer.loss, None if trainer.gae_lambda is None else trainer.value_coeff)
    expand = writer.observe_batch if writer else None
    return LearningPolicy(module, model.network.scales(), options, expand)


def gpu_for_module(request: native.DeviceRequest) -> int | None:
    if request.gpu is not None and not request.torch_has_gpu:
        warnings.warn(
            "this torch cannot use the GPU, so the module trains on the CPU", stacklevel=1
        )
    return request.gpu if request.torch_has_gpu else None
