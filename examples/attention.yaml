# Trains the module in attention.py at the standard setting, from fresh weights. It first imitates
# a rule, which is several times faster than PPO alone.
agent:
  agent_cls: attention:Attention

trainer:
  teacher: sjf-capped
  imitation_iterations: 5
  num_iterations: 20
  validation_freq: 5
  max_minutes: 9
  num_sequences: 8
  num_rollouts: 8
  rollout_duration: 1500000
  beta_discount: 8e-3
  num_batches: 48
  entropy_coeff: 0.01
  opt_cls: Adam
  opt_kwargs: {lr: 3e-3}
  final_lr_share: 0.2

env:
  workload: tpch
