# The third of the four runs that make the model `pretrained-2`. It starts from the second one's best
# weights, and counts batches more than that one does. Its gains come late, as the rate falls.
trainer:
  device: cpu
  seed: 44
  num_iterations: 1500
  num_sequences: 2
  num_rollouts: 8
  beta_discount: 3e-3
  mix:
    - {num_executors: 10, job_arrival_cap: 50, num_sequences: 3, weight: 5, beta_discount: 1e-4, gae_lambda: 0.99}
    - {num_initial_jobs: 20, job_arrival_cap: 20, num_sequences: 7, weight: 4, beta_discount: 2e-4}
    - {job_arrival_rate: 7e-5, job_arrival_cap: 60, num_sequences: 1, beta_discount: 1e-3}
  num_batches: 24
  entropy_coeff: 0.001
  opt_kwargs: {lr: 2.5e-3}
  final_lr_share: 0.003
  validation_freq: 100
  checkpointing_freq: 100
  num_validation_episodes: 60

env:
  workload: tpch
  job_arrival_cap: 100
