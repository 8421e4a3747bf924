"""The `env` section of the settings: the cluster, its arrivals and its workload."""

from dataclasses import dataclass

from dagpool import _core
from dagpool._base.classes import Classes, resized
from dagpool._base.code import Code, code
from dagpool._base.parsers import Kind, choice, optional, text
from dagpool._base.schema import FROM_ENGINE, adjustable, setting, with_engine_rows
from dagpool._base.text import errors_from
from dagpool._settings.jobs import engine_cost
from dagpool._settings.signal import Unit, date, signal_name, zone
from dagpool._signals.find import SignalName, Source
from dagpool._signals.series import Series
from dagpool._workloads.file import Workload
from dagpool._workloads.find import load_workload
from dagpool._workloads.held_out import HeldOut, held_out, part_of

_workload: Kind[str | Workload] = Kind(
    text.accepts, lambda value, key: value if isinstance(value, Workload) else text(value, key)
)

ALLOCATION_KEYS = (
    *("dynamic_allocation", "executor_slots", "min_slots", "initial_slots", "allocation_ratio"),
    *("backlog_timeout", "sustained_backlog_timeout", "idle_timeout", "shuffle_timeout"),
    *("startup_delay", "removal_delay", "slot_weight"),
)
# A model records these of the scenario that it was trained in.
SCENARIO_KEYS = (
    "rules",
    "knowledge",
    "num_executors",
    "job_arrival_rate",
    "classes",
    "drawn_memory",
    "signal_speed",
    "signal_weight",
    "held_out",
    *ALLOCATION_KEYS,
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
    signal_speed: float = FROM_ENGINE
    signal_weight: float = FROM_ENGINE
    min_signal_weight: float | None = FROM_ENGINE
    forecast_error: float = FROM_ENGINE
    wait_limit: int | None = FROM_ENGINE
    watts: float | None = FROM_ENGINE
    price: float | None = FROM_ENGINE
    executor_slots: int = FROM_ENGINE
    dynamic_allocation: bool = FROM_ENGINE
    min_slots: int = FROM_ENGINE
    initial_slots: int = FROM_ENGINE
    idle_timeout: int = FROM_ENGINE
    shuffle_timeout: int | None = FROM_ENGINE
    startup_delay: int | None = FROM_ENGINE
    removal_delay: int = FROM_ENGINE
    slot_weight: float = FROM_ENGINE
    machine_cores: float | None = FROM_ENGINE
    machines: int = FROM_ENGINE
    held_out: HeldOut | None = setting(
        None,
        optional(held_out),
        "These templates are [held out](experiments.md#held-out-templates) of training.",
    )
    split: str = setting(
        "training",
        choice("training", "held_out", "all"),
        "With `held_out`, jobs are drawn from these of the templates.",
    )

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
        return _core.EnvConfig(workload, self, None, None, None)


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
    signal: SignalName | None = adjustable(
        None,
        optional(signal_name),
        "Busy executors cost this [carbon intensity or price](signals.md): `day`, `germany-2021`, "
        "a CSV file, or the values of hours that repeat. A resumed run must find the same signal.",
    )
    signal_column: str | None = setting(
        None, optional(text), "The signal's values are in the column whose name has this text."
    )
    signal_rows: str | None = setting(
        None,
        optional(text),
        "Of a file with several series, only rows that have these cells count, as in "
        "`m5.large,us-east-1a`.",
    )
    signal_zone: str | None = setting(
        None, optional(zone), "Times that name no zone are in this one. With null, they are in UTC."
    )
    signal_from: str | None = setting(None, optional(date), "The signal is cut to begin then.")
    signal_until: str | None = setting(
        None, optional(date), "The signal is cut to end just before then."
    )
    signal_start: str | None = setting(
        None, optional(date), "Episodes start then. With null, each draws its place in the signal."
    )

    def native(self, workload: _core.Workload) -> _core.EnvConfig:
        cost = self.cost_function and engine_cost(self.cost_function)
        if (series := self.series()) is None:
            return _core.EnvConfig(workload, self, cost or None, None, None)
        with errors_from("env.signal_start"):
            start = self.signal_source.instant(self.signal_start)
            start = None if start is None else series.place_of(start)
        return _core.EnvConfig(workload, self, cost or None, series.native, start)

    def load_workload(self) -> _core.Workload:
        """Loads the workload, with only the templates of the split left to be drawn."""
        workload = load_workload(self.workload_name)
        if self.split == "held_out" and not self.held_out:
            raise ValueError("env.split=held_out needs env.held_out, to name those templates")
        if self.split == "all" or not self.held_out:
            return workload
        if self.arrivals == "recorded":
            raise ValueError("env.held_out needs drawn jobs: set env.arrivals=poisson")
        return part_of(workload, self.held_out, self.split == "held_out")

    @property
    def signal_source(self) -> Source:
        within = self.signal_column, self.signal_rows, self.signal_zone
        return Source(self.signal or (), *within, self.signal_from, self.signal_until)

    def series(self) -> Series | None:
        return self.signal_source.load() if self.signal else None

    @property
    def signal_unit(self) -> Unit:
        given = {key for own in self.classes for key in own} | {
            key for key in ("watts", "price") if getattr(self, key)
        }
        return Unit.of(self.signal_source.load().column, given)

    @property
    def workload_name(self) -> str | Workload | None:
        by_class = "tpch" if self.dataset or self.data_sampler_cls else None
        return self.workload or self.query_dir or by_class
