"""CAP, PCAPS and the threshold rule, against the formulas as their paper states them."""

import itertools
import math
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import dagpool
from dagpool import WAIT
from support.signals import CLASSES, RULES, SMALL, any_action, one_stage, play

SETTING = {"num_executors": 100, "job_arrival_cap": 4, "num_initial_jobs": 3}
SETTING |= {"signal": "day", "signal_speed": 600, "features": "extended"}
UNSURE = str(Path(dagpool.__file__).with_name("data") / "benchmark_model.pt")


def observations(**changes):
    """Yields those of a random policy."""
    seen, act = [], any_action(random.Random(0), 0.3)
    for seed in range(3):
        play(dagpool.Env(**SETTING | changes), lambda obs: seen.append(obs) or act(obs), seed)
    return [obs for obs in seen if obs["wait_left"] > 0][::5]


def bounds(obs):
    values = [float(obs["signal"][0]), *obs["signal_forecast"][0].tolist()]
    return values[0], min(values), max(values)


def papers_quota(obs, fewest, size):
    now, low, high = bounds(obs)
    k, below, above = size - fewest, 1, 1e6
    for _ in range(100):
        alpha = (below + above) / 2
        is_small = (1 + 1 / (alpha * k)) ** k < (high - low) / (high * (1 - 1 / alpha))
        below, above = (alpha, above) if is_small else (below, alpha)
    thresholds = high * (1 - (1 - 1 / alpha) * (1 + 1 / (alpha * k)) ** np.arange(k))
    return fewest + int(np.sum(thresholds >= now))


def test_cap_follows_its_thresholds():
    inner, cap = map(dagpool.load_scheduler, ("sjf", "cap:sjf"))
    quotas = set()
    for obs in observations():
        quotas.add(quota := papers_quota(obs, 20, 100))
        room, wanted = quota - int(obs["engaged"][0]), inner.schedule(obs)[0]
        if 0 < room < obs["num_committable_execs"] and obs["dag_batch"].nodes[:, 2].sum() == 1:
            wanted = {"stage_idx": WAIT, "num_exec": obs["num_committable_execs"] - room}
        elif room > 0:
            wanted["num_exec"] = min(math.ceil(wanted["num_exec"] * quota / 100), room)
        else:
            wanted = {"stage_idx": WAIT, "num_exec": obs["num_committable_execs"]}
        assert cap.schedule(obs)[0] == wanted
    assert {20, 100} < quotas


@pytest.mark.parametrize("gamma", [0.01, 0.5, 1])
def test_pcaps_follows_its_threshold(gamma):
    inner, pcaps = map(dagpool.load_scheduler, (UNSURE, f"pcaps:gamma={gamma}:{UNSURE}"))
    waits = 0
    for obs in observations():
        (now, low, high), wanted = bounds(obs), inner.schedule(obs)[0]
        scores = inner.scores(obs, 0)[0]
        importance = math.exp(scores[wanted["stage_idx"]] - scores.max())
        base = gamma * low + (1 - gamma) * high
        threshold = base + (high - base) * math.expm1(gamma * importance) / math.expm1(gamma)
        if threshold < now - 1e-9 and obs["engaged"] > 0:
            wanted, waits = {"stage_idx": WAIT, "num_exec": obs["num_committable_execs"]}, waits + 1
        else:
            factor = min(math.exp(gamma * (low - now)), 1 - gamma)
            wanted["num_exec"] = max(math.ceil(wanted["num_exec"] * factor), 1)
        assert pcaps.schedule(obs)[0] == wanted
    assert waits > 0 or gamma < 0.5


def result(scheduler, **settings):
    settings = {"job_arrival_cap": 4, "signal_speed": 36_000, "episodes": 6} | settings
    return dagpool.evaluate({"it": scheduler}, SMALL, **settings)["schedulers"]["it"]


@pytest.mark.parametrize("cluster", [{"num_executors": 5}, {"classes": CLASSES}])
@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("wrapper", ["cap", "threshold", "threshold:share=0.2"])
def test_a_wrapper_saves_under_any_rules(wrapper, rules, cluster):
    settings = {"signal": [900] * 8 + [-10] * 8, "rules": rules, **cluster}
    plain, wrapped = result("fifo", **settings), result(f"{wrapper}:fifo", **settings)
    assert wrapped["stalled"] == 0
    assert wrapped["signal_cost"] < 0.9 * plain["signal_cost"]
    assert wrapped["mean_job_duration_s"] > plain["mean_job_duration_s"]


@pytest.mark.parametrize("order", ["fifo", "fair", "least-left"])
def test_under_sparks_rules_a_quota_is_a_smaller_cluster(order):
    """The queue is long enough for its stages to be parked."""
    settings = {"rules": "spark", "num_initial_jobs": 60, "job_arrival_cap": 60, "episodes": 2}
    signal = {"signal": [9, 1], "signal_start": "1970-01-01", "signal_speed": 1}
    capped = result(f"threshold:share=0.3:{order}", num_executors=10, **settings, **signal)
    assert capped["cost"] == result(order, num_executors=3, **settings)["cost"]


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("wrapper", ["cap", "threshold:share=0.2"])
def test_executors_come_back_when_the_quota_rises(wrapper, rules):
    settings = {"signal": [900] + [100] * 60, "signal_start": "1970-01-01", "signal_speed": 3600}
    settings |= {"rules": rules, "num_executors": 10, "job_arrival_cap": 1, "episodes": 1}
    found = dagpool.evaluate({"it": f"{wrapper}:fifo"}, one_stage(1000, 100), **settings)
    assert 10.8 <= found["schedulers"]["it"]["mean_job_duration_s"] <= 11


def test_any_scheduler_can_be_wrapped():
    def rule(obs):
        return {"stage_idx": 0 * obs["committable"], "num_exec": obs["committable"]}

    class Scheduler:
        def schedule(self, obs):
            return {"stage_idx": 0, "num_exec": obs["num_committable_execs"]}

    wrapped = [dagpool.load_scheduler("cap", over=own, share=0.4) for own in (rule, Scheduler())]
    costs = [result(own, signal="day", num_executors=5)["cost"] for own in (rule, *wrapped)]
    assert costs[0] != costs[1] == costs[2]


def test_a_wrapped_class_meets_one_episode_after_another():
    """It may remember its episode, as it may without a wrapper."""
    weights = []

    class Scheduler:
        def schedule(self, obs):
            weights.append(float(obs["signal_weight"][0]))  # Each episode draws its own.
            return {"stage_idx": 0, "num_exec": 1}

    wrapped = dagpool.load_scheduler("cap", over=Scheduler())
    result(wrapped, signal="day", num_executors=5, min_signal_weight=0.1, signal_weight=1)
    assert len(list(itertools.groupby(weights))) == len(set(weights)) == 6


def test_a_wrapper_survives_pickling():
    obs, wrapped = observations()[5], dagpool.load_scheduler("pcaps:gamma=0.2:pretrained:greedy")
    assert pickle.loads(pickle.dumps(wrapped)).schedule(obs) == wrapped.schedule(obs)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cap:fair", "needs a signal"),
        ("pretrained-carbon", "needs a signal"),
        ("cap:shar=1:fair", "did you mean share"),
        ("pcaps:gamma=2", "gamma"),
        ("cap:threshold:fair", "cannot go round"),
        ("pretrained:weight=1", "takes no weight"),
    ],
)
def test_what_cannot_be_played_is_refused(name, message):
    with pytest.raises(ValueError, match=message):
        dagpool.evaluate([name], episodes=1)
