"""Guards the folder of a sweep's report, so that no input and no other sweep's result is lost."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dagpool._evaluation import study
from dagpool._sweep.digests import digest
from dagpool._sweep.store import set_aside
from dagpool._sweep.workflow import Step, Workflow

JSON, CSV, BEST, PLOT = ("trials.json", "trials.csv", "best.yaml", "best-so-far.png")
_FILES = (JSON, CSV, BEST, PLOT, *study.FILES)


def check_inputs_are_safe(workflow: Workflow, file: Path | None, output: Path, store: Path) -> None:
    """Refuses a sweep that would replace a file that it reads, or write into a folder of inputs."""
    if workflow.objective.mean_over:
        study.check_folder(output)
    written = {(output / name).resolve(): output / name for name in _FILES}
    steps = workflow.steps.values()
    samples = [(step, params) for step in steps for params in step.sample_params()]
    read = dict.fromkeys(path for step, params in samples for path in step.files_read(params))
    named = [path for step in steps for path in _files_named(step)]
    for path in filter(None, (file, *read, *named)):
        if own := written.get(path.resolve()):
            raise ValueError(
                f"the sweep would replace {own}, which it reads: "
                "read a copy of that file, or choose another --output"
            )
    for folder in filter(Path.is_dir, read):
        for option, place in (("--output", output), ("--store", store)):
            if place.resolve().is_relative_to(folder.resolve()):
                raise ValueError(
                    f"the sweep would write into {folder}, which it reads: "
                    f"give {option} a folder outside it"
                )


def _files_named(step: Step) -> Iterator[Path]:
    """Yields the existing files that a function's parameters name, which it may well read."""
    values = [own.extremes for own in step.params.values() if step.action.is_function]
    while values:
        value: Any = values.pop()
        if isinstance(value, list | dict):
            values += value.values() if isinstance(value, dict) else value
        # Unlike pathlib, these functions raise nothing for a text that is no path.
        elif isinstance(value, str) and os.path.isfile(path := os.path.expanduser(value)):  # noqa: PTH111, PTH113
            yield Path(path)


def keep_earlier_report(folder: Path, table: Mapping[str, Any]) -> Path | None:
    """Moves the folder's report aside, unless `table` has all of it. Returns where it went."""
    there = [path for name in _FILES if (path := folder / name).exists()]
    try:
        is_covered = _facts_in(json.loads((folder / JSON).read_bytes())) <= _facts_in(table)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        is_covered = False
    return set_aside(folder, there) if there and not is_covered else None


def _facts_in(table: Mapping[str, Any]) -> set[str]:
    """Returns digests of a table's objective, of each trial's tasks, and of each result."""
    facts = [[table["format"], table["objective"]]]
    for trial in table["trials"]:
        steps = [step for run in trial["runs"] for step in run["steps"].values()]
        facts.append([step["key"] for step in steps])
        facts += [[step["key"], step["result"]] for step in steps if step["state"] == "done"]
    return set(map(digest, facts))
