# The last of the runs that make the model `pretrained`. It starts from the best weights of
# pretrained-3.yaml, and spends most of its time on long queues.
#
# There the critic misjudges what a move or a stage's first task is worth. In runs of four minutes
# at B, on 500 episodes of --seed 77, a gae_lambda of 0.8 lost 20 s, 0.95 lost 5 s, 0.99 changed
# nothing, and 0.997 gained 1.2 s.
trainer:
  device: cpu
  seed: 47
  num_iterations: 1300
  num_sequences: 1
  num_rollouts: 8
  beta_discount: 2e-3
  gae_lambda: 0.985
  mix:
    - {num_executors: 10, job_arrival_cap: 50, num_sequences: 16, weight: 1.5, beta_discount: 2e-5, gae_lambda: 0.998}
    - {num_initial_jobs: 20, job_arrival_cap: 20, num_sequences: 6, weight: 2, beta_discount: 2e-4, gae_lambda: 0.99}
    - {job_arrival_rate: 7e-5, job_arrival_cap: 30, num_sequences: 1, beta_discount: 1e-3}
    - {num_executors: 250, min_executors: 60, job_arrival_cap: 12, num_sequences: 1}
  num_batches: 24
  entropy_coeff: 0.01
  opt_kwargs: {lr: 1e-3}
  final_lr_share: 0.003
  validation_freq: 100
  checkpointing_freq: 100
  num_validation_episodes: 60

env:
  workload: tpch
  job_arrival_cap: 100
