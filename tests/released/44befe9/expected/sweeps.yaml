own.yaml:
- step: source
  params: {x: 1}
  stored: true
- step: scale
  params: {by: 0.01}
  stored: true
- step: scale
  params: {by: 1.0}
  stored: true
- step: source
  params: {x: 2}
  stored: true
- step: scale
  params: {by: 0.01}
  stored: true
- step: scale
  params: {by: 1.0}
  stored: true
built_in.yaml:
- step: train
  params:
    trainer.opt_kwargs.lr: 0.001
    agent.policy_mlp_kwargs.hid_dims: [8, 8]
    env.num_executors: 6
    env.job_arrival_cap: 3
  stored: false
- step: eval
  params: {episodes: 2, env.num_executors: 6}
  stored: false
- step: eval
  params: {episodes: 2, env.num_executors: 12}
  stored: false
- step: train
  params:
    trainer.opt_kwargs.lr: 0.002
    agent.policy_mlp_kwargs.hid_dims: [8, 8]
    env.num_executors: 6
    env.job_arrival_cap: 3
  stored: false
- step: eval
  params: {episodes: 2, env.num_executors: 6}
  stored: false
- step: eval
  params: {episodes: 2, env.num_executors: 12}
  stored: false
