"""Writes results so that a failure loses nothing, and notices changed inputs."""

import contextlib
import csv
import fcntl
import itertools
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

PLOT_FORMATS = (".png", ".svg", ".pdf")
PLOT_MARK = "drawn by dagpool"  # It stands in the metadata, at the start or the end of the file.
PAGE_MARK = "a page by dagpool"
TABLE_MARK = "A table by dagpool"
_MARK_BYTES = 1 << 20


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Adds the path to an OSError, because one such as a full disk does not name its file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def replacing(path: Path) -> contextlib.AbstractContextManager[Path]:
    """Yields a file to write that then takes the place of `path`, so no one finds a part of it."""
    return _writing(path, Path.replace)


def creating(path: Path) -> contextlib.AbstractContextManager[Path]:
    """Is like `replacing`, but never replaces: of two that write one path, the second fails."""
    return _writing(path, _move_if_free)


def _move_if_free(partial: Path, target: Path) -> None:
    try:
        target.hardlink_to(partial)  # Unlike a rename, this fails if the name is taken.
    except OSError:
        # The name is taken, or the file system has no hard links. Claiming it tells which.
        try:
            target.touch(exist_ok=False)
        except FileExistsError:
            raise ValueError(f"{target} exists by now, and is kept: choose another name") from None
        partial.replace(target)


def creating_folder(path: Path) -> contextlib.AbstractContextManager[Path]:
    """Yields a folder to fill, which then takes the place of `path` if that is empty or free."""
    return _writing(path, Path.rename, is_folder=True)


@contextlib.contextmanager
def _writing(
    path: Path, move: Callable[[Path, Path], object], is_folder: bool = False
) -> Iterator[Path]:
    target = path.resolve()  # A link's target is written, not the link.
    # Threads, and processes in different containers, can have the same process id.
    partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    with naming(path), contextlib.ExitStack() as stack:
        stack.callback(_remove, partial)
        partial.mkdir() if is_folder else partial.touch()
        stack.callback(os.close, handle := os.open(partial, os.O_RDONLY))
        with contextlib.suppress(OSError):  # Some network file systems have no locks.
            fcntl.flock(handle, fcntl.LOCK_SH)  # It tells `remove_partials` that we are alive.
        yield partial
        os.fsync(handle)  # Otherwise a power cut could leave the new name on an empty file.
        move(partial, target)


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Removes what commands were writing there when they were killed."""
    for partial in folder.glob(f".*.{'[0-9a-f]' * 8}.partial"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.callback(os.close, handle := os.open(partial, os.O_RDONLY | os.O_NONBLOCK))
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(partial)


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
    remove_partials(path.resolve().parent)


def check_new(path: Path) -> None:
    check_writable(path)
    if path.exists():
        raise ValueError(f"{path} exists: choose another name, or remove it")


def check_not_inputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuses an output that is one of the command's inputs, under any name."""
    existing = [output for output in outputs if output and output.exists()]
    for path in inputs if existing else ():
        for output in existing:
            if path.exists() and output.samefile(path):
                raise ValueError(
                    f"{output} exists, and is an input of this command: choose another name"
                )


def _check_own(path: Path, is_ours: Callable[[bytes], bool], what: str) -> None:
    """Refuses to replace a file that has content, unless that is our own earlier output."""
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_MARK_BYTES)
            file.seek(max(path.stat().st_size - _MARK_BYTES, file.tell()))
            if head.strip() and not is_ours(head + file.read()):
                raise ValueError(f"{path} exists, and is not {what}: choose another name")


def check_own(path: Path, mark: str, what: str) -> None:
    _check_own(path, lambda content: mark.encode() in content, what)


def check_replaceable_csv(path: Path, header: Iterable[str]) -> None:
    ours = ",".join(header).encode()
    _check_own(
        path, lambda text: text.splitlines()[0] == ours, "a CSV file that this command wrote"
    )


def check_outputs(results: Path | None, plot: Path | None) -> None:
    if plot and plot.suffix.lower() not in PLOT_FORMATS:
        raise ValueError(f"{plot}: a plot's name must end in {', '.join(PLOT_FORMATS)}")
    if results and plot and results.resolve() == plot.resolve():
        raise ValueError(f"{results} cannot be both the file of results and the plot")
    for path in filter(None, (results, plot)):
        check_writable(path)
    if plot:
        check_own(plot, PLOT_MARK, "a plot of dagpool's")


def check_page(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{path}: a page's name must end in .html")
    if path:
        check_writable(path)
        check_own(path, PAGE_MARK, "a page of dagpool's")


def short_path(path: Path) -> str:
    """Names a path from the working folder if it lies there, so that results give no more away."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def version_of(path: Path) -> tuple[int, ...]:
    """Returns a value that changes whenever the file does."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns
