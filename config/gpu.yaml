# pretrained-2.yaml's mix of loads on the flat network, with thousands of rollouts in an iteration.
trainer:
  device: cuda
  num_iterations: 300
  num_sequences: 128
  num_rollouts: 16
  beta_discount: 3.5e-3
  # The first two are nearly undiscounted, or their last jobs would pay for the first.
  mix:
    - {num_executors: 10, job_arrival_cap: 50, num_sequences: 32, weight: 3, beta_discount: 2e-4, gae_lambda: 0.98}
    - {num_initial_jobs: 20, job_arrival_cap: 20, num_sequences: 96, weight: 2, beta_discount: 2e-4}
    - {num_executors: 100, job_arrival_cap: 20, job_arrival_rate: 6e-5, num_sequences: 32}
  num_batches: 64
  target_kl: null  # Stopping early would throw most of so large an iteration away.
  opt_kwargs: {lr: 4e-3}
  final_lr_share: 0.003
  validation_freq: 25
  num_validation_episodes: 256

agent:
  policy_mlp_kwargs: {hid_dims: [64, 32]}

env:
  workload: tpch
  job_arrival_cap: 50
