import math
from pathlib import Path

import pytest

from support.sweeps import TRAIN, one_step, rows_of, sweep

pytestmark = pytest.mark.usefixtures("in_process")


def test_the_interval_is_across_seeds_and_not_across_sizes():
    params = {"scheduler": ["fifo", "sjf-capped"], "seed": [1, 2, 3], "episodes": 2}
    params |= {"env.num_executors": [5, 50], "env.job_arrival_cap": 4}
    result, _ = sweep(one_step("eval", params, mean_over=["it.env.num_executors", "it.seed"]))
    by_seed = {}
    for run in rows_of("sweeps/sweep/trials.csv"):
        sign = 1 if run["it.scheduler"] == "fifo" else -1
        half = sign * float(run["it:mean_job_duration_s"]) / 2
        by_seed[run["it.seed"]] = by_seed.get(run["it.seed"], 0) + half
    mean = sum(by_seed.values()) / 3
    margin = 4.303 * math.sqrt(sum((own - mean) ** 2 for own in by_seed.values()) / 2 / 3)

    best, other = result["table"]
    assert (best["seeds"], best["mean"]) == (3, pytest.approx(result["best"]["objective"]))
    assert (other["difference"], other["difference_ci95"]) == pytest.approx((abs(mean), margin))
    assert len(rows_of("sweeps/sweep/study.csv")) == 2
    assert not Path("sweeps/sweep/study.png").exists()


def test_the_manuals_study_has_five_seeds_of_four_variants(dagpool_command):
    assert "4 trial(s): 40 task(s) to run" in dagpool_command.ok("sweep", "ablation", "--dry-run")


@pytest.mark.slow
def test_trainings_get_their_learning_curves():
    params = TRAIN | {"trainer.seed": [1, 2], "trainer.gae_lambda": [0.9, None]}
    sweep(one_step("train", params, mean_over="it.trainer.seed"))
    assert r"| gae\_lambda | seeds |" in Path("sweeps/sweep/study.md").read_text()
    assert "\nnull & 2 & " in Path("sweeps/sweep/study.tex").read_text()
    assert Path("sweeps/sweep/study.png").stat().st_size > 10_000
