"""Which trial is the best, and what a search learns from stalls and failures."""

import json
from pathlib import Path

import numpy as np
import optuna
import pytest
import yaml

from dagpool._sweep.objective import WORST, Score
from support.sweeps import TRAIN, as_file, one_step, rows_of, sweep
from support.training import weights

pytestmark = pytest.mark.usefixtures("in_process")

RULES = '''
import dagpool


class Steady:
    """Declines all through the episodes in `stalls`, and plays the others by `rule`."""

    rule, stalls = "random", ()

    def __init__(self, num_executors):
        self.own, self.episode = dagpool.load_scheduler(self.rule, num_executors), -1

    def env_wrapper_cls(self, env):
        self.episode += 1
        return env

    def schedule(self, obs):
        return {"stage_idx": -1} if self.episode in self.stalls else self.own.schedule(obs)


class Once(Steady):
    rule, stalls = "sjf-capped", (1,)


class Often(Steady):
    rule, stalls = "sjf-capped", (0, 1, 2)


def negated(inputs, params):
    return -inputs["it"]["p50_s"]


def slope(inputs, params):
    """The lower x is, the better the value looks, and below 0.5 the more it stalls."""
    return {"value": params["x"], "stalled": max(round(10 * (0.5 - params["x"]) + 0.5), 0)}


def by_seed(inputs, params):
    """The model of seed 2 has the best value, but stalls."""
    config = open(inputs["it"]["folder"] + "/config.yaml").read()
    return {"value": 1, "stalled": 1} if " seed: 2\\n" in config else {"value": 9, "stalled": 0}


def brittle(inputs, params):
    with open("asked", "a") as file:
        print(file=file)
    if open("asked").read().count("\\n") == 4:
        raise KeyError("unlucky")
    return params["x"]
'''
EVAL = {
    "scheduler": ["rules:Often", "rules:Once", "rules:Steady"],
    "episodes": 4,
    "env": {"job_arrival_cap": 3, "num_executors": 10},
}


@pytest.fixture(autouse=True)
def _rules(_steps):
    Path("rules.py").write_text(RULES)


@pytest.fixture
def studies(monkeypatch):
    """The studies that Optuna is asked to make."""
    made, create = [], optuna.create_study
    monkeypatch.setattr(optuna, "create_study", lambda **kw: made.append(create(**kw)) or made[-1])
    return made


@pytest.mark.parametrize("goal", ["minimize", "maximize"])
@pytest.mark.parametrize("metric", ["mean_job_duration_s", "p50_s", "utilisation"])
def test_fewer_stalls_come_first_whatever_the_objective(dagpool_command, metric, goal):
    said = dagpool_command.ok("sweep", as_file(one_step("eval", EVAL, metric=metric, goal=goal)))
    result = json.loads(Path("sweeps/my/trials.json").read_text())
    assert (result["best"]["trial"], result["ranking"]) == (2, [2, 1, 0])
    rows = rows_of("sweeps/my/trials.csv")
    assert [(row["rank"], row["stalled"]) for row in rows] == [("3", "3"), ("2", "1"), ("1", "0")]
    assert "2 trial(s) stalled" in said


def test_an_objective_may_ask_for_stalls(dagpool_command):
    content = one_step("rules:slope", {"x": [0.6, 0.1, 0.3]}, metric="stalled", goal="maximize")
    assert "rank behind" not in dagpool_command.ok("sweep", as_file(content))
    assert json.loads(Path("sweeps/my/trials.json").read_text())["ranking"] == [1, 2, 0]


def test_the_plot_follows_the_ranking_and_marks_stalls(figures):
    sweep(one_step("rules:slope", {"x": [0.1, 0.3, 0.8, 0.2, 0.6]}))
    lines = {line.get_label(): list(line.get_ydata()) for line in figures[0].axes[0].lines}
    assert lines == {
        "trial": [0.8, 0.6],
        "trial that stalled": [0.1, 0.3, 0.2],
        "best so far": [0.1, 0.3, 0.8, 0.8, 0.6],
    }
    assert Path("sweeps/sweep/best-so-far.png").stat().st_size > 1000


@pytest.mark.slow
def test_the_best_configuration_is_that_of_the_model_that_stalls_least():
    content = one_step("train", {**TRAIN, "trainer.seed": [2, 3]})
    content["steps"]["own"] = {"run": "rules:by_seed", "inputs": "it"}
    result, _ = sweep(content | {"objective": {"step": "own"}})
    assert [trial["objective"] for trial in result["trials"]] == [1, 9]
    for config in (
        Path(result["best_config"]),
        Path(result["best_model"]).with_name("config.yaml"),
    ):
        assert yaml.safe_load(config.read_text())["trainer"]["seed"] == 3


def test_optuna_is_told_scores_in_their_order():
    losses = (-9e299, -1.0, 0.0, 1.0, 1.001, 9e299)
    scores = [*(Score(stalls, loss) for stalls in (0, 1, 2, 1000) for loss in losses), WORST]
    numbers = [score.as_number() for score in scores]
    assert numbers == sorted(set(numbers))


def test_stalls_count_through_a_function_but_not_from_a_side_branch():
    content = one_step("eval", EVAL)
    content["steps"]["own"] = {"run": "rules:negated", "inputs": "it"}
    content["steps"]["side"] = {"run": "eval", "params": {**EVAL, "scheduler": "rules:Often"}}
    result, _ = sweep(content | {"objective": {"step": "own", "goal": "maximize"}})
    assert result["best"]["trial"] == 2
    assert [trial["stalled"] for trial in result["trials"]] == [3, 1, 0]


def test_a_mean_adds_up_its_stalls_and_a_best_that_stalled_says_so(dagpool_command):
    said = dagpool_command.ok("sweep", as_file(one_step("eval", EVAL, mean_over="it.scheduler")))
    assert "stalled in 4 episode(s)" in next(
        line for line in said.splitlines() if "The best" in line
    )


@pytest.mark.parametrize("method", ["tpe", "evolution"])
def test_a_search_is_told_the_order_of_the_ranking(method, studies):
    search = {"method": method, "budget": 40, "patience": None}
    content = one_step("rules:slope", {"x": {"min": 0.0, "max": 1.0}}) | {"search": search}
    result, _ = sweep(content)
    assert 0.5 <= result["best"]["objective"] < 0.6
    told = {trial.number: trial.value for trial in studies[0].trials if trial.value is not None}
    assert len({result["trials"][number]["stalled"] for number in told}) > 2
    assert sorted(told, key=told.get) == [number for number in result["ranking"] if number in told]


def test_a_value_that_improves_by_stalling_is_no_gain():
    content = one_step("rules:slope", {"x": [0.6, 0.4, 0.3, 0.2, 0.1]})
    result, _ = sweep(content | {"search": {"patience": 2}})
    assert (len(result["trials"]), result["out_of_patience"]) == (3, True)


def test_a_failed_trial_does_not_hold_evolution_back(studies):
    content = one_step("rules:brittle", {"x": {"min": 0.0, "max": 1.0}})
    search = {"method": "evolution", "budget": 24, "patience": None}
    result, _ = sweep(content | {"search": search, "max_retries": 0})
    assert result["failed_trials"] == 1
    [study] = studies
    generations = [
        next(value for key, value in trial.system_attrs.items() if key.endswith("generation"))
        for trial in study.trials
    ]
    assert generations == [0] * 8 + [1] * 8 + [2] * 8


@pytest.mark.slow
def test_a_train_steps_score_is_that_of_the_model_it_hands_on():
    trainer = {"num_iterations": 8, "validation_freq": 1, "checkpointing_freq": 1}
    trainer |= {"mix": [[{"num_executors": 2}]], "seed": [1, 2, 3], "opt_kwargs": {"lr": 0.03}}
    result, _ = sweep(one_step("train", {**TRAIN, "trainer": TRAIN["trainer"] | trainer}))

    is_lowest = []
    for trial in result["trials"]:
        step = trial["runs"][0]["steps"]["it"]
        run, score = Path(result["store"], step["key"]), step["result"]
        rows, best = rows_of(run / "metrics.csv"), weights(run / "model.pt")
        [row] = [
            row
            for row in rows
            if np.array_equal(weights(run / "checkpoints" / row["iteration"] / "model.pt"), best)
        ]
        own, mixed = float(row["validation_s"]), float(row["validation_mix0_s"])
        # The table of metrics has nine digits.
        assert score["mean_job_duration_s"] == pytest.approx(own, rel=1e-8)
        assert score["over_fair"] == pytest.approx(own / float(row["fair_validation_s"]), rel=2e-8)
        assert score["geometric_mean_s"] == pytest.approx((own * mixed) ** 0.5, rel=1e-8)
        assert (score["iterations"], score["stalled"]) == (8, 0)
        is_lowest.append(own == min(float(each["validation_s"]) for each in rows))
    assert not all(is_lowest), "the mix never changed which weights were the best"
