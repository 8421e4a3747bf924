# The standard scenario from fresh weights, in a minute or two of one core. Short episodes keep the
# iterations small, and the model plays long ones as well.
defaults: dagpool

trainer:
  device: cpu
  num_iterations: 800
  num_sequences: 1
  num_rollouts: 8
  beta_discount: 4e-3
  gae_lambda: 0.96
  num_batches: 12
  entropy_coeff: 0.002
  final_entropy_share: 0
  opt_cls: SOAP
  opt_kwargs: {lr: 8e-3}
  final_lr_share: 0.01
  validation_freq: 100
  checkpointing_freq: 400

agent:
  architecture: extended
  gnn_mlp_kwargs: {hid_dims: [16]}
  policy_mlp_kwargs: {hid_dims: [32, 16]}

env:
  workload: tpch
  job_arrival_cap: 50
