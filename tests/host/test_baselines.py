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
    "fair": [(60.8, 0.4), (911, 10), (126.6, 1.2)],
    "fifo": [(296.2, 5.1), (1234, 12), (269.7, 1.7)],
    "random": [(89.0, 0.7), (1730, 16), (215.3, 1.8)],
    "weighted-fair:alpha={alpha}": [(59.9, 0.4), (888, 10), (120.8, 1.1)],
    "sjf": [(144.9, 1.8), (512.2, 4.4), (186.3, 0.8)],
    "sjf-capped:c={c},p={p}": [(53.9, 0.3), (447.7, 4.2), (95.5, 0.8)],
    "{model}": [(54.1, 0.3), (568.7, 6.2), (108.1, 0.8)],
    "{model}:greedy": [(66.3, 0.6), (475.0, 4.4), (107.2, 0.9)],
}
TUNED = [
    {"alpha": 0.25, "c": 15, "p": 0.25},
    {"alpha": -0.75, "c": 6, "p": 0.75},
    {"alpha": -0.5, "c": 12, "p": 0.75},
]


@pytest.mark.slow
def test_recorded_episodes(shared):
    result = subprocess.run(
        [sys.executable, shared / "tools/check_episodes.py"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.slow
def test_mean_job_durations(setting, shared, dagpool_command):
    column, model = list(SETTINGS).index(setting), shared / "data/reference/model.pt"
    expected = {
        name.format(model=model, **TUNED[column]): row[column] for name, row in EXPECTED.items()
    }
    results = dagpool_command.json(
        *("eval", "--workload", shared / "data/tpch", "--episodes", 300, *SETTINGS[setting]),
        *("--scheduler", *expected),
    )["schedulers"]
    for name, (mean, stderr) in expected.items():
        got = results[name]
        assert abs(got["mean_job_duration_s"] - mean) < 3 * math.hypot(stderr, got["stderr_s"]), (
            name
        )
