# fast.yaml on a small cluster and the built-in workload: passes fair in seconds. `make run` uses it.
trainer:
  num_iterations: 100
  max_minutes: 4
  num_sequences: 3
  num_rollouts: 8
  num_batches: 16
  entropy_coeff: 0.002
  opt_kwargs: {lr: 8e-3}
  final_lr_share: 0.1
  num_validation_episodes: 100

env:
  num_executors: 20
  job_arrival_cap: 20
  job_arrival_rate: 2e-5
