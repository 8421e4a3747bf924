# The standard scenario from fresh weights, in a few minutes on two cores.
defaults: dagpool

trainer:
  device: cpu
  num_iterations: 90
  num_sequences: 4
  num_rollouts: 6
  beta_discount: 4e-3
  num_batches: 64
  entropy_coeff: 0.008
  final_entropy_share: 0
  opt_kwargs: {lr: 1.5e-3}
  final_lr_share: 0.3
  validation_freq: 30

agent:
  architecture: extended
  gnn_mlp_kwargs: {hid_dims: [16]}
  policy_mlp_kwargs: {hid_dims: [64, 32]}

env:
  workload: tpch
