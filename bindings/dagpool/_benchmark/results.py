"""What `dagpool bench` measured: as JSON, as a table, and against another such file."""

import dataclasses
import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dagpool._base import parsers
from dagpool._base.text import aligned

FORMAT = 1
MAX_FILE_BYTES = 16 << 20
WORKS = ("simulate", "vector_env", "rollout", "train", "env")
PHASES = ("simulation", "observation", "transfer", "policy", "update")


@dataclass(frozen=True)
class Case:
    """One thing to measure: a kind of work, its size and its device."""

    work: str
    environments: int | None  # `train` has None, because it takes the device's default iteration.
    threads: int
    executors: int
    device: str

    def simplified(self) -> "Case":
        """Drops what does not matter to the case's work, so that equal cases are measured once."""
        return Case(
            self.work,
            {"train": None, "env": 1}.get(self.work, self.environments),
            1 if self.work == "env" else self.threads,
            self.executors,
            self.device if self.work in ("rollout", "train") else "cpu",
        )

    def cells(self) -> list[str]:
        environments = "-" if self.environments is None else f"{self.environments:,}"
        return [self.work, environments, str(self.threads), str(self.executors), self.device]


_CASE_HEADER = ["work", "envs", "threads", "executors", "device"]


@dataclass(frozen=True)
class Result:
    case: Case
    rates: tuple[float, ...]  # Each repeat gives one rate, in decisions a second.
    time_split: dict[str, float] = field(default_factory=dict)  # It holds each phase's share.
    peak_memory_mb: float = 0  # This is the whole process's peak.
    added_memory_mb: float = 0  # This is what the work added to the process's memory.
    gpu_memory_mb: float | None = None
    network: str | None = None
    serial_share: float | None = None  # On a CPU, one thread alone could do this much of `train`.
    train_rollouts: int | None = None
    train_decisions: int | None = None  # The largest iteration made this many.

    @property
    def median(self) -> float:
        return statistics.median(self.rates)

    def to_json(self) -> dict[str, Any]:
        rest = {key: value for key, value in vars(self).items() if key not in ("case", "rates")}
        spread = {"median": self.median, "min": min(self.rates), "max": max(self.rates)}
        return {**vars(self.case), "decisions_per_s": {**spread, "repeats": self.rates}, **rest}

    def cells(self) -> list[str]:
        low, high = (rate / self.median - 1 for rate in (min(self.rates), max(self.rates)))
        shares = [self.time_split.get(phase) for phase in PHASES]
        on_gpu = "" if self.gpu_memory_mb is None else f" + {self.gpu_memory_mb:,.0f} GPU"
        return [
            *self.case.cells(),
            f"{self.median:,.0f}",
            f"{low:+.0%} {high:+.0%}",
            *(f"{share:.0%}" if share else "-" for share in shares),
            "-" if self.serial_share is None else f"{self.serial_share:.1%}",
            f"{self.added_memory_mb:,.0f}{on_gpu}",
        ]


@dataclass(frozen=True)
class Benchmark:
    workload: str
    weights: str
    machine: dict[str, Any]
    results: list[Result]

    def _first(self, *works: str) -> Result | None:
        return next((result for result in self.results if result.case.work in works), None)

    def to_json(self) -> dict[str, Any]:
        simulate, train = self._first("simulate"), self._first("train")
        with_network = self._first("rollout", "train")
        firsts = filter(None, map(self._first, WORKS))
        return {
            "format": FORMAT,
            "workload": self.workload,
            "weights": self.weights,
            "machine": self.machine,
            # These keys are a summary, from the first case of each kind of work.
            "environments": self.results[0].case.environments,
            "threads": self.results[0].case.threads,
            "network": with_network and with_network.network,
            "decisions_per_s": {result.case.work: result.median for result in firsts},
            "environments_mb": simulate and simulate.added_memory_mb,
            "train_rollouts": train and train.train_rollouts,
            "results": [result.to_json() for result in self.results],
        }

    def to_text(self) -> str:
        networks = dict.fromkeys(result.network for result in self.results if result.network)
        header = [*_CASE_HEADER, "decisions/s", "spread", "sim", "obs", "copy", "policy", "update"]
        results = sorted(self.results, key=lambda result: WORKS.index(result.case.work))
        peak = max(result.peak_memory_mb for result in results)
        return "\n".join(
            [
                ", ".join([f"Workload {self.workload}", str(self.machine["cpu"]), *networks]),
                *aligned([[*header, "serial", "MB"], *(result.cells() for result in results)]),
                "Medians, with the slowest and the fastest repeat; shares of the time; and the "
                "memory that the",
                f"work added. The largest process peaked at {peak:,.0f} MB.",
            ]
        )


def load_benchmark(path: Path) -> Benchmark:
    """Reads the cases and their rates, which is all that a comparison needs."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    try:
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
        data = json.loads(content)
        if "quality_format" in data or "recipe_format" in data:
            raise ValueError("it holds a recipe's times, which --compare does not take")
        if "format" not in data:
            data = _from_summary(data)
        if data["format"] != FORMAT:
            raise ValueError(f"its format is {data['format']!r}, which needs a newer dagpool")
        results = [_result(each, f"results[{at}]") for at, each in enumerate(data["results"])]
        return Benchmark(
            str(data["workload"]), str(data["weights"]), dict(data["machine"]), results
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a result of `dagpool bench --json`: {cause}") from None


def _from_summary(data: dict[str, Any]) -> dict[str, Any]:
    """Converts a file without a format, which has one figure for each work, at 50 executors."""
    device = "cuda" if "cuda" in data["network"].lower() else "cpu"
    results = [
        {
            **vars(Case(work, data["environments"], data["threads"], 50, device).simplified()),
            "decisions_per_s": {"repeats": [rate]},
        }
        for work, rate in data["decisions_per_s"].items()
    ]
    return {**data, "format": FORMAT, "machine": {}, "results": results}


def _result(data: dict[str, Any], where: str) -> Result:
    count = parsers.integer(1, 10**9)
    fields: dict[str, parsers.Parser[Any]] = {
        "work": parsers.choice(*WORKS),
        "environments": parsers.optional(count),
        "threads": count,
        "executors": count,
        "device": parsers.text,
    }
    case = Case(**{key: parse(data[key], f"{where}.{key}") for key, parse in fields.items()})
    rates = parsers.sequence(parsers.number(1e-9, 1e18), 1, 10**6)
    return Result(case, rates(data["decisions_per_s"]["repeats"], f"{where}.decisions_per_s"))


@dataclass(frozen=True)
class RateChange:
    case: Case
    old: float
    new: float
    ratio: float
    verdict: str


def _change(old: Result, new: Result) -> RateChange:
    if min(len(old.rates), len(new.rates)) < 2:
        verdict = "no spread known"
    elif min(new.rates) > max(old.rates):
        verdict = "faster"
    else:
        verdict = "slower" if max(new.rates) < min(old.rates) else "within the spread"
    return RateChange(old.case, old.median, new.median, new.median / old.median, verdict)


@dataclass(frozen=True)
class RateChanges:
    changes: list[RateChange]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def to_text(self) -> str:
        rows = [
            [
                *each.case.cells(),
                f"{each.old:,.0f}",
                f"{each.new:,.0f}",
                f"{each.ratio:.2f}",
                each.verdict,
            ]
            for each in self.changes
        ]
        header = [*_CASE_HEADER, "old", "new", "ratio", ""]
        return "\n".join([*aligned([header, *rows]), *self.notes])


def compare_benchmarks(old_path: Path, new_path: Path) -> RateChanges:
    old, new = load_benchmark(old_path), load_benchmark(new_path)
    olds, news = ({result.case: result for result in each.results} for each in (old, new))
    changes = [_change(result, news[case]) for case, result in olds.items() if case in news]
    if not changes:
        raise ValueError(f"{old_path} and {new_path} have no case in common")

    before, after = (
        {"workload": each.workload, "weights": each.weights, **each.machine} for each in (old, new)
    )
    notes = [
        f"{key}: {value} before, {after[key]} now."
        for key, value in before.items()
        if key != "date" and after.get(key, value) != value
    ]
    for path, cases in ((old_path, olds), (new_path, news)):
        if len(cases) > len(changes):
            notes.append(f"{len(cases) - len(changes)} of the cases are only in {path}.")
    return RateChanges(changes, notes)
