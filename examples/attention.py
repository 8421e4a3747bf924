"""Jobs attend to each other. Train it with `dagpool train -f examples/attention.yaml`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dagpool.nn import Batch


class Attention(nn.Module):
    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(16, width), nn.ReLU())
        self.attention = nn.MultiheadAttention(width, 1, batch_first=True)
        self.score = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh(), nn.Linear(width, 3))

    def forward(self, batch: Batch) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        stages = self.embed(batch.x)
        jobs, real = batch.pad(batch.mean_by_job(stages))
        heard, _ = self.attention(jobs, jobs, jobs, key_padding_mask=~real, need_weights=False)
        scores: Tensor = self.score(torch.cat([stages, (jobs + heard)[real][batch.job]], 1))

        def counts(rows: Tensor) -> Tensor:
            """Each chosen stage has a bell over the logarithm of the number of executors."""
            middle, sharpness = 2 + scores[rows, 1:2], scores[rows, 2:].exp()
            return -sharpness * (batch.counts.log() - middle).square()

        return scores[:, 0], counts
