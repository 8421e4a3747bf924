"""What was stored with a release, or written against one, still does what it did then.

Each folder here is one release, as record.py left it. If a test fails, mend the code, not the
folder.
"""

import csv
import functools
import json
import pickle
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import dagpool
from released import surface, uses

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/expected"))
assert RELEASES

# A network's sums are rounded differently by other kernels and instruction sets.
NETWORK = {"rel": 2e-5, "abs": 2e-6}
# Means over exact results, whose order of summation is NumPy's choice.
STATISTICS = {"rel": 1e-12, "abs": 0}


_HOW_TO_LEARN = (
    r"/trainer.(entropy_coeff|final_\w+_share|opt_cls|opt_kwargs.lr) "
    r"|/agent.(architecture|policy_mlp_kwargs.hid_dims)"
)
# Results that a release got wrong, by case. It counted a scheduler's jobs up to the end of the step
# that passed a time limit or a fixed duration. test_fair_comparisons.py has the right values.
CORRECTED = {
    ("44befe9", "time_limit"): r"/[^/]+/(mean_job_duration_s|utilisation|episodes) was",
    ("44befe9", "mixed"): r"/metrics/\w*validation\w*/|/states/\d+/(avg_num_jobs|completed_job)",
    # CHANGELOG.md has these changes, and test_defaults.py the new values.
    ("44befe9", "python_api"): r"/modules/dagpool/load_scheduler/parameters/num_executors was",
    ("44befe9", "setting_defaults"): _HOW_TO_LEARN,
    ("44befe9", "file_defaults"): _HOW_TO_LEARN
    + r"|/trainer.(num_batches|num_epochs|target_kl)|/env.job_arrival_cap|.*negative_slope",
}


def recorded(release, topic):
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load((release / "expected" / f"{topic}.yaml").read_text(), loader)


def each_release(topic):
    cases = [pytest.param(own, recorded(own, topic), id=own.name) for own in RELEASES]
    return pytest.mark.parametrize(("release", "then"), cases)


def each_case(topic):
    cases = [
        pytest.param(release, name, then, id=f"{release.name}-{name}")
        for release in RELEASES
        for name, then in recorded(release, topic).items()
    ]
    return pytest.mark.parametrize(("release", "name", "then"), cases)


def differences(now, then, tolerance=None, where=""):
    """A dict may have gained keys. All else must be as it was, and floats within the tolerance."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key in now:
                yield from differences(now[key], value, tolerance, f"{where}/{key}")
            else:
                yield f"{where}/{key} is gone"
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for at, pair in enumerate(zip(now, then, strict=True)):
            yield from differences(*pair, tolerance, f"{where}/{at}")
    elif now != (pytest.approx(then, **tolerance) if tolerance and type(then) is float else then):
        yield f"{where} was {then!r}, and is {now!r}"


def assert_kept(now, then, tolerance=None, case=None):
    found = list(differences(now, then, tolerance))
    if case in CORRECTED:
        found = [line for line in found if not re.match(CORRECTED[case], line)]
    assert not found, "\n".join(found)


def unpickle(release, name):
    return pickle.loads((release / "pickles" / f"{name}.pickle").read_bytes())


def test_only_additions_pass_for_unchanged():
    then = {"a": {"b": 1.0}, "c": ["x"]}
    assert_kept({"a": {"b": 1.000001, "new": 2}, "c": ["x"]}, then, NETWORK)
    assert list(differences({"a": {}, "c": ["x", "y"]}, then)) == [
        "/a/b is gone",
        "/c was ['x'], and is ['x', 'y']",
    ]
    assert list(differences({**then, "a": {"b": 1.000001}}, then))
    assert list(differences({**then, "a": {"b": 1.001}}, then, NETWORK))


@each_case("environments")
def test_a_pickled_environment_goes_on_as_it_did(release, name, then):
    shutil.copy(release / "workload.json", ".")
    assert_kept(uses.play_on(*unpickle(release, name)), then)


@each_case("environments")
def test_the_same_arguments_and_seed_give_the_same_steps(release, name, then, monkeypatch):
    if name == "env_cfg":  # It now plays TPC-H, and this is the upgrade step of CHANGELOG.md.
        monkeypatch.setattr(dagpool, "Env", functools.partial(dagpool.Env, "synthetic"))
    assert_kept(uses.play_on(*uses.in_mid_episode(name)), then)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_a_pickled_environment_draws_its_past(release):
    """Pixels change with Matplotlib, so the picture to match is drawn now, from a replay."""
    stored, _ = unpickle(release, "env_rendered")
    replayed, _ = uses.in_mid_episode("env_rendered")
    assert np.array_equal(stored.render(), replayed.render())


@each_case("spaces")
def test_a_pickled_space_has_its_shapes(release, name, then):
    assert uses.describe_space(unpickle(release, name)) == then


@each_case("schedulers")
def test_a_pickled_scheduler_goes_on_as_it_did(release, name, then):
    assert_kept(uses.schedule(unpickle(release, name)), then, NETWORK)


@each_release("workload")
def test_a_workload_opens_whole(release, then, dagpool_command):
    path = release / "workload.json"
    for workload in (dagpool.Workload.load(path), unpickle(release, "workload")):
        assert workload.to_dict() == then["content"]
        assert_kept(uses.try_workload(workload), then["played"], STATISTICS)
    assert_kept(dagpool_command.json("workload", "show", path), then["shown"], STATISTICS)


@each_case("models")
def test_a_model_scores_as_it_did(release, name, then):
    assert_kept(uses.score(release / name), then, NETWORK)


@each_case("runs")
def test_a_run_resumes_as_it_did(release, name, then, dagpool_command):
    moved = shutil.copytree(release / "runs" / name, Path("moved"))
    assert_kept(
        uses.resume(dagpool_command.ok, moved), then["resumed"], NETWORK, (release.name, name)
    )


@each_case("runs")
def test_a_runs_configuration_trains_the_same_run(release, name, then, dagpool_command):
    run = release / "runs" / name
    workload = [f"--workload={path}" for path in run.glob("run-workload.json")]
    dagpool_command.ok(
        *("train", "-f", run / "config.yaml", *workload, "--threads", 1),
        *("--set", "trainer.artifacts_dir=again"),
    )
    assert_kept(uses.read_run(Path("again")), then["stored"], NETWORK, (release.name, name))


@each_case("episodes")
def test_the_heuristics_play_the_same_episodes(release, name, then):
    shutil.copy(release / "workload.json", ".")
    now = uses.evaluate(list(then["results"]), **then["arguments"])
    assert_kept(now, then["results"], STATISTICS, (release.name, name))


@each_release("sweeps")
def test_a_sweep_finds_its_stored_results(release, then, monkeypatch):
    def table(folder):
        with (folder / "out/trials.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    monkeypatch.setattr(sys, "path", sys.path.copy())
    shutil.copytree(release / "sweep", "sweep")
    # This comes first because a task that is not found would start Ray.
    assert_kept({name: uses.list_tasks(f"sweep/{name}") for name in then}, then)

    before = json.loads((release / "sweep/out/trials.json").read_text())
    result = dagpool.sweep("sweep/own.yaml", output="sweep/out", quiet=True)
    assert result["tasks"]["stored"] == before["tasks"]["computed"]
    assert result.keys() >= before.keys()
    assert_kept(result, {key: before[key] for key in ("objective", "best", "trials")})
    assert_kept(table(Path("sweep")), table(release / "sweep"))
    assert not Path("sweep/out/earlier").exists(), "trials.json was taken for another sweep's"


@each_release("benchmark")
def test_a_benchmark_can_be_compared(release, then, dagpool_command):
    assert_kept(uses.compare_benchmark(dagpool_command.ok, release / "benchmark.json"), then)


@each_case("surface")
def test_nothing_public_is_removed_or_changed(release, name, then, dagpool_command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    arguments = [dagpool_command.ok] if name == "command_line" else []
    assert_kept(getattr(surface, name)(*arguments), then, STATISTICS, (release.name, name))
