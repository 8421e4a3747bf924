"""The softmax over each segment of a flat tensor."""

from typing import Any

import torch


class Segments:
    """Segment i is `scores[ptr[i]:ptr[i + 1]]`."""

    def __init__(self, scores: torch.Tensor, ptr: Any) -> None:
        self.ptr = torch.as_tensor(ptr, device=scores.device).long()
        if scores.ndim != 1 or self.ptr.ndim != 1 or len(self.ptr) == 0:
            raise ValueError("scores and ptr must have one axis each")
        self.sizes = self.ptr.diff()
        if (self.ptr[0] != 0) | (self.ptr[-1] != len(scores)) | (self.sizes < 0).any():
            raise ValueError(f"ptr must rise from 0 to the number of scores, {len(scores)}")
        self.of_score = torch.repeat_interleave(self.sizes, output_size=len(scores))

        # Half precision cannot sum thousands of terms.
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        # A score of -inf masks an option. The lowest finite one does the same without making NaN.
        scores = scores.clamp(min=torch.finfo(scores.dtype).min / 2)
        shifted = scores - self.max(scores.detach())[self.of_score]
        self.log_probs = shifted - self.sum(shifted.exp())[self.of_score].log()

    def sum(self, values: torch.Tensor) -> torch.Tensor:
        return values.new_zeros(len(self.sizes)).index_add(0, self.of_score, values)

    def max(self, values: torch.Tensor) -> torch.Tensor:
        zeros = values.new_zeros(len(self.sizes))
        return zeros.scatter_reduce(0, self.of_score, values, "amax", include_self=False)

    def entropy(self) -> torch.Tensor:
        return -self.sum(self.log_probs.exp() * self.log_probs.clamp(min=-1e4))
