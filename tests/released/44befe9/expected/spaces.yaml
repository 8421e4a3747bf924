graph_space: {dag_batch: Graph, dag_ptr: Sequence, exec_supplies: Sequence, job_arrival: 'int64[1]', job_id: 'int64[1]',
  job_template: 'int64[1]', job_work: 'float64[1]', num_committable_execs: 51 from 0, source_job_idx: 67108865
    from 0, stage_estimate: 'float64[1]'}
packed_space: {committable: 'int64[3]', edge_index: 'int64[2, 1]', env_ptr: 'int64[4]', exec_mask: 'bool[1,
    50]', job_ptr: 'int64[1]', source_job: 'int64[3]', stage_mask: 'bool[1]', supply: 'int64[1]', x: 'float32[1,
    5]'}
