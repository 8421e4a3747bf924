"""A file chooses whose defaults it takes, and one that does not choose is told what it took."""

from pathlib import Path

import pytest
import yaml

import dagpool
from dagpool._settings.config import Config, load_settings, with_overrides
from dagpool._settings.resolve import TrainRequest
from dagpool._settings.table import Settings
from support.training import TINY

CONFIG = Path(__file__).parents[2] / "config"
SILENT = "env: {mean_time_limit: 1e6}\nagent: {gnn_mlp_kwargs: {act_cls: LeakyReLU}}\n"
NOTE = "does not choose its defaults"


def as_file(content):
    Path("run.yaml").write_text(content)
    return Path("run.yaml")


def noted(content, *overrides):
    request = TrainRequest(as_file(content), None, lambda base: with_overrides(base, overrides))
    return (request.defaults_note() or "").splitlines()[1:-1]


def test_the_key_chooses_the_defaults():
    ours = load_settings(None, ["env.mean_time_limit=1e6"])
    theirs = load_settings(as_file(SILENT))
    assert theirs != ours
    assert load_settings(as_file("Defaults: DagPool\n" + SILENT)) == ours
    assert load_settings(as_file(SILENT + "defaults: spark-sched-sim")) == theirs
    assert load_settings(as_file("defaults: dagpool")) == Settings()

    content = yaml.safe_load(SILENT)
    assert Config.read(content).apply(Settings()) == ours
    assert Config.read({**content, "defaults": "spark-sched-sim"}).apply(Settings()) == theirs


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("defaults: spark_sched_sim", "did you mean spark-sched-sim"),
        ("defaults: [dagpool]", "defaults must be one of dagpool, spark-sched-sim"),
        ("default: dagpool", "did you mean defaults"),
    ],
)
def test_a_wrong_choice_is_explained(content, message):
    with pytest.raises(ValueError, match=rf"^run\.yaml: .*{message}"):
        load_settings(as_file(content))


def test_the_note_lists_what_differs_and_matters():
    assert noted(SILENT) == [
        "  trainer.entropy_coeff: 0 (dagpool's default is 0.01)",
        "  trainer.num_epochs: 10 (dagpool's default is 1)",
        "  trainer.num_batches: 3 (dagpool's default is 64 on a CPU, 256 on a GPU)",
        "  trainer.target_kl: 0.01 (dagpool's default is 0.03)",
        "  agent.gnn_mlp_kwargs.act_kwargs.negative_slope: null (dagpool's default is 0.2)",
        "  env.job_arrival_cap: null (dagpool's default is 200)",
    ]
    given = "trainer: {entropy_coeff: 0, num_batches: null, target_kl: null}"
    assert noted(given) == ["  trainer.num_epochs: 10 (dagpool's default is 1)"]
    assert noted(given, "trainer.num_epochs=10") == []
    assert noted("trainer: {trainer_cls: VPG, entropy_coeff: 0}") == []
    assert noted(SILENT + "defaults: spark-sched-sim") == []


def test_the_examples_choose_dagpools_defaults():
    examples = [path for path in CONFIG.glob("*.yaml") if path.stem != "sweep"]
    assert {Config.read(path).defaults for path in examples} == {"dagpool"}


def test_the_command_notes_them_when_a_run_starts(dagpool_command):
    start = (*TINY, "-f", as_file("trainer: {seed: 1}"), "--resume", "run")
    status, out, err = dagpool_command.run(*start)
    assert (status, out.count(NOTE), err.count(NOTE)) == (0, 0, 1)
    assert "`defaults: dagpool`" in err
    assert dagpool_command.run(*start)[::2] == (0, "")

    again = TrainRequest(Path("run/config.yaml"))
    assert (again.defaults_note(), again.new_settings.trainer.num_epochs) == (None, 10)


def test_the_function_notes_them_for_a_file_only(capsys):
    trainer = {"device": "cpu", "num_iterations": 1, "num_validation_episodes": 1}
    content = {"trainer": trainer, "env": {"job_arrival_cap": 1, "num_executors": 2}}
    dagpool.train(as_file(yaml.safe_dump(content)), threads=1, quiet=True)
    assert capsys.readouterr().err.count(NOTE) == 1
    for _start_and_resume in range(2):
        dagpool.train({"defaults": "dagpool", **content}, threads=1, quiet=True, resume="run")
    assert NOTE not in capsys.readouterr().err


def test_a_sweep_notes_them_once(capsys):
    params = {"file": as_file("env: {num_executors: 5}"), "trainer.seed": [1, 2, 3]}
    workflow = {"steps": {"train": {"params": params}}, "objective": {"step": "train"}}
    dagpool.sweep(workflow, dry_run=True)
    assert capsys.readouterr().err.count(NOTE) == 1
    as_file("defaults: dagpool")
    dagpool.sweep(workflow, dry_run=True)
    assert capsys.readouterr().err == ""
