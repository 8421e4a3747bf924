"""Lets work be saved after Ctrl-C, SIGTERM, or the SIGHUP of a lost terminal."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


class Terminated(SystemExit):
    """A signal has come. Uncaught, this ends the process with the status that the signal gives."""


def _terminate(number: int, _frame: object) -> None:
    raise Terminated(128 + number)


@contextlib.contextmanager
def _handling(numbers: tuple[signal.Signals, ...], handler: Any) -> Iterator[None]:
    """Sets a handler, unless the program has its own or this thread cannot set one."""
    with contextlib.ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler, _terminate):
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextlib.contextmanager
def saving_at_the_end(save: Callable[[], None]) -> Iterator[None]:
    """Calls `save` however the block ends. A second signal does not cut the saving short."""
    endings = (signal.SIGTERM, signal.SIGHUP)
    with _handling(endings, _terminate):
        try:
            yield
        finally:
            with _handling((*endings, signal.SIGINT), signal.SIG_IGN):
                save()
