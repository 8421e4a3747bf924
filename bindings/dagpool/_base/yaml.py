"""Reads YAML without its guesses, and with errors that name the line."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from dagpool._base import parsers

MAX_FILE_BYTES = 1 << 20
# An alias is shared and costs nothing, but a merge copies, so a small file could fill the memory.
_MAX_MERGED = 100_000

_WHOLE = re.compile(r"[-+]?[0-9]{1,100}")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


def _error_at(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, for the settings to parse, and refuses a key given twice."""

    _num_merged = 0

    def key_of(self, text: str) -> str:
        return text.lower()

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        own: dict[Hashable, Any] = {}
        merged = None
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise _error_at(key_node, "a key must be a name")
            key = self.key_of(key_node.value)
            is_merge = key == "<<" and not key_node.style  # In quotes, it is an ordinary key.
            if merged is not None if is_merge else key in own:
                raise _error_at(key_node, f"{key} is given twice")
            value = self.construct_object(value_node, deep=True)
            if is_merge:
                merged = self._merge(value, key_node)
            else:
                own[key] = value
        return (merged or {}) | own

    def _merge(self, value: object, where: yaml.Node) -> dict[Hashable, Any]:
        """Joins the groups that `<<` names. Of several, the first one that has a key wins."""
        merged: dict[Hashable, Any] = {}
        for group in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(group, dict):
                raise _error_at(where, "<< takes a group such as *name, or a list of groups")
            self._num_merged += len(group) or 1
            if self._num_merged > _MAX_MERGED:
                raise _error_at(where, f"<< merges more than {_MAX_MERGED:,} keys in all")
            merged |= group
        return merged


class _TypedLoader(_TextLoader):
    """Types the values that no setting parses: `3e-4` is a number, but `no` and `1:30` are text."""

    def key_of(self, text: str) -> str:
        return text

    def construct_scalar(self, node: Any) -> Any:
        text: str = node.value
        return text if node.style else _typed_text(text)  # One with a style was in quotes.


def _typed_text(text: str) -> Any:
    if _NUMBER.fullmatch(text):
        return int(text) if _WHOLE.fullmatch(text) else float(text)
    return _WORDS.get(text.lower(), text)


def parse_yaml(source: str | bytes, *, typed: bool = False) -> Any:
    try:
        return yaml.load(source, _TypedLoader if typed else _TextLoader)
    except yaml.MarkedYAMLError as error:
        if (mark := error.problem_mark) is None:
            raise ValueError(error.problem) from None
        # A no-break space, pasted from a web page, looks right and fails on a later line.
        read = (mark.buffer or "")[: (mark.pointer or 0) + 1]
        before, found, _ = read.partition("\N{NO-BREAK SPACE}")
        hint = f"; line {len((before + '.').splitlines())} has a no-break space" if found else ""
        raise ValueError(f"line {mark.line + 1}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"not UTF-8 text at byte {error.position}: {error.reason}") from None
    except RecursionError:
        raise ValueError("nested too deeply") from None


def read_yaml(path: Path, *, typed: bool = False) -> Any:
    """Reads a YAML file. Unless `typed`, its keys come in lower case and its values as text."""
    with path.open("rb") as file:
        source = file.read(MAX_FILE_BYTES + 1)
    if len(source) > MAX_FILE_BYTES:
        raise ValueError("larger than 1 MiB, which no configuration is")
    values = parse_yaml(source, typed=typed)
    if parsers.is_nothing(values):
        raise ValueError("holds no settings")
    return values


def with_types(value: Any) -> Any:
    """Turns text that spells a number, a truth value or null into that, at any depth."""
    if isinstance(value, list):
        return [with_types(each) for each in value]
    if isinstance(value, dict):
        return {key: with_types(each) for key, each in value.items()}
    return _typed_text(value) if isinstance(value, str) else value
