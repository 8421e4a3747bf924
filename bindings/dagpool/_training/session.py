"""Turns settings into a native trainer, refusing before any work what cannot run."""

import dataclasses
from typing import TYPE_CHECKING, Any

from dagpool import _core, _trainer
from dagpool._base import schema
from dagpool._env.memory import check_initial_jobs
from dagpool._schedulers.model import AnyModel, Model
from dagpool._settings.arrivals import Arrivals
from dagpool._settings.env import EnvSettings
from dagpool._settings.table import Settings
from dagpool._training.devices import Device, agree_on_learner
from dagpool._training.models import initial_model, resumed_model
from dagpool._training.ranks import Ranks
from dagpool._training.resume import Checkpoint
from dagpool._training.sizing import (
    MemoryBudget,
    check_size,
    estimate_rollout,
    iteration_size,
    sequences_by_scenario,
)
from dagpool._workloads.find import find_workload_file, load_workload

if TYPE_CHECKING:
    from dagpool._schedulers.module_policy import LearningPolicy


def _check_needs_no_module(settings: Settings) -> None:
    trainer = settings.trainer
    for key, value in (
        ("trainer.loss", trainer.loss),
        ("agent.agent_kwargs", settings.agent.agent_kwargs or None),
    ):
        if value is not None:
            raise ValueError(
                f"{key} is for a torch module: name one in agent.agent_cls, such as a subclass "
                "of dagpool.nn:DecimaNetwork"
            )


def _check_linear_critic(settings: Settings, scenarios: list[EnvSettings]) -> None:
    if settings.trainer.gae_lambda is None:
        return
    if settings.env.cost_function or any(each.objective != "duration" for each in scenarios):
        raise ValueError(
            "trainer.gae_lambda: the built-in critic knows only the objective duration. Set it "
            "to null, or train a torch module that gives values"
        )
    if settings.trainer.num_rollouts == 1:
        raise ValueError(
            "trainer.gae_lambda: the built-in critic compares the rollouts of an episode, so "
            "trainer.num_rollouts must be at least 2"
        )


def validator_of(
    model: AnyModel,
    settings: Settings,
    pool: _core.ThreadPool,
    gpu: int | None = None,
) -> _trainer.Validator:
    """A built-in network is always validated on the CPU, and a module on the `gpu` if given."""
    trainer = settings.trainer
    workloads = workloads_of(settings)
    envs = list(map(EnvSettings.native, scenarios_of(settings), workloads))
    seed = _core.validation_seed(trainer.seed)
    plan = _core.RolloutPlan(trainer.num_validation_episodes, 1, seed, trainer.rollout_duration)
    if isinstance(model, Model):
        return _trainer.Validator(envs, plan, model.native(), pool)
    from dagpool._training.modules import learning_policy  # This imports torch.

    scenarios = list(zip(scenarios_of(settings), workloads, strict=True))
    return _trainer.Validator(envs, plan, learning_policy(model, trainer, scenarios, gpu), pool)


def scenarios_of(settings: Settings) -> list[EnvSettings]:
    """Returns the scenarios to train on: the `env` section's, and then those of the mix."""
    trainer = settings.trainer
    beta = trainer.beta_discount or 0.0
    if settings.env.beta not in (0, beta) or any("beta" in entry for entry in trainer.mix):
        raise ValueError("in training, trainer.beta_discount sets env.beta: leave that out")
    scenarios = [dataclasses.replace(settings.env, beta=beta)]
    for index, entry in enumerate(trainer.mix):
        changes = {key: value for key, value in entry.items() if hasattr(EnvSettings, key)}
        if file := find_workload_file(entry.get("workload")):
            changes = file._env | changes
        own = schema.update(settings.env, {**changes, "beta": entry.get("beta_discount", beta)})
        if not own.has_end or own.num_initial_jobs > (own.job_arrival_cap or _core.MAX_JOBS):
            raise ValueError(
                f"trainer.mix[{index}] needs a job_arrival_cap of at least its num_initial_jobs"
            )
        scenarios.append(own)
    return scenarios


def _trained_under(scenarios: list[EnvSettings], workload: _core.Workload) -> dict[str, Any]:
    """Returns what the model records: all that its scenarios agree on."""
    env, record = scenarios[0], dict[str, Any]()
    if len({own.rules for own in scenarios}) == 1:
        record["rules"] = env.rules
        if env.follows_spark and len({own.known for own in scenarios}) == 1:
            record["knowledge"] = env.known
    if all(
        (own.num_executors, own.min_executors) == (env.num_executors, None) for own in scenarios
    ):
        record["num_executors"] = env.num_executors
        rate = Arrivals.of(env, workload).job_arrival_rate
        if rate and not find_workload_file(env.workload_name):  # A file's suits no other workload.
            record["job_arrival_rate"] = rate
    return record


def workloads_of(settings: Settings) -> list[_core.Workload]:
    """Returns each scenario's workload. Those with the same name are the same object."""
    names = [scenario.workload_name for scenario in scenarios_of(settings)]
    loaded = {name: load_workload(name) for name in dict.fromkeys(names)}
    return [loaded[name] for name in names]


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
        trainer = settings.trainer
        self.scenarios = scenarios = scenarios_of(settings)
        if not settings.agent.is_module:
            _check_needs_no_module(settings)
            _check_linear_critic(settings, scenarios)
        elif settings.agent.feature_function:
            raise ValueError(
                "agent.feature_function is for a built-in network: a module computes its own "
                "features in forward"
            )
        self.ranks = ranks or Ranks()
        self.policy: LearningPolicy | None = None  # A module has one.
        self.workload = (workloads := workloads_of(settings))[0]
        self._pairs = pairs = list(zip(scenarios, workloads, strict=True))
        for scenario, workload in pairs:
            check_initial_jobs(scenario, workload)
        self.envs = [scenario.native(workload) for scenario, workload in pairs]
        self.model = (
            initial_model(settings.agent, trainer.seed, self.envs[0])
            if saved is None
            else resumed_model(settings, saved)
        )
        self.model = dataclasses.replace(
            self.model, scenario=_trained_under(scenarios, self.workload)
        )
        self.pool = _core.ThreadPool(threads)

        policy = self.model.on_cpu(self.pool)
        has_critic = trainer.gae_lambda is not None
        sizes = [
            estimate_rollout(*pair, trainer.rollout_duration, policy, self.pool, has_critic)
            for pair in pairs
        ]

        chosen = agree_on_learner(
            device,
            trainer.use_kernels,
            not trainer.use_kernels or self.model.why_kernels_cannot_run is not None,
            self.ranks,
            lambda request: self._learner(settings, request),
        )
        if trainer.overlap is None:
            trainer = dataclasses.replace(trainer, overlap=chosen.store_on_gpu)
        copies = 2 if trainer.overlap and chosen.store_on_gpu else 1  # for its twin
        budget = MemoryBudget(
            device.host_bytes // copies,
            device.gpu_bytes // copies,
            chosen.gpu_working_bytes,
            chosen.store_on_gpu,
        )
        iteration = self.ranks.from_lead(
            lambda: iteration_size(trainer, sizes, budget, self.ranks.count)
        )
        trainer = dataclasses.replace(trainer, **iteration)
        agent = dataclasses.replace(settings.agent, **vars(self.model.network))
        if not isinstance(self.model, Model):
            agent = dataclasses.replace(agent, agent_kwargs=dict(self.model.keywords) or None)
        self.settings = Settings(trainer, agent, settings.env)
        self.num_sequences = sequences_by_scenario(trainer)
        needs = check_size(trainer, sizes, budget, self.ranks, is_resumed=saved is not None)
        self.memory_bytes = sum(needs)

        # Each scenario has a store of its own, with its share of the memory, on the one network.
        rooms = [budget.for_stores * need / sum(needs) for need in needs]
        if has_critic and not chosen.store_on_gpu:  # A store does not count the critic's gauges.
            rooms = [room * size.stored_share for room, size in zip(rooms, sizes, strict=True)]
        learners = [chosen.sibling(int(room)) for room in rooms]
        self.learner = learners[0]
        self.trainer = _trainer.Trainer(
            self.envs[0],
            self.plan(0),
            trainer,
            self.model.weights,
            self.learner,
            self.pool,
            self.model.shapes(),
        )
        for index, entry in enumerate(trainer.mix, 1):
            self.trainer.add_scenario(
                self.envs[index],
                self.plan(index),
                learners[index],
                entry.get("weight", 1),
                entry.get("gae_lambda"),
            )
        if self.ranks.count > 1:
            self.trainer.join_ranks(self.ranks.sum)

    def _learner(self, settings: Settings, request: _trainer.DeviceRequest) -> _trainer.Learner:
        model = self.model
        if isinstance(model, Model):
            return _trainer.Learner(request, model.native(), model.weights, self.envs[0], self.pool)
        from dagpool._training.modules import gpu_for_module, learning_policy  # These import torch.

        gpu = gpu_for_module(request)
        self.policy = learning_policy(model, settings.trainer, self._pairs, gpu)
        return _trainer.Learner.of_module(self.policy, gpu, self.pool)

    def plan(self, scenario: int, num_rollouts: int | None = None) -> _core.RolloutPlan:
        """Plans this rank's training episodes in one of the scenarios."""
        trainer = self.settings.trainer
        share = self.ranks.share(self.num_sequences[scenario])
        return _core.RolloutPlan(
            len(share),
            num_rollouts or trainer.num_rollouts or 1,
            _core.training_seed(trainer.seed),
            trainer.rollout_duration,
            first_sequence=sum(self.num_sequences[:scenario]) + share.start,
        )
