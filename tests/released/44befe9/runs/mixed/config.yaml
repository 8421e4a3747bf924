trainer:
  trainer_cls: PPO
  device: cpu
  use_kernels: true
  seed: 42
  num_iterations: 3
  max_minutes: null
  num_sequences: 2
  num_rollouts: 2
  num_batches: 2
  rollout_duration: 20000
  mix:
  - num_executors: 3
    weight: 0.5
  beta_discount: null
  reward_buff_cap: 40
  entropy_coeff: 0.01
  final_entropy_share: 0.0
  num_epochs: 2
  clip_range: 0.2
  target_kl: 0.03
  opt_cls: RMSprop
  opt_kwargs:
    lr: 0.003
    betas: null
    eps: 0.001
    weight_decay: null
    amsgrad: null
    momentum: 0.5
    dampening: null
    nesterov: null
    alpha: null
    centered: true
  final_lr_share: 0.5
  max_grad_norm: 0.5
  artifacts_dir: /proc/self/cwd/runs/mixed
  checkpointing_freq: 3
  checkpoint_minutes: 5.0
  validation_freq: 1
  num_validation_episodes: 2
  use_tensorboard: false
agent:
  embed_dim: 4
  gnn_mlp_kwargs:
    hid_dims:
    - 4
    act_cls: Tanh
    act_kwargs:
      inplace: null
      negative_slope: null
      alpha: null
      approximate: null
  policy_mlp_kwargs:
    hid_dims:
    - 4
    - 4
    act_cls: LeakyReLU
    act_kwargs:
      inplace: null
      negative_slope: 0.3
      alpha: null
      approximate: null
  architecture: extended
  num_tasks_scale: 6.0
  work_scale: 6900.0
  agent_cls: DecimaScheduler
  state_dict_path: null
env:
  num_executors: 6
  moving_delay: 500
  warmup_delay: 250
  beta: 0.0
  job_arrival_rate: null
  job_arrival_cap: 8
  num_initial_jobs: 1
  mean_time_limit: null
  load: 0.8
  arrivals: poisson
  workload: /proc/self/cwd/runs/mixed/run-workload.json
  dataset: null
  data_sampler_cls: null
