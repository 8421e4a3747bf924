"""What a step can run: `train`, `eval`, `import`, or a user's function."""

import ast
import functools
import importlib
import importlib.metadata
import inspect
import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool import _core, _schema
from dagpool._sweep.built_in import BUILT_IN, Inputs, Params


@dataclass(frozen=True)
class Action:
    run: str
    code_version: str
    module_folders: list[Path]

    @property
    def is_built_in(self) -> bool:
        return self.run in BUILT_IN

    @property
    def metrics(self) -> Sequence[str] | None:
        """None if only running it can tell."""
        return BUILT_IN[self.run].metrics if self.is_built_in else None

    def check(self, params: Params, sources: Sequence[str]) -> None:
        """`sources` are what its inputs run."""
        if self.is_built_in:
            BUILT_IN[self.run].check(params, sources)

    def files_read(self, params: Params) -> list[Path]:
        return BUILT_IN[self.run].files_read(params) if self.is_built_in else []

    def __call__(self, inputs: Inputs, params: Params, folder: Path, threads: int) -> Params:
        """On a worker."""
        if find_action(self.run, self.module_folders).code_version != self.code_version:
            raise RuntimeError(f"this worker has another version of {self.run} than the driver")
        if self.is_built_in:
            return BUILT_IN[self.run].run(inputs, params, folder, threads)

        function = _function(self.run)
        wanted = inspect.signature(function).parameters
        extras = {"folder": folder, "threads": threads}
        result = function(inputs, params, **{key: extras[key] for key in extras if key in wanted})
        if isinstance(result, numbers.Real):
            return {"value": result}
        if result is not None and not isinstance(result, Mapping):
            raise TypeError(
                f"{self.run} must return a dict or a number, not {type(result).__name__}"
            )
        return result or {}


def find_action(run: str, module_folders: list[Path]) -> Action:
    if run.lower() in BUILT_IN:
        return Action(run.lower(), f"{importlib.metadata.version('dagpool')} {_core.COMMIT}", [])
    if ":" not in run:
        hint = _schema.suggestion(run, [*BUILT_IN, "module:function"])
        raise ValueError(f"it cannot run {run}: {hint}")
    sys.path[:0] = [str(folder) for folder in module_folders if str(folder) not in sys.path]
    importlib.invalidate_caches()
    return Action(run, _source_of(run), module_folders)


def _function(run: str) -> Callable[..., Any]:
    module, _, name = run.partition(":")
    try:
        function: Callable[..., Any] = getattr(
            importlib.import_module(module.removesuffix(".py")), name
        )
        inspect.signature(function).bind_partial({}, {})
    except Exception as error:  # importing the user's module can raise anything
        raise ValueError(f"{run} is no function of (inputs, params): {error!r}") from None
    return function


def _source_of(run: str) -> str:
    """The function's code with all of its module that it uses, but no comments or layout."""
    function = inspect.unwrap(_function(run))
    if not inspect.isfunction(function):
        raise ValueError(f"{run} must be a plain function")
    source = Path(inspect.getfile(function)).read_bytes()
    return _used_by(function.__qualname__.partition(".")[0], source)


@functools.lru_cache(maxsize=256)
def _used_by(function: str, source: bytes) -> str:
    statements = ast.parse(source).body
    names, used = {function}, set[int]()
    while more := {
        index
        for index, statement in enumerate(statements)
        if index not in used and _changed_by(statement) & names
    }:
        used |= more
        names.update(*(_names_in(statements[index]) for index in more))
    return "\n".join(ast.unparse(statements[index]) for index in sorted(used)) or repr(source)


def _names_in(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _changed_by(node: ast.AST) -> set[str]:
    """The names of a module that a statement binds, or may change in place."""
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
