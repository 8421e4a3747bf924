# Ends a batch of 20 jobs as early as it can. It first imitates the best tuned rule.
#
# From `pretrained-2`, on 500 episodes of `dagpool eval --seed 1227 --tune`, it gave a mean of 272.1 s.
# The others were behind it by these paired differences, with 95% intervals: `pretrained-2`
# 43.6 ± 0.9, the best rule (`sjf-capped`) 14.9 ± 0.6, and `fair` 64.5 ± 2.7.
trainer:
  device: cpu
  teacher: sjf-capped:c=2.81,p=1
  imitation_iterations: 15
  num_iterations: 400
  num_sequences: 8
  num_rollouts: 8
  beta_discount: 0  # The makespan is the same for every step, however early.
  num_batches: 16
  opt_kwargs: {lr: 1.5e-3}
  validation_freq: 20
  num_validation_episodes: 100

agent:
  state_dict_path: pretrained-2

env:
  workload: tpch
  objective: makespan
  num_initial_jobs: 20
  job_arrival_cap: 20
