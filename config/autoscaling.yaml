# Spark's rules under dynamic allocation, where a slot's time costs as well as a query's.
env:
  rules: spark
  load: 0.5
  num_executors: 48
  dynamic_allocation: true
  executor_slots: 4
  startup_delay: 10000
  idle_timeout: 30000
  slot_weight: 0.02
  job_arrival_cap: 50
trainer:
  num_iterations: 200
