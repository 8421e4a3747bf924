"""Starts a training run or resumes it, for the command, the function and a sweep's step alike."""

import contextlib
from pathlib import Path

from dagpool._base.threads import parse_threads
from dagpool._settings.resolve import TrainRequest
from dagpool._settings.table import check_resumable, list_changes
from dagpool._settings.user_code import check_same_code
from dagpool._training.loop import train
from dagpool._training.models import check_stored_architecture
from dagpool._training.ranks import Ranks, is_under_torchrun, ranks_on_this_machine
from dagpool._training.resume import find_resumption


def start_or_resume(
    request: TrainRequest,
    resume: Path | None,
    threads: int | None,
    *,
    quiet: bool = False,
    distributed: bool = False,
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
        file = request.file_content
        if resumption and (saved := resumption.checkpoint):
            before, edited = ranks.from_lead(lambda: resumption.settings(saved))
            settings = request.resumed_settings(edited, saved.origin.file)
            check_same_code(before, saved.origin.code, settings)
            check_resumable(before, settings)
            if ranks.is_lead and not quiet and (changes := list_changes(before, settings)):
                print(f"Changed since the run was saved: {', '.join(changes)}.")
            file = file or saved.origin.file
        else:
            settings, file = request.new_settings, file or {}
            if request.names_architecture:
                check_stored_architecture(settings.agent)
        return train(settings, threads, quiet, resumption, ranks, file=file, path=request.file)
