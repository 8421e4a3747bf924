# The standard scenario from fresh weights, in a minute of one core. Short episodes keep the
# iterations small, and the model plays long ones as well.
trainer:
  device: cpu
  num_iterations: 540
  num_sequences: 2
  num_rollouts: 16
  beta_discount: 4e-3
  num_batches: 32
  entropy_coeff: 0.002
  opt_kwargs: {lr: 8e-3}
  final_lr_share: 0
  validation_freq: 180
  checkpointing_freq: 540
  num_validation_episodes: 64

env:
  workload: tpch
  job_arrival_cap: 24
