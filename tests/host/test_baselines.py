"""Against spark-sched-sim's recorded episodes, and against known mean job durations."""

import math
import subprocess
import sys

import pytest

SETTINGS = {
    "A": [],
    "B": ["--set", "env.num_executors=10", "env.job_arrival_cap=50"],
    "C": ["--set", "env.job_arrival_cap=20", "env.num_initial_jobs=20"],
}
# Seconds and their standard error over 1,000 episodes, from an independent implementation.
EXPECTED = {
    "A": {"fair": (60.8, 0.4), "fifo": (296.2, 5.1), "random": (89.0, 0.7), "model": (54.1, 0.3)},
    "B": {"fair": (911, 10), "fifo": (1234, 12), "random": (1730, 16), "model": (568.7, 6.2)},
    "C": {
        "fair": (126.6, 1.2),
        "fifo": (269.7, 1.7),
        "random": (215.3, 1.8),
        "model": (108.1, 0.8),
    },
}


def test_recorded_episodes(shared):
    result = subprocess.run(
        [sys.executable, shared / "tools/check_episodes.py"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("setting", SETTINGS)
def test_mean_job_durations(setting, shared, dagpool_command):
    model = str(shared / "data/reference/model.pt")
    results = dagpool_command.json(
        *("eval", "--workload", shared / "data/tpch", "--episodes", 300, *SETTINGS[setting]),
        *("--scheduler", "fair", "fifo", "random", model),
    )["schedulers"]
    for name, (mean, stderr) in EXPECTED[setting].items():
        got = results[model if name == "model" else name]
        assert abs(got["mean_job_duration_s"] - mean) < 3 * math.hypot(stderr, got["stderr_s"]), (
            name
        )
