changes:
- case: {work: simulate, environments: 4, threads: 1, executors: 50, device: cpu}
  old: 261160.6549843259
  new: 261160.6549843259
  ratio: 1.0
  verdict: within the spread
- case: {work: rollout, environments: 4, threads: 1, executors: 50, device: cpu}
  old: 138862.1999570294
  new: 138862.1999570294
  ratio: 1.0
  verdict: within the spread
- case: {work: env, environments: 1, threads: 1, executors: 50, device: cpu}
  old: 129054.81318151203
  new: 129054.81318151203
  ratio: 1.0
  verdict: within the spread
notes: []
