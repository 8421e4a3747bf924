# The first of the four runs that make the model `pretrained-2`: light, overloaded and batch loads.
trainer:
  device: cpu
  num_iterations: 1100
  num_sequences: 3
  num_rollouts: 8
  beta_discount: 3.5e-3
  # The first two are nearly undiscounted, or their last jobs would pay for the first.
  mix:
    - {num_executors: 10, job_arrival_cap: 50, num_sequences: 1, weight: 3, beta_discount: 2e-4, gae_lambda: 0.98}
    - {num_initial_jobs: 20, job_arrival_cap: 20, num_sequences: 3, weight: 2, beta_discount: 2e-4}
    - {num_executors: 100, job_arrival_cap: 20, job_arrival_rate: 6e-5, num_sequences: 1}
  num_batches: 32
  opt_kwargs: {lr: 4e-3}
  final_lr_share: 0.003
  validation_freq: 100
  checkpointing_freq: 100
  num_validation_episodes: 60

agent:
  architecture: extended
  gnn_mlp_kwargs: {hid_dims: [32]}
  policy_mlp_kwargs: {hid_dims: [64, 32]}

env:
  workload: tpch
  job_arrival_cap: 100
