"""Reads YAML without its guesses, and with errors that name the line."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from dagpool._base import parsers

MAX_FILE_BYTES = 1 << 20

_WHOLE = re.compile(r"[-+]?[0-9]{1,100}")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, for the settings to parse, and refuses a key given twice."""

    def key_of(self, text: str) -> str:
        return text.lower()

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping: dict[Hashable, Any] = {}
        for key_node, value_node in node.value:
            key = self.key_of(key_node.value) if isinstance(key_node, yaml.ScalarNode) else None
            if key is None or key in mapping:
                problem = f"{key} is given twice" if key else "a key must be a name"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key_node.start_mark)
            mapping[key] = self.construct_object(value_node, deep=True)
        return mapping


class _TypedLoader(_TextLoader):
    """Types the values that no setting parses: `3e-4` is a number, but `no` and `1:30` are text."""

    def key_of(self, text: str) -> str:
        if text == "<<":
            raise ValueError("merging with << is not supported: write the keys out")
        return text

    def construct_scalar(self, node: Any) -> Any:
        text: str = node.value
        if node.style:  # The value was in quotes.
            return text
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
        before, found, _ = (mark.buffer or "")[: mark.pointer + 1].partition("\N{NO-BREAK SPACE}")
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
