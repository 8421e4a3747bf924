"""Starts a training run or resumes it, for the command, the function and a sweep's step alike."""

import contextlib
import sys
from pathlib import Path

from dagpool._base.threads import parse_threads
from dagpool._settings.resolve import TrainRequest
from dagpool._training.loop import train
from dagpool._training.ranks import Ranks, is_under_torchrun, ranks_on_this_machine
from dagpool._training.resume import find_resumption


def start_or_resume(
    request: TrainRequest,
    resume: Path | None,
    threads: int | None,
    *,
    quiet: bool = False,
    distributed: bool = False,
    note_defaults: bool = True,
) -> Path:
    """Trains, and returns the path of the best model.

    If `distributed`, the process joins the other ranks that `torchrun` may have started, and by
    default those on one machine share its cores.
    """
    threads = threads or max(parse_threads(None) // ranks_on_this_machine(), 1)
    joined: contextlib.AbstractContextManager[Ranks] = contextlib.nullcontext(Ranks())
    if distributed and is_under_torchrun():
        from dagpool._training.torch_ranks import join_ranks  # Torch takes seconds to import.

        joined = join_ranks()
    with joined as ranks:
        resumption = None
        if resume is not None:
            may_start = request.source is not None
            resumption = ranks.from_lead(lambda: find_resumption(resume, may_start))
        if resumption and resumption.checkpoint:
            settings = request.resumed_settings(resumption.checkpoint.settings)
        else:
            settings = request.new_settings
            if note_defaults and ranks.is_lead and (note := request.defaults_note()):
                print(note, file=sys.stderr)
        return train(settings, threads, quiet, resumption, ranks)
