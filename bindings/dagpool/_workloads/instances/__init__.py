"""Turns instances of the scheduling literature into workloads. See docs/dispatching.md."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from dagpool._base.text import errors_from
from dagpool._workloads.instances import shop_text, wfcommons
from dagpool._workloads.instances.instance import Instance

__all__ = ["Instance", "is_instance", "read_instance", "read_instances"]

MAX_BYTES = 256 << 20
_HEAD_BYTES = 1 << 16
_WORKFLOW = re.compile(r'"workflow"\s*:')


def _text(source: bytes) -> str:
    return source.decode(json.detect_encoding(source), "replace")


def is_instance(path: Path) -> bool:
    """Tells it from a workload, a log or a trace by its start."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = _text(file.read(_HEAD_BYTES))
    if head.lstrip().startswith("{"):
        return bool(_WORKFLOW.search(head)) and not re.search('"(templates|Event)"', head, re.I)
    return path.suffix.lower() == ".fjs" or shop_text.has_header(head)


def read_instance(path: Path, number: int | None = None) -> Instance:
    """`number` picks one, from 1, of a file that holds several."""
    with errors_from(path), path.open("rb") as file:
        if len(source := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise ValueError(f"an instance may take {MAX_BYTES >> 20} MiB at most")
        if not (text := _text(source)).lstrip().startswith("{"):
            return shop_text.read_shop(text, path.suffix.lower() == ".fjs", number)
        if number not in (None, 1):
            raise ValueError("a workflow's file holds one instance")
        return wfcommons.read_workflow(text)


def read_instances(paths: Sequence[Path], number: int | None) -> Instance:
    """Several workflows become the templates of one workload, whose episodes each draw one."""
    first, *others = (read_instance(path, number) for path in paths)
    if not others:
        return first
    if not all(own.is_workflow for own in (first, *others)):
        raise ValueError("a job shop is imported alone: only workflows can share a workload")
    jobs = [own.jobs[0] for own in (first, *others)]
    notes = [f"Each episode draws one of them, and plays it on the machines of {paths[0]}."]
    notes += dict.fromkeys(note for own in (first, *others) for note in own.notes)
    return Instance(first.kind, jobs, first.classes, tuple(notes), drawn=1)
