import csv
from pathlib import Path

import numpy as np
import pytest

import dagpool
from support.training import TINY, results

TWO_JOBS = dagpool.Workload(
    {"templates": [{"stages": [{"tasks": 1, "duration_ms": ms}]} for ms in (9000, 1000)]}
)
FEW = {"num_executors": 6, "job_arrival_cap": 2, "num_initial_jobs": 2}
CLASSES = [{"name": "slow", "count": 3}, {"name": "fast", "count": 3, "speed": 2}]
SHORT = dagpool.Workload(
    {
        "templates": [
            {"stages": [{"tasks": tasks, "duration_ms": [400, 900]}] * 2} for tasks in (2, 5, 20)
        ]
    }
)


def oldest_first(obs):
    return {"stage_idx": 0 * obs["committable"], "num_exec": obs["committable"]}


@pytest.mark.parametrize("inner", ["fifo", oldest_first])
@pytest.mark.parametrize("rules", ["decima", "spark", "dispatch"])
def test_it_mends_a_plain_mistake(rules, inner):
    settings = {"num_executors": 1, "rules": rules, "knowledge": "all", "job_arrival_cap": 3}
    env = dagpool.VectorEnv(1, TWO_JOBS, allow_decline=True, **settings)
    env.reset(seed=0, options={"arrivals": [(0, 0), (0, 1)]})
    search = dagpool.load_scheduler("search", over=inner, horizon=100)
    assert env.act(inner)["stage_idx"] < 1
    assert env.act(search)["stage_idx"] == 1


def test_it_beats_the_rule_inside_it_with_the_critic_at_a_near_horizon():
    names = ["fifo", "search:budget=300,horizon=3:fifo"]
    played = dagpool.evaluate(
        names, SHORT, episodes=12, num_executors=4, load=0.7, job_arrival_cap=12
    )
    own = played["schedulers"][names[1]]
    assert own["difference_ci95_s"][1] < 0
    assert own["search"] == {"budget": 300, "horizon": 3}


def test_it_does_not_see_the_true_future():
    env = dagpool.VectorEnv(12, SHORT, num_executors=4, load=0.9, job_arrival_cap=8)
    env.reset(seed=0)
    for _ in range(8):
        env.step(env.act("sjf"))
    twins = env.fork(1, seed=1).fork(1, seed=3), env.fork(1, seed=2).fork(1, seed=3)
    first, second = (own.act("search:budget=200:random") for own in twins)
    assert all(np.array_equal(first[key], second[key]) for key in first)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("pretrained", {}),
        ("pretrained-spark", {}),
        ("least-left", {"rules": "spark"}),
        ("tetris", {"classes": CLASSES}),
        ("cap:fair", {"signal": "day", "signal_weight": 0.2}),
        ("edf", {"objective": "tardiness", "deadline_factor": 1.5}),
    ],
)
def test_it_is_the_same_on_any_threads(name, settings):
    name, given = f"search:budget=50:{name}", FEW | settings | {"episodes": 3}
    one, three = (dagpool.evaluate(name, SHORT, threads=own, **given) for own in (1, 3))
    assert one["scores"] == three["scores"]
    assert one["schedulers"][name]["stalled"] == 0


def test_it_shortens_a_job_shop():
    plain, searched = (dagpool.solve("job-shop-6x6", own) for own in ("spt", "search:spt"))
    assert searched["makespan"] < plain["makespan"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "teacher", ["search:budget=20:fifo", f"search:budget=1:{__name__}:oldest_first"]
)
def test_it_teaches_in_a_mix_and_the_run_resumes_exactly(dagpool_command, teacher):
    SHORT.save("short.json")
    settings = [*TINY, f"trainer.teacher={teacher}", "trainer.mix=[{num_executors: 3}]"]
    settings += ["env.workload=short.json"]
    Path("empty.yaml").write_text("trainer: {}")
    for folder, counts in (("whole", [3]), ("parts", [1, 3])):
        for count in counts:
            more = f"trainer.num_iterations={count}", "trainer.validation_freq=1"
            dagpool_command.ok(*settings, *more, "-f", "empty.yaml", "--resume", folder)
    assert results("whole") == results("parts")
    rows = csv.DictReader(Path("whole/metrics.csv").read_text().splitlines())
    assert all(0 < float(row["teacher_agreement"]) <= 1 for row in rows)


def test_a_pupil_learns_what_the_search_finds_and_not_what_its_rule_does():
    env = {"num_executors": 1, "num_initial_jobs": 4, "job_arrival_cap": 4}
    trainer = {"teacher": "search:horizon=100:fifo", "num_iterations": 12, "num_sequences": 8}
    model = dagpool.train({"env": env, "trainer": trainer}, workload=TWO_JOBS, quiet=True)
    scores = dagpool.evaluate([f"{model}:greedy", "sjf", "fifo"], TWO_JOBS, **env)["table"]
    assert scores[0]["mean"] == scores[1]["mean"] < scores[2]["mean"]


class OneAtATime:
    def schedule(self, obs):
        return {"stage_idx": 0, "num_exec": 1}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("search:budget=0:fair", "budget"),
        ("search:depth=3:fair", "no parameter depth"),
        ("cap:search:fair", "write search: first"),
        (f"search:{__name__}:OneAtATime", "function of packed observations"),
    ],
)
def test_wrong_searches_are_refused(name, message):
    with pytest.raises(ValueError, match=message):
        dagpool.load_scheduler(name)


def test_it_is_refused_where_it_has_no_simulator(dagpool_command):
    obs, _ = dagpool.Env().reset(seed=0)
    with pytest.raises(ValueError, match="needs the simulator"):
        dagpool.load_scheduler("search:fair").schedule(obs)
    assert "searches in the simulator" in dagpool_command.error("deploy", "search:sjf", "-o", "out")
