"""mypy trusts the extensions' stubs, so this holds their names to the compiled ones."""

import ast
from pathlib import Path

import pytest

import dagpool
from dagpool import _core
from dagpool import _trainer as native


def declared(body):
    """Maps each public name in a stub's block to its node."""
    names = {}
    for node in body:
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        names[getattr(node, "name", None) or getattr(target, "id", "_")] = node
    return {name: node for name, node in names.items() if not name.startswith("_")}


def public(thing):
    return {name for name in vars(thing) if not name.startswith("_")}


@pytest.mark.parametrize("extension", [_core, native], ids=lambda module: module.__name__)
def test_a_stub_has_the_names_of_its_extension(extension):
    stub = Path(dagpool.__file__).parent / f"{extension.__name__.rpartition('.')[2]}.pyi"
    names = declared(ast.parse(stub.read_text()).body)
    assert names.keys() == public(extension)
    for name, node in names.items():
        if isinstance(node, ast.ClassDef):
            cls = getattr(extension, name)
            assert declared(node.body).keys() == set(getattr(cls, "__members__", public(cls))), name
