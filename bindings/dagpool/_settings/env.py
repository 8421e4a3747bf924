"""The `env` section of the settings: the cluster, its arrivals and its workload."""

from dataclasses import dataclass

from dagpool import _core
from dagpool._base.parsers import Kind, choice, integer, milliseconds, number, optional, text
from dagpool._base.schema import setting
from dagpool._settings.arguments import parse_num_executors, parse_size
from dagpool._workloads.file import Workload

STANDARD_RATE = 4e-5

_delay = milliseconds(0, _core.MAX_DURATION)
_workload: Kind[str | Workload] = Kind(
    text.accepts, lambda value, key: value if isinstance(value, Workload) else text(value, key)
)


@dataclass(frozen=True)
class ClusterSettings:
    """A scenario: the cluster and its arrivals. The defaults are the standard scenario."""

    num_executors: int = setting(
        50,
        parse_num_executors,
        "The cluster has this many executors, each of which runs one task at a time.",
    )
    moving_delay: int = setting(
        2000, _delay, "An executor takes this many ms to move to another job."
    )
    warmup_delay: int = setting(
        1000,
        _delay,
        "A cold executor's task takes this many ms longer, where the workload has no measurement "
        "for it.",
    )
    beta: float = setting(
        0.0,
        parse_size,
        "The reward is discounted at this rate per second. In training, leave it out, because "
        "`trainer.beta_discount` sets it.",
    )
    job_arrival_rate: float | None = setting(
        STANDARD_RATE,
        optional(parse_size),
        "On average, this many jobs arrive per ms. At 0, only the initial jobs come.",
        instead_of="load",
    )
    job_arrival_cap: int | None = setting(
        200,
        optional(integer(1, _core.MAX_JOBS)),
        "An episode has at most this many jobs. With null, there is no cap.",
    )
    num_initial_jobs: int = setting(
        1, integer(1, _core.MAX_JOBS), "This many of an episode's jobs arrive at time 0."
    )
    mean_time_limit: float | None = setting(
        None,
        optional(number(1, _core.MAX_TIME)),
        "Each episode draws a time limit, in ms, from an exponential distribution with this mean.",
    )
    load: float | None = setting(
        None,
        optional(number(1e-6, 1000)),
        "Arriving work would keep this share of the executors busy, not counting delays. The rate "
        "is then `load` times `num_executors`, divided by a job's mean work.",
        instead_of="job_arrival_rate",
    )
    arrivals: str = setting(
        "poisson",
        choice("poisson", "recorded"),
        "Jobs arrive at random with `poisson`. With `recorded`, every episode replays the "
        "workload's own arrivals, and the rate and the load have no effect.",
    )

    @property
    def has_end(self) -> bool:
        """Says whether arrivals ever stop."""
        by_themselves = self.job_arrival_rate == 0 or self.arrivals == "recorded"
        return bool(self.job_arrival_cap or self.mean_time_limit or by_themselves)

    def arrival_rate(self, workload: _core.Workload) -> float:
        """Returns the rate of drawn arrivals, in jobs per ms."""
        if self.load is not None:
            return self.load * self.num_executors / max(workload.mean_work, 1)
        return STANDARD_RATE if self.job_arrival_rate is None else self.job_arrival_rate

    def native(self, workload: _core.Workload) -> _core.EnvConfig:
        if self.job_arrival_cap is not None and self.num_initial_jobs > self.job_arrival_cap:
            raise ValueError(
                f"num_initial_jobs ({self.num_initial_jobs}) is more than "
                f"job_arrival_cap ({self.job_arrival_cap}): raise that too"
            )
        return _core.EnvConfig(
            workload,
            self.num_executors,
            self.moving_delay,
            self.warmup_delay,
            self.beta,
            self.arrival_rate(workload),
            self.job_arrival_cap,
            self.num_initial_jobs,
            self.mean_time_limit,
            recorded_arrivals=self.arrivals == "recorded",
        )


@dataclass(frozen=True)
class EnvSettings(ClusterSettings):
    workload: str | Workload | None = setting(
        None,
        optional(_workload),
        "Jobs come from this workload: `synthetic`, `tpch`, a JSON file or a folder of traces. "
        "Without one, they are `synthetic`. A resumed run must find the same workload there.",
        may_change_on_resume=True,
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

    @property
    def workload_name(self) -> str | Workload | None:
        return self.workload or ("tpch" if self.dataset or self.data_sampler_cls else None)
