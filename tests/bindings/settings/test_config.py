import codecs
import dataclasses
import re
import runpy
from pathlib import Path

import pytest

from dagpool._base import schema
from dagpool._settings.config import dump_settings, load_settings
from dagpool._settings.table import ROWS, Settings

ROOT = Path(__file__).parents[3]
CLEAN = "trainer:\n  trainer_cls: VPG\n  opt_kwargs:\n    lr: 0.0003\nenv:\n  num_executors: 10\n"


def load(content, *overrides):
    path = Path("run.yaml")
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_settings(path, overrides)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        CLEAN.lower(),
        "# A title\n---\n\n" + CLEAN.replace("\n", "  \n\n"),
        *(CLEAN.replace("0.0003", rate) for rate in ("3e-4", "3.e-4", ".0003", "'3E-4'")),
        *(CLEAN.replace("10", count) for count in ("010", "10.0", "1e1")),
        CLEAN + "agent:\n",
    ],
)
def test_a_file_as_people_write_it(content):
    expected = load(CLEAN)
    assert (expected.trainer.opt_kwargs.lr, expected.env.num_executors) == (3e-4, 10)
    assert load(content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "trainer:\n  num_epoch: 3",
            "no setting trainer.num_epoch: did you mean trainer.num_epochs",
        ),
        ("trainer:\n  lr: 3", "did you mean trainer.opt_kwargs.lr"),
        ("trainer:\n  num_executors: 3", "did you mean env.num_executors"),
        ("trainner: {}", "did you mean trainer"),
        ("trainer:\n  opt_cls: Adan", "trainer.opt_cls cannot be 'Adan': did you mean Adam"),
        ("trainer:\n  device: gpu", "did you mean cuda"),
        ("trainer:\n  clip_range: 0,2", "trainer.clip_range must be a number"),
        ("trainer:\n  seed: 1e999999999", "trainer.seed must be a whole number"),
        ("agent:\n  gnn_mlp_kwargs: {hid_dims: [8, 0]}", r"hid_dims\[1\] must be"),
        ("env:\n  beta: 1\n  beta: 2", "line 3: beta is given twice"),
        ("env:\n\tbeta: 1", "line 2: .*cannot start any token"),
        ("env:\n  beta:\xa01\n  warmup_delay: 2", "line 2 has a no-break space"),
        ("env: 3", "env must be a group"),
        ("# only a comment", "holds no settings"),
        ("# caf\xe9\nenv:".encode("latin-1"), "not UTF-8"),
        ("[" * 5000, "nested too deeply"),
        ("env: !!python/object/apply:os.mkdir [ran]", "env must be a group"),
    ],
)
def test_a_wrong_file_is_explained(content, message):
    with pytest.raises(ValueError, match=rf"^run\.yaml: .*{message}"):
        load(content)


def test_overrides_come_last_and_keep_text_as_text():
    settings = load(
        CLEAN,
        "env.num_executors=20",
        "trainer.target_kl=null",
        "trainer.artifacts_dir=no: #1",
        "agent.policy_mlp_kwargs.hid_dims=[8, 4]",
        f"trainer.seed={2**64 - 1}",
    )
    assert settings.env.num_executors == 20
    assert (settings.trainer.target_kl, settings.trainer.seed) == (None, 2**64 - 1)
    assert settings.trainer.artifacts_dir == "no: #1"
    assert settings.agent.policy_mlp_kwargs.hid_dims == (8, 4)
    with pytest.raises(ValueError, match=r"--set env\.beta: write it as"):
        load(CLEAN, "env.beta")


def test_a_new_choice_voids_the_old_ones_companions():
    settings = load_settings(
        None, ["trainer.reward_buff_cap=9", "agent.gnn_mlp_kwargs.act_cls=ELU"]
    )
    assert settings.trainer.beta_discount is None
    assert settings.agent.gnn_mlp_kwargs.act_kwargs.negative_slope is None
    with pytest.raises(ValueError, match="exactly one of"):
        load("trainer: {reward_buff_cap: 9, beta_discount: 0.1}").trainer.check()


EXAMPLES = sorted(path for path in ROOT.glob("config/*.yaml") if "\nsteps:" not in path.read_text())


@pytest.mark.parametrize("path", [None, *EXAMPLES])
def test_settings_survive_a_round_trip(path):
    settings = load_settings(path, ["trainer.opt_kwargs.betas=[0.5, 0.9]"])
    assert load(dump_settings(settings)) == settings


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs/configuration.md").read_text()
    keys = re.findall(r"(\w+):", dump_settings(Settings()))
    assert [key for key in keys if not re.search(rf"`([\w.]+\.)?{key}`", manual)] == []


@pytest.mark.parametrize("name", ["configuration", "features"])
def test_the_manuals_tables_are_current(name):
    page = (ROOT / f"docs/{name}.md").read_text()
    tool = runpy.run_path(str(ROOT / "tools/manual_tables.py"))
    assert page == tool["with_current_tables"](page), "run: python tools/manual_tables.py docs/*.md"


def test_every_setting_has_help_in_whole_sentences():
    assert [key for key, row in ROWS.items() if not re.fullmatch(r"[^ ]+ .+\.", row.help)] == []


@pytest.mark.parametrize(
    ("row", "given", "expected", "wrong"),
    [
        ({"kind": "integer", "default": 1.0, "low": 1.0, "high": 9.0}, "1e0", 1, "10"),
        ({"kind": "number", "default": 0, "low": 0, "high": 1}, ".5", 0.5, "nan"),
        ({"kind": "milliseconds", "default": 0, "low": 0, "high": 9}, 2.5, 3, -1),
        ({"kind": "boolean", "default": None, "optional": True}, "On", True, "maybe"),
        ({"kind": "choice", "default": "a", "choices": ["a", "b"]}, "B", "b", "c"),
    ],
)
def test_a_setting_can_be_declared_as_plain_data(row, given, expected, wrong):
    field = schema.setting_from({"name": "x", "help": "It is x.", **row})
    table = dataclasses.make_dataclass("Table", [("x", object, field)], frozen=True)()
    assert table.x == row["default"]
    assert repr(schema.update(table, {"x": given}).x) == repr(expected)
    with pytest.raises(ValueError, match=r"^x "):
        schema.update(table, {"x": wrong})
