"""Ends the processes of a private Ray when its driver is killed.

The kernel ends the driver's own children, but not the agents that Ray's node manager, the raylet,
has started. Those would spend a minute trying to report its death to a server that died with it.
This file is also the program that ends them, so it imports nothing of dagpool's.
"""

import contextlib
import os
import select
import subprocess
import sys
from collections.abc import Callable, Iterator

import psutil

_SECONDS_BETWEEN_LOOKS = 0.2


@contextlib.contextmanager
def reaper() -> Iterator[Callable[[], object]]:
    """Watches over the Ray that the block starts. Call what this yields once Ray is up."""
    with subprocess.Popen(
        [sys.executable, __file__, str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,  # Ctrl-C is meant for the driver alone.
    ) as process:

        def ray_is_up() -> None:
            assert process.stdin
            with contextlib.suppress(BrokenPipeError):  # A sweep can do without its reaper.
                process.stdin.write(b"\n")

        try:
            yield ray_is_up
        finally:
            process.kill()


def _started_by_raylet(driver: int) -> Iterator[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        for child in psutil.Process(driver).children():
            if child.name() == "raylet":
                yield from child.children(recursive=True)


def _reap_after(driver: int) -> None:
    """Notes the agents while Ray starts, and kills them when the driver's end of stdin closes."""
    agents: set[psutil.Process] = set()
    is_starting = True
    while is_starting:
        is_starting = not select.select([sys.stdin], [], [], _SECONDS_BETWEEN_LOOKS)[0]
        agents.update(_started_by_raylet(driver))
    sys.stdin.read()
    for agent in agents:
        with contextlib.suppress(psutil.Error):  # psutil refuses an id that has been used again.
            agent.kill()


if __name__ == "__main__":
    _reap_after(int(sys.argv[1]))
