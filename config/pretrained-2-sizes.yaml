# The last of the four runs that make the model `pretrained-2`. It starts from the third one's best
# weights, and adds large, lightly loaded clusters, which the second and the third have unlearnt.
trainer:
  device: cpu
  seed: 45
  num_iterations: 330
  num_sequences: 2
  num_rollouts: 8
  beta_discount: 3e-3
  mix:
    - {num_executors: 10, job_arrival_cap: 50, num_sequences: 2, weight: 5, beta_discount: 1e-4, gae_lambda: 0.99}
    - {num_initial_jobs: 20, job_arrival_cap: 20, num_sequences: 5, weight: 4, beta_discount: 2e-4}
    - {job_arrival_rate: 7e-5, job_arrival_cap: 40, num_sequences: 1, beta_discount: 1e-3}
    - {num_executors: 250, min_executors: 60, job_arrival_cap: 12, num_sequences: 3}
  num_batches: 24
  entropy_coeff: 0.0005
  opt_kwargs: {lr: 1.2e-3}
  final_lr_share: 0.003
  validation_freq: 55
  checkpointing_freq: 55
  num_validation_episodes: 60

env:
  workload: tpch
  job_arrival_cap: 100
