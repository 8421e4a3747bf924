"""Writes results so that a failure loses nothing, and notices changed inputs."""

import contextlib
import csv
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

PLOT_FORMATS = (".png", ".svg", ".pdf")


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Adds the path to an OSError, because one such as a full disk does not name its file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write that then takes the place of `path`, so no one finds a part of it."""
    target = path.resolve()  # A link's target is replaced, not the link.
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with naming(path):
            yield partial
            with partial.open("rb") as file:
                os.fsync(file)  # Otherwise a power cut could leave the new name on an empty file.
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    """Writes the file whole or not at all."""
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_csv(path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with (
        replacing(path) as partial,
        partial.open("w", newline="", encoding="utf-8", errors="replace") as file,
    ):
        csv.writer(file).writerows(itertools.chain([header], rows))


def check_writable(path: Path) -> None:
    """Refuses a path that cannot be written, before the work whose result is to go there."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a plain file")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise ValueError(f"{path} cannot be written: {path.parent} is not a folder that allows it")


def check_new(path: Path) -> None:
    check_writable(path)
    if path.exists():
        raise ValueError(f"{path} exists: choose another name, or remove it")


def check_outputs(results: Path | None, plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"{plot}: a plot's name must end in {', '.join(PLOT_FORMATS)}")
    if results and plot and results.resolve() == plot.resolve():
        raise ValueError(f"{results} cannot be both the file of results and the plot")
    for path in filter(None, (results, plot)):
        check_writable(path)


def version_of(path: Path) -> tuple[int, ...]:
    """Returns a value that changes whenever the file does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns
