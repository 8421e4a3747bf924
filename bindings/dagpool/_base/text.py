"""Formats tables, sizes and error messages."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator, Sequence


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lays out a table whose first column holds names, and the others numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


def as_text(name: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Returns the end of a message about an unknown word: the nearest known one, or all of them."""
    by_lower = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower()[:200], by_lower, n=1, cutoff=cutoff)
    if nearest:
        return f"did you mean {by_lower[nearest[0]]}?"
    names = list(by_lower.values())
    return f"the choices are {', '.join(names[:40])}{', ...' if len(names) > 40 else ''}"


def size_text(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"


@contextlib.contextmanager
def errors_from(source: object) -> Iterator[None]:
    """Puts the source, if there is one, before the message of a ValueError."""
    try:
        yield
    except ValueError as error:
        if source is None:
            raise
        raise ValueError(f"{source}: {error}") from None
