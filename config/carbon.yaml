trainer:
  device: cpu
  num_iterations: 600
  num_sequences: 2
  num_rollouts: 8
  mix:
    - {min_signal_weight: 0.1, signal_weight: 0.5}
    - {min_signal_weight: 0.5, signal_weight: 2.5}
  num_batches: 32
  entropy_coeff: 0.002
  opt_kwargs: {lr: 8e-3}
  final_lr_share: 0
  validation_freq: 100
  checkpointing_freq: 1000
  num_validation_episodes: 64

agent:
  policy_mlp_kwargs: {hid_dims: [48, 32]}

env:
  workload: tpch
  num_executors: 100
  job_arrival_rate: 3.333e-5
  job_arrival_cap: 40
  signal: germany-2021
  signal_until: 2021-04-01
  signal_speed: 60
  min_signal_weight: 0.02
  signal_weight: 0.1
