"""Finds and calls what a step runs: `train`, `eval`, `import`, or a user's function."""

import importlib
import inspect
import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base.code_versions import code_of, find_module, own_build, own_folders
from dagpool._base.text import suggestion
from dagpool._sweep.built_in import BUILT_IN, FILE_PARAMS, Inputs, Params


@dataclass(frozen=True)
class Action:
    run: str
    code_version: str
    module_folders: list[Path]  # Imports look here first.
    code_folders: list[Path]  # The modules here count as the user's own.
    build: str | None = None  # The dagpool that the driver runs, if the step depends on that.

    @property
    def is_built_in(self) -> bool:
        return self.run in BUILT_IN

    @property
    def metrics(self) -> Sequence[str] | None:
        """The names of its results, or None if only running it can tell."""
        return BUILT_IN[self.run].metrics if self.is_built_in else None

    @property
    def _release(self) -> str | None:
        """Workers must match the driver in this part of the build. They may have built it apart."""
        return self.build and self.build.split()[0]

    def check(self, params: Params, sources: Sequence[str]) -> None:
        """Refuses wrong parameters. `sources` are what its inputs run."""
        if self.is_built_in:
            BUILT_IN[self.run].check(params, sources)

    def file_params(self, params: Params) -> Params:
        """Picks the parameters on which `files_read` depends."""
        return {key: params[key] for key in FILE_PARAMS if key in params and self.is_built_in}

    def files_read(self, params: Params) -> list[Path]:
        return BUILT_IN[self.run].files_read(params) if self.is_built_in else []

    def __call__(self, inputs: Inputs, params: Params, folder: Path, threads: int) -> Params:
        """Runs the action on a worker, which must have the driver's version of its code."""
        here = find_action(self.run, self.module_folders, self.code_folders)
        if (here.code_version, here._release) != (self.code_version, self._release):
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


def find_action(
    run: str, module_folders: list[Path], code_folders: list[Path] | None = None
) -> Action:
    """Finds what a step runs. A worker passes the driver's `code_folders`, to see the same code."""
    if run.lower() in BUILT_IN:
        return Action(run.lower(), "", [], [], own_build())
    if ":" not in run:
        hint = suggestion(run, [*BUILT_IN, "module:function"])
        raise ValueError(f"it cannot run {run}: {hint}")
    module, _, name = run.partition(":")
    module = module.removesuffix(".py")
    _prefer(module_folders, module, name)
    run = f"{module}:{name}"
    _function(run)
    file = getattr(sys.modules[module], "__file__", None) or ""
    code_folders = code_folders or [*module_folders, *own_folders()]
    code = code_of(name, Path(file), code_folders) if file.endswith(".py") else ""
    return Action(
        run, code, module_folders, code_folders, own_build() if "dagpool" in code else None
    )


def _prefer(folders: list[Path], module: str, name: str) -> None:
    """Makes imports find the user's module, not one of that name that an earlier sweep loaded."""
    sys.path[:] = dict.fromkeys([*map(str, folders), *sys.path])
    importlib.invalidate_caches()
    own, loaded = find_module(module, folders), sys.modules.get(module)
    if own and loaded and not (loaded.__file__ == str(own) and hasattr(loaded, name)):
        del sys.modules[module]


def _function(run: str) -> Callable[..., Any]:
    module, _, name = run.partition(":")
    try:
        function: Callable[..., Any] = getattr(importlib.import_module(module), name)
        inspect.signature(function).bind_partial({}, {})
    except Exception as error:  # Importing the user's module can raise anything.
        raise ValueError(f"{run} is no function of (inputs, params): {error!r}") from None
    return function
