"""What a signal costs, and what waiting does, under each set of rules."""

import itertools
import math
import pickle
import random

import numpy as np
import pytest

import dagpool
from dagpool import WAIT, _core
from support.signals import CLASSES, RULES, SMALL, always_wait, any_action, one_stage, play

HOUR = 3_600_000


def random_setting(rng, rules):
    """An hour of the signal lasts 50 to 500 ms."""
    setting = {
        "rules": rules,
        "signal": [rng.choice([-40, 0, 100, 100, 250, 900]) for _ in range(rng.randint(1, 9))],
        "signal_speed": HOUR / rng.choice([50, 125, 500]),
        "signal_start": "1970-01-01T00:30",
        "signal_weight": rng.choice([0, 0.3, 50]),
        "job_arrival_cap": rng.randint(1, 5),
        "job_arrival_rate": rng.choice([1e-3, 1e-2]),
        "moving_delay": rng.choice([0, 30]),
        "warmup_delay": rng.choice([0, 20]),
    }
    cluster = {"classes": CLASSES} if rng.random() < 0.4 else {"num_executors": rng.randint(1, 9)}
    return setting | cluster


def use_by_the_timeline(env, setting):
    """Adds up the signal over each ms of each busy executor."""
    marks, ends = env._engine.timeline(0).spans()
    hours = (np.arange(env.wall_time) + 0.5) * setting["signal_speed"] / HOUR + 0.5
    values = np.array(setting["signal"])[hours.astype(int) % len(setting["signal"])]
    halves = np.array(setting["signal"])[(hours - 1e-6).astype(int) % len(setting["signal"])]
    values = (values + halves) / 2  # At 125 ms an hour, a change falls in the middle of a ms.
    draws = [own["watts"] / 1000 for own in setting.get("classes", []) for _ in range(own["count"])]
    return sum(
        values[mark["time"] : end].sum() * (draws[mark["executor"]] if draws else 1)
        for mark, end in zip(marks, ends, strict=True)
        if mark["activity"] == _core.BUSY
    ), (np.mean(draws) if draws else 1)


@pytest.mark.parametrize("rules", RULES)
def test_any_waiting_ends_and_costs_what_the_timeline_says(rules):
    for seed in range(60):
        rng = random.Random(seed)
        setting = random_setting(rng, rules) | {"wait_limit": rng.choice([None, 0, 300])}
        env = dagpool.Env(workload=SMALL, render_mode="rgb_array", **setting)
        rewards, info = play(env, any_action(rng, rng.choice([0.1, 0.6, 1])), seed)
        stats = info["episode_stats"]
        assert stats["jobs_completed"] == setting["job_arrival_cap"]
        use, mean_draw = use_by_the_timeline(env, setting)
        assert stats["signal_cost"] == pytest.approx(use / HOUR, abs=1e-9)
        scale = np.abs(setting["signal"]).mean() or 1
        durations = stats["mean_job_duration_s"] * 1000 * stats["jobs_arrived"]
        cost = durations + setting["signal_weight"] * use / scale / mean_draw
        assert [stats["cost"], -sum(rewards)] == pytest.approx([cost] * 2, abs=1e-4)


@pytest.mark.parametrize("rules", RULES)
def test_a_pickle_goes_on_identically_at_any_step(rules):
    for seed in range(12):
        rng = random.Random(seed)
        setting = random_setting(rng, rules) | {"forecast_error": 0.2, "beta": seed % 2}
        env = dagpool.Env(workload=SMALL, **setting, mean_time_limit=[None, 900][seed % 3 == 0])
        (obs, _), act, is_over = env.reset(seed=seed), any_action(rng, 0.5), False
        copy = env
        while not is_over:
            if copy is env or rng.random() < 0.3:
                copy = pickle.loads(pickle.dumps(env))
            action = act(obs)
            obs, *outcome = env.step(action)
            twin, *twins_outcome = copy.step(action)
            assert twins_outcome == outcome
            is_over = outcome[1] or outcome[2]
            for key in ("signal_forecast", "wait_left", "engaged", "exec_supplies"):
                assert is_over or np.array_equal(twin[key], obs[key])


@pytest.mark.parametrize(
    ("rules", "scheduler"),
    [
        *itertools.product(["decima", "dispatch"], ["sjf-capped", "random", "pretrained"]),
        *itertools.product(["spark"], ["fifo", "fair", "fair-pools", "least-served", "least-left"]),
    ],
)
def test_a_signal_that_nobody_waits_for_changes_no_episode(rules, scheduler):
    def durations(**signal):
        settings = {"rules": rules, "num_executors": 9, "job_arrival_cap": 5, "episodes": 3}
        found = dagpool.evaluate([scheduler], **settings, **signal)["schedulers"][scheduler]
        return found["percentiles_s"], found["mean_job_duration_s"]

    assert durations(signal="day", signal_speed=600, signal_weight=1) == durations()


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("beta", [0, 1e-3, 1, 30, 3000])
def test_waiting_for_ever_never_pays(rules, beta):
    """The weight dwarfs the objective, and the limit on waiting is out of reach."""
    objectives = itertools.cycle(["duration", "makespan", "tardiness", "slowdown", "squared"])
    for seed, limit in itertools.product(range(8), [0, 1, 60, 400, 3000]):
        rng = random.Random(seed)
        setting = random_setting(rng, rules) | {"signal_weight": 1e6, "wait_limit": 10**6}
        setting |= {"objective": next(objectives), "deadline_factor": 5, "beta": beta}
        env = dagpool.Env(workload=one_stage(12, 40), **setting)
        idle, idle_info = play(env, always_wait, seed, time_limit=limit)
        assert idle_info["episode_stats"]["signal_cost"] == 0
        for policy in (any_action(rng, 0), any_action(rng, 0.5)):
            own, own_info = play(env, policy, seed, time_limit=limit)
            margin = 1e-9 * abs(sum(idle)) + 1e-12  # This is for rounding.
            assert sum(own) >= sum(idle) - margin
            costs = [info["episode_stats"]["counted_cost"] for info in (own_info, idle_info)]
            assert costs[0] <= costs[1] * (1 + 1e-9)


@pytest.mark.parametrize("beta", [0, 1])
def test_holding_back_a_caller_does_not_avoid_the_cost_of_its_later_queries(beta):
    templates = [{"stages": [{"tasks": tasks, "duration_ms": 10}]} for tasks in (1, 1, 4000)]
    arrivals = [
        [0, 0],
        [20, 1, {"follows": 0, "gap_ms": 10}],
        [40, 2, {"follows": 1, "gap_ms": 10}],
    ]
    workload = dagpool.Workload({"templates": templates, "arrivals": arrivals})
    settings = {"rules": "spark", "arrivals": "recorded", "num_executors": 10, "beta": beta}
    env = dagpool.Env(workload=workload, signal=[100], signal_weight=9, **settings)
    idle, own = (
        play(env, act, 0, time_limit=5000) for act in (always_wait, any_action(random.Random(0), 0))
    )
    assert sum(own[0]) > sum(idle[0])
    assert own[1]["episode_stats"]["cost"] == pytest.approx(4020 + 9 * 40_020)


def test_an_executor_that_waits_is_not_given_a_task_that_queues_for_its_class():
    classes = [{"name": "slow", "count": 1, "speed": 0.1}, {"name": "fast", "count": 2}]
    settings = {"rules": "dispatch", "classes": classes, "job_arrival_cap": 1, "signal": "day"}
    env, fast = dagpool.Env(workload=one_stage(6, 100), **settings), {"class_idx": 1, "num_exec": 1}
    env.reset(seed=0)
    for stage_idx in (0, WAIT, 0):
        obs, *_ = env.step({"stage_idx": stage_idx, **fast})
    assert (env.wall_time, obs["engaged"]) == (0, 1)


@pytest.mark.parametrize("rules", RULES)
def test_without_a_time_limit_one_that_always_waits_is_overruled(rules):
    settings = {"rules": rules, "num_executors": 2, "job_arrival_cap": 1, "moving_delay": 0}
    settings |= {"warmup_delay": 0, "workload": one_stage(4, 100)}
    for signal, limit in (([5], 700), ("day", 700), ("day", None)):
        env = dagpool.Env(signal=signal, wait_limit=limit, **settings)
        play(env, always_wait, 0)
        assert env.wall_time == (limit or 48 * HOUR) + 200


@pytest.mark.parametrize("rules", RULES)
def test_waiting_lasts_until_the_signal_changes(rules):
    env = dagpool.Env(
        workload=one_stage(8, 100),
        **{"rules": rules, "num_executors": 4, "job_arrival_cap": 1, "signal_weight": 2},
        **{"moving_delay": 0, "warmup_delay": 0, "watts": 500, "signal": [300, 300, 100, 100]},
        **{"signal_speed": HOUR / 1000, "signal_start": "1970-01-01T00:15"},
    )
    obs, _ = env.reset(seed=0)
    assert (obs["signal"], obs["signal_change"], obs["signal_hour_left"]) == (300, 1750, 750)
    assert obs["signal_forecast"][0, :5].tolist() == [300, 100, 100, 300, 300]
    obs, reward, *_ = env.step({"stage_idx": WAIT})
    assert (env.wall_time, obs["signal"], obs["num_committable_execs"]) == (1750, 100, 4)
    assert reward == -1750 - 2 * 800 * 300 / 200  # That is the deposit.

    obs, *_ = env.step({"stage_idx": WAIT, "num_exec": 2})
    assert (env.wall_time, obs["num_committable_execs"], obs["engaged"]) == (1750, 2, 0)
    _, info = play(env, lambda seen: {"stage_idx": 0, "num_exec": 2}, obs=obs)
    # Only dispatching has another round, and so offers the other two, before the stage ends.
    assert env.wall_time - 1750 == {"decima": 400, "spark": 400, "dispatch": 300}[rules]
    assert info["episode_stats"]["signal_cost"] == pytest.approx(100 * 0.5 * 800 / HOUR)


def test_unfinished_work_counts_at_the_highest_value_so_far():
    settings = {"num_executors": 1, "job_arrival_cap": 1, "moving_delay": 0, "warmup_delay": 0}
    settings |= {"signal": [100, 300, 200, 900], "signal_speed": HOUR / 1000, "signal_weight": 375}
    env = dagpool.Env(workload=one_stage(4, 100), signal_start="1970-01-01", **settings)
    rewards, info = play(env, always_wait, 0, time_limit=2500)
    assert -sum(rewards) == info["episode_stats"]["counted_cost"] == 2500 + 400 * 300


def test_the_forecasts_error_has_the_stated_size():
    def forecasts(error):
        env = dagpool.VectorEnv(3000, signal=[100, 300], forecast_error=error)
        return env.reset(seed=0)[0]

    exact, erring = forecasts(0), forecasts(0.1)
    assert np.array_equal(exact["signal"], erring["signal"])
    errors = erring["signal_forecast"] - exact["signal_forecast"]
    assert errors.std(0) == pytest.approx(20 * np.sqrt(np.arange(1, 49) / 24), rel=0.06)
    assert np.abs(errors.mean(0)).max() < 2


def test_episodes_draw_their_places_and_weights():
    env = dagpool.VectorEnv(2000, signal=[1, 2, 3, 4], min_signal_weight=0.01, signal_weight=1)
    obs, _ = env.reset(seed=0)
    assert np.bincount(obs["signal"].astype(int))[1:] == pytest.approx([500] * 4, rel=0.15)
    quartiles = np.log10(np.quantile(obs["signal_weight"], [0, 0.25, 0.5, 1]))
    assert quartiles == pytest.approx([-2, -1.5, -1, 0], abs=0.08)


@pytest.mark.parametrize("observation", ["packed", "padded"])
@pytest.mark.parametrize("rules", RULES)
def test_a_vector_environment_waits_without_allow_decline(rules, observation):
    settings = {"rules": rules, "num_executors": 3, "signal": "day", "job_arrival_cap": 1}
    env = dagpool.VectorEnv(2, observation=observation, signal_start="1970-01-01", **settings)
    obs, _ = env.reset(seed=0)
    assert obs in env.observation_space
    if observation == "padded":
        assert obs["action_mask"][:, -1].all()
        actions = np.full(2, env.single_action_space.n - 1)
    else:
        actions = {"stage_idx": np.full(2, WAIT), "num_exec": obs["committable"]}
        actions |= {"class_idx": np.full(2, -1)} if rules == "dispatch" else {}
    assert actions in env.action_space
    assert env.step(actions)[4]["wall_time"].tolist() == [HOUR] * 2


def test_a_cost_function_is_weighed_against_the_signal_too():
    settings = {"signal": [7], "signal_weight": 3, "job_arrival_cap": 1, "warmup_delay": 0}
    env = dagpool.Env(workload=one_stage(4, 100), cost_function=lambda jobs: 5.0, **settings)
    assert sum(play(env, any_action(random.Random(0), 0), 0)[0]) == pytest.approx(-5 - 3 * 400)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"signal_weight": 1}, "signal_weight needs a signal"),
        ({"forecast_error": 0.1}, "forecast_error needs a signal"),
        ({"signal": "day", "min_signal_weight": 1}, "at least as high"),
        ({"signal": "dy"}, "did you mean day"),
        ({"signal": [1, math.nan]}, r"signal\[1\]"),
        ({"signal": "day", "signal_from": "2021-01-01"}, "has no dates"),
        ({"signal": "day", "signal_zone": "Berlin"}, "a time zone"),
        ({"watts": 5, "classes": [{"name": "a", "count": 1, "price": 2}]}, "not both"),
        ({"classes": [CLASSES[0], {"name": "b", "count": 1}]}, "b needs watts"),
    ],
)
def test_settings_at_odds_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        dagpool.Env(**settings)


def test_waiting_needs_a_signal():
    env = dagpool.Env()
    env.reset(seed=0)
    with pytest.raises(ValueError, match="needs a signal"):
        env.step({"stage_idx": WAIT})
