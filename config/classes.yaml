# The last experiment of Decima's paper: executors of four memory sizes, and stages that each draw
# their need. It takes under ten minutes of one core.
trainer:
  device: cpu
  num_iterations: 800
  num_sequences: 2
  num_rollouts: 8
  # Jobs queue for the largest class, so a decision tells for longer than on a plain cluster.
  beta_discount: 1e-3
  gae_lambda: 0.99
  num_batches: 32
  entropy_coeff: 0.002
  opt_kwargs: {lr: 8e-3}
  final_lr_share: 0
  validation_freq: 100
  checkpointing_freq: 1000
  num_validation_episodes: 64

env:
  workload: tpch
  job_arrival_cap: 150
  drawn_memory: 1
  classes:
    - {name: quarter, count: 12, memory: 0.25}
    - {name: half, count: 12, memory: 0.5}
    - {name: three-quarters, count: 13, memory: 0.75}
    - {name: whole, count: 13, memory: 1}
