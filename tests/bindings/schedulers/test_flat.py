"""The flat network, and what makes a run start and scale quickly."""

import io
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import dagpool
from dagpool._schedulers.model import Model
from dagpool._schedulers.model_files import load_model, model_to_bytes
from dagpool._settings.agent import NetworkSettings
from support.training import TINY, results

CONFIG = Path(__file__).parents[3] / "config"
FLAT = (*TINY, "agent.architecture=flat", "trainer.opt_cls=SOAP", "trainer.gae_lambda=0.9")


def test_training_imports_neither_torch_nor_the_downloader():
    script = (
        "import sys; from dagpool._cli import main; status = main(sys.argv[1:]);"
        "sys.exit(status or 'torch' in sys.modules or 'pooch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, *TINY, "trainer.device=auto"], check=True)
    assert Path("artifacts/model.pt").is_file()


@pytest.mark.parametrize("architecture", ["decima", "flat"])
def test_a_model_file_is_what_torch_would_write(architecture):
    network = NetworkSettings(architecture=architecture)
    model = Model(network, network.native().initial_weights(3))
    Path("model.pt").write_bytes(model_to_bytes(model))
    for options in ({"weights_only": True}, {"weights_only": False}, {"mmap": True}):
        state = torch.load("model.pt", **options)
        expected = {name: torch.tensor(array) for name, array in model.tensors().items()}
        assert list(state) == list(expected)
        torch.testing.assert_close(dict(state), expected, rtol=0, atol=0)
        assert state._metadata["dagpool"]["format"] == 6

    torch.save(state, again := io.BytesIO())
    Path("again.pt").write_bytes(again.getvalue())
    assert load_model(Path("again.pt")).network == network


@pytest.mark.slow
@pytest.mark.parametrize("overlap", [False, True])
def test_it_resumes_exactly_on_any_threads(dagpool_command, overlap):
    run = (*FLAT, f"trainer.overlap={overlap}", "trainer.validation_freq=1")
    whole = ("trainer.num_iterations=5", "trainer.artifacts_dir=whole")
    dagpool_command.ok(*run, *whole, "--threads", 1)
    dagpool_command.ok(*run, "trainer.artifacts_dir=parts", "--threads", 3)
    dagpool_command.ok("train", "--resume", "parts", "--set", "trainer.num_iterations=5")
    assert results("parts") == results("whole")


@pytest.mark.parametrize(
    "options",
    [{}, {"rules": "spark", "knowledge": "history"}, {"rules": "spark"}, {"estimate_noise": 0.5}],
)
def test_it_plays_alike_from_python_and_from_its_export(dagpool_command, options):
    dagpool_command.ok(*FLAT)
    dagpool_command.ok("export", "artifacts", "-o", "flat.safetensors")
    small = {"num_executors": 10, "job_arrival_cap": 4, **options}
    batch, env = dagpool.VectorEnv(1, **small), dagpool.Env(**small, job_info=True)
    scheduler = dagpool.load_scheduler("flat.safetensors:greedy", 10)
    [seed] = dagpool.episode_seeds(1)
    batch.reset(seed=[seed])
    obs, _ = env.reset(seed=seed)
    for _ in range(40):
        action, expected = scheduler.schedule(obs)[0], batch.act("artifacts:greedy")
        assert action == {key: int(values[0]) for key, values in expected.items()}
        obs = env.step(action)[0]
        batch.step(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "env",
    [
        {"job_arrival_cap": 20, "num_executors": 5},
        {"job_arrival_cap": 10, "num_initial_jobs": 10},
        {"job_arrival_cap": 10, "num_initial_jobs": 10, "rules": "spark", "knowledge": "history"},
    ],
)
def test_it_learns_to_beat_fair(dagpool_command, env):
    given = [f"env.{key}={value}" for key, value in env.items()]
    recipe = ("train", "-f", CONFIG / "fast.yaml", "--workload", "synthetic", "--threads", 1)
    dagpool_command.ok(*recipe, "--set", "trainer.num_iterations=100", *given)
    played = dagpool.evaluate(["fair", "artifacts"], episodes=40, **env)["schedulers"]
    fair, ours = (each["mean_job_duration_s"] for each in played.values())
    assert ours < 0.9 * fair


@pytest.mark.slow
def test_bench_reports_a_recipes_speed_and_serial_share(dagpool_command):
    command = ("bench", "-f", CONFIG / "quickstart.yaml", "--iterations", 2)
    timings = dagpool_command.json(*command, "--threads", 1, 2)["timings"]
    assert [each["threads"] for each in timings] == [1, 2]
    assert all(0 < each["serial_share"] < 1 and each["decisions_per_s"] > 0 for each in timings)
    assert "sweeps only --threads" in dagpool_command.error(*command, "--envs", 4)
