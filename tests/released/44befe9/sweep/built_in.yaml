steps:
  train:
    params:
      trainer.opt_kwargs.lr: {min: 0.001, max: 0.002, step: 0.001}
      agent.policy_mlp_kwargs.hid_dims: [[8, 8]]
      env: {num_executors: 6, job_arrival_cap: 3}
  eval:
    inputs: train
    params: {episodes: 2, env.num_executors: [6, 12]}
objective: {step: eval, metric: p90_s}
