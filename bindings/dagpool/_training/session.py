"""Turns settings into a native trainer, refusing before any work what cannot run."""

import dataclasses

from dagpool import _core
from dagpool._base import schema
from dagpool._base.libtorch import native
from dagpool._env.memory import check_initial_jobs
from dagpool._schedulers.model import Model, Weights, network_of
from dagpool._schedulers.model_files import load_model
from dagpool._schedulers.spec import model_path
from dagpool._settings.agent import AgentSettings
from dagpool._settings.env import ClusterSettings
from dagpool._settings.table import Settings
from dagpool._training.devices import Device, agree_on_learner
from dagpool._training.ranks import Ranks
from dagpool._training.sizing import (
    MemoryBudget,
    check_size,
    estimate_rollout,
    sequences_by_scenario,
    with_device_defaults,
)
from dagpool._workloads.find import load_workload


def initial_model(agent: AgentSettings, seed: int) -> Model:
    network = network_of(agent)
    architecture = network.native()
    if agent.state_dict_path is None:
        return Model(network, architecture.initial_weights(seed))
    return load_model(model_path(agent.state_dict_path), network)


def scenarios_of(settings: Settings) -> list[ClusterSettings]:
    """Returns the scenarios to train on: the `env` section's, and then those of the mix."""
    trainer = settings.trainer
    beta = trainer.beta_discount or 0.0
    if settings.env.beta not in (0, beta) or any("beta" in entry for entry in trainer.mix):
        raise ValueError("in training, trainer.beta_discount sets env.beta: leave that out")
    scenarios: list[ClusterSettings] = [dataclasses.replace(settings.env, beta=beta)]
    for index, entry in enumerate(trainer.mix):
        changes = {key: value for key, value in entry.items() if hasattr(ClusterSettings, key)}
        own = schema.update(settings.env, {**changes, "beta": entry.get("beta_discount", beta)})
        if not own.has_end or own.num_initial_jobs > (own.job_arrival_cap or _core.MAX_JOBS):
            raise ValueError(
                f"trainer.mix[{index}] needs a job_arrival_cap of at least its num_initial_jobs"
            )
        scenarios.append(own)
    return scenarios


class Session:
    """All the parts of one rank's training. `settings` has every open choice filled in."""

    def __init__(
        self,
        settings: Settings,
        device: Device,
        threads: int,
        ranks: Ranks | None = None,
        weights: Weights | None = None,
    ) -> None:
        """Builds the trainer. With `weights`, the settings' network is taken as it is."""
        trainer = settings.trainer
        trainer.check()
        scenarios = scenarios_of(settings)
        self.ranks = ranks or Ranks()
        self.model = (
            initial_model(settings.agent, trainer.seed)
            if weights is None
            else Model(network_of(settings.agent), weights)
        )
        self.workload = load_workload(settings.env.workload_name)
        for scenario in scenarios:
            check_initial_jobs(scenario, self.workload)
        self.envs = [scenario.native(self.workload) for scenario in scenarios]
        self.pool = _core.ThreadPool(threads)
        self.architecture = self.model.network.native()

        policy = self.model.on_cpu(self.pool)
        sizes = [
            estimate_rollout(each, self.workload, trainer.rollout_duration, policy, self.pool)
            for each in scenarios
        ]

        chosen = agree_on_learner(
            device,
            trainer.use_kernels,
            self.ranks,
            lambda request: native.Learner(
                request, self.architecture, self.model.weights, self.envs[0], self.pool
            ),
        )
        budget = MemoryBudget(
            device.host_bytes, device.gpu_bytes, chosen.gpu_working_bytes, chosen.store_on_gpu
        )
        trainer = self.ranks.from_lead(
            lambda: with_device_defaults(trainer, sizes, budget, self.ranks.count)
        )
        self.settings = Settings(
            trainer, dataclasses.replace(settings.agent, **vars(self.model.network)), settings.env
        )
        self.num_sequences = sequences_by_scenario(trainer)
        needs = check_size(trainer, sizes, budget, self.ranks, is_resumed=weights is not None)
        self.memory_bytes = sum(needs)

        # Each scenario has a store of its own, with its share of the memory, on the one network.
        learners = [chosen.sibling(int(budget.for_stores * need / sum(needs))) for need in needs]
        self.learner = learners[0]
        self.trainer = native.Trainer(
            self.envs[0], self.plan(0), trainer, self.model.weights, self.learner, self.pool
        )
        for index, entry in enumerate(trainer.mix, 1):
            self.trainer.add_scenario(
                self.envs[index], self.plan(index), learners[index], entry.get("weight", 1)
            )
        if self.ranks.count > 1:
            self.trainer.join_ranks(self.ranks.sum)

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
