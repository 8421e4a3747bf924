from pathlib import Path

import numpy as np
import pytest

import dagpool
from dagpool._base import schema
from dagpool._schedulers.model import Model
from dagpool._schedulers.model_files import model_to_bytes
from dagpool._settings.agent import NetworkSettings

FEW = {"episodes": 3, "job_arrival_cap": 6, "num_initial_jobs": 4}


def hand_made(architecture, feature):
    """Takes the stage with the least of one feature."""
    shape = {"architecture": architecture, "policy_mlp_kwargs": {"hid_dims": [1]}}
    network = schema.update(NetworkSettings(), shape)
    model = Model(network, 0 * network.native().initial_weights(0))
    tensors = model.tensors()
    column = model.feature_names().index(feature)
    tensors["stage_policy_network.mlp_score.0.weight"][0, column] = -0.1
    tensors["stage_policy_network.mlp_score.2.weight"][0, 0] = 1
    Path("model.pt").write_bytes(model_to_bytes(model))
    return "model.pt"


@pytest.mark.parametrize(
    ("architecture", "feature"),
    [("flat", "job_path"), ("extended", "latest"), ("decima", "scaled_work")],
)
def test_it_finds_the_one_feature_that_a_model_reads(architecture, feature):
    found = dagpool.explain(model := hand_made(architecture, feature), terms=1, **FEW)
    reads = [name for name, own in found["features"].items() if own["stages_changed"] > 0]
    assert reads == [feature]
    assert [name for name, own in found["features"].items() if own["difference"]] == [feature]
    rule = found["rule"]
    assert rule["stage"] == {feature: -1}
    assert rule["same_stage"] > 0.99
    assert rule["same_count"] == 1
    played = dagpool.evaluate(f"{model}:greedy", **FEW)["scores"]
    assert found["score"] == pytest.approx(np.mean(*played.values()))
    assert rule["score"] == pytest.approx(found["score"], rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "more", "feature"),
    [
        ("pretrained", ["--set", "env.job_arrival_cap=3"], "job_work"),
        ("pretrained-spark", ["--set", "env.job_arrival_cap=3"], "work_ratio"),
        ("pretrained-shop", ["--workload", "job-shop-4x4"], "path_slack"),
        ("pretrained-carbon", ["--set", "env.job_arrival_cap=2", "env.signal=day"], "is_wait"),
    ],
)
def test_every_model_that_comes_with_dagpool_is_explained(dagpool_command, model, more, feature):
    text = dagpool_command.ok("explain", model, "--episodes", 2, "--terms", 1, *more)
    assert f"\n{feature} " in text
    assert "\nthe rule " in text


@pytest.mark.parametrize("name", ["fair", "search:pretrained"])
def test_only_a_network_is_explained(dagpool_command, name):
    assert "built-in network" in dagpool_command.error("explain", name)
