"""Lists and opens the files under the given paths. A zip file counts as a folder."""

import contextlib
import functools
import io
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from dagpool._workloads.importing.streams import Progress, chunks_of, unpacked

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # The second starts an empty one.
_SPREADSHEET_MEMBERS = {"[Content_Types].xml", "mimetype"}  # Excel's has one, and OpenDocument's.


class UnusableError(ValueError):
    """A file that is no log or trace that we read. In a folder, it is skipped with a note."""


@dataclass(frozen=True, eq=False)
class InputFile:
    path: Path  # A zip file's member has the path `logs.zip/member`.
    real_path: Path  # This has its links resolved.
    size: int  # It takes this many bytes on disk.
    named: bool  # This is true if the user named it, and false if it was found in a folder.
    open_raw: Callable[[], IO[bytes]]

    @contextlib.contextmanager
    def open(self, progress: Progress = lambda _: None) -> Iterator[io.BufferedReader]:
        """Opens and unpacks it. `progress` is told of `size` bytes at most."""

        def counted(raw: IO[bytes]) -> Iterator[bytes]:
            left = self.size  # A zip file's member gives more than it takes on disk.
            for chunk in chunks_of(raw.read):
                progress(step := min(len(chunk), left))
                left -= step
                yield chunk

        with self.open_raw() as raw:
            yield unpacked(counted(raw), str(self.path), self.size)


class InputFiles(contextlib.ExitStack):
    """Finds files, which can be opened until it is closed."""

    def __init__(self, note: Callable[[str], None]) -> None:
        super().__init__()
        self._note = note
        self._zip: tuple[Path, zipfile.ZipFile] | None = None

    def under(self, paths: Sequence[Path]) -> Iterator[InputFile]:
        """Yields each file once, even if it is given twice."""
        found: dict[Path, Path] = {}
        for path in paths:
            for own in _files_under(path):
                found.setdefault(own.resolve(), own)
        given = {path.resolve() for path in paths}
        for real, path in found.items():
            opener = functools.partial(_open_binary, path)
            file = InputFile(path, real, path.stat().st_size, real in given, opener)
            with self.skipping_unusable(file):
                with file.open_raw() as raw:
                    is_zip = raw.read(4) in _ZIP
                yield from self._members(file) if is_zip else [file]

    @contextlib.contextmanager
    def skipping_unusable(self, file: InputFile) -> Iterator[None]:
        """Makes a note of a file that cannot be used, or fails if the user named it."""
        try:
            yield
        except (UnusableError, PermissionError) as error:
            if file.named:
                raise
            self._note(f"Skipped {error}")

    def _members(self, file: InputFile) -> list[InputFile]:
        try:
            listed = self._open_zip(file.path).infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise UnusableError(f"{file.path}: a zip file that is damaged or cut off") from None
        if any(member.filename in _SPREADSHEET_MEMBERS for member in listed):
            raise UnusableError(f"{file.path}: a spreadsheet or a document: save a table as CSV")

        members = []
        for member in sorted(listed, key=lambda member: member.filename):
            name = member.filename.lstrip("/")
            if name and not member.is_dir() and not _is_hidden(Path(name).name):
                opener = functools.partial(self._open_member, file.path, member)
                size = min(member.compress_size, file.size)
                members.append(
                    InputFile(file.path / name, file.real_path / name, size, False, opener)
                )
        return members

    def _open_zip(self, path: Path) -> zipfile.ZipFile:
        """Keeps only the last one open: a folder may hold more than a process may have open."""
        if self._zip is None or self._zip[0] != path:
            self.close()
            self._zip = None
            self._zip = path, self.enter_context(zipfile.ZipFile(path))
        return self._zip[1]

    def _open_member(self, path: Path, member: zipfile.ZipInfo) -> IO[bytes]:
        # `zipfile` unpacks the other methods without a bound on memory.
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with contextlib.suppress(RuntimeError, ValueError, OSError):
                return self._open_zip(path).open(member)
        raise zipfile.BadZipFile("it is encrypted, damaged or not deflated: unzip it first")


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


def _is_hidden(name: str) -> bool:
    """Hadoop leaves a hidden .crc beside each file, and macOS one of attributes."""
    return name.startswith(".")


def _files_under(path: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    if not path.is_dir():
        path.stat()  # This raises if the path is not there.
        if not path.is_file():
            raise ValueError(f"{path} is not a plain file or a folder")
        yield path
        return
    seen = set()
    for folder, inner, names in os.walk(path, onerror=fail, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(name for name in inner if not _is_hidden(name))
        files = (Path(folder, name) for name in sorted(names) if not _is_hidden(name))
        yield from filter(Path.is_file, files)
