format: 1
steps:
  source:
    run: released_steps:source
    params: {x: {min: 1, max: 2}}
  scale:
    run: released_steps:scale
    inputs: source
    version: 2
    priority: 1
    params: {by: {min: 1e-2, max: 1, count: 2, log: true}}
objective: {step: scale, goal: maximize, mean_over: [scale.by]}
search: {method: grid}
dispatch: work_stealing
steal_threshold: 1
worker: {cpus: 1}
task_timeout: 600
max_retries: 1
