# Learns to dispatch job shops, flexible ones and workflows from random instances, in ten minutes of one core.
# This made `pretrained-shop`.
trainer:
  device: cpu
  num_iterations: 2600
  num_sequences: 2
  num_rollouts: 16
  mix:
    - {workload: job-shop-30x15, num_sequences: 1}
    - {workload: flexible-shop-15x8, num_sequences: 2}
    - {workload: workflow-100x3, num_executors: 8, num_sequences: 1}
    - {workload: workflow-200x2, num_executors: 32, num_sequences: 1}
  num_batches: 24
  entropy_coeff: 0.05
  final_entropy_share: 0.5
  opt_kwargs: {lr: 3e-3}
  final_lr_share: 0
  validation_freq: 650
  num_validation_episodes: 128
  checkpointing_freq: 1000

env:
  workload: job-shop-15x15
