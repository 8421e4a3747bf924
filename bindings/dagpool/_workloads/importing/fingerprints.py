"""Hashes by which the plug-in knows a query again. bindings/spark/Queries.java makes the same."""

import hashlib
import re

Fingerprints = tuple[int, int]  # The first has the query's constants, and the second does not.

# These differ between two runs of the very same query.
_IDS = re.compile(r"#[0-9]+|plan_id=[0-9]+|RDD\[[0-9]+|(?:@|0x)[0-9a-f]+|Lambda\$[0-9]+")
_NUMBERS = re.compile("[0-9]+")
# Plans print texts without quotes, so what is kept of a line with columns is its first word, what
# it scans, and those columns. Of any other line, it is what stands before the filters.
_OUTLINE = re.compile(
    r"^[^A-Za-z]*[A-Za-z]+|(?<=Scan) [^\[(#]*|(?<![A-Za-z0-9_])[A-Za-z0-9_]+(?=#[0-9])"
)
_COLUMN = re.compile("#[0-9]")
_FILTERS = re.compile("[Ff]ilters")


def fingerprints_of(description: str) -> Fingerprints:
    """Takes a SQL execution's physical plan, or what `describe_dag` returns."""
    outline = "\n".join(map(_without_texts, description.split("\n")))
    loose = _NUMBERS.sub("", _IDS.sub("", outline))
    return _hash(f"exact {_IDS.sub('', description)}"), _hash(f"loose {loose}")


def _without_texts(line: str) -> str:
    if _COLUMN.search(line):
        return " ".join(sorted(set(_OUTLINE.findall(line))))
    return _FILTERS.split(line, maxsplit=1)[0]


def describe_dag(stages: dict[int, tuple[str, int, list[int]]]) -> str:
    """Takes the call site, the tasks and the parents of each of a job's stages, by its id.

    Spark numbers the branches of a DAG in any order, so the text has no ids, and is sorted.
    """
    lines = []
    for name, tasks, parents in stages.values():
        above = sorted(stages[each][1] for each in parents if each in stages)
        lines.append(f"{name}|{'^' * len(above)}|{tasks}|{above}")
    return "\n".join(sorted(lines))


def _hash(text: str) -> int:
    digest = hashlib.sha256(text.encode(errors="replace")).digest()
    return int.from_bytes(digest[:8], "big", signed=True)
