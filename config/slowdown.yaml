# Adapts the pretrained scheduler to the mean slowdown, at the standard setting.
trainer:
  device: cpu
  num_iterations: 80
  num_sequences: 3
  num_rollouts: 8
  beta_discount: 5e-3
  num_batches: 48
  entropy_coeff: 0.002
  opt_kwargs: {lr: 1e-3}
  num_validation_episodes: 50

agent:
  state_dict_path: pretrained

env:
  workload: tpch
  objective: slowdown
