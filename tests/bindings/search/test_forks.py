import copy
import pickle

import numpy as np
import pytest

import dagpool

CLASSES = [
    {"name": "slow", "count": 4, "memory": 1},
    {"name": "fast", "count": 4, "speed": 2, "memory": 0.5},
]
SMALL = {"num_executors": 8, "job_arrival_cap": 12, "job_arrival_rate": 2e-5}
WIDE = dagpool.Workload(
    {
        "templates": [
            {"stages": [{"tasks": 9, "duration_ms": [300, 900, 2000], "slots_per_task": 2}]},
            {"stages": [{"tasks": 9, "duration_ms": [100, 1500], "slots_per_task": 3}]},
        ]
    }
)
SCENARIOS = {
    "decima": {},
    "noise": {"estimate_noise": 0.5},
    "drawn sizes": {"min_executors": 3},
    "time limit": {"mean_time_limit": 1e7},
    "deadlines": {"objective": "tardiness", "deadline_factor": 2},
    "classes": {"classes": CLASSES, "drawn_memory": 1},
    "signal": {"signal": "day", "signal_weight": 0.3, "signal_speed": 60},
    "driver": {"rules": "spark"},
    "delays": {"rules": "spark", "workload": "generated-3", "job_arrival_rate": 1e-4},
    "history": {"rules": "spark", "knowledge": "history"},
    "wide tasks": {"rules": "spark", "workload": WIDE, "job_arrival_rate": 4e-4},
    "allocation": {"rules": "spark", "dynamic_allocation": True, "startup_delay": 500},
    "dispatch": {"rules": "dispatch", "workload": WIDE, "job_arrival_rate": 4e-4},
}
each_scenario = pytest.mark.parametrize("scenario", SCENARIOS)


def under_way(num_envs=6, steps=9, **settings):
    env = dagpool.VectorEnv(num_envs, **SMALL | settings, features="extended", threads=1)
    env.reset(seed=3)
    for _ in range(steps):
        env.step(env.act("sjf"))
    return env


def same(first, second):
    return all(np.array_equal(first[key], second[key]) for key in first)


def one_job(*stages):
    return {"stages": [{"parents": [at - 1] if at else [], **own} for at, own in enumerate(stages)]}


@each_scenario
def test_a_fork_looks_like_its_origin_and_goes_on_otherwise(scenario):
    env = under_way(**SCENARIOS[scenario])
    untouched = copy.deepcopy(env)
    assert same(env.fork(1).observe(), env.observe())
    assert len(set(env.fork(8, 0, seed=0).play("sjf"))) > 4
    assert np.array_equal(env.play("sjf"), untouched.play("sjf"))


@each_scenario
def test_nothing_of_the_true_future_leaks(scenario):
    """Forks of one state differ in just what is hidden, so their own forks must be all alike."""
    env = under_way(**SCENARIOS[scenario])
    worlds = [env, env.fork(1, seed=10), env.fork(1, seed=20)]
    first, *others = (world.fork(3, seed=7).play("random") for world in worlds)
    assert all(np.array_equal(first, other) for other in others)


@each_scenario
def test_forks_are_the_same_on_any_threads_and_after_pickling(scenario):
    env = under_way(**SCENARIOS[scenario])
    alone, shared = (env.fork(5, seed=1, threads=threads) for threads in (1, 3))
    for _ in range(6):
        alone.step(alone.act("sjf"))
        shared.step(shared.act("sjf"))
    loaded = pickle.loads(pickle.dumps(shared))
    assert same(loaded.observe(), alone.observe())
    assert np.array_equal(loaded.fork(1, seed=2).play("sjf"), alone.fork(1, seed=2).play("sjf"))
    assert np.array_equal(loaded.play("sjf"), alone.play("sjf"))


def test_given_arrivals_do_not_leak():
    costs = []
    for later in ([(9000, 5), (9500, 6)], [(400_000, 100), (900_000, 7, {"importance": 9})]):
        env = dagpool.Env(objective="weighted")
        env.reset(seed=0, options={"arrivals": [(0, 1), *later]})
        costs.append(env.fork(16, seed=0).play("sjf"))
    assert np.array_equal(*costs)


def test_the_seed_of_the_episode_does_not_bring_its_future_back():
    env = dagpool.VectorEnv(1, **SMALL)
    env.reset(seed=5)
    assert env.fork(1, seed=5).play("sjf") != env.play("sjf")


@pytest.mark.parametrize("rules", ["decima", "spark"])
def test_a_running_task_lasts_as_those_do_that_have_come_so_far(rules):
    """After 2.5 s, a task of 1, 2, 3 or 5 s has 0.5 or 2.5 s left, evenly."""
    uncertain = one_job({"tasks": 1, "duration_ms": {"fresh": [1000, 2000, 3000, 5000]}})
    workload = dagpool.Workload({"templates": [uncertain, one_job({"tasks": 1, "duration_ms": 0})]})
    settings = {"rules": rules, "knowledge": "all", "moving_delay": 0, "warmup_delay": 0}
    env = dagpool.VectorEnv(16, workload, num_executors=2, job_info=True, **settings)
    env.reset(seed=0, options={"arrivals": [(0, 0), (2500, 1)]})
    obs, *_ = env.step({"stage_idx": np.zeros(16, int), "num_exec": np.ones(16, int)})
    still_running = np.flatnonzero(np.diff(obs["env_ptr"]) == 2)
    assert len(still_running) > 3
    for origin in still_running:
        values, counts = np.unique(env.fork(400, origin, seed=0).play("sjf"), return_counts=True)
        assert values.tolist() == [500, 2500]
        assert 160 < counts[0] < 240


def test_hidden_stages_come_from_the_templates_that_agree_with_what_was_seen():
    first = {"tasks": 2, "duration_ms": 100}
    templates = [
        one_job(first),
        {"weight": 3, **one_job(first, {"tasks": 1, "duration_ms": 1000, "delay_ms": 50})},
        one_job({"tasks": 3, "duration_ms": 100}, {"tasks": 1, "duration_ms": 7000}),
        {"stages": [first, {"tasks": 1, "duration_ms": 9000}]},
    ]
    env = dagpool.Env(dagpool.Workload({"templates": templates}), rules="spark", num_executors=4)
    for template in (0, 1):
        env.reset(seed=0, options={"arrivals": [(0, template)]})
        values, counts = np.unique(env.fork(800, seed=0).play("fair"), return_counts=True)
        assert values.tolist() == [100, 1150]
        assert 160 < counts[0] < 240


@pytest.mark.parametrize("rules", ["decima", "spark", "dispatch"])
def test_a_fork_of_a_certain_world_is_exact(rules):
    templates = [
        one_job({"tasks": 5 + at, "duration_ms": 300}, {"tasks": 4, "duration_ms": 100 * at + 100})
        for at in range(4)
    ]
    batch = {"num_initial_jobs": 5, "job_arrival_cap": 5, "rules": rules}
    env = under_way(steps=4, workload=dagpool.Workload({"templates": templates}), **batch)
    assert np.array_equal(env.fork(1).play("sjf"), env.play("sjf"))


@pytest.mark.parametrize("rules", ["decima", "spark"])
def test_forks_cost_on_average_what_the_true_futures_do(rules):
    env = under_way(3000, 15, rules=rules)
    errors = env.fork(1, seed=0).play("sjf", 20_000) - env.play("sjf", 20_000)
    assert 0 < abs(errors.mean()) < 3 * errors.std() / len(errors) ** 0.5


def test_copies_can_share_a_future():
    env = under_way()
    by_groups = env.fork(6, 2, seed=4, num_rollouts=3).play("random")
    assert by_groups.tolist() == [by_groups[0]] * 3 + [by_groups[3]] * 3 != [by_groups[0]] * 6
    assert env.fork(2, [2], seed=[5, 4]).play("random").tolist() == [by_groups[3], by_groups[0]]
    both = env.fork(1, np.arange(6) % 3 == 2, seed=[4, 4])
    assert (both.num_envs, both.play("random")[0]) == (2, by_groups[0])


@pytest.mark.parametrize("scheduler", ["fair", "random", "pretrained", "search:budget=1:sjf"])
def test_playing_costs_what_stepping_does(scheduler):
    env = under_way(2, job_arrival_cap=2, steps=2, allow_decline=True)
    stepped, first = copy.deepcopy(env), env.act("sjf-capped")
    costs, is_on, actions = np.zeros(2), np.ones(2, bool), first
    while is_on.any():
        _, rewards, terminated, truncated, _ = stepped.step(actions)
        costs -= rewards * is_on
        is_on &= ~(terminated | truncated)
        actions = stepped.act(scheduler)
    assert env.play(scheduler, actions=first).tolist() == costs.tolist()
    with pytest.raises(ValueError, match="all episodes have ended"):
        env.play(scheduler)


def test_a_horizon_counts_to_the_ms():
    env = dagpool.Env(num_initial_jobs=3, job_arrival_cap=3, observation="padded")
    env.reset(seed=0)
    copies = env.fork(2)
    assert copies.play("sjf", 1234, actions=[0, 5]).tolist() == [3 * 1234] * 2
    assert copies.step(np.zeros(2, int))[4]["wall_time"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"signal": "day", "forecast_error": 0.1}, "forecast_error"),
        ({"rules": "spark", "machine_cores": 2}, "machine_cores"),
        ({"rules": "spark", "classes": CLASSES}, "knowledge=history"),
        ({"cost_function": lambda jobs: 0}, "cost_function"),
    ],
)
def test_a_fork_that_would_know_too_much_is_refused(settings, message):
    env = dagpool.Env(**settings)
    env.reset(seed=0)
    with pytest.raises(ValueError, match=f"cannot be forked.*{message}"):
        env.fork(2)


def test_recorded_arrivals_are_drawn_anew_and_a_replay_is_refused():
    arrivals = [[0, 0], [5000, 0], [10_000, 0]]
    workload = dagpool.Workload(
        {"templates": [one_job({"tasks": 1, "duration_ms": 100})], "arrivals": arrivals}
    )
    env = dagpool.Env(workload, arrivals="recorded", objective="makespan", rules="dispatch")
    env.reset(seed=0)
    ends = env.fork(500, seed=0).play("sjf")
    assert ends.std() > 5000
    assert 9000 < ends.mean() < 11_000
    env = dagpool.Env(workload, arrivals="recorded", rules="spark")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="a replay"):
        env.fork(1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"n": 1 << 20}, "n must be"),
        ({"n": 1, "envs": [6]}, "envs must be"),
        ({"n": 3, "envs": [0, 1], "num_rollouts": 2}, "multiple of num_rollouts"),
        ({"n": 1, "envs": []}, "envs must be"),
        ({"n": 2, "envs": 0, "seed": [1]}, "one for each of the 2"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        under_way(steps=0).fork(**arguments)


def test_there_is_nothing_to_fork_before_a_reset():
    with pytest.raises(ValueError, match="call reset first"):
        dagpool.Env().fork(1)
