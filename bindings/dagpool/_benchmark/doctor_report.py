"""What `dagpool doctor` found, as text and as JSON. docs/benchmarking.md describes the keys."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

from dagpool._base.text import aligned
from dagpool._benchmark.results import Result

FORMAT = 1


@dataclass(frozen=True)
class Check:
    name: str
    error: str | None

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "passed": self.error is None, "error": self.error}

    def to_text(self) -> str:
        if self.error is None:
            return f"ok      {self.name}"
        return f"FAILED  {self.name}:\n{textwrap.indent(self.error, ' ' * 10)}"


@dataclass
class Report:
    machine: dict[str, Any]
    built_with_torch: str
    nvidia_smi: list[str]
    # This is None if the driver is faulty or could not be asked.
    cuda: dict[str, Any] | None = None
    gpus: list[dict[str, Any]] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)

    @property
    def num_failed(self) -> int:
        return sum(check.error is not None for check in self.checks)

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "passed": self.num_failed == 0,
            **vars(self),
            "checks": [check.to_json() for check in self.checks],
            "results": [result.to_json() for result in self.results],
        }

    def to_text(self) -> str:
        facts = [f"{label:12}{text}" for label, text in self._facts()]
        checks = [check.to_text() for check in self.checks]
        rows = [["work", "envs", "threads", "executors", "device", "decisions/s"]]
        rows += [[*result.case.cells(), f"{result.median:,.0f}"] for result in self.results]
        return "\n".join([*facts, "", *checks, "", *aligned(rows)])

    def _facts(self) -> list[tuple[str, str]]:
        own = {key: "unknown" if value is None else value for key, value in self.machine.items()}
        torch = self.machine["torch"] or "not installed"
        gpu = (
            "{name}, compute capability {compute_capability}, {multiprocessors} multiprocessors, "
            "{free_memory_gb} of {memory_gb} GB free"
        )
        return [
            ("dagpool", "{dagpool}, commit {commit}, compiled by {compiler}".format(**own)),
            ("Python", "{python}, NumPy {numpy}".format(**own)),
            ("torch", f"{torch}; dagpool was built with {self.built_with_torch}"),
            ("system", "{system}, {memory_gb} GB".format(**own)),
            ("processor", "{cpu}, {cores} core(s), {simd} kernels".format(**own)),
            ("CUDA", self._cuda_text()),
            *(("nvidia-smi", line) for line in self.nvidia_smi),
            *((each["device"], gpu.format(**each)) for each in self.gpus),
        ]

    def _cuda_text(self) -> str:
        if self.cuda is None:
            return "unknown: see the failed check"
        versions = (
            f"runtime {self.cuda['runtime'] or 'none'}, driver {self.cuda['driver'] or 'none'}"
        )
        if self.cuda["num_gpus"] == 0:
            return f"{versions}; no GPU to use: {self.cuda['note']}"
        return versions
