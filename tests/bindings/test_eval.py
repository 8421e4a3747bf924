import numpy as np
import pytest

from dagpool import _core, _evaluation
from dagpool._benchmark import DEFAULT_WEIGHTS
from dagpool._outcomes import Estimate, episode_durations
from dagpool._settings import ClusterSettings, Settings
from support.traces import stage, write_job

SMALL = ("eval", "--episodes", 12, "--set", "env.job_arrival_cap=6")


def figures(result):
    return {name: {**each, "seconds": 0} for name, each in result["schedulers"].items()}


def test_durations_of_a_case_worked_by_hand(dagpool_command, tmp_path):
    # Two jobs of one second, one executor: the first waits for a move, the second for both.
    result = dagpool_command.json(
        *(
            "eval",
            "--scheduler",
            "fifo",
            "--workload",
            write_job(tmp_path, "1g/1", [stage(4, 250)]),
        ),
        *(
            "--set",
            "env.num_executors=1",
            "--set",
            "env.num_initial_jobs=2",
            "env.job_arrival_cap=2",
        ),
    )["schedulers"]["fifo"]
    assert (result["mean_job_duration_s"], result["stderr_s"]) == ((3 + 6) / 2, 0)
    assert result["decisions"] == 2 * 200


def test_results_depend_on_the_seed_alone(dagpool_command, monkeypatch):
    def run(*extra):
        schedulers = ("--scheduler", "fair", "random", DEFAULT_WEIGHTS)
        return figures(dagpool_command.json(*SMALL, *schedulers, *extra))

    first = run("--threads", 1)
    assert run("--threads", 3) == first != run("--seed", 1)
    monkeypatch.setattr(_evaluation, "_EPISODES_AT_ONCE", 5)
    assert run() == first
    assert first["random"]["difference_s"] == pytest.approx(
        first["random"]["mean_job_duration_s"] - first["fair"]["mean_job_duration_s"]
    )


def test_stalled_episodes_are_reported_and_left_out():
    env = ClusterSettings(job_arrival_cap=2).native(_core.synthetic_workload())
    plan = _core.RolloutPlan(3, 1, 0)
    outcomes = _core.play_once(env, plan, _core.make_heuristic("fair"), _core.ThreadPool(1))
    outcomes["job_time"], outcomes["stalls"] = [2000, 10, 6000], [0, 1, 0]
    duration = Estimate.of(episode_durations(outcomes))
    assert (duration.mean, duration.stderr) == pytest.approx((2, 1))

    results = {"fair": _evaluation.Result(outcomes, 0, duration, Estimate.of(np.array([np.nan])))}
    evaluation = _evaluation.Evaluation("test", Settings(), 3, 0, results)
    assert evaluation.to_json()["schedulers"]["fair"]["stalled_episodes"] == [1]
    assert evaluation.to_json()["schedulers"]["fair"]["difference_s"] is None
    assert "fair stalled in 1 episodes" in evaluation.to_text()


def test_the_table_names_the_workload_and_the_time_limit(dagpool_command):
    table = dagpool_command.ok(*SMALL, "env.mean_time_limit=5e4", "--scheduler", "FAIR", "fifo")
    assert "workload synthetic" in table
    assert "fifo met the time limit" in table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--scheduler", "fiar"], "did you mean fair"),
        (["--scheduler", "fair", "--episodes", "0"], "--episodes: it must be a whole number"),
        (["--scheduler", "fair", "--threads", "0"], "--threads: it must be a whole number"),
        (["--scheduler", "fair", "--set", "trainer.seed=1"], "mean nothing to eval"),
        (["--scheduler", "fair", "--set", "env.job_arrival_cap=null"], "need an end"),
    ],
)
def test_wrong_arguments_are_explained(arguments, message, dagpool_command):
    assert message in dagpool_command.error("eval", *arguments)


def test_bench_reports_three_rates_and_the_memory(dagpool_command, monkeypatch, tmp_path):
    for name in ("_WARM_UP_STEPS", "_POLICY_WARM_UP_STEPS", "_SECONDS"):
        monkeypatch.setattr(f"dagpool._benchmark.{name}", 0.01 if name == "_SECONDS" else 2)
    workload = write_job(tmp_path, "1g/1", [stage(4, 250)])
    result = dagpool_command.json("bench", "--workload", workload, "--device", "cpu")
    assert list(result["decisions_per_s"]) == ["simulate", "rollout", "train"]
    assert all(rate > 0 for rate in result["decisions_per_s"].values())
    assert result["environments"] == 4096
    assert result["environments_mb"] < 300
