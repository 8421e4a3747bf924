"""Turns settings into a native trainer, refusing before any work what cannot run."""

import dataclasses
import warnings
from typing import TYPE_CHECKING

from dagpool import _core, _trainer
from dagpool._schedulers.model import AnyModel, Model
from dagpool._settings.agent import AgentSettings
from dagpool._settings.table import Settings
from dagpool._settings.trainer import TrainerSettings
from dagpool._training import models, sizing
from dagpool._training.devices import Device, agree_on_learner
from dagpool._training.ranks import Ranks
from dagpool._training.resume import Checkpoint
from dagpool._training.scenarios import Scenario, all_scenarios, trained_under

if TYPE_CHECKING:
    from dagpool._schedulers.module_policy import LearningPolicy


class Session:
    """All the parts of one rank's training. `settings` has every open choice filled in."""

    def __init__(
        self,
        settings: Settings,
        device: Device,
        threads: int,
        ranks: Ranks | None = None,
        saved: Checkpoint | None = None,
    ) -> None:
        """Takes checked settings. With a checkpoint, their network is taken as it is."""
        trainer, agent = settings.trainer, settings.agent
        self.ranks, self.pool = ranks or Ranks(), _core.ThreadPool(threads)
        self.validated = all_scenarios(trainer, settings.env)
        self.scenarios = [own for own in self.validated if own.trains]
        _check_agent(agent, trainer, self.scenarios)
        if any(own.env.beta and own.env.signal_weight for own in self.scenarios):
            warnings.warn(
                "with a signal_weight, a discount favours running early, and the model will save "
                "less: set trainer.beta_discount=0",
                stacklevel=1,
            )
        model = models.starting_model(agent, trainer.seed, self.scenarios[0].native, saved)
        self.model = dataclasses.replace(model, scenario=trained_under(self.scenarios))
        sizes = self._estimate_rollouts(trainer)
        self.policy: LearningPolicy | None = None  # A module has one.
        learner = self._choose_learner(trainer, device)

        if trainer.overlap is None:
            trainer = dataclasses.replace(trainer, overlap=learner.store_on_gpu)
        budget = sizing.MemoryBudget.of(device, learner, bool(trainer.overlap))
        trainer = sizing.with_iteration_size(trainer, sizes, budget, self.ranks)
        self.settings = Settings(trainer, models.agent_of(self.model, agent), settings.env)
        self.sequences = [own.num_sequences or trainer.num_sequences or 1 for own in self.scenarios]
        self.memory_bytes, rooms = sizing.allot_memory(
            trainer, self.sequences, sizes, budget, self.ranks, is_resumed=saved is not None
        )

        # Each scenario has a store of its own, with its share of the memory, on the one network.
        learners = list(map(learner.sibling, rooms))
        self.learner, self.trainer = learners[0], self._native_trainer(learners)
        if self.ranks.count > 1:
            self.trainer.join_ranks(self.ranks.sum)

    def _estimate_rollouts(self, trainer: TrainerSettings) -> list[sizing.RolloutSize]:
        policy, duration = self.model.on_cpu(self.pool), trainer.rollout_duration
        has_critic = trainer.gae_lambda is not None
        return [
            sizing.estimate_rollout(own.env, own.workload, duration, policy, self.pool, has_critic)
            for own in self.scenarios
        ]

    def _choose_learner(self, trainer: TrainerSettings, device: Device) -> _trainer.Learner:
        model, env = self.model, self.scenarios[0].native

        def learner(request: _trainer.DeviceRequest) -> _trainer.Learner:
            if isinstance(model, Model):
                return _trainer.Learner(request, model.native(), model.weights, env, self.pool)
            from dagpool._training import modules  # This imports torch.

            gpu = modules.gpu_for_module(request)
            self.policy = modules.learning_policy(model, trainer, self.scenarios, gpu)
            return _trainer.Learner.of_module(self.policy, gpu, self.pool)

        uses_torch = not trainer.use_kernels or model.why_kernels_cannot_run is not None
        return agree_on_learner(device, trainer.use_kernels, uses_torch, self.ranks, learner)

    def _native_trainer(self, learners: list[_trainer.Learner]) -> _trainer.Trainer:
        model, settings = self.model, self.settings.trainer
        scenarios = [
            _trainer.Scenario(own.native, self.plan(at), learners[at], own.weight, own.gae_lambda)
            for at, own in enumerate(self.scenarios)
        ]
        return _trainer.Trainer(settings, model.weights, model.shapes(), self.pool, scenarios)

    def plan(self, scenario: int, num_rollouts: int | None = None) -> _core.RolloutPlan:
        """Plans this rank's training episodes in one of the scenarios."""
        trainer = self.settings.trainer
        share = self.ranks.share(self.sequences[scenario])
        return _core.RolloutPlan(
            len(share),
            num_rollouts or trainer.num_rollouts or 1,
            _core.training_seed(trainer.seed),
            trainer.rollout_duration,
            first_sequence=sum(self.sequences[:scenario]) + share.start,
        )


def _check_agent(agent: AgentSettings, trainer: TrainerSettings, scenarios: list[Scenario]) -> None:
    """Refuses the settings that only a module, or only a built-in network, can follow."""
    if agent.is_module:
        if agent.waits:
            raise ValueError(
                "agent.waits is for a built-in network: a module sees the signal, but cannot wait"
            )
        if agent.feature_function:
            raise ValueError(
                "agent.feature_function is for a built-in network: a module computes its own "
                "features in forward"
            )
        return
    if trainer.loss is not None or agent.agent_kwargs:
        raise ValueError(
            f"{'agent.agent_kwargs' if trainer.loss is None else 'trainer.loss'} is for a torch "
            "module: name one in agent.agent_cls, such as a subclass of dagpool.nn:DecimaNetwork"
        )
    if trainer.gae_lambda is None:
        return
    if any(own.env.cost_function or own.env.objective != "duration" for own in scenarios):
        raise ValueError(
            "trainer.gae_lambda: the built-in critic knows only the objective duration. Set it "
            "to null, or train a torch module that gives values"
        )
    if trainer.num_rollouts == 1:
        raise ValueError(
            "trainer.gae_lambda: the built-in critic compares the rollouts of an episode, so "
            "trainer.num_rollouts must be at least 2"
        )


def make_validator(
    model: AnyModel,
    trainer: TrainerSettings,
    scenarios: list[Scenario],
    pool: _core.ThreadPool,
    gpu: int | None = None,
) -> _trainer.Validator:
    """A built-in network is always validated on the CPU, and a module on the `gpu` if given."""
    envs, seed = [own.native for own in scenarios], _core.validation_seed(trainer.validation_seed)
    plan = _core.RolloutPlan(trainer.num_validation_episodes, 1, seed, trainer.rollout_duration)
    if isinstance(model, Model):
        return _trainer.Validator(envs, plan, model.native(), pool)
    from dagpool._training.modules import learning_policy  # This imports torch.

    return _trainer.Validator(envs, plan, learning_policy(model, trainer, scenarios, gpu), pool)
