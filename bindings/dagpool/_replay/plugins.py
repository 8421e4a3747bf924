"""Sets the plug-in's engine up for a replay, from the very files that `deploy` would write."""

import functools
import tempfile
from pathlib import Path

from dagpool import _core
from dagpool._deploy.history import history_of
from dagpool._deploy.policy import HISTORY, POLICY, as_file, digest_of, policy_files
from dagpool._replay.recording import Recording
from dagpool._schedulers.resolve import PRETRAINED, find_scheduler
from dagpool._schedulers.spec import SchedulerSpec
from dagpool._settings import defaults
from dagpool._settings.agent import AgentSettings
from dagpool._settings.options import WhatIfOptions
from dagpool._workloads.format import Recorded
from dagpool._workloads.importing import import_jobs
from dagpool._workloads.importing.collector import Job


class Plugins:
    def __init__(self, recording: Recording, options: WhatIfOptions) -> None:
        history, folder, self.share_window = options.history, options.plugin, options.share_window
        if folder and not (folder / POLICY).is_file():
            raise ValueError(f"{folder} is not a folder that `dagpool deploy` has written")
        self._history: bytes | None = None
        self.is_foreknown = False  # The history holds some of the very runs that are replayed.
        if history:
            past = import_jobs(
                history, defaults.IMPORTED_JOBS, quiet=False, keep_latest=True
            ).jobs()
            self._history, self.is_foreknown = as_file(history_of(past)), _overlaps(past, recording)
        self._folders = _find_folders(recording, folder)
        for application, _ in recording.applications:
            if application.plugin and application.name not in self._folders:
                application.doubts["plugin"] = 1
        self._from_folder = functools.cache(_core.Deployment)
        self._from_files = functools.cache(_deployment_of)

    def has_history(self, application: Recorded) -> bool:
        return self._history is not None or application.name in self._folders

    def as_logged(self, application: Recorded) -> _core.Deployment | None:
        """Returns the plug-in that an application ran under, as far as that can be told."""
        if folder := self._folders.get(application.name):
            return self._from_folder(str(folder))
        name = (application.plugin and application.plugin.policy) or ""
        # Any other name could stand for a Python module, and a file must not choose code to run.
        if name.partition(":")[0] in _core.HEURISTICS or name.removesuffix(":greedy") in PRETRAINED:
            return self._from_files(None, **policy_files(find_scheduler(name, AgentSettings())))
        return None

    def deploy(self, spec: SchedulerSpec, own: Recorded, recognises: bool) -> _core.Deployment:
        """Without a history of the user's, it has that of the application's own plug-in."""
        history = self._history
        if history is None and (folder := self._folders.get(own.name)):
            history = (folder / HISTORY).read_bytes()
        return self._from_files(history, **policy_files(spec, recognises))


def _deployment_of(history: bytes | None, **policy: bytes) -> _core.Deployment:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in (policy | {HISTORY: history or as_file(history_of([]))}).items():
            Path(folder, name).write_bytes(content)
        return _core.Deployment(folder)


def _overlaps(past: list[Job], recording: Recording) -> bool:
    if recording.imported:
        runs = {(job.fingerprints, job.arrival, job.end) for job in past}
        replayed = recording.imported.jobs()
        return any((job.fingerprints, job.arrival, job.end) in runs for job in replayed)
    # A workload has no dates, and a few equal durations may be chance.
    durations = {(job.fingerprints, job.end - job.arrival) for job in past}
    return any(
        sum((own.fingerprints.get(name), ms) in durations for name, ms in own.duration_ms.items())
        > len(places) / 2
        for own, places in recording.applications
    )


def _find_folders(recording: Recording, given: Path | None) -> dict[str, Path]:
    """Finds each folder that still holds what an application ran under, by that one's name."""
    plugins = {own.name: own.plugin for own, _ in recording.applications if own.plugin}
    if given and not plugins:
        raise ValueError("--plugin is for a log that was written under the plug-in")
    digest, found = functools.cache(digest_of), dict[str, Path]()
    for name, plugin in plugins.items():
        logged = recording.logged[name].plugin_folder if recording.logged else None
        for folder in map(Path, filter(None, [given, logged])):
            if (folder / POLICY).is_file() and plugin.digest in (None, digest(folder)):
                found.setdefault(name, folder)
    if given and given not in found.values():
        raise ValueError(f"{given} has another policy or history than these logs ran with")
    return found
