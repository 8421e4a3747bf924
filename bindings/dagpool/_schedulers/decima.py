"""The built-in network as a torch module. docs/training.md has its equations."""

import itertools
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from dagpool._base.code import name_of
from dagpool._schedulers.batch import Batch
from dagpool._schedulers.model import feature_names
from dagpool._schedulers.model_files import FORMAT, load_module, record_of_network
from dagpool._schedulers.resolve import SchedulerName, model_file
from dagpool._settings.agent import DECIMA, AgentSettings, MlpSettings, NetworkSettings

Self = TypeVar("Self", bound="DecimaNetwork")


def _mlp(shapes: list[tuple[int, ...]], settings: MlpSettings) -> nn.Sequential:
    given = {key: value for key, value in vars(settings.act_kwargs).items() if value is not None}
    given.pop("inplace", None)
    layers: list[nn.Module] = []
    for outputs, inputs in shapes:
        layers += [linear := nn.Linear(inputs, outputs), getattr(nn, settings.act_cls)(**given)]
        nn.init.zeros_(linear.bias)
    return nn.Sequential(*layers[:-1])


def _rough_log(values: Tensor) -> Tensor:
    mantissa, exponent = torch.frexp(1 + values)
    return (exponent - 2 + 2 * mantissa).float()


class DecimaNetwork(nn.Module):
    """The built-in network in plain torch, with the same tensors under the same names.

    A subclass may change any of the steps `features`, `encode`, `score_stages` and `score_counts`.

    Args:
        network: Its architecture, widths and scales. Training passes those of the `agent` section.
    """

    def __init__(self, network: NetworkSettings | None = None) -> None:
        super().__init__()
        self.network = network = network or DECIMA
        if network.is_flat or network.architecture == "relative" or network.own_features:
            what = (
                "a function's features"
                if network.own_features
                else f"the architecture {network.architecture}"
            )
            raise ValueError(
                f"DecimaNetwork cannot have {what}. To learn from such a model, make it the "
                "trainer.teacher"
            )
        weights = [
            (name.rsplit(".", 2)[0], shape)
            for name, shape in network.native().tensor_shapes().items()
            if name.endswith(".weight")
        ]
        for block, layers in itertools.groupby(weights, lambda entry: entry[0]):
            settings = network.gnn_mlp_kwargs if "encoder" in block else network.policy_mlp_kwargs
            *path, name = block.split(".")
            owner: nn.Module = self
            for part in path:
                if not hasattr(owner, part):
                    owner.add_module(part, nn.Module())
                owner = owner.get_submodule(part)
            owner.add_module(name, _mlp([shape for _, shape in layers], settings))

    @classmethod
    def load(cls: type[Self], model: SchedulerName = "pretrained") -> Self:
        """Returns the network in a model file. From a built-in one, further layers start afresh."""
        module = load_module(model_file(str(model)), AgentSettings(agent_cls=cls)).module()
        assert isinstance(module, cls)
        return module.train()

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        """Adds the record by which dagpool knows its architecture and scales again."""
        state = super().state_dict(*arguments, **options)
        record: dict[str, Any] = {"format": FORMAT, "network": record_of_network(self.network)}
        if type(self) is not DecimaNetwork:
            record["module"] = name_of(self)
        if not (options.get("prefix") or arguments):  # Otherwise it is a part of another module.
            state._metadata["dagpool"] = record
        return state

    def forward(self, batch: Batch) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Returns the stages' scores, and a function that scores the counts of the chosen rows."""
        x = self.features(batch)
        h, y, z = self.encode(batch, x)
        stages = self.score_stages(batch, x, h, y, z)
        return stages, lambda rows: self.score_counts(batch, rows, x, y, z)

    def features(self, batch: Batch) -> Tensor:
        """Returns the architecture's features for each row."""
        network = self.network
        if network.architecture == "extended":
            return batch.x
        extended, scale = feature_names("extended"), network.num_tasks_scale / network.work_scale

        def of_time(ms: Tensor) -> Tensor:
            return _rough_log(ms.abs() * (scale / 2)) / 4

        tasks, slack = batch.stage_remaining.float(), batch.job_deadline - batch.time[batch.job_env]
        others: dict[str, Callable[[], Tensor]] = {
            "scaled_tasks": lambda: tasks / network.num_tasks_scale,
            "scaled_work": lambda: tasks * batch.stage_latest / network.work_scale,
            "importance": lambda: (_rough_log(16 * batch.job_importance) / 2 - 2)[batch.job],
            "slack": lambda: (slack.sign() * of_time(slack)).clamp(max=3)[batch.job],
            "age": lambda: (of_time(batch.job_age) - 1)[batch.job],
        }
        columns = [
            batch.x[:, extended.index(name)] if name in extended else others[name]()
            for name in feature_names(network.architecture)
        ]
        return torch.stack(columns, 1)

    def encode(self, batch: Batch, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the embeddings of the rows, the jobs and the environments: h, y and z."""
        h = self._pass_messages(batch, self._block("encoder.node_encoder.mlp_prep", x))
        y = batch.mean_by_job(self._block("encoder.dag_encoder.mlp", torch.cat([x, h], 1)))
        sums = self.network.architecture == "decima"
        y = y * batch.job_ptr.diff()[:, None] if sums else y
        z = batch.mean_by_env(self._block("encoder.global_encoder.mlp", y))
        return h, y, z * batch.env_ptr.diff()[:, None] if sums else z

    def score_stages(self, batch: Batch, x: Tensor, h: Tensor, y: Tensor, z: Tensor) -> Tensor:
        """Returns a score for each row. Those that are not schedulable get 0."""
        rows = batch.stage_mask.nonzero()[:, 0]
        jobs = batch.job[rows]
        inputs = torch.cat([x[rows], h[rows], y[jobs], z[batch.job_env[jobs]]], 1)
        scores = self._block("stage_policy_network.mlp_score", inputs)[:, 0]
        return x.new_zeros(len(x)).index_copy(0, rows, scores)

    def score_counts(self, batch: Batch, rows: Tensor, x: Tensor, y: Tensor, z: Tensor) -> Tensor:
        """Returns [environments, counts] for the chosen rows. Illegal counts get 0."""
        jobs, legal = batch.job[rows], batch.exec_mask[batch.job[rows]]
        seen = x[rows, :3] if self.network.architecture == "decima" else x[rows]
        env, count = legal.nonzero().T
        shared = torch.cat([seen, y[jobs], z], 1)
        inputs = torch.cat([shared[env], (count / batch.num_executors[env])[:, None]], 1)
        scores = self._block("exec_policy_network.mlp_score", inputs)[:, 0]
        return x.new_zeros(legal.shape).index_put((env, count), scores)

    def _pass_messages(self, batch: Batch, prepared: Tensor) -> Tensor:
        """Goes from the leaves up, one height at a time."""
        update, message = "encoder.node_encoder.mlp_update", "encoder.node_encoder.mlp_msg"
        heights, (parent, child) = batch.stage_height, batch.edge_index
        leaves = (heights == 0).nonzero()[:, 0]
        h = prepared.index_copy(0, leaves, self._block(update, prepared[leaves]))
        parent_heights = heights[parent]
        by_height = torch.split(
            parent_heights.argsort(stable=True), parent_heights.bincount().tolist()
        )
        for edges in by_height[1:]:
            rows, hearer = parent[edges].unique_consecutive(return_inverse=True)
            messages = self._block(message, h[child[edges]])
            heard = h.new_zeros(len(rows), h.shape[1]).index_add(0, hearer, messages)
            h = h.index_add(0, rows, self._block(update, heard))
        return h

    def _block(self, name: str, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.get_submodule(name)(inputs)
        return outputs
