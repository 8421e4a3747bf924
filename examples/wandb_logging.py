"""Logs a run's metrics to Weights & Biases, offline. `wandb sync` can upload them later."""

import wandb

import dagpool

config = {
    "trainer": {"num_iterations": 10, "validation_freq": 5},
    "env": {"num_executors": 10, "job_arrival_cap": 10},
}

with wandb.init(project="dagpool", mode="offline", config=config) as run:
    dagpool.train(config, quiet=True, callbacks=[run.log])
    print(f"Logged {run.step} iterations, to {run.summary['validation_s']:.1f} s in validation.")
