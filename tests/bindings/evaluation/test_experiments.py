import csv
import math
from pathlib import Path

import numpy as np
import pytest

import dagpool
from dagpool._evaluation.study import Study, Variant

FEW = {"job_arrival_cap": 3, "episodes": 4}
TRAINER = {"num_iterations": 2, "num_sequences": 1, "num_rollouts": 2, "validation_freq": 1}


def study(*scores, **more):
    variants = [Variant([f"v{at}"], np.array(own, float), 0) for at, own in enumerate(scores)]
    return Study(["name"], "cost", variants, **more)


def test_seeds_pair_up():
    """The differences are 1, 2 and 3. Student's t for two degrees of freedom is 4.303."""
    best, other = study([[10], [20], [30]], [[11], [22], [33]]).rows
    assert (best["seeds"], best["mean"], best["difference"]) == (3, 20, None)
    assert best["ci95"] == pytest.approx(4.303 * 10 / math.sqrt(3))
    assert other["difference"] == 2
    assert other["difference_ci95"] == pytest.approx(4.303 / math.sqrt(3))
    assert study([[1], [2]], [[3], [5]], maximises=True).rows[0]["difference"] == -2.5


@pytest.mark.parametrize("seeds", [(5, 5), (5, 1), (3, 6), (1, 1)])
def test_a_difference_is_covered_by_its_interval(seeds):
    random, covered = np.random.default_rng(0), 0
    for _ in range(300):
        luck = random.normal(0, 30, 20)
        of_seeds = [random.normal(0, count > 1, (count, 1)) for count in seeds]
        scores = [luck + own + random.normal(0, 3, 20) for own in of_seeds]
        row = study(scores[0], scores[1] + 100).rows[1]
        covered += abs(row["difference"] - 100) < row["difference_ci95"]
    assert 0.92 < covered / 300 < 0.995


def test_a_stall_outweighs_any_mean():
    variants = [Variant(["a"], np.ones((1, 2)), 1), Variant(["b"], 5 * np.ones((1, 2)), 0)]
    assert [row[-2:] for row in Study(["name"], "cost", variants).cells()[1:]] == [
        ["-4.000 ± 0.000", "1"],
        ["best", "0"],
    ]


def test_names_stay_text_in_every_format():
    name = "=a_b|c & \\d <i>"
    Study(["name"], "cost", [Variant([name], np.ones((1, 1)), 0)]).write(Path("out"))
    assert r"| =a\_b\|c \& \\d \<i\> | 1 | 1.000 | best |" in Path("out/study.md").read_text()
    assert (
        r"=a\_b\textbar{}c \& \textbackslash{}d \textless{}i" in Path("out/study.tex").read_text()
    )
    assert (
        next(csv.DictReader(Path("out/study.csv").read_text().splitlines()))["name"] == f"'{name}"
    )


def test_runs_that_fit_a_pattern_are_a_group_with_learning_curves(dagpool_command):
    for seed in (1, 2, 3):
        config = {"trainer": TRAINER | {"seed": seed}, "env": {"job_arrival_cap": 3}}
        dagpool.train(config, resume=f"runs/a-{seed}", quiet=True)
    runs = [f"runs/a-{seed}:greedy" for seed in (1, 2, 3)]
    arguments = ["eval", "--scheduler", "fair", "ours=runs/a-*:greedy", "--episodes", 4]
    arguments += ["--set", "env.job_arrival_cap=3", "--report", "out"]
    played = dagpool_command.json(*arguments)
    assert {name: np.shape(own) for name, own in played["scores"].items()} == {
        "fair": (1, 4),
        "ours": (3, 4),
    }
    means = [played["schedulers"][own]["mean_job_duration_s"] for own in runs]
    assert np.mean(played["scores"]["ours"], axis=1) == pytest.approx(means)
    assert played["table"][1]["ci95"] == pytest.approx(4.303 * np.std(means, ddof=1) / 3**0.5)
    assert dagpool.evaluate({"fair": "fair", "ours": runs}, **FEW)["table"] == played["table"]
    assert sorted(path.suffix for path in Path("out").iterdir()) == [".csv", ".md", ".png", ".tex"]

    assert "against the best" in dagpool_command.ok(*arguments)
    Path("out/study.tex").write_text("my own")
    assert "study.tex exists" in dagpool_command.error(*arguments)
    assert "fits the pattern runs/b-*" in dagpool_command.error("eval", "--scheduler", "runs/b-*")


def test_lists_make_one_table(dagpool_command):
    grid = dagpool.evaluate(["fifo", "fair"], num_executors=[5, 20], load=np.array([0.3, 2]), **FEW)
    assert [list(cell["values"].values()) for cell in grid["cells"]] == [
        [size, load] for size in ("5", "20") for load in ("0.3", "2.0")
    ]
    alone = dagpool.evaluate(["fifo", "fair"], num_executors=20, load=0.3, **FEW)
    assert grid["cells"][2]["scores"] == alone["scores"]
    assert grid["scores"]["fair"][0][2] == pytest.approx(np.mean(alone["scores"]["fair"]))
    assert [row["difference"] for row in grid["table"]].count(None) == 4

    lists = "env.num_executors=5,20", "env.load=[0.3, 2.0]", "env.job_arrival_cap=3"
    arguments = "eval", "--scheduler", "fifo", "fair", "--episodes", 4, "--set", *lists
    assert dagpool_command.json(*arguments)["table"] == grid["table"]
    assert "for one scenario" in dagpool_command.error(*arguments, "--csv", "jobs.csv")


def test_a_setting_that_takes_a_list_is_no_grid():
    assert "cells" not in dagpool.evaluate("fair", signal=[1, 2, 3], held_out=["2g/*"], **FEW)
    with pytest.raises(ValueError, match=r"num_executors must be a whole number.*'x'"):
        dagpool.evaluate("fair", num_executors=[5, "x"])


def drawn(**settings):
    env = dagpool.VectorEnv(
        1, num_initial_jobs=3000, job_arrival_cap=3000, job_info=True, **settings
    )
    return {env.template_names[at] for at in env.reset(seed=0)[0]["job_template"]}


@pytest.mark.parametrize(("held", "count"), [("2G/*, 5g/1", 23), ("*/7", 7), (0.25, 39)])
def test_held_out_templates_and_the_others_make_up_the_workload(held, count):
    training, others = (drawn(held_out=held, split=own) for own in ("training", "held_out"))
    assert len(others) == count
    assert not training & others
    assert training | others == drawn(held_out=held, split="all") == drawn()


def test_a_model_brings_its_held_out_templates_when_a_split_is_asked_for(dagpool_command):
    env = {"job_arrival_cap": 3, "held_out": ["2g/*"]}
    model = dagpool.train({"trainer": TRAINER, "env": env}, quiet=True)
    assert dagpool.evaluate(model, **FEW)["env"]["held_out"] is None
    assert dagpool.evaluate(model, split="held_out", **FEW)["env"]["held_out"] == ("2g/*",)
    others = "env.split=held_out", "env.held_out=0.2,0.3", "env.job_arrival_cap=3"
    said = dagpool_command.ok("eval", "--scheduler", f"lr=0.1 (a)={model}", "--set", *others)
    assert "lr=0.1 (a) was trained with env.held_out=" in said


def test_the_load_follows_the_templates_that_are_drawn():
    split = {"held_out": "2g/*", "split": ["training", "held_out"]}
    cells = dagpool.evaluate("fair", load=0.5, **split, **FEW)["cells"]
    works = [0.5 * 50 / cell["arrivals"]["job_arrival_rate"] for cell in cells]
    whole = 0.5 * 50 / dagpool.evaluate("fair", load=0.5, **FEW)["arrivals"]["job_arrival_rate"]
    assert works[1] < works[0]
    assert (6 * works[0] + works[1]) / 7 == pytest.approx(whole)  # There are seven sizes.


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"held_out": "3g/*"}, "no template is 3g/"),
        ({"held_out": "*"}, "leaves no template"),
        ({"split": "held_out"}, "needs env.held_out"),
        ({"held_out": 20}, "held_out must be"),
    ],
)
def test_an_empty_split_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        dagpool.Env(**settings)
