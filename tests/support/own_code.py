"""What a user might write: modules, a rule, a loss and a cost."""

import numpy as np
import torch
from torch import nn

from dagpool.nn import DecimaNetwork


class Linear(nn.Module):
    """It has a buffer, a frozen layer and dropout, which a run must keep as they are."""

    def __init__(self, width=4, note="none"):
        super().__init__()
        self.register_buffer("shift", torch.randn(16))
        self.frozen = nn.Linear(16, 16).requires_grad_(False)
        self.body = nn.Sequential(
            nn.Linear(16, width), nn.BatchNorm1d(width), nn.Dropout(), nn.Tanh()
        )
        self.head = nn.Linear(width, 3)
        self.note = note

    def forward(self, batch):
        stages, slope, value = self.head(self.body(self.frozen(batch.x + self.shift))).T
        values = batch.mean_by_env(batch.mean_by_job(value[:, None]))
        return stages, slope[:, None] * batch.counts.log(), values


class WithCritic(DecimaNetwork):
    def __init__(self, network):
        super().__init__(network)
        self.critic = nn.Linear(16, 1)

    def forward(self, batch):
        return *super().forward(batch), self.critic(batch.mean_by_env(batch.mean_by_job(batch.x)))


def last_stage(obs):
    """It gives all executors to each environment's last schedulable stage."""
    first_rows = obs["job_ptr"][obs["env_ptr"][:-1]]
    count = np.add.reduceat(obs["stage_mask"], first_rows, dtype=int)
    return {"stage_idx": count - 1, "num_exec": obs["committable"]}


class LastStage:
    def schedule(self, obs):
        assert len(obs["x"]) == len(obs["stage_remaining"]) == len(obs["dag_batch"].nodes)
        count = int(obs["dag_batch"].nodes[:, 2].sum())
        return {"stage_idx": count - 1, "num_exec": obs["num_committable_execs"]}


def reinforce(samples):
    return -samples.advantage * samples.log_prob
