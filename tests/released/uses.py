"""What a user does with dagpool and with stored files, each giving a result that JSON can hold.

record.py runs these with a release, and the tests run them again with the present code. They are
the program that must keep working, so add to them, but do not adapt them to a change in dagpool.
`command` runs `dagpool` with the given arguments and returns what it prints.
"""

import csv
import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import gymnasium
import numpy as np
import torch

import dagpool
from dagpool import wrappers

SMALL = {"num_executors": 6, "job_arrival_cap": 3, "job_arrival_rate": 1e-4}
PADDED = {"observation": "padded", "max_jobs": 8, "max_stages": 96}

# Every form of duration, and twin stages and templates, so that events and priorities tie.
_TWIN = [
    {"tasks": 4, "duration_ms": 1000},
    {"tasks": 4, "duration_ms": 1000},
    {"tasks": 2, "duration_ms": 500, "parents": [0, 1]},
]
_LEVELS = {
    "2": {"fresh": [900], "first": [600], "rest": [400, 450]},
    "4": {"first": 700, "rest": 500},
}
WORKLOAD = {
    "env": {"num_executors": 6, "moving_delay": 500, "warmup_delay": 250},
    "templates": [
        {"name": "left", "stages": _TWIN},
        {"name": "right", "stages": _TWIN},
        {
            "name": "jointure à trois",
            "weight": 1.5,
            "stages": [
                {"name": "orders", "tasks": 12, "duration_ms": 1500},
                {"name": "parts", "tasks": 3, "duration_ms": [500, 1000, 2000]},
                {"parents": ["orders", "parts"], "tasks": 9, "duration_ms": _LEVELS},
                {"parents": [2], "tasks": 5, "duration_ms": {"fresh": 800, "rest": [250, 500]}},
            ],
        },
        {"stages": [{"tasks": 1, "duration_ms": 500}]},
    ],
    "arrivals": [[0, "left"], [0, "right"], [0, 2], [1000, 3], [1000, 0], [2500, 2], [40000, 1]],
}


def _own():
    return dagpool.Workload(WORKLOAD)


def _own_file():
    _own().save("workload.json")
    return "workload.json"


ENVIRONMENTS = {
    "env_graph": lambda: dagpool.Env(**SMALL),
    "env_job_info": lambda: dagpool.Env(
        "synthetic", **SMALL, job_info=True, beta=5e-3, moving_delay=700, warmup_delay=300
    ),
    "env_packed": lambda: dagpool.Env(
        **SMALL, observation="packed", num_initial_jobs=2, mean_time_limit=4e5, allow_decline=True
    ),
    "env_padded": lambda: dagpool.Env(**SMALL, **PADDED, job_info=True, on_invalid="clip"),
    "env_cfg": lambda: dagpool.Env(env_cfg={**SMALL, "moving_delay": 2000.0}),
    "env_rendered": lambda: dagpool.Env(_own(), job_arrival_cap=9, render_mode="rgb_array"),
    "env_own_workload": lambda: dagpool.Env(_own(), job_arrival_cap=5, load=1.5),
    "env_workload_file": lambda: dagpool.Env(_own_file(), arrivals="recorded"),
    "env_wrapped": lambda: wrappers.DecimaEnvWrapper(
        wrappers.StochasticTimeLimit(dagpool.Env(**SMALL), 2e5, seed=3)
    ),
    "env_made": lambda: gymnasium.make("dagpool:DagPool-v0", **SMALL),
    "vector_packed": lambda: dagpool.VectorEnv(
        4, **SMALL, num_rollouts=2, job_info=True, threads=2
    ),
    "vector_padded": lambda: dagpool.VectorEnv(
        3,
        _own(),
        job_arrival_cap=6,
        load=2,
        **{**PADDED, "max_jobs": 3},
        on_overflow="truncate",
        autoreset_mode="SameStep",
        threads=1,
    ),
    "vector_parts": lambda: dagpool.VectorEnv(
        5, **SMALL, mean_time_limit=3e5, num_parts=2, reuse_buffers=True, threads=1
    ),
    "vector_tensors": lambda: dagpool.VectorEnv(
        2, _own(), arrivals="recorded", device="cpu", autoreset_mode="Disabled", threads=1
    ),
    "vector_made": lambda: gymnasium.make_vec("dagpool:DagPool-v0", 2, **SMALL, threads=1),
}


class _Digests:
    """A hash for each key of nested results, so that a key which is added later changes none."""

    def __init__(self):
        self._hashes = defaultdict(hashlib.sha256)

    def add(self, name, value):
        if isinstance(value, gymnasium.spaces.GraphInstance):
            value = value._asdict()
        if isinstance(value, Mapping):
            for key, inner in value.items():
                self.add(f"{name}.{key}", inner)
        elif (array := np.asarray(value)).dtype == object:
            for inner in filter(None, array.flat):
                self.add(name, inner)
        else:
            self._hashes[name].update(f"{array.dtype}{array.shape}".encode() + array.tobytes())

    def add_step(self, result):
        names = ("obs", "reward", "terminated", "truncated", "info")
        for name, value in zip(names, result, strict=True):
            self.add(name, value)

    def result(self):
        return {name: own.hexdigest()[:12] for name, own in self._hashes.items()}


def _legal_action(obs, turn):
    if "action_mask" in obs:
        legal = np.flatnonzero(obs["action_mask"])
        return legal[7 * turn % len(legal)]
    if "stage_mask" not in obs:
        stage_idx = turn % int(obs["dag_batch"].nodes[:, 2].sum())
        return {"stage_idx": stage_idx, "num_exec": 1 + turn % obs["num_committable_execs"]}
    stage_idx = turn % int(obs["stage_mask"].sum())
    if "committable" in obs:
        return {"stage_idx": stage_idx, "num_exec": 1 + turn % int(obs["committable"][0])}
    return {"stage_idx": stage_idx, "job_idx": 0, "num_exec": 0}  # for DecimaEnvWrapper


def _play_single(env, action, steps):
    digests, ended = _Digests(), 0
    for turn in range(steps):
        obs, _, terminated, truncated, _ = result = env.step(action)
        digests.add_step(result)
        if terminated or truncated:
            ended += 1
            digests.add("job_durations", dagpool.metrics.job_durations(env))
            obs, _ = env.reset()
        action = _legal_action(obs, turn)
    return {"episodes_ended": ended, **digests.result()}, action


def _play_vector(env, steps):
    digests, ended = _Digests(), 0
    for turn in range(steps):
        scheduler = ("sjf", "random", "sjf-capped")[turn % 3]
        digests.add("action", actions := env.act(scheduler))
        if len(env.parts) == 1:
            results = [env.step(actions)]
        else:
            for part, envs in enumerate(env.parts):
                env.send(part, {key: column[envs] for key, column in actions.items()})
            results = [env.recv()[1] for _ in env.parts]
        for result in results:
            digests.add_step(result)
            ended += int((over := result[2] | result[3]).sum())
            if over.any() and env.autoreset_mode == gymnasium.vector.AutoresetMode.DISABLED:
                env.reset(options={"reset_mask": over})
    return {"episodes_ended": ended, **digests.result()}


def in_mid_episode(name):
    """One of ENVIRONMENTS, with the action to take next if it is a single one."""
    env = ENVIRONMENTS[name]()
    obs, _ = env.reset(seed=11)
    if isinstance(env, dagpool.VectorEnv):
        _play_vector(env, 20)
        return env, None
    return env, _play_single(env, _legal_action(obs, 0), 20)[1]


def play_on(env, action):
    """Plays into the next episodes, whose seeds are part of the state too."""
    if isinstance(env, dagpool.VectorEnv):
        return _play_vector(env, 150)
    return _play_single(env, action, 200)[0]


def schedule(scheduler, steps=40):
    env = dagpool.Env(num_executors=6, job_arrival_cap=9, num_initial_jobs=4, job_info=True)
    obs, _ = env.reset(seed=2)
    actions, log_probs = [], []
    for _ in range(steps):
        action, info = scheduler.schedule(obs)
        actions.append(f"{action['stage_idx']}:{action['num_exec']}")
        log_probs += [info["lgprob"]] if "lgprob" in info else []
        obs, *_ = env.step(action)
    return {"name": scheduler.name, "actions": " ".join(actions), "log_probs": log_probs}


def score(model):
    """A model file's scores at a few points of an episode that does not depend on them."""
    scheduler = dagpool.load_scheduler(model, 6)
    env = dagpool.Env(_own(), arrivals="recorded", job_info=True)
    obs, _ = env.reset(seed=4)
    scores = []
    for turn in range(12):
        if turn % 4 == 0:
            scores += np.concatenate(scheduler.scores(obs, 0)).tolist()
        obs, *_ = env.step(_legal_action(obs, turn))
    return scores


def describe_space(space):
    if isinstance(space, gymnasium.spaces.Dict):
        return {key: describe_space(inner) for key, inner in space.items()}
    sample = space.sample()
    assert sample in space
    if isinstance(space, gymnasium.spaces.Discrete):
        return f"{space.n} from {space.start}"
    if isinstance(space, gymnasium.spaces.Graph | gymnasium.spaces.Sequence):
        return type(space).__name__
    return f"{sample.dtype}{list(sample.shape)}"


def evaluate(schedulers, workload, **arguments):
    """Each scheduler's statistics, and for each episode a hash of its jobs and their times."""
    result = dagpool.evaluate(schedulers, workload, csv="jobs.csv", threads=1, **arguments)
    jobs = defaultdict(lambda: defaultdict(list))
    with Path("jobs.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            columns = ("job", "template", "arrival_ms", "completion_ms", "episode_end")
            jobs[row["scheduler"]][row["episode"]].append([row[key] for key in columns])
    Path("jobs.csv").unlink()
    kept = ("mean_job_duration_s", "utilisation", "decisions", "stalled", "truncated", "parameters")
    return {
        name: {key: own[key] for key in kept}
        | {"episodes": " ".join(map(_hash_of_jobs, jobs[name].values()))}
        for name, own in result["schedulers"].items()
    }


def _hash_of_jobs(rows):
    return f"{len(rows)}:{hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:10]}"


def try_workload(workload):
    """All that `evaluate` reports, but for the workload's path and the time taken."""
    reports = {}
    for arrivals in ("poisson", "recorded"):
        report = dagpool.evaluate("sjf", workload, episodes=3, arrivals=arrivals, threads=1)
        del report["workload"], report["schedulers"]["sjf"]["seconds"]
        reports[arrivals] = report
    return reports


def read_run(folder):
    """What a run has left that does not depend on the clock."""
    with (folder / "metrics.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    columns = {key: [row[key] for row in rows] for key in rows[0] if key != "seconds"}
    # The simulator's totals stay text, so that they are compared exactly.
    for key in ("policy_loss", "entropy", "approx_kl"):
        columns[key] = [float(value) for value in columns[key]]
    checkpoints = {path.name: path for path in sorted(folder.glob("checkpoints/*"))}
    last = torch.load(checkpoints[str(len(rows))] / "model.pt", weights_only=True)
    return {
        "metrics": columns,
        "states": {
            name: json.loads((path / "state.json").read_text())
            for name, path in checkpoints.items()
        },
        "last_weights": {name: tensor.flatten()[:3].tolist() for name, tensor in last.items()},
        "best_scores": score(folder / "model.pt"),
    }


def resume(command, folder):
    """Goes on for two iterations, of which the second depends on the optimiser's state."""
    more = ("trainer.num_iterations=5", "trainer.checkpointing_freq=1")
    command("train", "--resume", folder, "--threads", 1, "--set", *more)
    return read_run(folder)


def list_tasks(sweep_file):
    tasks = dagpool.sweep(sweep_file, output="sweep/out", dry_run=True, quiet=True)["tasks"]
    return [{key: task[key] for key in ("step", "params", "stored")} for task in tasks]


def compare_benchmark(command, path):
    return json.loads(command("bench", "--compare", path, path, "--json"))
