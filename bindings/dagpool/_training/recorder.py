"""The lead's part of a training run: after each iteration it reports, validates and saves."""

import contextlib
import dataclasses
import math
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dagpool import _core, _trainer
from dagpool._base.code import name_of
from dagpool._evaluation.outcomes import Measure, Outcomes, average_num_jobs, pooled_duration
from dagpool._schedulers.model import AnyModel, Model
from dagpool._schedulers.model_files import load_model
from dagpool._settings.user_code import code_in
from dagpool._training import progress
from dagpool._training.artifacts import Artifacts
from dagpool._training.resume import Checkpoint, RankState, SelectedWeights
from dagpool._training.session import Session, make_validator

_UNKNOWN_ITERATION = -1
_FIRST_COLUMNS = ("iteration", "seconds", "decisions", "policy_loss", "entropy", "approx_kl")
_LAST_COLUMNS = ("explained_variance", "clipped_share", "grad_norm", "lr", "teacher_agreement")


@dataclass(frozen=True)
class RankReport:
    outcomes: list[Outcomes]  # Each scenario has an entry.
    fair: Outcomes  # Fair played the first scenario's episodes.
    state: RankState


class Recorder:
    def __init__(
        self,
        session: Session,
        artifacts: Artifacts,
        say: Callable[[str], None],
        states: list[RankState],
        saved: Checkpoint | None,
    ) -> None:
        self._session, self._artifacts, self._say = session, artifacts, say
        self._settings = trainer = session.settings.trainer
        self._last_written = time.monotonic()
        self._start = self._last_written - (saved.seconds if saved else 0)
        self._num_done = saved.num_done if saved else 0

        self._measures = [Measure.of(scenario.env) for scenario in session.validated]
        self._validator = make_validator(
            session.model, trainer, session.validated, session.pool, session.learner.gpu
        )
        fixed = {} if isinstance(session.model, Model) else session.model.fixed_tensors()
        self._fixed = {name: tensor.numpy() for name, tensor in fixed.items()}
        self._fair_validation = self._validator.play(_core.make_heuristic("fair"))
        self._names = [*_FIRST_COLUMNS, *progress.outcome_metrics(self._measures, [])]
        if session.policy and trainer.gae_lambda is not None:
            self._names.append("value_loss")
        self._names += _LAST_COLUMNS
        self._metrics = np.full((self._num_done, len(self._names)), math.nan)
        if saved:
            self._metrics[:, : saved.metrics.shape[1]] = saved.metrics
        artifacts.start_metrics(self._names, self._metrics)
        if saved:
            self._restore(saved)
        self._remember(states)
        if self.is_finished() and np.isnan(self._metrics[-1, self._names.index("validation_s")]):
            self._validate()  # The run's end has been moved up to where it was interrupted.
            self._remember(states)
        self._write_full_checkpoint()

    def is_finished(self) -> bool:
        return self._settings.reached_limit(self._num_done, self._latest.seconds) is not None

    def record(self, report: _trainer.IterationReport, ranks: list[RankReport]) -> None:
        settings = self._settings
        self._num_done += 1
        by_scenario = zip(*(rank.outcomes for rank in ranks), strict=True)
        outcomes = list(map(np.concatenate, by_scenario))
        fair = np.concatenate([rank.fair for rank in ranks])
        decisions = sum(int(each["decisions"].sum()) for each in outcomes)
        speed = decisions / (report.collect_seconds + report.update_seconds)
        self._report(outcomes[0], fair, speed)
        if settings.use_tensorboard:
            scalars = progress.tensorboard_scalars(report.loss, outcomes[0])
            self._artifacts.write_scalars(self._num_done - 1, scalars)

        seconds, played, loss = self._elapsed(), [(outcomes[0], fair)], report.loss
        last = settings.reached_limit(self._num_done, seconds) is not None
        by_count = self._num_done % settings.checkpointing_freq == 0
        if last or by_count or self._num_done % settings.validation_freq == 0:
            played += zip(self._validate().outcomes, self._fair_validation, strict=True)
        row = [self._num_done, seconds, decisions, loss.policy, loss.entropy, loss.kl]
        row += progress.outcome_metrics(self._measures, played).values()
        if (policy := self._session.policy) and "value_loss" in self._names:
            row.append(policy.take_value_loss())
        row += report.explained_variance, loss.clipped, report.gradient_norm, report.lr
        self._add_metrics([*row, report.agreement])
        if by_count:
            self._write_recent_best()

        self._remember([rank.state for rank in ranks], seconds)
        by_time = time.monotonic() - self._last_written >= 60 * settings.checkpoint_minutes
        if by_count or by_time:
            self._write_full_checkpoint()

    def latest_metrics(self) -> dict[str, float]:
        """Returns the last row of metrics.csv, without its empty cells."""
        row = zip(self._names, self._latest.metrics[-1].tolist(), strict=True)
        return {
            name: int(value) if name in ("iteration", "decisions") else value
            for name, value in row
            if not math.isnan(value)
        }

    def model_path(self) -> Path:
        """Returns that of the best model, or of the present one if none has been validated.

        That must not go to model.pt, where a resumed run would take it for a validated one.
        """
        if self._validator.best_of_run() is not None:
            return self._artifacts.model_path
        model = dataclasses.replace(self._session.model, weights=self._latest.weights)
        return self._artifacts.write_unvalidated(model)

    def finish(self, config: Path | None) -> None:
        """Saves the state after the last whole iteration, after a signal or an error too."""
        self._write_full_checkpoint()
        self._write_recent_best()
        self._artifacts.plot_metrics(self._names, self._latest.metrics)
        if (best := self._validator.best_of_run()) is not None:
            known = best.iteration != _UNKNOWN_ITERATION
            origin = f", from iteration {best.iteration + 1}," if known else ""
            path, scores = self._artifacts.model_path, self._validation_text(best)
            self._say(f"The best weights{origin} are in {path}: {scores}")
        if not self.is_finished():
            command = ["dagpool", "train", "--resume", str(self._artifacts.folder)]
            if config and config.is_file():  # A pipe cannot be read again.
                command += "-f", str(config)
            for key, code in code_in(self._session.settings).items():
                command += "--set", f"{key}={name_of(code)}"
            done = self._latest.num_done
            self._say(f"It stopped after iteration {done}. To go on: {shlex.join(command)}")

    def _elapsed(self) -> float:
        return time.monotonic() - self._start

    def _report(self, outcomes: Outcomes, fair: Outcomes, speed: float) -> None:
        total, done, elapsed = self._settings.num_iterations, self._num_done, self._elapsed()
        minutes = math.inf if self._settings.max_minutes is None else self._settings.max_minutes
        left = max(min(elapsed / done * (total - done), 60 * minutes - elapsed), 0)
        measure = self._measures[0]
        imitated = "  (imitating)" if self._settings.imitates(done - 1) else ""
        self._say(
            f"iteration {done:>{len(str(total))}}/{total}  "
            f"{measure.name} {progress.cost_text(measure, outcomes)}  "
            f"fair {progress.cost_text(measure, fair)}  "
            f"{speed:,.0f} decisions/s  {progress.clock_text(left)} left{imitated}"
        )

    def _add_metrics(self, row: list[float]) -> None:
        if len(self._metrics) < self._num_done:
            # The array doubles, so that a long run takes linear time.
            self._metrics = np.resize(self._metrics, (2 * self._num_done, len(row)))
        self._metrics[self._num_done - 1] = row
        self._artifacts.add_metrics(row)

    def _validate(self) -> _trainer.Candidate:
        candidate = self._validator.validate(self._num_done - 1, self._session.trainer.weights)
        best = self._validator.best_of_run()
        if best is not None and best.iteration == candidate.iteration:
            self._artifacts.write_best(self._model(best))
        self._say(f"  validation: {self._validation_text(candidate)}")
        duration = pooled_duration(candidate.outcomes[0])
        self._artifacts.write_scalars(candidate.iteration, {"validation job duration": duration})
        return candidate

    def _validation_text(self, candidate: _trainer.Candidate) -> str:
        return progress.validation_text(self._measures, candidate.outcomes, self._fair_validation)

    def _model(self, candidate: _trainer.Candidate) -> AnyModel:
        return dataclasses.replace(self._session.model, weights=candidate.weights)

    def _write_recent_best(self) -> None:
        if (best := self._validator.take_checkpoint()) is not None:
            state = {
                "iteration": best.iteration,
                "avg_num_jobs": average_num_jobs(best.outcomes[0]),
                "completed_job_count": int(best.outcomes[0]["jobs_completed"].mean()),
            }
            self._artifacts.write_checkpoint(self._num_done, self._model(best), state)

    def _remember(self, states: list[RankState], seconds: float | None = None) -> None:
        """Keeps the state for the next checkpoint, in one assignment because a signal may come."""
        best, recent = self._validator.best_of_run(), self._validator.best_since_checkpoint()
        picked = [(name, own) for name, own in (("best", best), ("recent", recent)) if own]
        self._latest = Checkpoint(
            self._artifacts.settings,
            self._artifacts.origin,
            self._num_done,
            self._elapsed() if seconds is None else seconds,
            self._session.trainer.weights,
            states,
            {name: SelectedWeights(own.iteration, own.weights) for name, own in picked},
            self._metrics[: self._num_done],
            self._fixed,
        )

    def _write_full_checkpoint(self) -> None:
        self._latest.write(self._artifacts.folder)
        self._last_written = time.monotonic()

    def _restore(self, saved: Checkpoint) -> None:
        """Restores the validator by validating the saved weights again, which is repeatable."""
        if best := saved.kept.get("best"):
            self._validator.validate(best.iteration, best.weights)
        # The run may have found better weights between its last checkpoint and its end.
        with contextlib.suppress(OSError, ValueError):
            later = load_model(self._artifacts.model_path, self._session.settings.agent)
            if not (best and np.array_equal(later.weights, best.weights)):
                self._validator.validate(_UNKNOWN_ITERATION, later.weights)
        if candidate := self._validator.take_checkpoint():
            self._artifacts.write_best(self._model(candidate))
        if recent := saved.kept.get("recent"):
            self._validator.validate(recent.iteration, recent.weights)
