"""Ctrl-C and SIGTERM."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


class Terminated(SystemExit):
    """SIGTERM came. Unless it is caught, the process ends with the status that the signal gives."""


def _terminate(*_: object) -> None:
    raise Terminated(128 + signal.SIGTERM)


@contextlib.contextmanager
def _handling(number: signal.Signals, handler: Any) -> Iterator[None]:
    """Unless the program has a handler of its own, or this is a thread that cannot set one."""
    before = signal.getsignal(number)
    ours = before in (signal.SIG_DFL, signal.default_int_handler, _terminate)
    if not ours or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


@contextlib.contextmanager
def saving_at_the_end(save: Callable[[], None]) -> Iterator[None]:
    """However the block ends. A second signal does not cut the saving short."""
    with _handling(signal.SIGTERM, _terminate):
        try:
            yield
        finally:
            with (
                _handling(signal.SIGTERM, signal.SIG_IGN),
                _handling(signal.SIGINT, signal.SIG_IGN),
            ):
                save()
