"""Opens files that may be compressed, and counts their bytes for the progress bar."""

import contextlib
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, cast

from tqdm.utils import CallbackIOWrapper

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Progress = Callable[[int], object]

# A stream raises one of these where it is cut off or damaged.
BROKEN_STREAM = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)

_BUFFER = 1 << 18


@contextlib.contextmanager
def open_unpacked(path: Path, progress: Progress = lambda _: None) -> Iterator[IO[bytes]]:
    """Opens and unpacks a file by its first bytes, because `.inprogress` hides the extension."""
    with path.open("rb", buffering=_BUFFER) as file:
        magic = file.peek(4)[:4]  # type: ignore[attr-defined]
        counted = cast("IO[bytes]", CallbackIOWrapper(progress, file, "read"))
        if magic.startswith(b"\x1f\x8b"):
            yield buffered(gzip.GzipFile(fileobj=counted).read1)
        elif magic == b"\x28\xb5\x2f\xfd":
            yield buffered(zstd.ZstdFile(counted).read1)
        else:
            yield buffered(counted.read)


def buffered(read: Callable[[int], bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Raw(read), _BUFFER)


class _Raw(io.RawIOBase):
    """Makes one read at a time, so that all before a cut is handed on ahead of the error."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
