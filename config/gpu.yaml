# pretrained.yaml with 64 times the rollouts in an iteration, and the full-sized network.
# It has not been run on a GPU.
defaults: dagpool

trainer:
  device: cuda
  num_iterations: 500
  num_sequences: 64
  num_rollouts: 16
  beta_discount: 2.5e-3
  mix:
    - {num_executors: 10, job_arrival_cap: 50, num_sequences: 64, weight: 4, beta_discount: 1.5e-3}
    - {num_initial_jobs: 20, job_arrival_cap: 20, num_sequences: 192, weight: 3, beta_discount: 1.5e-3}
    - {num_executors: 100, job_arrival_cap: 30, job_arrival_rate: 6e-5, num_sequences: 32}
  num_batches: 256
  entropy_coeff: 0.008
  final_entropy_share: 0
  opt_kwargs: {lr: 1.5e-3}
  final_lr_share: 0.03
  validation_freq: 10
  num_validation_episodes: 256

agent:
  architecture: extended

env:
  workload: tpch
