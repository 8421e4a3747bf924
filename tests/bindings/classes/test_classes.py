"""Classes of executors in every part that plays episodes."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import dagpool
from support.training import TINY, results

CLASSES = [
    {"name": "small", "count": 3, "memory": 0.5},
    {"name": "large", "count": 4, "memory": 1, "speed": 2},
]
ENV = {"classes": CLASSES, "drawn_memory": 1, "job_arrival_cap": 3, "num_initial_jobs": 2}
RULES = ["decima", "spark", "dispatch"]
SMALL = dagpool.Workload(
    {
        "templates": [
            {
                "stages": [
                    {"tasks": 9, "duration_ms": [40, 90]},
                    {"tasks": 2, "duration_ms": 300},
                    {"tasks": 4, "duration_ms": 70, "parents": [0, 1]},
                ]
            },
            {
                "stages": [
                    {"tasks": 12, "duration_ms": 50},
                    {"tasks": 3, "duration_ms": 20, "parents": [0]},
                ]
            },
        ]
    }
)
TRAINER = {"device": "cpu", "num_iterations": 2, "num_sequences": 2, "num_rollouts": 2}
TRAINER |= {"num_batches": 2, "num_validation_episodes": 2}


def cost(scheduler, workload=SMALL, episodes=4, **settings):
    found = dagpool.evaluate({"it": scheduler}, workload, episodes=episodes, **settings)
    return found["schedulers"]["it"]["cost"]


def one_job(*stages):
    env = {"job_arrival_cap": 1, "moving_delay": 0, "warmup_delay": 0}
    return {"workload": dagpool.Workload({"templates": [{"stages": list(stages)}]}), **env}


@pytest.mark.parametrize("rules", RULES[:2])
@pytest.mark.parametrize("scheduler", ["fair", "sjf-capped", "random", "pretrained"])
def test_one_class_changes_no_episode(rules, scheduler):
    settings = {"workload": "synthetic", "rules": rules, "job_arrival_cap": 4, "episodes": 2}
    assert cost(scheduler, classes=[{"name": "all", "count": 9}], **settings) == cost(
        scheduler, num_executors=9, **settings
    )


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize(
    ("need", "duration"),
    [
        ({"duration_ms": 100, "memory": 0.7}, 3 * 50),
        ({"duration_ms": 100, "classes": ["SMALL"]}, 4 * 100),
        ({"classes": {"small": 30}}, 4 * 30),
        ({"classes": {"large": 30}}, 3 * 15),
    ],
)
def test_a_stage_runs_only_where_it_fits_and_at_that_speed(rules, need, duration):
    job = one_job({"tasks": 12, **need})
    assert cost("fifo", classes=CLASSES, rules=rules, **job) == duration


@pytest.mark.parametrize(
    ("need", "settings", "message"),
    [
        ({"memory": 2}, {}, "stage 0"),
        ({"classes": ["gpu"]}, {}, "gpu"),
        ({}, {"drawn_memory": 3}, "drawn_memory"),
        ({}, {"num_executors": 5}, "num_executors"),
        ({}, {"min_executors": 2}, "min_executors"),
        ({}, {"classes": [CLASSES[0], CLASSES[0]]}, "small"),
        ({}, {"classes": [{"name": "a", "cuont": 1}]}, "count"),
        ({}, {"classes": [{"name": "a", "count": 1, "speed": 0}]}, "speed"),
    ],
)
def test_what_cannot_run_is_refused_at_the_start(need, settings, message):
    job = one_job({"tasks": 1, "duration_ms": 5, **need})
    with pytest.raises(ValueError, match=message):
        dagpool.Env(**job, **({"classes": CLASSES} | settings))


def test_tetris_fills_the_largest_class_and_sjf_capped_the_smallest_that_fits():
    classes = [{"name": str(memory), "count": 1, "memory": memory} for memory in (1, 4, 2)]
    env = dagpool.Env(
        classes=classes, job_info=True, **one_job({"tasks": 1, "duration_ms": 5, "memory": 1.5})
    )
    obs, _ = env.reset(seed=0)
    assert obs["class_mask"].tolist() == [[False, True, True]]
    picks = {
        name: dagpool.load_scheduler(name, num_executors=3).schedule(obs)[0]["class_idx"]
        for name in ("tetris", "sjf-capped")
    }
    assert picks == {"tetris": 1, "sjf-capped": 2}
    with pytest.raises(ValueError, match="class_idx 0 is not in the class_mask"):
        env.step({"stage_idx": 0, "num_exec": 1, "class_idx": 0})


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("scheduler", ["graphene", "sjf-capped", "mwkr", "pretrained-shop:greedy"])
def test_a_scheduler_in_python_decides_as_in_the_engine(rules, scheduler):
    settings = {**ENV, "rules": rules, "job_info": True, "allow_decline": True}
    env, envs = dagpool.Env(SMALL, **settings), dagpool.VectorEnv(1, SMALL, **settings)
    own = dagpool.load_scheduler(scheduler, num_executors=7)
    (obs, _), _ = env.reset(seed=4), envs.reset(seed=[4])
    done = False
    while not done:
        assert env.observation_space.contains(obs)
        action, actions = own.schedule(obs)[0], envs.act(own)
        assert action == {key: values[0] for key, values in actions.items()}
        obs, reward, done, _, _ = env.step(action)
        assert envs.step(actions)[1].tolist() == [pytest.approx(reward)]


@pytest.mark.parametrize("rules", RULES)
def test_masked_actions_end_episodes_and_a_pickle_goes_on_alike(rules):
    rng = np.random.default_rng(0)
    envs = dagpool.VectorEnv(4, SMALL, observation="padded", max_jobs=3, rules=rules, **ENV)
    obs, _ = envs.reset(seed=0)
    ends = 0
    for _ in range(80):
        actions = (rng.random(obs["action_mask"].shape) * obs["action_mask"]).argmax(1)
        twin = pickle.loads(pickle.dumps(envs))
        obs, rewards, terminated, truncated, _ = envs.step(actions)
        np.testing.assert_equal(twin.step(actions)[:2], (obs, rewards))
        assert not truncated.any()
        ends += terminated.sum()
    assert ends >= 4


class ByClass(torch.nn.Module):
    """It has one preference for each class."""

    def __init__(self):
        super().__init__()
        self.liking = torch.nn.Parameter(torch.zeros(2))

    def forward(self, batch):
        def counts(rows, classes):
            return batch.counts * self.liking[classes, None] * 0

        return self.liking.expand(batch.class_mask.shape), counts


def test_a_module_learns_which_class_is_faster():
    env = {"classes": CLASSES, "rules": "dispatch", **one_job({"tasks": 1, "duration_ms": 100})}
    trainer = TRAINER | {"num_rollouts": 8, "num_iterations": 4, "opt_kwargs": {"lr": 0.2}}
    model = dagpool.train(
        {"agent": {"agent_cls": ByClass}, "trainer": trainer, "env": env}, quiet=True
    )
    small, large = torch.load(model)["liking"]
    assert large > small + 0.5


def queue_of_large(batch):
    assert (batch.class_mask.any(1) == batch.stage_mask).all()  # Each array is made on its own.
    return {"queue": np.repeat(batch.class_queue[:, 1], np.diff(batch.env_ptr)) / 1000}


@pytest.mark.parametrize(
    ("agent", "env"),
    [
        ({}, {"rules": "spark", "objective": "slowdown"}),
        ({}, {"rules": "dispatch", "objective": "tardiness", "deadline_factor": 1.5}),
        ({"architecture": "extended"}, {"objective": "makespan"}),
        ({"feature_function": queue_of_large}, {}),
        ({"feature_function": queue_of_large}, {"rules": "dispatch"}),
    ],
)
def test_training_takes_classes(agent, env):
    config = {"trainer": TRAINER, "agent": agent, "env": ENV | env | {"workload": SMALL}}
    model = dagpool.train(config, quiet=True)
    assert cost(model, agent=agent, **ENV, **env) > 0
    assert len(set(results(model.parent)["weights"])) > 100


@pytest.mark.parametrize(
    "settings",
    [
        [
            "env.classes=[{name: a, count: 4, memory: 1}, {name: b, count: 6, memory: 2}]",
            "env.drawn_memory=2",
        ],
        [
            "env.workload=flexible-shop-3x10",
            "trainer.teacher=mwkr",
            "trainer.imitation_iterations=1",
        ],
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(dagpool_command, settings):
    Path("empty.yaml").write_text("{}")
    for folder, stops in (("whole", [3]), ("broken", [2, 3])):
        for stop in stops:
            dagpool_command.ok(
                *TINY,
                *settings,
                f"trainer.num_iterations={stop}",
                "-f",
                "empty.yaml",
                "--resume",
                folder,
            )
    whole, broken = results("whole"), results("broken")
    assert (whole["weights"], whole["states"]) == (broken["weights"], broken["states"])


def test_another_size_keeps_the_classes_shares():
    content = copy.deepcopy(SMALL.to_dict()) | {"env": {"classes": CLASSES}}
    obs, _ = dagpool.Env(dagpool.Workload(content), num_executors=14, job_arrival_cap=1).reset(
        seed=0
    )
    assert obs["class_size"].tolist() == [[6, 8]]


@pytest.mark.slow
def test_a_sweep_varies_the_classes():
    clusters = [
        [{"name": "a", "count": 2}, {"name": "b", "count": 2, "speed": own}] for own in (1, 9, 3)
    ]
    params = {
        "scheduler": "tetris",
        "episodes": 2,
        "env.job_arrival_cap": 2,
        "env.classes": clusters,
    }
    Path("sweep.yaml").write_text(
        json.dumps({"steps": {"eval": {"params": params}}, "objective": {"step": "eval"}})
    )
    best = dagpool.sweep("sweep.yaml", quiet=True, workers=1)["best"]
    assert best["params"]["eval.env.classes"][1]["speed"] == 9


def test_the_gantt_chart_names_the_classes():
    from matplotlib.figure import Figure

    from dagpool._env.gantt import draw_gantt

    env = dagpool.Env(SMALL, render_mode="rgb_array", **ENV)
    env.reset(seed=0)
    draw_gantt(axes := Figure().subplots(), env._engine.timeline(0))
    assert [label.get_text() for label in axes.get_yticklabels()] == ["small", "large"]
    assert axes.get_yticks().tolist() == [1, 4.5]


def test_trajectories_hold_the_classes(dagpool_command):
    SMALL.save("small.json")
    settings = [f"env.{key}={json.dumps(value)}" for key, value in ENV.items()]
    dagpool_command.ok(
        *("eval", "--workload", "small.json", "--scheduler", "tetris", "--episodes", 1),
        "--trajectories",
        "out",
        "--set",
        *settings,
    )
    steps = np.load(next(Path("out").glob("*/0.npz")))
    assigns = steps["row"] >= 0
    assert steps["class_mask"][steps["row"][assigns], steps["class_idx"][assigns]].all()
    assert set(steps["class_idx"][assigns]) == {0, 1}


def test_deploy_refuses_a_network_that_needs_classes(dagpool_command):
    assert "class" in dagpool_command.error("deploy", "pretrained-shop", "-o", "out")


@pytest.mark.parametrize("scheduler", ["sjf-capped", "tetris", "graphene", "sjf", "mwkr"])
def test_a_lone_task_gets_the_faster_class(scheduler):
    job = one_job({"tasks": 1, "classes": {"cpu": 9000, "gpu": 1000}})
    classes = [{"name": "cpu", "count": 1}, {"name": "gpu", "count": 1}]
    assert cost(scheduler, classes=classes, **job) == 1000


@pytest.mark.parametrize("order", [1, -1])
def test_each_workload_of_a_mix_has_its_own_jobs_and_machines(order):
    Path("five.txt").write_text("5 2\n" + "0 1 1 1\n" * 5)
    first, second = ["five.txt", "job-shop-3x4"][::order]
    trainer = TRAINER | {"num_iterations": 1, "mix": [{"workload": second}]}
    model = dagpool.train({"trainer": trainer, "env": {"workload": first}}, quiet=True)
    metrics = np.genfromtxt(model.with_name("metrics.csv"), delimiter=",", names=True)
    five, generated = [metrics["validation_cost"], metrics["validation_mix0_cost"]][::order]
    assert five == 6
    assert 100 < generated < 1000
