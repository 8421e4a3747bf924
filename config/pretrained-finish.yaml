# The second of the two runs that make the model `pretrained`. It starts from the first one's best
# weights, and spends most of its time on the overloaded and the batch load.
defaults: dagpool

trainer:
  device: cpu
  seed: 43
  num_iterations: 780
  num_sequences: 1
  num_rollouts: 8
  beta_discount: 2.5e-3
  # Nearly undiscounted: with a horizon shorter than these episodes, the last jobs pay for the first.
  mix:
    - {num_executors: 10, job_arrival_cap: 50, num_sequences: 6, weight: 6, beta_discount: 2e-4}
    - {num_initial_jobs: 20, job_arrival_cap: 20, num_sequences: 12, weight: 3, beta_discount: 2e-4}
  num_batches: 24
  entropy_coeff: 0
  opt_kwargs: {lr: 8e-4}
  final_lr_share: 0.03
  validation_freq: 26
  checkpointing_freq: 260
  num_validation_episodes: 200

env:
  workload: tpch
