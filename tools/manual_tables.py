"""Writes the tables of the manual that follow from those of the settings and of the features.

Run `python tools/manual_tables.py docs/*.md` after changing either. Each table
stands between `<!-- table NAME -->` and `<!-- end -->`, and the rest of the page is left alone.
"""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from dagpool import _core
from dagpool._base import schema
from dagpool._base.parsers import Kind
from dagpool._base.schema import Row
from dagpool._settings import defaults
from dagpool._settings.agent import MlpSettings
from dagpool._settings.table import DEFAULTS, ROWS
from dagpool._settings.trainer import MixEntry

_MLPS = ("gnn_mlp_kwargs", "policy_mlp_kwargs")


def _markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def _default_text(key: str, value: object) -> str:
    """Writes a setting's default for a reader, as it would stand in a file."""
    name, usual = key.removeprefix("trainer."), defaults.ITERATION
    if value is None and name in usual["CPU"]:
        return ", ".join(f"{sizes[name]} on a {device}" for device, sizes in usual.items())
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)


def _default(key: str) -> str:
    return _default_text(key, DEFAULTS[key])


def _described(row: Row) -> list[str]:
    assert isinstance(row.parser, Kind)
    rival = f" It excludes `{row.instead_of}`: whichever you set last is used."
    return [
        row.parser.accepts + ", or null" * row.parser.is_optional,
        row.help + rival * bool(row.instead_of),
    ]


def _section(prefix: str, without: tuple[str, ...] = ()) -> str:
    rows = [
        [f"`{name}`", _default(key), "yes" if row.may_change_on_resume else "no", *_described(row)]
        for key, row in ROWS.items()
        if (name := key.removeprefix(f"{prefix}.")) != key and not name.startswith(without)
    ]
    return _markdown(["key", "default", "may change on resume", "values", "meaning"], rows)


def _features() -> str:
    """Lists each feature once, with its column in each architecture that reads it."""
    sets = {name: _core.feature_table(own) for name, own in _core.Variant.__members__.items()}
    sets["waits"] = list(_core.SIGNAL_FEATURES)
    levels = ["cluster", "job", "stage", "pair", "count"]
    listed = dict.fromkeys(row for rows in (*sets.values(), _core.COUNT_FEATURES) for row in rows)
    for name in ("flat", "classes", "dispatch"):
        sets[name] += _core.COUNT_FEATURES
    rows = []
    for row in sorted(listed, key=lambda row: levels.index(row[1])):
        name, level, formula = row
        formula = re.sub(r"(?<=\d)F\b", "", formula).replace("0x1p20", "2^20").replace("->", ".")
        formula = formula.replace("lesser(", "min(").replace("greater(", "max(")
        places = [
            "" if row not in own else "yes" if level == "count" else str(own.index(row))
            for own in sets.values()
        ]
        rows.append([f"`{name}`", level, f"`{formula}`", *places])
    return _markdown(["feature", "level", "formula", *sets], rows)


def _tables() -> dict[str, str]:
    mlp = [
        [f"`{key}`", *(_default(f"agent.{block}.{key}") for block in _MLPS), *_described(row)]
        for key, row in schema.rows_of(MlpSettings()).items()
    ]
    scenario = [
        [f"`{key}`", *_described(row)]
        for key, row in schema.rows_of(MixEntry()).items()
        if f"env.{key}" not in ROWS
    ]
    theirs = [
        [f"`{key}`", _default(key), _default_text(key, value)]
        for key, value in defaults.SPARK_SCHED_SIM.items()
    ]
    theirs += (
        [f"`{key}`", _default(key), f"null, if the file gives `{by}`"]
        for key, by in defaults.SPARK_SCHED_SIM_CLEARS.items()
    )
    return {
        "defaults": _markdown(["key", "`dagpool`", "`spark-sched-sim`"], theirs),
        "features": _features(),
        "env": _section("env"),
        "trainer": _section("trainer", without=("opt_kwargs",)),
        "optimiser": _section("trainer.opt_kwargs"),
        "scenario": _markdown(["key", "values", "meaning"], scenario),
        "agent": _section("agent", without=_MLPS),
        "mlp": _markdown(["key", *(f"default in `{b}`" for b in _MLPS), "values", "meaning"], mlp),
    }


def with_current_tables(page: str) -> str:
    tables = _tables()
    pattern = r"(?s)(<!-- table (\w+) -->\n).*?(<!-- end -->)"
    return re.sub(pattern, lambda found: f"{found[1]}\n{tables[found[2]]}\n{found[3]}", page)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(with_current_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
