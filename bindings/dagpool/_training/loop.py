"""The loop of native iterations that every rank of a training run goes through."""

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from dagpool import _core, _trainer
from dagpool._base.signals import saving_at_the_end
from dagpool._base.text import errors_from
from dagpool._base.threads import torch_threads
from dagpool._schedulers.resolve import find_scheduler
from dagpool._settings.agent import AgentSettings
from dagpool._settings.resolve import TrainRequest
from dagpool._settings.table import Settings
from dagpool._training.artifacts import Artifacts
from dagpool._training.changes import code_versions, without_places
from dagpool._training.devices import device_name, find_device
from dagpool._training.progress import introduction
from dagpool._training.ranks import Ranks
from dagpool._training.recorder import RankReport, Recorder
from dagpool._training.resume import Checkpoint, Origin, RankState, Resumption, with_this_build
from dagpool._training.session import Session

Callback = Callable[[dict[str, float]], object]


def train(
    settings: Settings,
    threads: int,
    quiet: bool = False,
    resumption: Resumption | None = None,
    ranks: Ranks | None = None,
    request: TrainRequest | None = None,
    watch: Callable[[Session, _trainer.IterationReport], None] | None = None,
    callbacks: Sequence[Callback] = (),
) -> Path:
    """Trains with finished settings, and returns the path of the best model.

    `request` is what the settings were made from. `watch` and the lead's `callbacks` are called
    after each iteration.
    """
    trainer, agent = settings.trainer, settings.agent
    ranks, request = ranks or Ranks(), request or TrainRequest(None)
    saved = resumption.checkpoint if resumption else None

    def say(text: str) -> None:
        if not quiet:
            print(text, flush=True)

    trainer.check()
    with contextlib.ExitStack() as stack:
        name = device_name(trainer, agent.is_module, ranks.count)
        device = find_device(name, shared=ranks.count > 1)
        if agent.is_module:
            import torch

            stack.enter_context(torch_threads(threads))
            if device.torch_has_gpu:
                stack.enter_context(torch.cuda.device(device.gpu))  # for the tensors that it makes
        session = Session(settings, device, threads, ranks, saved)
        if agent.state_dict_path and not saved:
            _check_architecture(session.settings.agent, request.given.get("agent.architecture"))
        rank_trainer = _RankTrainer(session, saved)
        if not agent.is_module:  # In plain libtorch, our own threads share the work out.
            stack.enter_context(torch_threads(1))
        states = ranks.gather(rank_trainer.state())
        recorder = None
        if ranks.is_lead:
            config, earlier = request.config, saved.origin.file if saved else {}
            file = without_places(config.content) if config.path else earlier
            origin = Origin(file, code_versions(settings), with_this_build(saved))
            artifacts = Artifacts(session.settings, resumption, origin)
            stack.callback(artifacts.close)
            say(introduction(session, threads, artifacts.folder, saved))
            recorder = Recorder(session, artifacts, say, states, saved)
            stack.enter_context(saving_at_the_end(lambda: recorder.finish(config.path)))

        num_done, is_stopped = saved.num_done if saved else 0, False
        while not ranks.from_lead(lambda: is_stopped or not recorder or recorder.is_finished()):  # noqa: B023
            report, own = rank_trainer.iterate(num_done)
            reports = ranks.gather(own)
            if recorder:
                recorder.record(report, reports)
                if session.policy and not trainer.imitates(num_done):
                    session.policy.name_idle_parameters()
                # Only True stops, because a function that logs may return a count.
                answers = [callback(recorder.latest_metrics()) for callback in callbacks]
                is_stopped = any(answer is True or answer is np.True_ for answer in answers)
            if watch:
                watch(session, report)
            num_done += 1
        return ranks.from_lead(lambda: recorder.model_path() if recorder else Path())


def _check_architecture(loaded: AgentSettings, asked: str | None) -> None:
    """Refuses to start from a model of another architecture than the user has written."""
    if asked not in (None, loaded.architecture):
        raise ValueError(
            f"{loaded.state_dict_path} has the architecture {loaded.architecture}, not {asked}. "
            "To learn from it in another, make it the trainer.teacher"
        )


class _RankTrainer:
    """Runs one rank's trainer, and fair on the very episodes of `env` that the policy trains on."""

    def __init__(self, session: Session, saved: Checkpoint | None) -> None:
        self._trainer, self._settings = session.trainer, session.settings.trainer
        first, ranks = session.scenarios[0], session.ranks
        self._fair = _core.make_heuristic("fair")
        self._fair_rollouts = _core.Rollouts(
            first.native, session.plan(0, 1), session.pool, self._fair.preferred_batch
        )
        self._teacher = None
        if self._settings.imitates(saved.num_done if saved else 0):
            with errors_from("trainer.teacher"):
                name, agent = self._settings.teacher, session.settings.agent
                teacher = find_scheduler(name, agent, first.env.num_executors)
                self._teacher = teacher.on(session.pool)
        if saved is None:
            return
        if (count := len(saved.ranks)) != ranks.count:
            raise ValueError(
                f"this run has {count} rank(s), not {ranks.count}: resume it with as many"
            )
        self._trainer.load(saved.ranks[ranks.index].trainer)
        self._fair_rollouts.load(saved.ranks[ranks.index].fair)

    def state(self) -> RankState:
        return RankState(self._trainer.save(), self._fair_rollouts.save())

    def iterate(self, num_done: int) -> tuple[_trainer.IterationReport, RankReport]:
        progress = num_done / max(self._settings.num_iterations - 1, 1)
        report = self._trainer.iterate(
            lr_share=1 + progress * (self._settings.final_lr_share - 1),
            entropy_share=1 + progress * (self._settings.final_entropy_share - 1),
            teacher=self._teacher if self._settings.imitates(num_done) else None,
        )
        self._fair_rollouts.begin()
        self._fair_rollouts.play(self._fair)
        return report, RankReport(report.outcomes, self._fair_rollouts.outcomes(), self.state())
