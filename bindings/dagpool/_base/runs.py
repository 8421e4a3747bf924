"""A folder that a training run has used takes later runs in folders of their own."""

import re
import warnings
from pathlib import Path


def folder_of_run(first: Path, number: int) -> Path:
    """Returns where a run goes that is given the folder `first`. Runs count from 1."""
    return first if number == 1 else first / f"run-{number}"


def warn_of_later_runs(folder: Path) -> None:
    """Warns that the folder's name stands for its first run, if it holds others too."""
    numbers = [
        int(match[1])
        for path in folder.glob("run-*/config.yaml")
        if (match := re.fullmatch("run-([0-9]+)", path.parent.name))
    ]
    if numbers:
        latest = folder_of_run(folder, max(numbers))
        warnings.warn(f"taking the first run in {folder}; the latest is {latest}", stacklevel=1)
