# The standard scenario on the TPC-H traces, with dagpool's defaults written out.
# The sizes of an iteration are left open, so they suit the device.
trainer:
  trainer_cls: PPO
  num_iterations: 200
  num_epochs: 1
  clip_range: 0.2
  target_kl: 0.03
  entropy_coeff: 0.01
  beta_discount: 5e-3
  opt_cls: Adam
  opt_kwargs:
    lr: 1e-3
  max_grad_norm: 0.5

agent:
  embed_dim: 16
  gnn_mlp_kwargs:
    hid_dims: [32, 16]
    act_cls: LeakyReLU
    act_kwargs:
      negative_slope: 0.2
  policy_mlp_kwargs:
    hid_dims: [64, 64]
    act_cls: Tanh

env:
  workload: tpch
  num_executors: 50
  job_arrival_cap: 200
  job_arrival_rate: 4e-5
  moving_delay: 2000
  warmup_delay: 1000
