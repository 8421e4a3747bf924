"""Records what the installed dagpool stores and offers, for test_released.py to hold later code to.

    python tests/released/record.py tests/released/COMMIT

Run it once for each release, with that release's build and `dagpool[sweep]`, and never change a
folder afterwards. Its `expected/` holds what the release itself did with each stored file.
"""

import argparse
import json
import os
import pickle
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import yaml

import dagpool

sys.path.insert(0, str(Path(__file__).parents[1]))
from released import surface, uses

# dagpool stores absolute paths. This name for the working folder says nothing about the machine.
HERE = Path("/proc/self/cwd")

_TRAINER = {
    "device": "cpu",
    "num_iterations": 3,
    "num_sequences": 2,
    "num_rollouts": 2,
    "num_batches": 2,
    "num_validation_episodes": 2,
    "validation_freq": 1,
    "checkpointing_freq": 3,
}
RUNS = {
    "plain": {
        # With its default eps, Adam blows the rounding noise in a zero gradient up to a whole step.
        "trainer": {**_TRAINER, "opt_kwargs": {"lr": 0.01, "eps": 1e-3}},
        "agent": {
            "embed_dim": 4,
            "gnn_mlp_kwargs": {"hid_dims": [4]},
            "policy_mlp_kwargs": {"hid_dims": [8]},
        },
        "env": uses.SMALL,
    },
    "mixed": {
        "trainer": {
            **_TRAINER,
            "rollout_duration": 20000,
            "mix": [{"num_executors": 3, "weight": 0.5}],
            "reward_buff_cap": 40,
            "opt_cls": "RMSprop",
            "opt_kwargs": {"lr": 0.003, "eps": 1e-3, "momentum": 0.5, "centered": True},
            "num_epochs": 2,
            "final_lr_share": 0.5,
            "final_entropy_share": 0,
        },
        "agent": {
            "architecture": "extended",
            "embed_dim": 4,
            "gnn_mlp_kwargs": {"hid_dims": [4], "act_cls": "Tanh"},
            "policy_mlp_kwargs": {
                "hid_dims": [4, 4],
                "act_cls": "LeakyReLU",
                "act_kwargs": {"negative_slope": 0.3},
            },
        },
        "env": {"workload": dagpool.Workload(uses.WORKLOAD), "job_arrival_cap": 8},
    },
}

HEURISTICS = [
    *("fair", "fifo", "random", "weighted-fair", "sjf", "sjf-capped"),
    *("weighted-fair:alpha=-1", "sjf-capped:c=4,p=0.75"),
]
EPISODES = {
    "standard": {"episodes": 2},
    "overloaded": {"num_executors": 10, "job_arrival_cap": 120, "load": 6, "episodes": 2},
    "batch": {"num_initial_jobs": 40, "job_arrival_cap": 40, "job_arrival_rate": 0},
    "time_limit": {"job_arrival_cap": None, "mean_time_limit": 6e5, "episodes": 6},
    "200_executors": {"num_executors": 200, "job_arrival_cap": 40, "load": 0.9},
    "no_delays": {"num_executors": 7, "job_arrival_cap": 15, "moving_delay": 0, "warmup_delay": 0},
    "ties": {"workload": "workload.json", "num_initial_jobs": 12, "load": 1.2},
    "recorded": {"workload": "workload.json", "arrivals": "recorded"},
}

STEPS = """\
OFFSET = 1


def source(inputs, params):
    return {"x": params["x"], "label": "é", "more": [None, True, {"half": 0.5}]}


def scale(inputs, params):
    return inputs["source"]["x"] * params["by"] + OFFSET
"""
OWN_SWEEP = """\
format: 1
steps:
  source:
    run: released_steps:source
    params: {x: {min: 1, max: 2}}
  scale:
    run: released_steps:scale
    inputs: source
    version: 2
    priority: 1
    params: {by: {min: 1e-2, max: 1, count: 2, log: true}}
objective: {step: scale, goal: maximize, mean_over: [scale.by]}
search: {method: grid}
dispatch: work_stealing
steal_threshold: 1
worker: {cpus: 1}
task_timeout: 600
max_retries: 1
"""
BUILT_IN_SWEEP = """\
steps:
  train:
    params:
      trainer.opt_kwargs.lr: {min: 0.001, max: 0.002, step: 0.001}
      agent.policy_mlp_kwargs.hid_dims: [[8, 8]]
      env: {num_executors: 6, job_arrival_cap: 3}
  eval:
    inputs: train
    params: {episodes: 2, env.num_executors: [6, 12]}
objective: {step: eval, metric: p90_s}
"""


def command(*arguments):
    line = [sys.executable, "-m", "dagpool", *map(str, arguments)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def store(name, value):
    """Protocol 3 has no frames, so a string can be replaced by one of another length."""

    def pickled(text):
        return struct.pack("<I", len(text.encode())) + text.encode()

    content = pickle.dumps(value, protocol=3)
    content = content.replace(pickled(str(Path.cwd() / "workload.json")), pickled("workload.json"))
    Path("pickles").mkdir(exist_ok=True)
    Path("pickles", f"{name}.pickle").write_bytes(content)


def record_environments():
    expected = {}
    for name in uses.ENVIRONMENTS:
        env, action = uses.in_mid_episode(name)
        store(name, (env, action))
        expected[name] = uses.play_on(env, action)
        assert expected[name]["episodes_ended"], f"{name} never reaches its next episode"
    return expected


def record_spaces():
    spaces = {
        "graph_space": dagpool.Env(job_info=True).observation_space,
        "packed_space": dagpool.VectorEnv(3).observation_space,
    }
    for name, space in spaces.items():
        store(name, space)
    return {name: uses.describe_space(space) for name, space in spaces.items()}


def record_workload():
    dagpool.Workload(uses.WORKLOAD).save("workload.json")
    store("workload", workload := dagpool.Workload.load(HERE / "workload.json"))
    shown = json.loads(command("workload", "show", "workload.json", "--json"))
    del shown["workload"]  # its path
    return {"content": workload.to_dict(), "shown": shown, "played": uses.try_workload(workload)}


def record_runs():
    expected = {}
    for name, config in RUNS.items():
        run = Path("runs", name)
        dagpool.train(config, resume=HERE / run, threads=1, quiet=True)
        for unused in ("learning.png", ".lock", "resume/0.npz"):
            (run / unused).unlink()
        moved = shutil.copytree(run, Path("scratch", name))
        expected[name] = {"stored": uses.read_run(run), "resumed": uses.resume(command, moved)}
    return expected


def record_models():
    """The older formats are the present one without the keys that they lacked."""
    Path("models").mkdir()
    scales = ("num_tasks_scale", "work_scale")
    for version, run, lacks in ((1, "plain", (*scales, "architecture")), (2, "mixed", scales)):
        state = torch.load(f"runs/{run}/model.pt", weights_only=True)
        about = state._metadata["dagpool"]
        about["format"] = version
        for key in lacks:
            del about["network"][key]
        torch.save(state, f"models/format_{version}.pt")
    paths = [*Path().glob("models/*.pt"), *Path().glob("runs/*/model.pt")]
    return {str(path): uses.score(path) for path in sorted(paths)}


def record_schedulers():
    arguments = {
        "fair": ("fair", {}),
        "random": ("random", {"seed": 5}),
        "weighted_fair": ("weighted-fair:alpha=-1", {}),
        "sjf_capped": ("sjf-capped", {"c": 2, "p": 0.75}),
        "model": (HERE / "runs/plain/model.pt", {"seed": 6}),
        "greedy_model": (HERE / "runs/mixed/model.pt", {"greedy": True}),
    }
    expected = {}
    for name, (source, keywords) in arguments.items():
        scheduler = dagpool.load_scheduler(source, 6, **keywords)
        uses.schedule(scheduler, steps=7)
        store(f"scheduler_{name}", scheduler)
        expected[f"scheduler_{name}"] = uses.schedule(scheduler)
    return expected


def record_episodes():
    expected = {}
    for seed, (name, settings) in enumerate(EPISODES.items()):
        arguments = {"workload": "synthetic", "episodes": 3, "seed": seed, **settings}
        expected[name] = {"arguments": arguments, "results": uses.evaluate(HEURISTICS, **arguments)}
    return expected


def record_sweeps():
    """Only the user's own steps are run: a built-in step's results are tied to one build."""
    Path("sweep").mkdir()
    files = {"released_steps.py": STEPS, "own.yaml": OWN_SWEEP, "built_in.yaml": BUILT_IN_SWEEP}
    for name, text in files.items():
        Path("sweep", name).write_text(text)
    result = dagpool.sweep("sweep/own.yaml", output="sweep/out", workers=1, quiet=True)
    assert not result["failed_trials"]
    result["store"] = "sweep/out/store"
    workers = result["dispatch"]["workers"]  # named after their node
    result["dispatch"]["workers"] = {f"worker-{at}": own for at, own in enumerate(workers.values())}
    Path("sweep/out/trials.json").write_text(json.dumps(result, indent=1) + "\n")
    for unused in [Path("sweep/out/best-so-far.png"), *Path().glob("sweep/out/store/*/log.txt")]:
        unused.unlink()
    return {name: uses.list_tasks(f"sweep/{name}") for name in ("own.yaml", "built_in.yaml")}


def record_benchmark():
    command(
        *("bench", "--work", "simulate", "rollout", "env", "--envs", 4, "--threads", 1),
        *("--device", "cpu", "--repeats", 2, "--seconds", 0.01, "-o", "benchmark.json"),
        *("--weights", HERE / "runs/plain/model.pt"),
    )
    return uses.compare_benchmark(command, "benchmark.json")


def record_surface():
    os.chdir("scratch")
    described = {
        "python_api": surface.python_api(),
        "command_line": surface.command_line(command),
        "setting_defaults": surface.setting_defaults(),
        "file_defaults": surface.file_defaults(),
        "option_defaults": surface.option_defaults(),
    }
    os.chdir("..")
    return described


RECORDERS = {
    "workload": record_workload,
    "environments": record_environments,
    "spaces": record_spaces,
    "runs": record_runs,
    "models": record_models,
    "schedulers": record_schedulers,
    "episodes": record_episodes,
    "sweeps": record_sweeps,
    "benchmark": record_benchmark,
    "surface": record_surface,
}


def check_anonymous(folder):
    """NumPy's archives hold their text in UTF-32."""
    private = (folder.name, str(Path(dagpool.__file__).parent))
    for path in filter(Path.is_file, folder.rglob("*")):
        content = path.read_bytes()
        for text in private:
            if text.encode() in content or text.encode("utf-32-le") in content:
                sys.exit(f"{path.relative_to(folder)} holds {text}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a new folder, named after the release")
    target = parser.parse_args().folder.absolute()
    if target.exists():
        parser.error(f"{target} exists, and a release is recorded only once")

    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        for name in ("expected", "scratch"):
            Path(name).mkdir()
        # Ray keeps a token in the home folder.
        os.environ.update(HOME=f"{work}/scratch", COLUMNS="1000", PYTHONDONTWRITEBYTECODE="1")
        for name, recorder in RECORDERS.items():
            print(name, flush=True)
            text = yaml.safe_dump(
                json.loads(json.dumps(recorder())),  # which leaves YAML no aliases to make
                default_flow_style=None,
                sort_keys=False,
                width=100,
            )
            Path("expected", f"{name}.yaml").write_text(text)
        shutil.rmtree("scratch")
        check_anonymous(Path(work))
        shutil.copytree(work, target)
        target.chmod(0o755)


if __name__ == "__main__":
    main()
