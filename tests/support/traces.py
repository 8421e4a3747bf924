"""Writes small workloads in the format of the TPC-H traces."""

import numpy as np


def stage(num_tasks, duration):
    """Every task takes `duration`."""
    return {
        "fresh_durations": {5: [duration]},
        "first_wave": {5: [duration]},
        "rest_wave": {5: [duration] * (num_tasks - 1)},
    }


def write_job(folder, name, stages, edges=()):
    """`name` is like "2g/1". Returns `folder`."""
    size, query = name.split("/")
    (folder / size).mkdir(parents=True, exist_ok=True)
    matrix = np.zeros((len(stages), len(stages)))
    for edge in edges:
        matrix[edge] = 1
    np.save(folder / size / f"adj_mat_{query}.npy", matrix)
    np.save(folder / size / f"task_duration_{query}.npy", dict(enumerate(stages)))
    return folder
