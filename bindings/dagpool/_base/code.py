"""Finds the classes and functions that a user names. Only a user's own words may come here."""

import importlib
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dagpool._base.parsers import Kind

# A setting holds the object itself, or its name: `module:Name` or `path/to/file.py:Name`.
Code = str | Callable[..., Any]

_NAME = re.compile(r"(?:(?P<file>[^@]+\.py)|(?P<module>\w[\w.]*)):(?P<name>(?!\d)[\w<][\w.<>]*)")


class UserCodeError(Exception):
    """A user's code failed, with the exception that is being handled."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.trace = traceback.format_exc()  # Unlike a cause, text reaches another process.


def is_code_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def _parse(value: Any, _key: str) -> Code | None:
    is_code = is_code_name(value) if isinstance(value, str) else callable(value)
    return value if is_code else None


code: Kind[Code] = Kind("module:Name or file.py:Name", _parse)


def name_of(given: object) -> str:
    """Returns the name that files record. An object goes by its class."""
    if isinstance(given, str):
        return given
    named: Any = given if hasattr(given, "__qualname__") else type(given)
    return f"{named.__module__}:{named.__qualname__}"


def beside(name: str, folder: Path) -> str:
    """Makes a name point into the folder, if its file is there."""
    if not (match := _NAME.fullmatch(name)):
        return name
    file = folder / (match["file"] or f"{match['module']}.py")
    return f"{file.absolute()}:{match['name']}" if file.is_file() else name


def module_of(name: str) -> str:
    """Returns the name's module, having made its folder one that imports search."""
    match = _NAME.fullmatch(name)
    assert match
    file = Path(match["file"] or match["module"]).expanduser()
    folder = str(file.absolute().parent)  # For a module it is the working one, as with `python -m`.
    if folder not in sys.path:
        sys.path.insert(0, folder)
    return file.stem if match["file"] else match["module"]


def find_code(given: Code) -> Any:
    if not isinstance(given, str):
        return given
    place, _, name = given.rpartition(":")
    module_name = module_of(given)
    try:
        found: Any = importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(
            f"{error.name}."
        ):
            raise ValueError(f"there is no module {place}") from None
        raise UserCodeError(f"importing {module_name} failed") from error
    file = Path(place).expanduser()
    if "/" in place and Path(found.__file__ or "").resolve() != file.resolve():
        raise ValueError(f"{place} is missing, or {found.__file__} has taken its name")
    for part in name.split("."):
        if not hasattr(found, part):
            raise ValueError(f"the module {place} has no {name}")
        found = getattr(found, part)
    return found


def call(what: str, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Calls a user's function, so that an error in it shows its traceback."""
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        raise UserCodeError(f"{what} failed: {type(error).__name__}: {error}") from error
