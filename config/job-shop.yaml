trainer:
  device: cpu
  num_iterations: 300
  num_sequences: 2
  num_rollouts: 16
  mix:
    - {workload: job-shop-30x15, num_sequences: 1}
    - {workload: flexible-shop-15x8, num_sequences: 2}
  num_batches: 8
  entropy_coeff: 0.003
  opt_kwargs: {lr: 3e-3}
  final_lr_share: 0
  validation_freq: 100
  checkpointing_freq: 1000

env:
  workload: job-shop-15x15
