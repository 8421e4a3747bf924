# Adapts the pretrained scheduler to the mean slowdown, at the standard setting.
#
# From `pretrained-2`, on 500 episodes of `dagpool eval --seed 1227 --tune`, it gave a mean of 3.07.
# The others were behind it by these paired differences, with 95% intervals: `pretrained-2`
# 0.03 ± 0.01, the best rule (`wsjf:q=1`) 0.48 ± 0.01, and `fair` 1.27 ± 0.04.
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
  state_dict_path: pretrained-2

env:
  workload: tpch
  objective: slowdown
