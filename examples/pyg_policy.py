"""Trains a PyTorch Geometric policy on the packed batch, by policy gradient with a time baseline.

Needs torch_geometric.  python pyg_policy.py [ITERATIONS]
"""

import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import dagpool
from dagpool import learning

# torch_geometric 2.8 calls torch.jit.script when it is imported, and torch 2.16 has removed that.
vars(torch.jit).setdefault("script", lambda code: code)
from torch_geometric.nn import SAGEConv, global_add_pool  # noqa: E402

SCENARIO: dict[str, Any] = {"num_executors": 10, "job_arrival_cap": 5, "num_initial_jobs": 5}
NUM_ROLLOUTS = 8
WIDTH = 24


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(5, WIDTH)
        self.from_children = SAGEConv(WIDTH, WIDTH, flow="target_to_source")
        self.stage_head = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 1))
        self.count_head = nn.Linear(WIDTH, SCENARIO["num_executors"])

    def forward(self, obs: dict[str, Any]) -> tuple[dict[str, Tensor], Tensor]:
        """Samples an action for each environment. Returns those and their log-probabilities."""
        graph = dagpool.to_pyg(obs)
        h = self.from_children(self.embed(graph.x).relu(), graph.edge_index).relu()
        jobs = global_add_pool(h, graph.job) / 10

        # An environment whose episode has just ended has no stage, and its action is ignored.
        rows = graph.stage_mask.nonzero()[:, 0]
        ptr = torch.searchsorted(rows, graph.ptr)
        scores = self.stage_head(torch.cat([h[rows], jobs[graph.job[rows]]], 1))[:, 0]
        stage = learning.segment_sample(scores, ptr)
        log_prob = learning.segment_log_prob(scores, ptr, stage)

        acting = ptr.diff() > 0
        job = graph.job[rows[(ptr[:-1] + stage)[acting]]]
        logits = self.count_head(jobs[job]).masked_fill(~graph.exec_mask[job], -torch.inf)
        counts: Any = torch.distributions.Categorical(logits=logits, validate_args=False)
        count = torch.zeros_like(stage).masked_scatter(acting, counts.sample())
        log_prob[acting] += counts.log_prob(count[acting])
        return {"stage_idx": stage, "num_exec": count + 1}, log_prob


def play(env: dagpool.VectorEnv, policy: Any, seed: int) -> tuple[Any, ...]:
    """Plays an episode in each environment. Returns [steps, environments] arrays, and stats."""
    obs, info = env.reset(seed=seed)
    steps, playing = [], np.ones(env.num_envs, bool)
    durations, stalls = np.zeros(env.num_envs), 0
    while playing.any():
        actions, log_prob = policy(obs)
        before = info["wall_time"]
        obs, reward, terminated, truncated, info = env.step(actions)
        steps.append((log_prob, reward, info["wall_time"] - before, playing.copy()))
        if (ended := playing & (terminated | truncated)).any():
            durations[ended] = info["episode_stats"]["mean_job_duration_s"][ended]
            stalls += info["stalled"][ended].sum()
            playing &= ~ended
    log_probs, *columns = zip(*steps, strict=True)
    return log_probs, *map(np.stack, columns), durations.mean(), stalls


def main(iterations: int) -> None:
    torch.manual_seed(0)
    env = dagpool.VectorEnv(8 * NUM_ROLLOUTS, num_rollouts=NUM_ROLLOUTS, device="cpu", **SCENARIO)
    policy = Policy()
    optimizer = torch.optim.Adam(policy.parameters(), 0.02)
    for iteration in range(iterations):
        log_probs, rewards, elapsed, mask, duration, _ = play(env, policy, 1000 + 8 * iteration)
        returns = learning.returns(rewards, elapsed, mask)
        advantages = returns - learning.time_baseline(
            returns, elapsed, mask, num_rollouts=NUM_ROLLOUTS
        )
        loss = -(torch.stack(log_probs) * torch.tensor(advantages / advantages[mask].std())).mean()
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        print(f"iteration {iteration + 1}: mean job duration {duration:.1f} s")

    unseen = dagpool.VectorEnv(200, device="cpu", **SCENARIO)
    with torch.no_grad():
        for name, actor in (("policy", policy), ("random", lambda _: (unseen.act("random"), None))):
            *_, duration, stalls = play(unseen, actor, seed=0)
            print(f"{name}: {duration:.1f} s, {stalls} stalls")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
