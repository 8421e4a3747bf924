# The standard scenario from fresh weights, in a minute of one core. Short episodes keep the
# iterations small, and the model plays long ones as well.
#
# The critic and SOAP matter most. After 15 s of training the extended network on a Zen 3 core, from
# a start by imitation, the mean job duration was 56.9 s with neither, 52.7 s with the critic and
# 51.0 s with both.
#
# The flat network learns sooner than a graph network, though it has not been trained for hours.
# Both trained with this file and seed 1 on one Xeon thread. B and C are the settings of
# docs/performance.md, with a beta_discount of 2e-4, and at B a gae_lambda of 0.98. The graph
# network is `extended`, or `relative` under Spark's rules, with one hidden layer of 16. These are
# mean job durations in seconds on 200 episodes of --seed 1301, with paired 95% intervals:
#
#   setting                             CPU seconds of each    flat    graph against it
#   B                                   78, 58                 449.1   +52.6 ± 3.5
#   C                                   66, 63                  94.9    +3.2 ± 0.2
#   Spark's rules, 50 jobs, a history   31, 33                  30.19   +0.02 ± 0.07
#   the same without                    26, 23                  30.85   +0.17 ± 0.09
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
