# Makes the model `pretrained-spark`. It meets only generated workloads, each on its own number of
# slots: the odd ones with a history of their queries, and the even ones without.
trainer:
  device: cpu
  num_iterations: 230
  num_sequences: 1
  num_rollouts: 6
  beta_discount: 8e-3
  gae_lambda: 0.9
  num_batches: 64
  entropy_coeff: 0.002
  opt_kwargs: {lr: 7e-3}
  final_lr_share: 0.01
  validation_freq: 46
  checkpointing_freq: 46
  num_validation_episodes: 16
  mix:
    - {workload: generated-2, knowledge: driver}
    - {workload: generated-3}
    - {workload: generated-4, knowledge: driver}
    - {workload: generated-5}
    - {workload: generated-6, knowledge: driver}
    - {workload: generated-7}
    - {workload: generated-8, knowledge: driver}
    - {workload: generated-9}
    - {workload: generated-10, knowledge: driver}
    - {workload: generated-11}
    - {workload: generated-12, knowledge: driver}
    - {workload: generated-13}
    - {workload: generated-14, knowledge: driver}
    - {workload: generated-15}
    - {workload: generated-16, knowledge: driver}
    - {workload: generated-17}
    - {workload: generated-18, knowledge: driver}
    - {workload: generated-19}
    - {workload: generated-20, knowledge: driver}
    - {workload: generated-21}
    - {workload: generated-22, knowledge: driver}
    - {workload: generated-23}
    - {workload: generated-24, knowledge: driver}
    - {workload: generated-25}
    - {workload: generated-26, knowledge: driver}
    - {workload: generated-27}
    - {workload: generated-28, knowledge: driver}
    - {workload: generated-29}
    - {workload: generated-30, knowledge: driver}
    - {workload: generated-31}
    - {workload: generated-32, knowledge: driver}
    - {workload: generated-33}
    - {workload: generated-34, knowledge: driver}
    - {workload: generated-35}
    - {workload: generated-36, knowledge: driver}
    - {workload: generated-37}
    - {workload: generated-38, knowledge: driver}
    - {workload: generated-39}
    - {workload: generated-40, knowledge: driver}
    - {workload: generated-41}
    - {workload: generated-42, knowledge: driver}
    - {workload: generated-43}
    - {workload: generated-44, knowledge: driver}
    - {workload: generated-45}
    - {workload: generated-46, knowledge: driver}
    - {workload: generated-47}
    - {workload: generated-48, knowledge: driver}
    - {workload: generated-49}
    - {workload: generated-50, knowledge: driver}
    - {workload: generated-51}
    - {workload: generated-52, knowledge: driver}
    - {workload: generated-53}
    - {workload: generated-54, knowledge: driver}
    - {workload: generated-55}
    - {workload: generated-56, knowledge: driver}
    - {workload: generated-57}
    - {workload: generated-58, knowledge: driver}
    - {workload: generated-59}
    - {workload: generated-60, knowledge: driver}
    - {workload: generated-61}
    - {workload: generated-62, knowledge: driver}
    - {workload: generated-63}
    - {workload: generated-64, knowledge: driver}
    - {workload: generated-65}
    - {workload: generated-66, knowledge: driver}
    - {workload: generated-67}
    - {workload: generated-68, knowledge: driver}
    - {workload: generated-69}
    - {workload: generated-70, knowledge: driver}
    - {workload: generated-71}
    - {workload: generated-72, knowledge: driver}
    - {workload: generated-73}
    - {workload: generated-74, knowledge: driver}
    - {workload: generated-75}
    - {workload: generated-76, knowledge: driver}
    - {workload: generated-77}
    - {workload: generated-78, knowledge: driver}
    - {workload: generated-79}
    - {workload: generated-80, knowledge: driver}
    - {workload: generated-81}
    - {workload: generated-82, knowledge: driver}
    - {workload: generated-83}
    - {workload: generated-84, knowledge: driver}
    - {workload: generated-85}
    - {workload: generated-86, knowledge: driver}
    - {workload: generated-87}
    - {workload: generated-88, knowledge: driver}
    - {workload: generated-89}
    - {workload: generated-90, knowledge: driver}
    - {workload: generated-91}
    - {workload: generated-92, knowledge: driver}
    - {workload: generated-93}
    - {workload: generated-94, knowledge: driver}
    - {workload: generated-95}
    - {workload: generated-96, knowledge: driver}

agent:
  architecture: relative
  gnn_mlp_kwargs: {hid_dims: [16]}
  policy_mlp_kwargs: {hid_dims: [32, 16]}

env:
  workload: generated-1
  knowledge: history
  job_arrival_cap: 60
  load: 1.0
  min_load: 0.6
