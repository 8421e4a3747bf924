"""Converts packed observations to PyTorch Geometric batches."""

from collections.abc import Mapping
from typing import Any

from dagpool._env.spaces import field_units


def to_pyg(obs: Mapping[str, Any]) -> Any:
    """Returns a `torch_geometric.data.Batch` of a graph for each environment, without copying.

    It has the observation's keys, and also `job` (each row's job) and `job_env` (each job's
    environment), for pooling. Needs torch_geometric.
    """
    import torch

    try:
        from torch_geometric.data import Batch, Data
    except AttributeError as error:
        raise ImportError(
            f"torch_geometric does not work with torch {torch.__version__} ({error}): upgrade it, "
            f"or see the first lines of dagpool's examples/pyg_policy.py"
        ) from error

    if "env_ptr" not in obs:
        raise ValueError("to_pyg takes a packed observation")
    tensors = {key: torch.as_tensor(value) for key, value in obs.items()}
    job_ptr, env_ptr = tensors["job_ptr"], tensors["env_ptr"]
    num_rows, num_jobs, num_envs = len(tensors["x"]), len(job_ptr) - 1, len(env_ptr) - 1
    job = torch.repeat_interleave(job_ptr.diff(), output_size=num_rows)
    job_env = torch.repeat_interleave(env_ptr.diff(), output_size=num_jobs)
    ptr = job_ptr[env_ptr]

    batch = Batch(_base_cls=Data, **tensors, job=job, job_env=job_env, batch=job_env[job], ptr=ptr)
    batch._num_graphs = num_envs
    # Batch.from_data_list would have noted these, and batch[i] and to_data_list() need them.
    edge_ptr = torch.searchsorted(tensors["edge_index"][0].contiguous(), ptr)
    slices = {"rows": ptr, "edges": edge_ptr, "jobs": env_ptr, "envs": torch.arange(num_envs + 1)}
    # Arrays of offsets have no share for each graph; `job` says the same for one.
    batch._slice_dict = {"job": ptr} | {
        key: slices[unit]
        for key, unit in field_units().items()
        if key in tensors and not key.endswith("_ptr")
    }
    batch._inc_dict = {key: ptr.new_zeros(num_envs) for key in batch._slice_dict}
    batch._inc_dict |= {"edge_index": ptr[:-1], "job": env_ptr[:-1]}
    batch._inc_dict["source_job"] = env_ptr[:-1] * (tensors["source_job"] >= 0)
    return batch
