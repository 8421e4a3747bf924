"""The results of an evaluation: their statistics, as a table, as JSON and as CSV."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._base.text import aligned, as_text
from dagpool._evaluation.outcomes import (
    DURATION,
    Estimate,
    Measure,
    Outcomes,
    Values,
    amount_text,
    episode_durations,
    mean_text,
    signal_costs,
)
from dagpool._evaluation.scenario import difference
from dagpool._schedulers.spec import SchedulerSpec, parameters_text
from dagpool._settings.arrivals import (
    Arrivals,
    describe_arrivals,
    describe_knowledge,
    describe_signal,
)
from dagpool._settings.env import ClusterSettings, EnvSettings

PERCENTILES = (50, 90, 99)
_UNDER_RULES = {"decima": "", "spark": " under Spark's rules", "dispatch": " by dispatching"}
CSV_HEADER = ["scheduler", "episode", "job", "template"]
CSV_HEADER += ["arrival_ms", "completion_ms", "duration_ms", "episode_end"]


@dataclass(frozen=True)
class SchedulerResult:
    """What one scheduler did in all episodes."""

    outcomes: Outcomes
    jobs: npt.NDArray[np.void]
    seconds: float
    spec: SchedulerSpec
    trade_off: list[dict[str, Any]] | None = None

    def job_ends(self) -> npt.NDArray[np.int64]:
        """Returns when each job ended, in ms. An unfinished one ends where counting does."""
        ends = np.repeat(self.outcomes["counted_elapsed"], self.outcomes["jobs_arrived"])
        np.minimum(ends, self.jobs["completion"], out=ends)
        return ends

    def job_durations(self) -> Values:
        """Returns each job's duration in seconds."""
        durations: Values = (self.job_ends() - self.jobs["arrival"]) / 1000
        return durations

    def makespans(self) -> Values:
        """Returns when each episode's last job ended, in ms."""
        counts = self.outcomes["jobs_arrived"]
        return np.maximum.reduceat(self.job_ends(), counts.cumsum() - counts).astype(float)


@dataclass(frozen=True)
class Comparison:
    workload: _core.Workload
    env: EnvSettings
    seed: int
    results: dict[str, SchedulerResult]

    @property
    def episodes(self) -> int:
        return len(next(iter(self.results.values())).outcomes)

    def _statistics(self, result: SchedulerResult) -> dict[str, Any]:
        outcomes, first = result.outcomes, next(iter(self.results.values()))
        durations, costs = episode_durations(outcomes), outcomes["counted_cost"]
        gaps = durations - episode_durations(first.outcomes)
        extra = costs - first.outcomes["counted_cost"]
        jobs, makespans = result.job_durations(), result.makespans()
        capacity = np.maximum(makespans, 1) * outcomes["num_executors"]
        if self.env.dynamic_allocation:
            capacity = np.maximum(outcomes["counted_slot_time"], 1)
        return {
            **_estimate(durations, "mean_job_duration_s", "stderr_s", "ci95_s"),
            **_estimate(gaps, "difference_s", "difference_stderr_s", "difference_ci95_s"),
            **_estimate(costs, "cost", "cost_stderr", "cost_ci95"),
            **_estimate(extra, "cost_difference", "cost_difference_stderr", "cost_difference_ci95"),
            "percentiles_s": {str(rank): float(np.percentile(jobs, rank)) for rank in PERCENTILES},
            "makespan_s": Estimate.of(makespans / 1000).mean,
            "utilisation": Estimate.of(outcomes["counted_busy_time"] / capacity).mean,
            "slot_hours": float(capacity.mean()) / 3.6e6,
            "decisions": int(outcomes["decisions"].sum()),
            "stalled": int(outcomes["stalls"].sum()),
            "stalled_episodes": np.flatnonzero(outcomes["stalls"]).tolist(),
            "truncated": int(outcomes["truncations"].sum()),
            "parameters": {**result.spec.parameters, **result.spec.outer_parameters},
            **({"search": dict(result.spec.search)} if result.spec.search else {}),
            "trained_under": dict(result.spec.scenario),
            "seconds": result.seconds,
            **(self._signal_statistics(result, first) if self.env.signal else {}),
        }

    def _signal_statistics(self, result: SchedulerResult, first: SchedulerResult) -> dict[str, Any]:
        costs, firsts = (signal_costs(own.outcomes, self.env) for own in (result, first))
        changes = (costs - firsts) / (abs(firsts.mean()) or 1)
        return {
            **_estimate(costs, "signal_cost", "signal_cost_stderr", "signal_cost_ci95"),
            **_estimate(changes, "signal_change", "signal_change_stderr", "signal_change_ci95"),
            "signal_spent": float(result.outcomes["signal_cost"].mean())
            * self.env.signal_unit.factor,
            "trade_off": result.trade_off,
        }

    def to_json(self) -> dict[str, Any]:
        env = {f.name: getattr(self.env, f.name) for f in dataclasses.fields(ClusterSettings)}
        env["job_arrival_rate"] = self.env.arrival_rate(self.workload)
        env["knowledge"] = self.env.known
        if self.env.arrivals == "recorded":
            env |= {"job_arrival_rate": None, "load": None}
        series = self.env.series()
        return {
            "workload": self.workload.name,
            "env": env,
            "signal": series and {"name": series.describe(), "unit": self.env.signal_unit.name},
            "is_bound": self.env.is_bound,
            "arrivals": dataclasses.asdict(Arrivals.of(self.env, self.workload)),
            "episodes": self.episodes,
            "seed": self.seed,
            "schedulers": {name: self._statistics(each) for name, each in self.results.items()},
        }

    def to_text(self) -> str:
        first = next(iter(self.results))
        measure = Measure.of(self.env)
        header = [
            "scheduler",
            f"mean {measure.name}{' (ms)' * (measure.unit == ' ms')}",
            f"against {first}",
        ]
        header += ["job duration"] * (measure != DURATION)
        header += ["signal", f"against {first}"] * bool(self.env.signal)
        firsts = measure.of_episodes(self.results[first].outcomes)
        rows = [[*header, *(f"p{rank}" for rank in PERCENTILES), "makespan", "utilisation"]]
        rows[0] += ["slot-hours"] * self.env.dynamic_allocation
        notes = []
        for name, own in self.to_json()["schedulers"].items():
            values = measure.of_episodes(self.results[name].outcomes)
            row = [name, mean_text(values), mean_text(values - firsts, "+") * (name != first)]
            row += [f"{own['mean_job_duration_s']:.1f}"] * (measure != DURATION)
            if self.env.signal:
                row += [amount_text(own["signal_cost"]), _change_text(own) * (name != first)]
            row += (f"{value:.1f}" for value in own["percentiles_s"].values())
            rows.append([*row, f"{own['makespan_s']:.0f}", f"{own['utilisation']:.0%}"])
            rows[-1] += [amount_text(own["slot_hours"])] * self.env.dynamic_allocation
            notes += [*_notes(name, own), *self.foreign_training(name, name)]
        classes = f" of {len(self.env.classes)} classes" * (len(self.env.classes) > 1)
        rules = classes + _UNDER_RULES[self.env.rules]
        title = (
            f"{self.episodes} episodes of the workload {self.workload.name} on "
            f"{'up to ' * self.env.dynamic_allocation}{self.env.num_executors} executors{rules}, "
            f"seed {self.seed}. "
            f"{'Seconds' if measure == DURATION else 'Times in seconds'}, +/- 95% confidence."
        )
        if self.env.signal:
            notes.insert(
                0, f"The column signal is an episode's cost ({self.env.signal_unit.name})."
            )
        return "\n".join([title, *self.scenario_lines(), *aligned(rows), *notes])

    def foreign_training(self, member: str, name: str) -> list[str]:
        other = difference(self.results[member].spec.scenario, self.env)
        return [f"{name} was trained with {other}."] * bool(other)

    def scenario_lines(self) -> list[str]:
        arrivals = describe_arrivals(self.env, self.workload)
        return [arrivals, *describe_knowledge(self.env), *describe_signal(self.env)]

    def job_rows(self) -> Iterator[tuple[object, ...]]:
        """Yields a row under `CSV_HEADER` for each job."""
        templates = [as_text(name) for name in self.workload.template_names]
        for name, result in self.results.items():
            by_episode = np.split(result.jobs, result.outcomes["jobs_arrived"].cumsum()[:-1])
            for episode, jobs in enumerate(by_episode):
                outcome = result.outcomes[episode]
                end = "truncated" if outcome["truncations"] else "terminated"
                end = "stalled" if outcome["stalls"] else end
                last = int(outcome["counted_elapsed"])
                for job, (arrival, finish, dag, *_) in enumerate(jobs.tolist()):
                    done = (finish, finish - arrival) if finish <= last else ("", "")
                    yield as_text(name), episode, job, templates[dag], arrival, *done, end


def _estimate(values: Values, *keys: str) -> dict[str, Any]:
    """Returns the mean, its standard error and its interval, under these three keys."""
    return dict(zip(keys, Estimate.of(values), strict=True))


def _change_text(own: dict[str, Any]) -> str:
    interval = own["signal_change_ci95"]
    spread = f" +/- {(interval[1] - interval[0]) / 2:.1%}" if interval else ""
    return f"{own['signal_change']:+.1%}{spread}"


def _notes(name: str, own: dict[str, Any]) -> list[str]:
    notes = []
    if parameters := own.get("search", {}) | own["parameters"]:
        notes.append(f"{name} ran with {parameters_text(parameters)}.")
    if own["stalled"]:
        notes.append(
            f"{name} stalled in {own['stalled']} episodes; unfinished jobs count as if one "
            "executor had done the rest."
        )
    if own["truncated"]:
        notes.append(
            f"{name} met the time limit in {own['truncated']} episodes; "
            "unfinished jobs count up to it."
        )
    if "signal_spent" in own and (own["truncated"] or own["stalled"]):
        notes.append(
            f"{name}'s signal includes deposits for the work left. It spent "
            f"{amount_text(own['signal_spent'])}, up to the end of its last steps."
        )
    return notes
