# dagpool sweep ablation
# What do the critic and a start by imitation each add to a short run? docs/experiments.md has the
# result.
steps:
  train:
    params:
      trainer.seed: [1, 2, 3, 4, 5]
      trainer.gae_lambda: [0.96, null]
      trainer.imitation_iterations: [5, 0]
      trainer:
        teacher: sjf-capped
        device: cpu
        num_iterations: 60
        num_sequences: 2
        num_rollouts: 12
        validation_freq: 5
        num_validation_episodes: 16
      env: {workload: tpch, job_arrival_cap: 20}

  eval:
    inputs: train

objective:
  step: eval
  mean_over: [train.trainer.seed]
