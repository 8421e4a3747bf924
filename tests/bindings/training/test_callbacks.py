"""What a run tells about itself, and how it is judged."""

import csv
import importlib.metadata
import json
from pathlib import Path

import numpy as np
import pytest
import yaml

import dagpool
from dagpool import _core
from support.training import DEMANDING, results, weights

ENV = {"job_arrival_cap": 4, "num_executors": 10}
TRAINER = {"num_iterations": 3, "num_sequences": 2, "num_rollouts": 4, "num_batches": 4}
TRAINER |= {"num_validation_episodes": 2}


def metrics_of(agent=None, env=ENV, **trainer):
    rows = []
    config = {"trainer": TRAINER | trainer, "env": env, "agent": agent}
    dagpool.train(config, quiet=True, callbacks=rows.append)
    return rows


def test_a_callback_gets_the_rows_of_the_table():
    rows = metrics_of()
    table = csv.DictReader(Path("artifacts/metrics.csv").read_text().splitlines())
    assert rows == [pytest.approx({k: float(v) for k, v in row.items() if v}) for row in table]
    assert ["validation_s" in row for row in rows] == [False, False, True]


class PrunedError(Exception):
    pass


def test_a_run_that_is_stopped_before_validation_says_why_it_has_no_model():
    model = dagpool.train(yaml.safe_load(DEMANDING), quiet=True, callbacks=lambda _: True)
    with pytest.raises(ValueError, match="has not validated yet"):
        dagpool.evaluate(model.parents[1], episodes=1)


@pytest.mark.slow
def test_a_run_that_callbacks_stop_resumes_exactly():
    config = yaml.safe_load(DEMANDING)
    config["trainer"]["num_iterations"] = 9
    dagpool.train(config, resume="whole", quiet=True, callbacks=[len])

    def prune(metrics):
        if metrics["iteration"] == 7:
            raise PrunedError

    for last, name in ((2, "stopped.pt"), (4, "model.pt")):
        stop = [lambda row, last=last: np.int64(row["iteration"]) == last]
        model = dagpool.train(config, resume="parts", quiet=True, callbacks=stop)
        assert (len(results_so_far()), model.name) == (last, name)
        assert np.isfinite(weights(model)).all()
    with pytest.raises(PrunedError):
        dagpool.train(config, resume="parts", quiet=True, callbacks=[prune])
    assert len(results_so_far()) == 7
    dagpool.train(config, resume="parts", quiet=True)
    assert results("parts") == results("whole")


def results_so_far():
    return Path("parts/metrics.csv").read_text().splitlines()[1:]


def test_callbacks_must_be_functions():
    with pytest.raises(ValueError, match="callbacks must be"):
        dagpool.train(callbacks=["wandb"])


def test_the_rate_and_the_norm_are_the_optimisers():
    """One step of plain SGD moves the weights by their product."""
    sgd = {"opt_cls": "SGD", "max_grad_norm": None, "num_batches": 1, "num_iterations": 1}
    metrics_of(**sgd, opt_kwargs={"lr": 0})
    before = weights("artifacts/model.pt")
    [row] = metrics_of(**sgd, opt_kwargs={"lr": 0.5})
    step = np.linalg.norm(weights("artifacts/model.pt") - before)
    assert (row["lr"], row["grad_norm"]) == pytest.approx((0.5, 2 * step), rel=1e-4)
    rates = [row["lr"] for row in metrics_of(opt_kwargs={"lr": 0.01}, final_lr_share=0.5)]
    assert rates == pytest.approx([0.01, 0.0075, 0.005])


@pytest.mark.slow
def test_the_clipped_share_is_the_same_in_every_network():
    same = {"num_iterations": 1, "clip_range": 0.01, "gae_lambda": None, "target_kl": None}
    start = {"state_dict_path": "pretrained-2"}
    module = start | {"agent_cls": "dagpool.nn:DecimaNetwork"}
    runs = (start, {}), (start, {"use_kernels": False}), (module, {})
    shares = [metrics_of(agent, **same | more)[0]["clipped_share"] for agent, more in runs]
    assert 0.05 < shares[0] < 0.75  # The first of the four batches has the weights that played.
    assert shares == pytest.approx([shares[0]] * 3, abs=0.02)
    assert (
        metrics_of(start, **same | {"clip_range": 1, "opt_kwargs": {"lr": 1e-6}})[0][
            "clipped_share"
        ]
        == 0
    )


def test_the_critic_explains_part_of_the_returns():
    shares = [row["explained_variance"] for row in metrics_of()]
    assert np.mean(shares) > 0.2
    assert max(shares) < 1
    assert not any("explained_variance" in row for row in metrics_of(gae_lambda=None))


def test_the_agreement_rises_while_a_run_imitates():
    env = ENV | {"num_initial_jobs": 4}
    lessons = {
        "teacher": "sjf",
        "imitation_iterations": 12,
        "num_iterations": 13,
        "num_batches": 32,
    }
    rows = metrics_of(env=env, **lessons)
    assert rows[0]["teacher_agreement"] + 0.2 < rows[11]["teacher_agreement"] <= 1
    assert "teacher_agreement" not in rows[12]


def test_all_seeds_validate_on_the_same_episodes():
    runs = {"seed": 1}, {"seed": 2}, {"seed": 2, "validation_seed": 3}
    first, second, third = (metrics_of(**own)[-1]["fair_validation_s"] for own in runs)
    assert first == second != third


def test_a_scenario_can_only_validate():
    env, mix = ENV | {"held_out": "100g/*"}, [{"split": "held_out", "num_sequences": 0}]
    plain, watched = metrics_of(env=env)[-1], metrics_of(env=env, mix=mix)[-1]
    for name in ("decisions", "policy_loss", "validation_s"):
        assert watched[name] == plain[name]
    assert watched["fair_validation_mix0_s"] > 2 * watched["fair_validation_s"]


def test_a_run_records_each_build_that_has_trained_it(monkeypatch):
    def train(count):
        config = {"trainer": TRAINER | {"num_iterations": count}, "env": ENV}
        dagpool.train(config, resume="run", quiet=True)

    first = {"version": importlib.metadata.version("dagpool"), "commit": _core.COMMIT or None}
    train(1)
    train(2)
    monkeypatch.setattr(_core, "COMMIT", "another")
    train(3)
    builds = [first | {"from_iteration": 1}, first | {"commit": "another", "from_iteration": 3}]
    assert json.loads(Path("run/run.json").read_text()) == {"format": 1, "builds": builds}
