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
  rollout_duration: null
  mix: []
  beta_discount: 0.005
  reward_buff_cap: null
  entropy_coeff: 0.01
  final_entropy_share: 1.0
  num_epochs: 1
  clip_range: 0.2
  target_kl: 0.03
  opt_cls: Adam
  opt_kwargs:
    lr: 0.01
    betas: null
    eps: 0.001
    weight_decay: null
    amsgrad: null
    momentum: null
    dampening: null
    nesterov: null
    alpha: null
    centered: null
  final_lr_share: 1.0
  max_grad_norm: 0.5
  artifacts_dir: /proc/self/cwd/runs/plain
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
    act_cls: LeakyReLU
    act_kwargs:
      inplace: null
      negative_slope: 0.2
      alpha: null
      approximate: null
  policy_mlp_kwargs:
    hid_dims:
    - 8
    act_cls: Tanh
    act_kwargs:
      inplace: null
      negative_slope: null
      alpha: null
      approximate: null
  architecture: decima
  num_tasks_scale: 200.0
  work_scale: 100000.0
  agent_cls: DecimaScheduler
  state_dict_path: null
env:
  num_executors: 6
  moving_delay: 2000
  warmup_delay: 1000
  beta: 0.0
  job_arrival_rate: 0.0001
  job_arrival_cap: 3
  num_initial_jobs: 1
  mean_time_limit: null
  load: null
  arrivals: poisson
  workload: null
  dataset: null
  data_sampler_cls: null
