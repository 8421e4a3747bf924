"""What a user's torch module is given, and how its answer is checked."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from dagpool._base.code import call


class Batch(dict[str, Tensor]):
    """The observations of some environments, packed into one graph. See docs/networks.md.

    It holds the arrays of `VectorEnv(features="extended")` as tensors, which are its attributes
    too: `Batch(obs).x` is `obs["x"]`.
    """

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        super().__init__({key: torch.as_tensor(array) for key, array in arrays.items()})

    def __getattr__(self, name: str) -> Tensor:
        if name not in self:
            raise AttributeError(f"a Batch has no {name}; its tensors are {', '.join(self)}")
        return self[name]

    @property
    def num_envs(self) -> int:
        """The number of observations."""
        return self["committable"].shape[0]

    @property
    def num_jobs(self) -> int:
        """The number of jobs in all observations."""
        return self["supply"].shape[0]

    @functools.cached_property
    def job(self) -> Tensor:
        """Each row's job."""
        return torch.repeat_interleave(self.job_ptr.diff(), output_size=len(self.x))

    @functools.cached_property
    def job_env(self) -> Tensor:
        """Each job's environment."""
        return torch.repeat_interleave(self.env_ptr.diff(), output_size=self.num_jobs)

    @functools.cached_property
    def counts(self) -> Tensor:
        """The numbers of executors that the columns of count scores stand for: 1.0, 2.0, ..."""
        return torch.arange(1.0, self.exec_mask.shape[1] + 1, device=self.x.device)

    def mean_by_job(self, values: Tensor) -> Tensor:
        """Averages values with an entry for each row over each job's rows."""
        return _mean(values, self.job, self.job_ptr, "row")

    def mean_by_env(self, values: Tensor) -> Tensor:
        """Averages values with an entry for each job over each environment's jobs."""
        return _mean(values, self.job_env, self.env_ptr, "job")

    def pad(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Lays values of the rows or of the jobs out as [environments, most in one, ...].

        It returns those and a mask of the real entries, so that `padded[mask]` is `values` again.
        """
        ptr = self.env_ptr if len(values) == self.num_jobs else self.job_ptr[self.env_ptr]
        sizes = ptr.diff()
        mask = torch.arange(int(sizes.max()), device=sizes.device) < sizes[:, None]
        padded = values.new_zeros(*mask.shape, *values.shape[1:])
        padded[mask] = values
        return padded, mask


def _mean(values: Tensor, segment: Tensor, ptr: Tensor, unit: str) -> Tensor:
    if len(values) != len(segment):
        raise ValueError(
            f"this takes {len(segment)} entries, one for each {unit}, not {len(values)}"
        )
    sums = values.new_zeros(len(ptr) - 1, *values.shape[1:]).index_add(0, segment, values)
    return sums / ptr.diff().clamp(min=1).view(-1, *[1] * (values.ndim - 1))


@dataclass(frozen=True)
class Output:
    """A module's answer, whose shapes have been checked."""

    name: str
    batch: Batch
    stage_scores: Tensor
    counts: Tensor | Callable[..., Any]
    values: Tensor | None

    @staticmethod
    def of(module: torch.nn.Module, batch: Batch) -> "Output":
        name = type(module).__name__
        answer = call(f"{name}.forward", module, batch)
        if not (isinstance(answer, tuple | list) and len(answer) in (2, 3)):
            raise ValueError(
                f"{name}.forward must return (stage scores, count scores) or (stage scores, count "
                f"scores, values), not {described(answer)}"
            )
        stages, counts, values = answer[0], answer[1], answer[2] if len(answer) == 3 else None
        if "class_mask" in batch and _is_floats(stages) and stages.shape == batch.class_mask.shape:
            stages = stages.float()
        else:
            unit = f"row, or {list(batch.class_mask.shape)}" if "class_mask" in batch else "row"
            stages = _vector(stages, batch["x"].shape[0], f"{name}'s stage scores", unit)
        if values is not None:
            values = _vector(values, batch.num_envs, f"{name}'s values", "environment")
        return Output(name, batch, stages, counts, values)

    def candidate_scores(self) -> tuple[Tensor, Tensor]:
        """Returns those of the pairs, or else of the schedulable stages, and each row's number."""
        batch, scores = self.batch, self.stage_scores
        if "class_mask" not in batch:
            return scores[batch.stage_mask], batch.stage_mask
        mask = batch.class_mask
        return scores.view(len(mask), -1).expand(mask.shape)[mask], mask.sum(1)

    def count_scores(self, rows: Tensor, classes: Tensor | None) -> Tensor:
        """Returns [environments, counts], given each one's chosen row, and its class if any."""
        batch, scores = self.batch, self.counts
        if callable(scores):
            chosen_pair = (rows, classes) if self.stage_scores.ndim == 2 else (rows,)
            scores = call(f"{self.name}'s function for counts", scores, *chosen_pair)
            sizes = {batch.num_envs: "environment"}
        else:
            sizes = {batch.num_envs: "environment", batch.num_jobs: "job", len(batch.x): "row"}
        if not (_is_floats(scores) and scores.ndim == 2 and scores.shape[0] in sizes):
            wanted = " or ".join(f"[{size}, counts] (by {unit})" for size, unit in sizes.items())
            raise ValueError(
                f"{self.name}'s count scores must be floats of shape {wanted}, "
                f"not {described(scores)}"
            )
        if scores.shape[0] != batch.num_envs:
            scores = scores[rows if len(scores) == len(batch.x) else batch.job[rows]]
        width = batch["exec_mask"].shape[1]
        chosen: Tensor = (scores if scores.shape[1] <= width else scores[:, :width]).float()
        return chosen


def _is_floats(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def described(value: object) -> str:
    if isinstance(value, Tensor):
        return f"a tensor of {value.dtype} with shape {list(value.shape)}"
    length = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    return f"a {type(value).__name__}{length}"


def _vector(value: Any, size: int, what: str, unit: str) -> Tensor:
    if not (_is_floats(value) and value.shape in ((size,), (size, 1))):
        raise ValueError(
            f"{what} must be floats of shape [{size}], one for each {unit}, not {described(value)}"
        )
    vector: Tensor = (value if value.ndim == 1 else value[:, 0]).float()
    return vector
