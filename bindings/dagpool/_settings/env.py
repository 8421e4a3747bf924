"""The `env` section of the settings: the cluster, its arrivals and its workload."""

from dataclasses import dataclass

from dagpool import _core
from dagpool._base.classes import Classes, resized
from dagpool._base.code import Code, code
from dagpool._base.parsers import Kind, choice, optional, text
from dagpool._base.schema import FROM_ENGINE, adjustable, setting, with_engine_rows
from dagpool._settings.jobs import engine_cost
from dagpool._workloads.file import Workload

_workload: Kind[str | Workload] = Kind(
    text.accepts, lambda value, key: value if isinstance(value, Workload) else text(value, key)
)

# A model records these of the scenario that it was trained in.
SCENARIO_KEYS = (
    "rules",
    "knowledge",
    "num_executors",
    "job_arrival_rate",
    "classes",
    "drawn_memory",
)


@dataclass(frozen=True)
@with_engine_rows(_core.ENV_SETTINGS)
class ClusterSettings:
    """A scenario: the cluster and its arrivals. The defaults are the standard scenario."""

    num_executors: int = FROM_ENGINE
    moving_delay: int = FROM_ENGINE
    warmup_delay: int = FROM_ENGINE
    beta: float = FROM_ENGINE
    job_arrival_rate: float | None = FROM_ENGINE
    job_arrival_cap: int | None = FROM_ENGINE
    num_initial_jobs: int = FROM_ENGINE
    mean_time_limit: float | None = FROM_ENGINE
    load: float | None = FROM_ENGINE
    arrivals: str = FROM_ENGINE
    min_executors: int | None = FROM_ENGINE
    min_load: float | None = FROM_ENGINE
    objective: str = FROM_ENGINE
    rules: str = FROM_ENGINE
    knowledge: str = FROM_ENGINE
    estimate_noise: float = FROM_ENGINE
    hide_estimates: bool = FROM_ENGINE
    fixed_slots: bool = FROM_ENGINE
    max_wait: int | None = FROM_ENGINE
    revise_estimates: bool = FROM_ENGINE
    classes: Classes = FROM_ENGINE
    drawn_memory: float = FROM_ENGINE

    def __post_init__(self) -> None:
        """A size that is given after the classes scales their counts."""
        if self.classes and sum(own["count"] for own in self.classes) != self.num_executors:
            object.__setattr__(self, "classes", resized(self.classes, self.num_executors))

    @property
    def classes_on_offer(self) -> int:
        """Returns the number that actions choose among, or 0 if they name none."""
        return len(self.classes) if len(self.classes) > 1 else int(self.rules == "dispatch")

    @property
    def has_end(self) -> bool:
        """Says whether arrivals ever stop."""
        by_themselves = self.job_arrival_rate == 0 or self.arrivals == "recorded"
        return bool(self.job_arrival_cap or self.mean_time_limit or by_themselves)

    @property
    def follows_spark(self) -> bool:
        return self.rules == "spark"

    @property
    def known(self) -> str:
        """Returns the knowledge, with `auto` replaced by what it stands for."""
        if self.knowledge != "auto":
            return self.knowledge
        return "driver" if self.follows_spark else "all"

    @property
    def is_bound(self) -> bool:
        """Says whether schedulers are told more than Spark's driver could know."""
        return self.follows_spark and self.known != "driver"

    def arrival_rate(self, workload: _core.Workload) -> float:
        """Returns the rate of drawn arrivals, in jobs per ms."""
        return self.native(workload).arrival_rate

    def native(self, workload: _core.Workload) -> _core.EnvConfig:
        return _core.EnvConfig(workload, self, None)


@dataclass(frozen=True)
class EnvSettings(ClusterSettings):
    workload: str | Workload | None = adjustable(
        None,
        optional(_workload),
        "Jobs come from this workload: `synthetic`, `tpch`, `generated-N`, a JSON file, "
        "[an instance](dispatching.md#instances) or a folder of traces. Without one, they are "
        "`synthetic`. A resumed run must find the same workload there.",
    )
    cost_function: Code | None = adjustable(
        None,
        optional(code),
        "This [function of an episode's jobs](objectives.md#a-cost-of-your-own) takes the place of "
        "the objective.",
    )
    dataset: str | None = setting(
        None,
        optional(choice("tpch")),
        "This is one of spark-sched-sim's two ways to choose the workload `tpch`.",
    )
    data_sampler_cls: str | None = setting(
        None,
        optional(choice("TPCHDataSampler")),
        "This is spark-sched-sim's other way to choose the workload `tpch`.",
    )
    query_dir: str | None = adjustable(
        None,
        optional(text),
        "This is spark-sched-sim's way to name a folder of traces as the workload.",
    )

    def native(self, workload: _core.Workload) -> _core.EnvConfig:
        cost = self.cost_function and engine_cost(self.cost_function)
        return _core.EnvConfig(workload, self, cost or None)

    @property
    def workload_name(self) -> str | Workload | None:
        by_class = "tpch" if self.dataset or self.data_sampler_cls else None
        return self.workload or self.query_dir or by_class
