"""Lets the engine play a user's torch module, and take the gradient of its loss.

bindings/extensions/python_network.hpp calls the methods of these policies.
"""

import contextlib
import math
import statistics
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from dagpool import _core
from dagpool._base.arrays import to_device
from dagpool._base.code import Code, call, find_code, name_of
from dagpool._base.segments import Segments
from dagpool._base.text import errors_from
from dagpool._schedulers.batch import Batch, Output, described
from dagpool._schedulers.model import Weights

_ROUNDING_KL = 1e-4  # Rounding errors stay below this, in half precision too.
Floats = npt.NDArray[np.float32]
# It builds the tensors of some packed observations on a GPU.
Expand = Callable[[_core.ObservationBatch, _core.FeatureScales], Mapping[str, Tensor]]


def _numpy(tensor: Tensor) -> Floats:
    return tensor.numpy(force=True)


def copy_weights(flat: Tensor, parameters: list[torch.nn.Parameter]) -> None:
    parts = torch.split(flat, [each.numel() for each in parameters])
    with torch.no_grad():
        for parameter, part in zip(parameters, parts, strict=True):
            parameter.copy_(part.view(parameter.shape))


class ModulePolicy:
    """Plays a module where its parameters are, and as they are at the time."""

    def __init__(
        self, module: torch.nn.Module, scales: _core.FeatureScales, expand: Expand | None = None
    ) -> None:
        self._module, self._scales, self._expand = module, scales, expand
        self._device = next(module.parameters(), torch.empty(0)).device
        self._name = type(module).__name__
        self.description = f"the module {self._name} ({self._device})"
        self.rows_at_once = 1 << (15 if self._device.type == "cpu" else 19)

    def decide(self, pending: _core.ObservationBatch, greedy: bool) -> None:
        with self._playing():
            output = self._forward(pending)
            with errors_from(self._name):
                rows = pending.choose_stages(_numpy(output.stage_scores), greedy)
            chosen = pending.decisions() if pending.has_classes else {"row": rows}
            chosen = to_device(chosen, self._device)
            counts = output.count_scores(chosen["row"], chosen.get("class_idx"))
            with errors_from(self._name):
                pending.choose_counts(_numpy(counts), greedy)
                self._keep_values(pending, output)

    def scores(self, seen: _core.ObservationBatch) -> tuple[Floats, Floats]:
        with self._playing():
            output = self._forward(seen)
            taken = to_device(seen.decisions(), self._device)
            cap = int(_legal_counts(output.batch, taken).sum())
            counts = output.count_scores(taken["row"], taken.get("class_idx"))
            return _numpy(output.candidate_scores()[0]), _numpy(counts[0, :cap])

    def _keep_values(self, pending: _core.ObservationBatch, output: Output) -> None:
        """Only a policy that learns has a use for them."""

    def _forward(self, seen: _core.ObservationBatch) -> Output:
        if self._expand is not None:
            return Output.of(self._module, Batch(self._expand(seen, self._scales)))
        return Output.of(self._module, Batch(to_device(seen.observe(self._scales), self._device)))

    @contextlib.contextmanager
    def _playing(self) -> Iterator[None]:
        parts = self._module.modules() if self._module.training else ()
        in_training = [part for part in parts if part.training]
        for part in in_training:
            part.training = False
        try:
            with torch.no_grad():
                yield
        finally:
            for part in in_training:
                part.training = True


@dataclass(frozen=True)
class Samples:
    """Some stored decisions, for a loss function. Each tensor has an entry for each decision.

    Attributes:
        batch: Their observations.
        row: The row of the stage that the action chose.
        num_exec: The executors that it gave to that stage.
        log_prob: The action's under the present weights.
        old_log_prob: The action's when it was played.
        entropy: Scaled to at most 1.
        advantage: Normalised over the minibatch.
        value: The module's, if it returns values.
        value_target: It is there with `gae_lambda`.
        loss: The built-in loss.
        class_idx: The class that the action named, if there are classes.
    """

    batch: Batch
    row: Tensor
    num_exec: Tensor
    log_prob: Tensor
    old_log_prob: Tensor
    entropy: Tensor
    advantage: Tensor
    value: Tensor | None
    value_target: Tensor | None
    loss: Tensor
    class_idx: Tensor | None = None


class LearningPolicy(ModulePolicy):
    """Has a module to itself, whose trainable parameters are the trainer's flat weights."""

    def __init__(
        self,
        module: torch.nn.Module,
        scales: _core.FeatureScales,
        loss: Code | None,
        value_coeff: float | None,  # It is None without a critic.
        expand: Expand | None = None,
    ) -> None:
        super().__init__(module.eval(), scales, expand)
        self._loss_name, self._value_coeff = f"the loss {name_of(loss)}", value_coeff
        self._loss_function: Any = find_code(loss) if loss else None
        for part in module.modules():
            if isinstance(part, torch.nn.RNNBase):  # cuDNN has no backward pass in eval mode.
                part.training, part.dropout = True, 0.0
        # The parameters keep their own memory, because torch's kernels count on its alignment.
        self._parameters = [each for each in module.parameters() if each.requires_grad]
        self._idle = {name: own for name, own in module.named_parameters() if own.requires_grad}
        self._value_losses: list[float] = []
        self._has_played = False  # It has, with its present weights.
        self._sizes = [each.numel() for each in self._parameters]

    def set_weights(self, weights: Weights) -> None:
        if len(weights) != sum(self._sizes):
            raise ValueError(f"{self._name} has {sum(self._sizes)} weights, not {len(weights)}")
        self._has_played = False
        copy_weights(torch.from_numpy(weights).to(self._device), self._parameters)

    def add_gradient(
        self,
        seen: _core.ObservationBatch,
        advantages: Floats,
        value_targets: Floats | None,
        spec: _core.LossSpec,
        share: float,
    ) -> list[float]:
        """Adds `share` times the gradient of the mean loss. Returns the means of its terms."""
        given: dict[str, Any] = {**seen.decisions(), "advantage": advantages}
        if value_targets is not None:
            given["value_target"] = value_targets
        taken = to_device(given, self._device)
        with torch.enable_grad():
            output = self._forward(seen)
            log_prob, entropy = _evaluate(output, taken)
            policy, kl = _policy_loss(spec, log_prob, taken)
            loss = policy - spec.entropy_coeff * entropy
            if value_targets is not None and output.values is not None:
                error = output.values - taken["value_target"]
                loss = loss + (self._value_coeff or 0) * error.square()
                self._value_losses.append(float(error.detach().square().mean()))
            if self._loss_function:
                samples = Samples(
                    *(output.batch, taken["row"], taken["num_exec"], log_prob, taken["log_prob"]),
                    *(entropy, taken["advantage"], output.values, taken.get("value_target"), loss),
                    taken.get("class_idx"),
                )
                policy = loss = self._own_loss(samples)
            if not loss.requires_grad:
                raise ValueError(f"the loss does not depend on any of {self._name}'s parameters")
            call(f"{self._name}'s backward pass", (loss.mean() * share).backward)
        clipped = (log_prob.detach() - taken["log_prob"]).expm1().abs() > spec.clip_range
        terms = policy, entropy, kl, clipped.float() * (spec.algorithm == _core.Algorithm.PPO)
        means: list[float] = torch.stack([term.detach().mean() for term in terms]).tolist()
        if self._has_played and means[2] > _ROUNDING_KL:
            warnings.warn(
                f"{self._name} scores the same observations differently from call to call, which "
                "misleads the update: it may be random, or mix the observations of a batch",
                stacklevel=1,
            )
        return means

    def take_value_loss(self) -> float:
        """Returns the critic's mean squared error since the last call, or NaN if it has none."""
        losses, self._value_losses = self._value_losses, []
        return statistics.fmean(losses) if losses else math.nan

    def name_idle_parameters(self) -> None:
        """Warns, once, of the parameters that have had no gradient so far."""
        if names := list(self._idle):
            more = f" and {len(names) - 8} more" * (len(names) > 8)
            hint = " A value head learns only with trainer.gae_lambda." * (
                self._value_coeff is None
            )
            warnings.warn(
                f"{self._name}'s {', '.join(names[:8])}{more} got no gradient, and so do not "
                f"learn.{hint}",
                stacklevel=1,
            )
        self._idle = {}

    def take_gradient(self) -> Floats:
        self._idle = {name: own for name, own in self._idle.items() if own.grad is None}
        parts = [
            torch.zeros_like(each) if each.grad is None else each.grad for each in self._parameters
        ]
        self._module.zero_grad()
        return _numpy(torch.cat([part.flatten() for part in parts]))

    def _own_loss(self, samples: Samples) -> Tensor:
        name = self._loss_name
        loss = call(name, self._loss_function, samples)
        if not (isinstance(loss, Tensor) and loss.shape in ((), samples.log_prob.shape)):
            raise ValueError(
                f"{name} must return each of the {len(samples.log_prob)} decisions' loss or their "
                f"mean, not {described(loss)}"
            )
        return loss.float()

    def _keep_values(self, pending: _core.ObservationBatch, output: Output) -> None:
        self._has_played = True
        if self._value_coeff is None:
            return
        if output.values is None:
            raise ValueError("trainer.gae_lambda needs values, as the third result of forward")
        pending.set_values(_numpy(output.values))


def _legal_counts(batch: Batch, taken: Mapping[str, Tensor]) -> Tensor:
    """Returns a mask of [decisions, executors]."""
    if "cap" in taken:
        return batch.counts <= taken["cap"][:, None]
    return batch.exec_mask[batch.job[taken["row"]]]


def _evaluate(output: Output, taken: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Returns the log-probabilities of the actions, and the entropies as the kernels scale them."""
    batch, scores = output.batch, output.count_scores(taken["row"], taken.get("class_idx"))
    candidates, in_row = output.candidate_scores()
    first_row = batch.job_ptr[batch.env_ptr]
    first_legal = torch.nn.functional.pad(in_row.cumsum(0), (1, 0))[first_row]
    stages = Segments(candidates, first_legal)

    legal = _legal_counts(batch, taken)[:, : scores.shape[1]]
    counts = scores.clamp(min=-1e30).masked_fill(~legal, -1e30).log_softmax(1)

    log_prob = stages.log_probs[first_legal[:-1] + taken.get("candidate", taken["stage_idx"])]
    log_prob = log_prob + counts.gather(1, taken["num_exec"][:, None] - 1)[:, 0]
    bounded = counts.clamp(min=-80)  # The exponential is several times slower where it underflows.
    entropy = stages.entropy() - (bounded.exp() * bounded).sum(1)
    most = (first_row.diff() * batch.num_executors).float().log()
    return log_prob, entropy * torch.where(most > 0, 1 / most, 0)


def _policy_loss(
    spec: _core.LossSpec, log_prob: Tensor, taken: Mapping[str, Tensor]
) -> tuple[Tensor, Tensor]:
    """Returns each decision's loss and its estimate of the KL, as host/learning/loss.hpp does."""
    if spec.algorithm == _core.Algorithm.imitation:
        return -log_prob, torch.zeros_like(log_prob)
    log_ratio, advantage = log_prob - taken["log_prob"], taken["advantage"]
    kl = log_ratio.detach().expm1() - log_ratio.detach()
    if spec.algorithm == _core.Algorithm.VPG:
        return -advantage * log_prob, kl
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - spec.clip_range, 1 + spec.clip_range)
    return -torch.minimum(advantage * ratio, advantage * clipped), kl
