"""Decides what counts as a change to a step's code."""

import ast
import functools
import hashlib
import importlib.metadata
from collections.abc import Iterable, Iterator
from pathlib import Path

from dagpool import _core


@functools.cache
def own_version() -> str:
    """Returns the release, and then a hash of the engine and the Python around it."""
    files = [*Path(_core.__file__).parent.glob("*.so"), *Path(__file__).parents[1].rglob("*.py")]
    hashes = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files)
    return f"{importlib.metadata.version('dagpool')} {hashlib.sha256(b''.join(hashes)).hexdigest()}"


def find_module(name: str, folders: Iterable[Path]) -> Path | None:
    """Finds a module's file, if it is the user's own: in one of the folders, not installed."""
    for folder in folders:
        base = folder.joinpath(*name.split("."))
        for path in (base / "__init__.py", base.parent / f"{base.name}.py"):
            if path.is_file():
                return path
    return None


def code_of(name: str, file: Path, folders: list[Path]) -> str:
    """Returns a definition with all that it uses of its module and of the user's other modules.

    Comments and layout do not count, nor do other steps in the same file.
    """
    texts: list[str] = []
    wanted = [(file, name)]
    for path, definition in wanted:  # The list grows during the loop.
        statements = _used_by(definition, path.read_bytes())
        texts += map(ast.unparse, statements)
        for statement in statements:
            wanted += [each for each in _imported(statement, path, folders) if each not in wanted]
    return "\n".join(texts)


def _imported(statement: ast.stmt, file: Path, folders: list[Path]) -> Iterator[tuple[Path, str]]:
    """Yields the user's files that a statement imports, with each name taken; `*` means all."""
    for node in ast.walk(statement):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        package, places = "", folders
        if isinstance(node, ast.ImportFrom):
            package = node.module or ""
            places = list(file.parents)[node.level - 1 : node.level] if node.level else folders
        for alias in node.names:
            if module := find_module(f"{package}.{alias.name}".lstrip("."), places):
                yield module, "*"
            elif package and (module := find_module(package, places)):
                yield module, alias.name


@functools.lru_cache(maxsize=256)
def _used_by(name: str, source: bytes) -> list[ast.stmt]:
    statements = ast.parse(source).body
    names, used = {name, "*"}, set[int]()
    while more := {
        index
        for index, statement in enumerate(statements)
        if index not in used and (name == "*" or _changed_by(statement) & names)
    }:
        used |= more
        names.update(*(_names_in(statements[index]) for index in more))
    return [statements[index] for index in sorted(used)]


def _names_in(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _changed_by(node: ast.AST) -> set[str]:
    """Returns the names of a module that a statement binds, or may change in place."""
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.alias():
            return {node.asname or node.name.partition(".")[0]}
        case (
            ast.Name(ctx=ast.Store())
            | ast.Subscript(ctx=ast.Store())
            | ast.Attribute(ctx=ast.Store())
        ):
            return _names_in(node)
        case ast.Expr(ast.Call(ast.Attribute(owner))):
            return _names_in(owner)
        case ast.If(ast.Compare(ast.Name("__name__"))):
            return set()
    return set().union(*map(_changed_by, ast.iter_child_nodes(node)))
