"""Turns settings into a native trainer, refusing before any work what cannot run."""

import dataclasses
import warnings

import torch

from dagpool import _core
from dagpool._base import schema
from dagpool._base.libtorch import native
from dagpool._env.memory import check_initial_jobs
from dagpool._schedulers.model import Model, network_of
from dagpool._schedulers.model_files import load_model, load_module
from dagpool._schedulers.module import ModuleModel
from dagpool._schedulers.module_policy import LearningPolicy
from dagpool._schedulers.spec import model_file
from dagpool._settings.agent import AgentSettings
from dagpool._settings.env import EnvSettings
from dagpool._settings.table import Settings
from dagpool._training.devices import Device, agree_on_learner
from dagpool._training.modules import gpu_for_module, learning_policy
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


def initial_model(agent: AgentSettings, seed: int) -> Model | ModuleModel:
    network = network_of(agent)
    architecture = network.native()
    if agent.state_dict_path is None:
        if agent.is_module:
            return ModuleModel.fresh(agent, seed)
        return Model(network, architecture.initial_weights(seed))
    path = model_file(agent.state_dict_path)
    model = load_module(path, agent, seed) if agent.is_module else load_model(path, network)
    if agent.architecture not in (AgentSettings.architecture, model.network.architecture):
        warnings.warn(
            f"{path} has the architecture {model.network.architecture}, which replaces "
            f"{agent.architecture}. To learn from it in another, make it the trainer.teacher",
            stacklevel=1,
        )
    return model


def _resumed_model(settings: Settings, saved: Checkpoint) -> Model | ModuleModel:
    if not settings.agent.is_module:
        return Model(network_of(settings.agent), saved.weights)
    fixed = {name: torch.from_numpy(array) for name, array in saved.fixed.items()}
    fresh = ModuleModel.fresh(settings.agent, settings.trainer.seed)
    return dataclasses.replace(fresh.with_tensors(fixed, may_lack=True), weights=saved.weights)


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
    model: Model | ModuleModel,
    settings: Settings,
    pool: _core.ThreadPool,
    gpu: int | None = None,
) -> native.Validator:
    """A built-in network is always validated on the CPU, and a module on the `gpu` if given."""
    trainer = settings.trainer
    workloads = workloads_of(settings)
    envs = list(map(EnvSettings.native, scenarios_of(settings), workloads))
    seed = _core.validation_seed(trainer.seed)
    plan = _core.RolloutPlan(trainer.num_validation_episodes, 1, seed, trainer.rollout_duration)
    if isinstance(model, Model):
        return native.Validator(envs, plan, model.network.native(), pool)
    return native.Validator(envs, plan, learning_policy(model, settings, workloads[0], gpu), pool)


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
        """Builds the trainer. With a checkpoint, the settings' network is taken as it is."""
        trainer = settings.trainer
        trainer.check()
        self.scenarios = scenarios = scenarios_of(settings)
        if not settings.agent.is_module:
            _check_needs_no_module(settings)
            _check_linear_critic(settings, scenarios)
        self.ranks = ranks or Ranks()
        self.policy: LearningPolicy | None = None  # A module has one.
        self.model = (
            initial_model(settings.agent, trainer.seed)
            if saved is None
            else _resumed_model(settings, saved)
        )
        self.workload = (workloads := workloads_of(settings))[0]
        pairs = list(zip(scenarios, workloads, strict=True))
        for scenario, workload in pairs:
            check_initial_jobs(scenario, workload)
        self.envs = [scenario.native(workload) for scenario, workload in pairs]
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
            self.ranks,
            lambda request: self._learner(settings, request),
        )
        budget = MemoryBudget(
            device.host_bytes, device.gpu_bytes, chosen.gpu_working_bytes, chosen.store_on_gpu
        )
        iteration = self.ranks.from_lead(
            lambda: iteration_size(trainer, sizes, budget, self.ranks.count)
        )
        trainer = dataclasses.replace(trainer, **iteration)
        agent = dataclasses.replace(settings.agent, **vars(self.model.network))
        if isinstance(self.model, ModuleModel):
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
        self.trainer = native.Trainer(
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

    def _learner(self, settings: Settings, request: native.DeviceRequest) -> native.Learner:
        model = self.model
        if isinstance(model, ModuleModel):
            gpu = gpu_for_module(request)
            self.policy = learning_policy(model, settings, self.workload, gpu)
            return native.Learner.of_module(self.policy, gpu, self.pool)
        architecture = model.network.native()
        return native.Learner(request, architecture, model.weights, self.envs[0], self.pool)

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
