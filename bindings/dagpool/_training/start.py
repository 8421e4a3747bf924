"""Starts a training run or resumes it, for the command, the function and a sweep's step alike."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from dagpool._base.schema import values_of
from dagpool._base.threads import parse_threads
from dagpool._settings.resolve import TrainRequest
from dagpool._training.changes import check_same_code, checked_changes, resumed_settings
from dagpool._training.loop import Callback, train
from dagpool._training.ranks import Ranks, is_under_torchrun, ranks_on_this_machine
from dagpool._training.resume import find_resumption


def start_or_resume(
    request: TrainRequest,
    resume: Path | None,
    threads: int | None,
    *,
    quiet: bool = False,
    distributed: bool = False,
    callbacks: Sequence[Callback] = (),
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
        may_start = request.source is not None
        resumption = ranks.from_lead(lambda: find_resumption(resume, may_start) if resume else None)
        if resumption and (saved := resumption.checkpoint):
            before, edited = ranks.from_lead(lambda: resumption.settings(saved))
            settings = resumed_settings(request, edited, saved.origin.file)
            check_same_code(before, saved.origin.code, settings)
            changes = checked_changes(values_of(before), values_of(settings))
            if changes and ranks.is_lead and not quiet:
                print(f"Changed since the run was saved: {', '.join(changes)}.")
        else:
            settings = request.new_settings
        return train(settings, threads, quiet, resumption, ranks, request, callbacks=callbacks)
