"""Signals in training, comparisons, sweeps and replays."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest

import dagpool
from dagpool._schedulers.model_files import load_model
from support.signals import CLASSES, RULES, SMALL, one_stage
from support.spark_logs import added, job, saved

TRAINER = {"device": "cpu", "num_iterations": 2, "num_sequences": 2, "num_rollouts": 2}
TRAINER |= {"num_batches": 2, "num_validation_episodes": 2}
ENV = {"num_executors": 5, "job_arrival_cap": 3, "signal": "day", "signal_speed": 36_000}
WEIGHTS = {"min_signal_weight": 0.01, "signal_weight": 1}


def train(env, workload=SMALL, agent=None, **trainer):
    config = {"trainer": TRAINER | trainer, "agent": agent, "env": env}
    return dagpool.train(config, workload=workload, quiet=True, threads=1)


@pytest.mark.parametrize("rules", RULES)
def test_one_model_learns_to_wait_only_where_the_weight_asks_for_it(rules):
    """Waiting for the free hour costs 1,000 ms, and saves 800 times the weight."""
    env = {"rules": rules, "num_executors": 2, "job_arrival_cap": 1, "signal": [2, 0]}
    env |= {"signal_speed": 3600, "signal_start": "1970-01-01", "wait_limit": 1500}
    trainer = {"num_iterations": 100, "num_sequences": 4, "num_rollouts": 6, "validation_freq": 100}
    weights = {"min_signal_weight": 0.2, "signal_weight": 0.8}
    trainer |= {"num_batches": 8, "mix": [{"min_signal_weight": 2, "signal_weight": 8}]}
    model = train(env | weights, one_stage(4, 100), num_validation_episodes=16, **trainer)
    names = [f"{model}:weight={weight}:greedy" for weight in (0.3, 5)]
    hasty, patient = dagpool.evaluate(names, one_stage(4, 100), episodes=1, **env)[
        "schedulers"
    ].values()
    assert (hasty["mean_job_duration_s"], patient["mean_job_duration_s"]) == (0.2, 1.2)
    assert hasty["signal_cost"] > patient["signal_cost"] == 0


@pytest.mark.parametrize(
    ("env", "agent", "trainer", "expected"),
    [
        ({"classes": CLASSES}, {}, {}, ("classes", True)),
        ({"objective": "tardiness", "deadline_factor": 9}, {}, {}, ("flat", True)),
        pytest.param({}, {}, {"use_kernels": False}, ("flat", True), marks=pytest.mark.slow),
        ({}, {}, {"teacher": "threshold:sjf", "imitation_iterations": 1}, ("flat", True)),
        ({}, {}, {"rollout_duration": 2000}, ("flat", True)),
        ({}, {"state_dict_path": "pretrained"}, {}, ("extended", False)),
        ({}, {"state_dict_path": "pretrained-carbon"}, {}, ("flat", True)),
        (
            {},
            {"feature_function": lambda own: {"now": own.signal[own.job_env] / 400}},
            {},
            ("flat", True),
        ),
    ],
)
def test_training_takes_a_network_that_suits(env, agent, trainer, expected):
    model = train(ENV | WEIGHTS | env, agent=agent, **trainer)
    stored = dagpool.load_scheduler(model, agent=agent)._spec.model
    assert (stored.network.architecture, stored.network.waits) == expected
    assert (stored.scenario["signal_speed"], stored.scenario["signal_weight"]) == (36_000, 0.1)


def test_a_graph_network_cannot_wait():
    with pytest.raises(ValueError, match="needs a flat architecture"):
        train(ENV | WEIGHTS, agent={"architecture": "extended", "waits": True})


def hourly(name, values, start=datetime(2024, 3, 13, tzinfo=timezone.utc)):
    rows = (f"{start + timedelta(hours=hour)},{value}" for hour, value in enumerate(values))
    Path(name).write_text("\n".join(["time,carbon intensity", *rows]))
    return name


def test_a_run_resumes_exactly_and_only_on_its_signal():
    env = ENV | WEIGHTS | {"signal": hourly("s.csv", [5, 1, 9]), "workload": "w.json"}
    SMALL.save("w.json")
    steady = {"final_lr_share": 1, "final_entropy_share": 1, "rollout_duration": 700}
    train(env, None, num_iterations=4, artifacts_dir="whole", **steady)
    train(env, None, artifacts_dir="parts", **steady)
    dagpool.train({"trainer": {"num_iterations": 4}}, resume="parts", quiet=True, threads=1)
    whole, parts = (np.load(f"{name}/resume/4.npz")["weights"] for name in ("whole", "parts"))
    assert np.array_equal(whole, parts)
    hourly("s.csv", [5, 1, 8])
    with pytest.raises(ValueError, match="another signal"):
        dagpool.train({"trainer": {"num_iterations": 5}}, resume="parts", quiet=True, threads=1)


def test_the_shipped_model_plays_alike_in_every_interface():
    settings = {"signal": "day", "signal_speed": 60, "num_executors": 100, "job_arrival_cap": 3}
    settings |= {"job_arrival_rate": 4e-5, "signal_weight": 0.5}
    name, seed = "pretrained-carbon:greedy", dagpool.episode_seeds(1)[0]
    env, model = dagpool.Env(features="extended", **settings), dagpool.load_scheduler(name)
    (obs, _), is_over, waits = env.reset(seed=seed), False, 0
    while not is_over:
        waits += (action := model.schedule(obs)[0])["stage_idx"] == dagpool.WAIT
        obs, _, is_over, _, info = env.step(action)
    own = dagpool.evaluate([name], episodes=1, **settings)["schedulers"][name]
    assert waits > 0
    assert (own["cost"], own["signal_cost"]) == pytest.approx(
        (info["episode_stats"]["cost"], info["episode_stats"]["signal_cost"])
    )


def test_the_shipped_model_beats_both_wrappers_on_a_signal_that_it_never_saw(shared):
    names = ["pretrained-carbon:weight=0.35", "cap:pretrained", "pcaps:pretrained"]
    settings = {"signal": "day", "job_arrival_cap": 25, "episodes": 12}
    settings |= {"num_executors": 100, "job_arrival_rate": 1 / 30_000}
    own, *rivals = dagpool.evaluate(names, shared / "data/tpch", **settings)["schedulers"].values()
    for rival in rivals:
        assert own["signal_cost"] < rival["signal_cost"]
        assert own["mean_job_duration_s"] < 0.75 * rival["mean_job_duration_s"]


def test_a_model_that_waits_is_neither_exported_nor_deployed(dagpool_command):
    assert load_model(dagpool._schedulers.resolve.PRETRAINED["pretrained-carbon"]).network.waits
    assert "waits for a signal" in dagpool_command.error(
        "export", "pretrained-carbon", "-o", "m.safetensors"
    )


def test_a_comparison_reports_and_plots_the_trade_off(dagpool_command):
    SMALL.save("w.json")
    command = ["eval", "--workload", "w.json", "--episodes", 4, "--scheduler", "fifo", "cap:fifo"]
    command += ["--set", *(f"env.{key}={value}" for key, value in ENV.items()), "env.watts=100"]
    assert "cost (kg CO2eq)" in dagpool_command.ok(*command)
    plain, capped = dagpool_command.json(*command, "--plot", "p.svg")["schedulers"].values()
    assert capped["signal_change"] == pytest.approx(
        capped["signal_cost"] / plain["signal_cost"] - 1
    )
    durations, costs = zip(
        *((own["mean_job_duration_s"], own["signal_cost"]) for own in capped["trade_off"]),
        strict=True,
    )
    assert len(costs) > 1
    assert (list(durations), list(costs)) == (sorted(durations), sorted(costs, reverse=True))
    assert (
        Path("p.svg").read_text().count("<!-- signal") == 3
    )  # The trade-off and each chart have one.


def test_tuning_fits_a_wrapper_to_the_weight():
    def share(weight):
        settings = ENV | {"signal": [1, 1, 99, 99], "signal_weight": weight, "episodes": 2}
        found = dagpool.evaluate(["cap:fifo"], SMALL, tune=True, **settings)
        return found["schedulers"]["cap:fifo"]["parameters"]["share"]

    assert share(0) > share(100)


NOON = int(datetime(2024, 3, 13, 12, 30, tzinfo=timezone.utc).timestamp() * 1000)
LOG = [added(2, NOON - 9), *job(0, NOON, *[(NOON, NOON + 360_000)] * 2)]
DAY = [500] * 15 + [100] + [500] * 40


def test_a_replay_says_what_the_work_emitted_and_what_waiting_saves(dagpool_command):
    command = ["replay", saved(LOG), "--signal", hourly("s.csv", DAY), "--set", "env.watts=250"]
    signal = dagpool_command.json(*command)["signal"]
    assert (signal["unit"], signal["start"]) == ("kg CO2eq", "2024-03-13 12:30 UTC")
    costs, durations = (
        [own[key] for own in signal["rows"].values()] for key in ("cost", "longest_s")
    )
    assert costs == pytest.approx([0.025] * 2 + [0.005] * 3)  # That is 0.05 kWh.
    assert durations == [360] * 2 + [9360] * 3
    assert "80.0%" in dagpool_command.ok(*command)


def test_in_a_replay_a_longer_wait_never_saves_less():
    values = [500] * 14 + [440, 500, 400] + [500] * 9 + [3000] * 30
    rows = dagpool.replay(saved(LOG), signal=hourly("s.csv", values), price=5)["signal"]["rows"]
    assert [own["cost"] for own in rows.values()] == pytest.approx([500, 500, 400, 400, 400])


def test_a_replay_keeps_to_one_unit_and_names_a_gap():
    with pytest.raises(ValueError, match=r"set env\.watts or env\.price"):
        dagpool.replay(saved(LOG), signal="day", classes=[{"name": "a", "count": 2, "price": 3}])
    notes = dagpool.replay(saved(LOG), signal=hourly("s.csv", [7] * 10 + [""] * 4 + [9] * 40))[
        "signal"
    ]["notes"]
    assert "The value of 2024-03-13 09:00 UTC fills" in notes[0]


def test_a_comparison_tells_deposits_from_what_was_spent():
    def idle(obs):
        return {"stage_idx": 0 * obs["committable"] + dagpool.WAIT, "num_exec": obs["committable"]}

    own = dagpool.evaluate([idle], SMALL, episodes=2, mean_time_limit=100, **ENV)["schedulers"][
        "idle"
    ]
    assert own["signal_cost"] > own["signal_spent"] == 0


def test_a_model_brings_its_weight_unless_it_is_given_one():
    weights = [
        dagpool.evaluate([name], SMALL, episodes=1, **ENV)["env"]["signal_weight"]
        for name in ("pretrained-carbon", "pretrained-carbon:weight=1")
    ]
    assert weights == [0.16, 0]


def test_what_does_not_suit_a_signal_says_so():
    with pytest.warns(UserWarning, match="beta_discount=0"):
        train(ENV | WEIGHTS, beta_discount=0.004)
    with pytest.raises(ValueError, match="use eval"):
        dagpool.solve("job-shop-3x3", signal="day")


def test_a_replay_plays_named_schedulers_that_wait():
    found = dagpool.replay(
        saved(LOG), ["fair", "threshold:fifo"], signal=hourly("s.csv", DAY), wait_limit=0
    )
    assert list(found["schedulers"]) == ["fair"]
    assert list(found["signal"]["rows"]) == [
        "as it ran",
        "fair",
        "threshold:fifo",
        "waiting up to 0 s",
    ]
    assert {own["saved"] for own in found["signal"]["rows"].values()} == {0}
    json.dumps(found)


def test_a_replay_needs_a_signal_of_the_logs_own_time():
    log, earlier = saved(LOG), hourly("old.csv", DAY, datetime(2021, 1, 1, tzinfo=timezone.utc))
    with pytest.raises(ValueError, match=r"2024-03-13 12:30 UTC is outside .* env.signal_start"):
        dagpool.replay(log, signal=earlier)
    assert dagpool.replay(log, signal=earlier, signal_start="2021-01-01T15:00")["signal"]["rows"][
        "as it ran"
    ]["cost"] == pytest.approx(20)
    with pytest.raises(ValueError, match=r"set env\.signal_zone"):
        dagpool.replay(log, signal=hourly("local.csv", DAY, datetime(2024, 3, 13)))
    with pytest.raises(ValueError, match="a workload has no dates"):
        dagpool.replay(dagpool.import_workload(log, quiet=True), signal="day")
    short = dagpool.replay(log, signal=hourly("short.csv", DAY[:18]))["signal"]
    assert list(short["rows"]) == ["as it ran", "waiting up to 1 h", "waiting up to 4 h"]
    assert "needs the signal until 2024-03-14 00:30" in short["notes"][0]
