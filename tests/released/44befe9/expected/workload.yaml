content:
  format: 1
  env: {num_executors: 6, moving_delay: 500, warmup_delay: 250}
  templates:
  - name: left
    stages:
    - {tasks: 4, duration_ms: 1000}
    - {tasks: 4, duration_ms: 1000}
    - tasks: 2
      duration_ms: 500
      parents: [0, 1]
  - name: right
    stages:
    - {tasks: 4, duration_ms: 1000}
    - {tasks: 4, duration_ms: 1000}
    - tasks: 2
      duration_ms: 500
      parents: [0, 1]
  - name: "jointure \xE0 trois"
    weight: 1.5
    stages:
    - {name: orders, tasks: 12, duration_ms: 1500}
    - name: parts
      tasks: 3
      duration_ms: [500, 1000, 2000]
    - parents: [orders, parts]
      tasks: 9
      duration_ms:
        '2':
          fresh: [900]
          first: [600]
          rest: [400, 450]
        '4': {first: 700, rest: 500}
    - parents: [2]
      tasks: 5
      duration_ms:
        fresh: 800
        rest: [250, 500]
  - stages:
    - {tasks: 1, duration_ms: 500}
  arrivals:
  - [0, left]
  - [0, right]
  - [0, 2]
  - [1000, 3]
  - [1000, 0]
  - [2500, 2]
  - [40000, 1]
shown:
  templates: 4
  stages: 11
  edges: 7
  tasks: 50
  total_work_s: 47.1875
  mean_work_s: 13.67361111111111
  arrivals: 7
  last_arrival_s: 40.0
  env: {num_executors: 6, moving_delay: 500, warmup_delay: 250}
  feature_scales: {num_tasks_scale: 6.0, work_scale: 6900.0}
  by_template:
  - {name: left, share: 0.2222222222222222, stages: 3, edges: 2, tasks: 10, work_s: 9.0}
  - {name: right, share: 0.2222222222222222, stages: 3, edges: 2, tasks: 10, work_s: 9.0}
  - {name: "jointure \xE0 trois", share: 0.3333333333333333, stages: 4, edges: 3, tasks: 29, work_s: 28.6875}
  - {name: '3', share: 0.2222222222222222, stages: 1, edges: 0, tasks: 1, work_s: 0.5}
played:
  poisson:
    env: {num_executors: 6, moving_delay: 500, warmup_delay: 250, beta: 0.0, job_arrival_rate: 0.00035104113763331643,
      job_arrival_cap: 200, num_initial_jobs: 1, mean_time_limit: null, load: 0.8, arrivals: poisson}
    episodes: 3
    seed: 0
    schedulers:
      sjf:
        mean_job_duration_s: 78.06492833333334
        stderr_s: 7.153985574050279
        ci95_s: [47.281328408194994, 108.84852825847169]
        difference_s: 0.0
        difference_stderr_s: 0.0
        difference_ci95_s: [0.0, 0.0]
        percentiles_s: {'50': 7.6655, '90': 263.1195, '99': 321.71609}
        makespan_s: 825.3043333333334
        utilisation: 0.71604742885
        decisions: 3801
        stalled: 0
        stalled_episodes: []
        truncated: 0
        parameters: {}
  recorded:
    env: {num_executors: 6, moving_delay: 500, warmup_delay: 250, beta: 0.0, job_arrival_rate: null, job_arrival_cap: null,
      num_initial_jobs: 1, mean_time_limit: null, load: null, arrivals: recorded}
    episodes: 3
    seed: 0
    schedulers:
      sjf:
        mean_job_duration_s: 8.511904761904761
        stderr_s: 0.04761904761904805
        ci95_s: [8.306999999999997, 8.716809523809525]
        difference_s: 0.0
        difference_stderr_s: 0.0
        difference_ci95_s: [0.0, 0.0]
        percentiles_s: {'50': 6.5, '90': 19.75, '99': 20.8}
        makespan_s: 43.5
        utilisation: 0.42745849297573435
        decisions: 135
        stalled: 0
        stalled_episodes: []
        truncated: 0
        parameters: {}
