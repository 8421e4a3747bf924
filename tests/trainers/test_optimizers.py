"""The engine's optimisers against torch's own, and SOAP against its definition in plain torch."""

import importlib
import math
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from dagpool._settings.trainer import OPTIMIZERS, OptimizerSettings

BUILD = os.environ.get("DAGPOOL_TEST_BUILD") or Path(__file__).parents[2] / "build/dev/tests"
MODULE = "replay_gpu" if os.environ.get("DAGPOOL_TEST_GPU") else "replay_emulated"
MAX_NORM = 3  # The engine's side clips to this too.


@pytest.fixture
def optimise(monkeypatch):
    monkeypatch.syspath_prepend(str(BUILD))
    module = importlib.import_module(MODULE)
    return lambda name, arguments, *rest: np.array(
        module.optimise(list(OPTIMIZERS).index(name), OptimizerSettings(**arguments), *rest)
    )


def clipped(gradient):
    return gradient * min(MAX_NORM / (gradient.norm() + 1e-6), 1)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Adam", {}),
        ("Adam", {"lr": 0.02, "betas": (0.7, 0.8), "amsgrad": True, "weight_decay": 0.3}),
        ("AdamW", {}),
        ("AdamW", {"lr": 0.02, "eps": 0.01, "weight_decay": 0.5, "amsgrad": True}),
        ("SGD", {}),
        ("SGD", {"lr": 0.1, "momentum": 0.8, "dampening": 0.4, "weight_decay": 0.1}),
        ("SGD", {"lr": 0.1, "momentum": 0.8, "nesterov": True}),
        ("RMSprop", {}),
        ("RMSprop", {"alpha": 0.8, "centered": True, "eps": 0.01}),
        ("RMSprop", {"momentum": 0.6, "centered": True, "weight_decay": 0.2}),
    ],
)
def test_they_take_torchs_steps(optimise, name, arguments):
    random = torch.Generator().manual_seed(1)
    weights = torch.randn(5000, generator=random) / 10
    gradients = torch.randn(12, 5000, generator=random) * torch.rand(12, 1, generator=random) / 10
    torchs = {"lr": None} | arguments  # Without a rate, each takes torch's own.
    got = optimise(name, torchs, [], weights.numpy(), gradients.tolist())

    weights = weights.double().requires_grad_()
    optimizer = getattr(torch.optim, name)([weights], **arguments)
    for own, gradient in zip(got, gradients.double(), strict=True):
        weights.grad = clipped(gradient)
        optimizer.step()
        np.testing.assert_allclose(own, weights.detach(), rtol=0, atol=2e-6)


def soap_moves(gradients, lr, beta1=0.9, beta2=0.99):
    """Yields each step's change to one layer. Its sides are rotated if they are 2 to 512 wide."""
    sizes = gradients[0].shape
    mean, squares = torch.zeros(2, *sizes).double()
    bases = [torch.eye(size).double() for size in sizes]
    products = [torch.zeros(size, size).double() for size in sizes]
    for step, gradient in enumerate(gradients, 1):
        left, right = bases
        mean = mean.lerp(gradient, 1 - beta1)
        squares = squares.lerp((left.T @ gradient @ right) ** 2, 1 - beta2)
        direction = left @ (left.T @ mean @ right / (squares.sqrt() + 1e-8)) @ right.T
        yield -lr * math.sqrt(1 - beta2**step) / (1 - beta1**step) * direction
        for side, own in enumerate((gradient, gradient.T)):
            products[side] = products[side].lerp(own @ own.T, 1 - beta2)
            if step % 10 == 1 and 1 < sizes[side] <= 512:
                pushed = (
                    products[side] + 1e-7 * products[side].trace() * torch.eye(len(own))
                ) @ bases[side]
                order = (bases[side] * pushed).sum(0).argsort(descending=True)
                basis = torch.linalg.qr(pushed[:, order]).Q
                shares = (basis.T @ bases[side]) ** 2
                squares = squares @ shares.T if side else shares @ squares
                bases[side] = basis


@pytest.mark.parametrize(("rows", "inputs"), [(18, 17), (5, 4), (3, 600)])
def test_soap_follows_its_definition(optimise, rows, inputs):
    """Each rotated side has full rank from the first step on, so its basis is well defined."""
    random = torch.Generator().manual_seed(2)
    gradients = torch.randn(25, rows, inputs + 1, generator=random) / 5

    def flat(layer):
        return torch.cat([layer[:, :-1].flatten(), layer[:, -1]])

    shapes, start = [(rows, inputs), (rows,)], np.zeros(rows * (inputs + 1), np.float32)
    got = optimise("SOAP", {"lr": 0.01}, shapes, start, [flat(each).tolist() for each in gradients])
    moves = soap_moves([clipped(each) for each in gradients.double()], 0.01)
    expected = torch.stack([flat(move) for move in moves]).cumsum(0)
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-4)
