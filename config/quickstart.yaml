# A small cluster on the built-in workload: passes fair in about a minute. `make run` uses it.
defaults: dagpool

trainer:
  num_iterations: 100
  max_minutes: 4
  num_sequences: 8
  num_rollouts: 8
  num_batches: 32
  num_validation_episodes: 100

env:
  num_executors: 20
  job_arrival_cap: 20
  job_arrival_rate: 2e-5
