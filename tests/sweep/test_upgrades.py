"""A store outlives the dagpool that filled it."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dagpool
from dagpool._sweep import actions, built_in
from support.sweeps import TRAIN, as_file, one_step, sweep

pytestmark = pytest.mark.usefixtures("in_process")

EVAL = one_step("eval", {"scheduler": "fifo", "episodes": 2, "env": TRAIN["env"]})

LIST_TASKS = """
import json, sys
# An editable install finds its own files first, whatever the path says.
sys.meta_path[:] = [each for each in sys.meta_path if "editable" not in type(each).__module__]
import dagpool
from dagpool._settings.env import EnvSettings
assert EnvSettings().novelty == 7
print(json.dumps(dagpool.sweep("my.yaml", dry_run=True, quiet=True)["tasks"]))
"""


@pytest.mark.slow
def test_a_release_that_adds_a_setting_finds_the_stored_results():
    steps = {"train": {"params": TRAIN}, "eval": {"inputs": "train", "params": {"episodes": 2}}}
    file = as_file({"steps": steps, "objective": {"step": "eval"}})
    sweep(file)

    for folder in (Path(dagpool.__file__).parent, Path(dagpool._core.__file__).parent):
        shutil.copytree(folder, "later/dagpool", dirs_exist_ok=True)
    env, head = Path("later/dagpool/_settings/env.py"), "class EnvSettings(ClusterSettings):\n"
    added = "    novelty: int = setting(7, text)\n"
    env.write_text(env.read_text().replace(head, head + added))
    later = subprocess.run(
        [sys.executable, "-c", LIST_TASKS],
        env={**os.environ, "PYTHONPATH": "later"},
        capture_output=True,
        text=True,
    )
    assert later.returncode == 0, later.stderr
    assert [task["stored"] for task in json.loads(later.stdout)] == [True, True]
    assert "2 stored result(s) come from another build" in later.stderr


def test_results_of_another_build_are_used_with_a_note(monkeypatch, capsys):
    first, _ = sweep(EVAL)
    sweep(EVAL)
    assert "another build" not in capsys.readouterr().err
    monkeypatch.setattr(actions, "own_build", lambda: "99.0 abc")
    again, _ = sweep(EVAL)
    assert (again["tasks"]["computed"], again["best"]) == (0, first["best"])
    assert "1 stored result(s) come from another build" in capsys.readouterr().err


def test_a_new_revision_of_a_step_computes_it_again(monkeypatch):
    sweep(EVAL)
    step = built_in.BUILT_IN["eval"]
    later = dataclasses.replace(step, revision=step.revision + 1)
    monkeypatch.setitem(built_in.BUILT_IN, "eval", later)
    assert sweep(EVAL)[0]["tasks"]["computed"] == 1


@pytest.mark.parametrize(("workers_build", "failed"), [("1.0 b", 0), ("2.0 a", 1)])
def test_a_worker_needs_the_drivers_release_but_not_its_build(workers_build, failed, monkeypatch):
    builds = iter(["1.0 a"])  # The driver asks first.
    monkeypatch.setattr(actions, "own_build", lambda: next(builds, workers_build))
    assert sweep(EVAL)[0]["failed_trials"] == failed


def test_a_result_of_a_later_format_is_named_and_kept(dagpool_command):
    sweep(EVAL)
    [path] = Path("sweeps/store").glob("*/result.json")
    path.write_text('{"format": 2}')
    error = dagpool_command.error("sweep", as_file(EVAL))
    assert f"{path} has format 2, which needs a newer dagpool" in error
    assert path.read_text() == '{"format": 2}'
