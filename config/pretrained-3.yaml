# Trains `pretrained-2` further, with heads that can tell single executors apart:
#
#   python tools/sharpen_pretrained.py start.pt
#   dagpool train -f pretrained-3 --set agent.state_dict_path=start.pt
#
# A policy this good is held back by the critic's errors, so gae_lambda is near 1. In runs of four
# minutes at C, on 400 episodes of --seed 77, pretrained-2 gained 0.15 s by itself, 0.45 s with the
# new heads, and 0.56 s with those, a gae_lambda of 0.99 in the place of 0.96, and more entropy.
trainer:
  device: cpu
  seed: 46
  num_iterations: 1300
  num_sequences: 3
  num_rollouts: 8
  beta_discount: 2e-3
  gae_lambda: 0.985
  mix:
    - {num_executors: 10, job_arrival_cap: 50, num_sequences: 4, weight: 2, beta_discount: 1e-4, gae_lambda: 0.995}
    - {num_initial_jobs: 20, job_arrival_cap: 20, num_sequences: 8, weight: 2.5, beta_discount: 2e-4, gae_lambda: 0.99}
    - {job_arrival_rate: 7e-5, job_arrival_cap: 30, num_sequences: 1, beta_discount: 1e-3}
    - {num_executors: 250, min_executors: 60, job_arrival_cap: 12, num_sequences: 2}
  num_batches: 24
  entropy_coeff: 0.002
  opt_kwargs: {lr: 1.2e-3}
  final_lr_share: 0.003
  validation_freq: 100
  checkpointing_freq: 100
  num_validation_episodes: 60

env:
  workload: tpch
  job_arrival_cap: 100
