python_api:
  modules:
    dagpool:
      Env:
        parameters: {workload: positional or keyword 0 = None, env_cfg: keyword-only = None, variadic keyword: accepted}
        required: []
      VectorEnv:
        parameters: {num_envs: positional or keyword 0, workload: positional or keyword 1 = None, autoreset_mode: 'keyword-only
            = <AutoresetMode.NEXT_STEP: ''NextStep''>', num_rollouts: keyword-only = 1, num_parts: keyword-only
            = 1, device: keyword-only = None, reuse_buffers: keyword-only = False, threads: keyword-only
            = None, env_cfg: keyword-only = None, variadic keyword: accepted}
        required: [num_envs]
      Workload:
        parameters: {content: positional or keyword 0}
        required: [content]
      evaluate:
        parameters: {schedulers: positional or keyword 0, workload: positional or keyword 1 = None, episodes: keyword-only
            = 200, seed: keyword-only = 0, tune: keyword-only = False, csv: keyword-only = None, plot: keyword-only
            = None, threads: keyword-only = None, agent: keyword-only = None, variadic keyword: accepted}
        required: [schedulers]
      import_workload:
        parameters: {variadic positional: accepted, max_jobs: keyword-only = 100000, quiet: keyword-only
            = False}
        required: []
      load_scheduler:
        parameters: {name_or_file: positional or keyword 0, num_executors: positional or keyword 1 = 50,
          seed: keyword-only = 0, agent: keyword-only = None, variadic keyword: accepted}
        required: [name_or_file]
      metrics: module
      sweep:
        parameters: {workflow: positional or keyword 0, output: keyword-only = None, store: keyword-only
            = None, address: keyword-only = None, workers: keyword-only = None, wait: keyword-only = 60,
          dry_run: keyword-only = False, quiet: keyword-only = False, callback: keyword-only = None}
        required: [workflow]
      to_pyg:
        parameters: {obs: positional or keyword 0}
        required: [obs]
      train:
        parameters: {config: positional or keyword 0 = None, workload: keyword-only = None, threads: keyword-only
            = None, quiet: keyword-only = False, resume: keyword-only = None}
        required: []
      wrappers: module
    dagpool.metrics:
      avg_job_duration:
        parameters: {env: positional or keyword 0}
        required: [env]
      avg_num_jobs:
        parameters: {env: positional or keyword 0}
        required: [env]
      job_duration_percentiles:
        parameters: {env: positional or keyword 0, percentiles: 'positional or keyword 1 = (25, 50, 75,
            100)'}
        required: [env]
      job_durations:
        parameters: {env: positional or keyword 0}
        required: [env]
    dagpool.wrappers:
      DecimaActWrapper:
        parameters: {env: positional or keyword 0}
        required: [env]
      DecimaEnvWrapper:
        parameters: {env: positional or keyword 0}
        required: [env]
      DecimaObsWrapper:
        parameters: {env: positional or keyword 0, num_tasks_scale: positional or keyword 1 = 200, work_scale: positional
            or keyword 2 = 100000.0}
        required: [env]
      StochasticTimeLimit:
        parameters: {env: positional or keyword 0, mean_time_limit: positional or keyword 1, seed: positional
            or keyword 2 = 42}
        required: [env, mean_time_limit]
    dagpool.learning:
      returns:
        parameters: {rewards: positional or keyword 0, elapsed: positional or keyword 1, mask: positional
            or keyword 2 = None, beta: keyword-only = 0.0, avg_num_jobs: keyword-only = 0.0}
        required: [rewards, elapsed]
      segment_entropy:
        parameters: {scores: positional or keyword 0, ptr: positional or keyword 1}
        required: [scores, ptr]
      segment_log_prob:
        parameters: {scores: positional or keyword 0, ptr: positional or keyword 1, index: positional
            or keyword 2}
        required: [scores, ptr, index]
      segment_sample:
        parameters: {scores: positional or keyword 0, ptr: positional or keyword 1, generator: positional
            or keyword 2 = None}
        required: [scores, ptr]
      time_baseline:
        parameters: {returns: positional or keyword 0, elapsed: positional or keyword 1, mask: positional
            or keyword 2 = None, num_rollouts: keyword-only}
        required: [returns, elapsed, num_rollouts]
  members:
    Env:
      action_masks:
        parameters: {}
        required: []
      action_space: attribute
      close:
        parameters: {}
        required: []
      job_durations:
        parameters: {}
        required: []
      metadata: attribute
      num_executors: attribute
      observation_space: attribute
      render:
        parameters: {}
        required: []
      render_mode: attribute
      reset:
        parameters: {seed: keyword-only = None, options: keyword-only = None}
        required: []
      step:
        parameters: {action: positional or keyword 0}
        required: [action]
      template_names: attribute
      wall_time: attribute
    VectorEnv:
      act:
        parameters: {scheduler: positional or keyword 0, part: positional or keyword 1 = None}
        required: [scheduler]
      action_space: attribute
      autoreset_mode: attribute
      close_extras:
        parameters: {variadic keyword: accepted}
        required: []
      metadata: attribute
      num_envs: attribute
      num_executors: attribute
      num_rollouts: attribute
      observation_space: attribute
      observe:
        parameters: {part: positional or keyword 0 = None}
        required: []
      parts: attribute
      recv:
        parameters: {}
        required: []
      render:
        parameters: {}
        required: []
      render_mode: attribute
      reset:
        parameters: {seed: keyword-only = None, options: keyword-only = None}
        required: []
      send:
        parameters: {part: positional or keyword 0, actions: positional or keyword 1}
        required: [part, actions]
      single_action_space: attribute
      single_observation_space: attribute
      step:
        parameters: {actions: positional or keyword 0}
        required: [actions]
      template_names: attribute
    Workload:
      load:
        parameters: {path: positional or keyword 0}
        required: [path]
      save:
        parameters: {path: positional or keyword 0}
        required: [path]
      to_dict:
        parameters: {}
        required: []
    load_scheduler():
      name: attribute
      schedule:
        parameters: {obs: positional or keyword 0}
        required: [obs]
      scores:
        parameters: {obs: positional or keyword 0, stage_idx: positional or keyword 1}
        required: [obs, stage_idx]
    DecimaActWrapper:
      action:
        parameters: {action: positional or keyword 0}
        required: [action]
      env: attribute
    DecimaObsWrapper:
      env: attribute
      num_executors: attribute
      num_tasks_scale: attribute
      observation:
        parameters: {observation: positional or keyword 0}
        required: [observation]
      work_scale: attribute
    DecimaEnvWrapper: {env: attribute}
    StochasticTimeLimit:
      env: attribute
      mean_time_limit: attribute
      reset:
        parameters: {seed: keyword-only = None, options: keyword-only = None}
        required: []
      time_limit: attribute
command_line:
  flags:
    -h: {values: 0}
    --help: {values: 0}
    --version: {values: 0}
  required: [value, value]
  commands:
    train:
      flags:
        -h: {values: 0}
        --help: {values: 0}
        --workload: {values: 1}
        -f: {values: 1}
        --file: {values: 1}
        --resume: {values: 1}
        --threads: {values: 1}
        --set: {values: one or more}
      required: []
      commands: {}
    eval:
      flags:
        -h: {values: 0}
        --help: {values: 0}
        --workload: {values: 1}
        --scheduler: {values: one or more}
        --episodes: {values: 1, default: '200'}
        --seed: {values: 1, default: '0'}
        --tune: {values: 0}
        --csv: {values: 1}
        --plot: {values: 1}
        --threads: {values: 1}
        --set: {values: one or more}
        --json: {values: 0}
      required: [--scheduler, value]
      commands: {}
    bench:
      flags:
        -h: {values: 0}
        --help: {values: 0}
        --workload: {values: 1}
        --weights: {values: 1}
        --libtorch: {values: 0}
        --repeats: {values: 1, default: '5'}
        --seconds: {values: 1, default: '0.15'}
        -o: {values: 1}
        --output: {values: 1}
        --plot: {values: 1}
        --compare: {values: 2}
        --json: {values: 0}
        --work: {values: one or more}
        --envs: {values: one or more, default: '4096'}
        --threads: {values: one or more}
        --executors: {values: one or more, default: '50'}
        --device: {values: one or more}
      required: []
      commands: {}
    workload:
      flags:
        -h: {values: 0}
        --help: {values: 0}
      required: [value, value]
      commands:
        import:
          flags:
            -h: {values: 0}
            --help: {values: 0}
            -o: {values: 1}
            --output: {values: 1}
            --max-jobs: {values: 1, default: '100000'}
            --json: {values: 0}
          required: [-o, value, value]
          commands: {}
        show:
          flags:
            -h: {values: 0}
            --help: {values: 0}
            --plot: {values: 1}
            --template: {values: one or more}
            --json: {values: 0}
          required: [value]
          commands: {}
    sweep:
      flags:
        -h: {values: 0}
        --help: {values: 0}
        -o: {values: 1}
        --output: {values: 1}
        --store: {values: 1}
        --address: {values: 1}
        --workers: {values: 1}
        --wait: {values: 1, default: '60'}
        --dry-run: {values: 0}
      required: [value]
      commands: {}
setting_defaults:
  trainer.trainer_cls: PPO
  trainer.use_kernels: true
  trainer.seed: 42
  trainer.num_iterations: 200
  trainer.num_sequences: 4
  trainer.num_rollouts: 6
  trainer.num_batches: 64
  trainer.rollout_duration: null
  trainer.mix: []
  trainer.beta_discount: 0.005
  trainer.reward_buff_cap: null
  trainer.entropy_coeff: 0.01
  trainer.final_entropy_share: 1.0
  trainer.num_epochs: 1
  trainer.clip_range: 0.2
  trainer.target_kl: 0.03
  trainer.opt_cls: Adam
  trainer.opt_kwargs.lr: null
  trainer.opt_kwargs.betas: null
  trainer.opt_kwargs.eps: null
  trainer.opt_kwargs.weight_decay: null
  trainer.opt_kwargs.amsgrad: null
  trainer.opt_kwargs.momentum: null
  trainer.opt_kwargs.dampening: null
  trainer.opt_kwargs.nesterov: null
  trainer.opt_kwargs.alpha: null
  trainer.opt_kwargs.centered: null
  trainer.final_lr_share: 1.0
  trainer.max_grad_norm: 0.5
  trainer.artifacts_dir: artifacts
  trainer.checkpointing_freq: 50
  trainer.checkpoint_minutes: 5.0
  trainer.validation_freq: 10
  trainer.num_validation_episodes: 32
  trainer.use_tensorboard: false
  agent.embed_dim: 16
  agent.gnn_mlp_kwargs.hid_dims: [32, 16]
  agent.gnn_mlp_kwargs.act_cls: LeakyReLU
  agent.gnn_mlp_kwargs.act_kwargs.inplace: null
  agent.gnn_mlp_kwargs.act_kwargs.negative_slope: 0.2
  agent.gnn_mlp_kwargs.act_kwargs.alpha: null
  agent.gnn_mlp_kwargs.act_kwargs.approximate: null
  agent.policy_mlp_kwargs.hid_dims: [64, 64]
  agent.policy_mlp_kwargs.act_cls: Tanh
  agent.policy_mlp_kwargs.act_kwargs.inplace: null
  agent.policy_mlp_kwargs.act_kwargs.negative_slope: null
  agent.policy_mlp_kwargs.act_kwargs.alpha: null
  agent.policy_mlp_kwargs.act_kwargs.approximate: null
  agent.architecture: decima
  agent.num_tasks_scale: 200.0
  agent.work_scale: 100000.0
  agent.agent_cls: DecimaScheduler
  agent.state_dict_path: null
  env.num_executors: 50
  env.moving_delay: 2000
  env.warmup_delay: 1000
  env.beta: 0.0
  env.job_arrival_rate: 4.0e-05
  env.num_initial_jobs: 1
  env.mean_time_limit: null
  env.load: null
  env.arrivals: poisson
  env.workload: null
  env.dataset: null
  env.data_sampler_cls: null
  trainer.device: auto
  trainer.max_minutes: null
  env.job_arrival_cap: 200
file_defaults:
  trainer.trainer_cls: PPO
  trainer.use_kernels: true
  trainer.seed: 42
  trainer.max_minutes: null
  trainer.num_sequences: 4
  trainer.num_rollouts: 6
  trainer.num_batches: 3
  trainer.rollout_duration: null
  trainer.mix: []
  trainer.beta_discount: 0.042
  trainer.reward_buff_cap: null
  trainer.entropy_coeff: 0.0
  trainer.final_entropy_share: 1.0
  trainer.num_epochs: 10
  trainer.clip_range: 0.2
  trainer.target_kl: 0.01
  trainer.opt_cls: Adam
  trainer.opt_kwargs.lr: null
  trainer.opt_kwargs.betas: null
  trainer.opt_kwargs.eps: null
  trainer.opt_kwargs.weight_decay: null
  trainer.opt_kwargs.amsgrad: null
  trainer.opt_kwargs.momentum: null
  trainer.opt_kwargs.dampening: null
  trainer.opt_kwargs.nesterov: null
  trainer.opt_kwargs.alpha: null
  trainer.opt_kwargs.centered: null
  trainer.final_lr_share: 1.0
  trainer.max_grad_norm: 0.5
  trainer.checkpointing_freq: 50
  trainer.checkpoint_minutes: 5.0
  trainer.validation_freq: 10
  trainer.num_validation_episodes: 32
  trainer.use_tensorboard: false
  agent.embed_dim: 16
  agent.gnn_mlp_kwargs.hid_dims: [32, 16]
  agent.gnn_mlp_kwargs.act_kwargs.inplace: null
  agent.gnn_mlp_kwargs.act_kwargs.negative_slope: null
  agent.gnn_mlp_kwargs.act_kwargs.alpha: null
  agent.gnn_mlp_kwargs.act_kwargs.approximate: null
  agent.policy_mlp_kwargs.hid_dims: [64, 64]
  agent.policy_mlp_kwargs.act_cls: Tanh
  agent.policy_mlp_kwargs.act_kwargs.inplace: null
  agent.policy_mlp_kwargs.act_kwargs.negative_slope: null
  agent.policy_mlp_kwargs.act_kwargs.alpha: null
  agent.policy_mlp_kwargs.act_kwargs.approximate: null
  agent.architecture: decima
  agent.num_tasks_scale: 6.0
  agent.work_scale: 6900.0
  agent.agent_cls: DecimaScheduler
  agent.state_dict_path: null
  env.num_executors: 6
  env.moving_delay: 500
  env.warmup_delay: 250
  env.beta: 0.0
  env.job_arrival_rate: null
  env.job_arrival_cap: null
  env.num_initial_jobs: 1
  env.load: 0.8
  env.arrivals: poisson
  env.dataset: null
  env.data_sampler_cls: null
option_defaults:
  Env:
    observations: {dag_batch: Graph, dag_ptr: Sequence, exec_supplies: Sequence, num_committable_execs: 51
        from 0, source_job_idx: 67108865 from 0}
    actions: {stage_idx: 67108865 from -1, num_exec: 50 from 1}
    render_mode: null
  VectorEnv:
    observations: {committable: 'int64[2]', edge_index: 'int64[2, 1]', env_ptr: 'int64[3]', exec_mask: 'bool[1,
        50]', job_ptr: 'int64[1]', source_job: 'int64[2]', stage_mask: 'bool[1]', supply: 'int64[1]',
      x: 'float32[1, 5]'}
    actions: {stage_idx: 'int64[2]', num_exec: 'int64[2]'}
    render_mode: null
  padded:
    observations: {action_mask: 'bool[25600]', committable: 'int64[1]', edge_index: 'int64[2, 512]', job_ptr: 'int64[65]',
      source_job: 'int64[1]', stage_mask: 'bool[512]', supply: 'int64[64]', x: 'float32[512, 5]'}
    actions: 25600 from 0
    render_mode: null
  on_invalid: ValueError
  on_overflow: OverflowError
