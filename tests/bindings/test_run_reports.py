"""What training says about a run's folder, its memory and its progress."""

import numpy as np
import pytest

from dagpool._training import devices, plot
from support.training import TINY


@pytest.mark.filterwarnings("default")
@pytest.mark.slow
def test_a_folder_with_later_runs_says_which_run_it_stands_for(dagpool_command):
    train = (*TINY, "trainer.artifacts_dir=used")
    evaluate = ("eval", "--episodes", 1, "--set", "env.job_arrival_cap=1", "--scheduler")
    assert "which makes a load of" in dagpool_command.ok(*train)
    assert dagpool_command.run(*evaluate, "used")[2] == ""
    dagpool_command.ok(*train)
    for command in (
        (*evaluate, "used"),
        (*evaluate, "used/model.pt"),
        ("train", "--resume", "used"),
    ):
        status, _, errors = dagpool_command.run(*command)
        assert status == 0
        assert "taking the first run in used; the latest is used/run-2" in errors
    assert dagpool_command.run(*evaluate, "used/run-2")[2] == ""


def test_a_resumed_run_that_lacks_memory_gets_advice_that_it_can_follow(
    dagpool_command, monkeypatch
):
    dagpool_command.ok(*TINY)
    monkeypatch.setattr(devices, "free_host_bytes", lambda: 1000)
    assert "can be used: lower trainer.num_sequences" in dagpool_command.error(*TINY)
    assert "start a new one from its model" in dagpool_command.error(
        "train", "--resume", "artifacts"
    )


@pytest.mark.parametrize(("low", "high"), [(0.8, 1.6), (0.97, 1.04), (0.9, 3), (0.4, 40)])
def test_the_learning_curve_has_ticks_above_and_below_fair(low, high):
    ticks = np.array(plot._ticks(low, high))
    assert (ticks > 1).sum() >= 2
    assert (ticks <= 1).any()
    assert len(ticks) <= 10
