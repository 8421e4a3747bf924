# The first of the two runs that make the model `pretrained`: light, overloaded and batch loads.
defaults: dagpool

trainer:
  device: cpu
  seed: 42
  num_iterations: 900
  num_sequences: 2
  num_rollouts: 8
  # Shorter horizons learn faster at first, but then waste executors that later jobs need.
  beta_discount: 2.5e-3
  # These episodes have a tenth as many decisions, so each of those counts for more.
  mix:
    - {num_executors: 10, job_arrival_cap: 50, num_sequences: 2, weight: 4, beta_discount: 1.5e-3}
    - {num_initial_jobs: 20, job_arrival_cap: 20, num_sequences: 6, weight: 3, beta_discount: 1.5e-3}
    - {num_executors: 100, job_arrival_cap: 30, job_arrival_rate: 6e-5, num_sequences: 1}
  num_batches: 48
  entropy_coeff: 0.008
  final_entropy_share: 0
  opt_kwargs: {lr: 1.5e-3}
  final_lr_share: 0.03
  validation_freq: 25
  checkpointing_freq: 100
  num_validation_episodes: 100

# The features say most of what a larger network would have to work out, at twice the cost.
agent:
  architecture: extended
  gnn_mlp_kwargs: {hid_dims: [16]}
  policy_mlp_kwargs: {hid_dims: [64, 32]}

env:
  workload: tpch
