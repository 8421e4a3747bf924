"""Makes short digests of values and of files, by which a sweep notices a change."""

import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

_MOST_HASHED = 1 << 28  # Files of more bytes than this are known by their size and time.


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _files_under(top: Path) -> Iterator[Path]:
    """Yields a folder's files. It follows links, as the readers of logs and traces do."""
    seen = set()
    for folder, inner, names in os.walk(top, followlinks=True):
        inner.sort()
        if (real := Path(folder).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))


def content_of(path: Path) -> str:
    """Returns a digest of a file or a folder, with its name but not its place."""
    files = list(_files_under(path)) if path.is_dir() else [path]
    statuses = [file.stat() for file in files]
    small = sum(status.st_size for status in statuses) <= _MOST_HASHED
    marks = [
        hashlib.sha256(file.read_bytes()).hexdigest()
        if small
        else [status.st_size, status.st_mtime_ns]
        for file, status in zip(files, statuses, strict=True)
    ]
    return digest([[str(file.relative_to(path.parent)) for file in files], marks])
