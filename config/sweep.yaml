# dagpool sweep config/sweep.yaml
# Learning rate x entropy x two seeds on a small cluster, each model evaluated at two sizes.
steps:
  train:
    params:
      trainer.opt_kwargs.lr: {min: 3e-4, max: 3e-3, log: true, count: 2}
      trainer.entropy_coeff: [0.003, 0.03]
      trainer.seed: [1, 2]
      trainer.num_iterations: 40
      trainer.num_sequences: 8
      trainer.num_rollouts: 6
      trainer.num_batches: 16
      env: {num_executors: 20, job_arrival_cap: 20, load: 0.8}

  eval:
    inputs: train
    params:
      env.num_executors: [20, 40] # at the same load
      episodes: 200

objective:
  step: eval
  metric: mean_job_duration_s
  goal: minimize
  # Searching these would only find the luckier seed and the larger cluster.
  mean_over: [train.trainer.seed, eval.env.num_executors]

search:
  method: grid
