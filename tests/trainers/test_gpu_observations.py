"""`VectorEnv(device="cuda")` against the host's arrays: on a GPU if there is one, and otherwise on
the emulator, whose kernels write to tensors on the CPU."""

import copy
import importlib
import os
import pickle
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import dagpool
from dagpool import _core
from dagpool._env import gpu_writer, vector
from dagpool._schedulers.module_policy import ModulePolicy
from dagpool._settings.env import EnvSettings
from dagpool._training.modules import expand_on_gpu
from dagpool._workloads.find import load_workload
from dagpool.nn import DecimaNetwork

BUILD = os.environ.get("DAGPOOL_TEST_BUILD") or Path(__file__).parents[2] / "build/dev/tests"
ON_GPU = bool(os.environ.get("DAGPOOL_TEST_GPU")) or torch.cuda.is_available()

SMALL = {"num_executors": 6, "job_arrival_cap": 2, "job_arrival_rate": 1e-4}
PADDED = {"observation": "padded", "max_jobs": 3, "max_stages": 60}


@pytest.fixture
def device(monkeypatch):
    if ON_GPU:
        return "cuda"
    monkeypatch.syspath_prepend(str(BUILD))
    emulated = importlib.import_module("sender_emulated")
    stream = emulated.Stream()

    class Sender(emulated.FrameSender):
        """Torch would wait for the stream when the tensors are read."""

        def observe(self, *arguments):
            return (super().observe(*arguments), stream.synchronize())[0]

        def observe_final(self, *arguments):
            return (super().observe_final(*arguments), stream.synchronize())[0]

        def observe_batch(self, *arguments):
            return (super().observe_batch(*arguments), stream.synchronize())[0]

    monkeypatch.setitem(sys.modules, "dagpool._cuda", SimpleNamespace(FrameSender=Sender))
    monkeypatch.setattr(gpu_writer, "gpu_named", lambda _name: torch.device("cpu", 0))
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _device: stream)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda _device: None)
    return "cpu"


@pytest.fixture
def _no_copies(monkeypatch):
    monkeypatch.setattr(
        vector.VectorEnv,
        "_copied_to_device",
        lambda env, obs: obs if env._device is None else pytest.fail("the host wrote these"),
    )


def pair(device, **options):
    envs = [dagpool.VectorEnv(5, device=each, **SMALL, **options) for each in (device, None)]
    assert_same(*(env.reset(seed=3)[0] for env in envs), device)
    return envs


def assert_same(tensors, arrays, device):
    assert list(tensors) == list(arrays)
    for key, array in arrays.items():
        assert tensors[key].device.type == device
        np.testing.assert_array_equal(tensors[key].cpu().numpy(), array, key, strict=True)


@pytest.mark.usefixtures("_no_copies")
@pytest.mark.parametrize("form", [{}, PADDED])
@pytest.mark.parametrize("more", [{}, {"job_info": True, "allow_decline": True}])
@pytest.mark.slow
def test_steps_and_final_observations_equal_the_hosts(device, form, more):
    env, host = pair(device, autoreset_mode="SameStep", reuse_buffers=True, **form, **more)
    num_final = 0
    for _ in range(120):
        actions = host.act("random")
        (got, *_, info), (expected, *_, host_info) = env.step(actions), host.step(actions)
        assert_same(got, expected, device)
        for index in np.flatnonzero(info.get("_final_obs", [])):
            assert_same(info["final_obs"][index], host_info["final_obs"][index], device)
            num_final += 1
    assert num_final > 0


@pytest.mark.usefixtures("_no_copies")
def test_parts_are_written_on_the_stream_of_the_thread_that_receives_them(device, monkeypatch):
    env, host = pair(device, num_parts=2)
    threads, current_stream = set(), torch.cuda.current_stream
    monkeypatch.setattr(
        torch.cuda,
        "current_stream",
        lambda *where: threads.add(threading.current_thread()) or current_stream(*where),
    )
    for _ in range(10):
        for part in (0, 1):
            actions = host.act("random", part)
            env.send(part, actions)
            host.send(part, actions)
        for _ in (0, 1):
            assert_same(env.recv()[1][0], host.recv()[1][0], device)
    assert_same(env.observe(1), host.observe(1), device)
    assert threads == {threading.current_thread()}


@pytest.mark.usefixtures("_no_copies")
def test_copies_and_pickles_go_on_there(device):
    env, host = pair(device)
    actions = host.act("random")
    expected = host.step(actions)[0]
    for other in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert_same(other.step(actions)[0], expected, device)


def test_a_kernel_that_is_wrong_or_missing_gives_way_to_the_hosts_arrays(device, monkeypatch):
    observe = gpu_writer.GpuWriter.observe
    monkeypatch.setattr(
        gpu_writer.GpuWriter,
        "observe",
        lambda *arguments: {**(obs := observe(*arguments)), "edge_index": obs["edge_index"] + 1},
    )
    with pytest.warns(UserWarning, match="edge_index differs from the host's; copying"):
        pair(device)
    monkeypatch.setitem(sys.modules, "dagpool._cuda", None)
    with pytest.warns(UserWarning, match="built without nvcc; copying"):
        pair(device)


def test_a_fault_that_spoils_the_gpu_is_an_error(device, monkeypatch):
    def fault(*_arguments):
        raise RuntimeError("an illegal memory access was encountered")

    monkeypatch.setattr(gpu_writer.GpuWriter, "observe", fault)
    monkeypatch.setattr(torch.cuda, "synchronize", fault)
    with pytest.raises(RuntimeError, match="can no longer use: an illegal memory access"):
        pair(device)


if ON_GPU:

    @pytest.mark.usefixtures("_no_copies")
    def test_it_is_in_order_with_a_busy_side_stream():
        env, host = pair("cuda")
        got, expected = [], []
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(200_000_000)  # cycles; the host runs ahead meanwhile
            for _ in range(12):
                actions = host.act("random")
                # The originals are freed at once, so the next step is given their memory.
                got.append({key: value.clone() for key, value in env.step(actions)[0].items()})
                expected.append(host.step(actions)[0])
            for tensors, arrays in zip(got, expected, strict=True):
                assert_same(tensors, arrays, "cuda")


def test_a_module_is_given_the_hosts_tensors_in_each_scenario_of_a_mix(device):
    place = torch.device(device, 0)
    scenarios = [
        (EnvSettings(**SMALL, estimate_noise=1), load_workload(None)),
        (EnvSettings(**SMALL), load_workload("generated-3")),
        (EnvSettings(**SMALL, rules="spark", knowledge="driver"), load_workload("generated-3")),
    ]
    on_gpu = expand_on_gpu(scenarios, place)
    assert on_gpu is not None
    module, seen = DecimaNetwork().to(place), []
    module.register_forward_pre_hook(lambda _module, inputs: seen.append(inputs[0]))
    for env, workload in scenarios:
        for expand in (on_gpu, None):
            plan, pool = _core.RolloutPlan(5, 1, 0), _core.ThreadPool(1)
            rollouts = _core.Rollouts(env.native(workload), plan, pool, 5)
            rollouts.begin()
            policy = ModulePolicy(module, _core.FeatureScales(30, 7000), expand)
            rollouts.play(_core.python_network(policy), 1)
        torch.testing.assert_close(dict(seen[-2]), dict(seen[-1]))
