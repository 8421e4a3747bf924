# One model for every point of the trade-off between carbon and duration, in the setting of the paper
# on PCAPS and CAP. It takes under ten minutes of one core, and makes `pretrained-carbon`.
trainer:
  device: cpu
  num_iterations: 600
  num_sequences: 2
  num_rollouts: 8
  # Advantages are normalised for each scenario apart, or the high weights would drown the low ones.
  mix:
    - {min_signal_weight: 0.1, signal_weight: 0.5}
    - {min_signal_weight: 0.5, signal_weight: 2.5}
    # Smaller and busier clusters, with a forecast that errs.
    - {signal_weight: 0.5, min_executors: 15, min_load: 0.3, load: 0.8, forecast_error: 0.1}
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
  min_signal_weight: 0.01
  signal_weight: 0.1
