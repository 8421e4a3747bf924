"""The settings that may hold a user's code. A run's files record its name, but never import it."""

import re
from pathlib import Path

from dagpool import _core
from dagpool._base.code import is_code_name
from dagpool._base.schema import Given, values_of
from dagpool._settings.table import Settings

CODE_KEYS = (
    "agent.agent_cls",
    "agent.feature_function",
    "env.cost_function",
    "trainer.loss",
    "trainer.teacher",
)
SEARCH = "search"
# Users give the wrapper `weight` to a model, as a parameter.
WRAPPERS = [SEARCH, *(name for name in _core.WRAPPERS if name != "weight")]
_WRAPPED = re.compile(rf"({'|'.join(WRAPPERS)})(?::(\s*\w+\s*=[^:]*))?(?::(.*))?", re.IGNORECASE)


def split_wrapper(name: str) -> tuple[str, str, str]:
    """Splits `cap:share=0.3:fair` into any wrapper, its parameters and the scheduler inside."""
    found = _WRAPPED.fullmatch(name)
    if not found or Path(name).exists():
        return "", "", name
    return found[1].lower(), found[2] or "", found[3] or ""


def innermost(name: str) -> str:
    """Returns the scheduler inside all wrappers."""
    wrapper, _, inside = split_wrapper(name)
    return innermost(inside) if wrapper else name


def code_in_scheduler(name: str) -> str | None:
    """Returns the `module:Name` in a scheduler's name, which may go on with `@FILE`."""
    own = innermost(name).partition("@")[0]
    module, _, ending = own.rpartition(":")
    is_heuristic = module.lower().replace("_", "-") in _core.HEURISTICS
    if not is_code_name(own) or is_heuristic or ending.lower() == "greedy" or "=" in ending:
        return None
    return None if Path(name).is_file() or Path(name, "model.pt").is_file() else own


def code_in(settings: Settings | Given) -> Given:
    """Returns the values that are code or name some."""
    values = values_of(settings) if isinstance(settings, Settings) else settings
    return {
        key: value
        for key in CODE_KEYS
        if (value := values.get(key)) is not None
        and (not isinstance(value, str) or code_in_scheduler(value))
    }
