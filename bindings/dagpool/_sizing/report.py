"""The result of `dagpool size`, as text, as JSON and as a web page."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dagpool._base.spark_conf import conf_texts
from dagpool._base.text import aligned
from dagpool._evaluation.outcomes import amount_text
from dagpool._replay.blame import Blame
from dagpool._replay.play import AS_LOGGED
from dagpool._settings.options import SizeOptions
from dagpool._sizing.candidates import Candidate
from dagpool._sizing.search import SAME_COST, Outcome, Search
from dagpool._workloads.format import SPARKS_OWN

# Most predictions of real runs came within these shares. docs/sizing.md has the exceptions too.
_ERROR, _ERROR_IF_DYNAMIC, _ERROR_IF_SHARING_CORES = 0.1, 0.15, 0.25
_LABELS = {
    "cheapest": "cheapest",
    "safe": "safe",
    "fixed": "cheapest fixed",
    "nearest": "nearest",
}


@dataclass(frozen=True)
class SizeReport:
    search: Search
    options: SizeOptions
    most_executors: int
    why_not_dynamic: str | None

    @functools.cached_property
    def recorded(self) -> Outcome:
        fidelity, places = self.search.fidelity, self.search.places
        times = fidelity.recording.arrivals, fidelity.recording.durations
        return self.search.outcome_of(*times, fidelity.recorded_slot_hours(places))

    @functools.cached_property
    def _replay_error(self) -> float:
        own = self.search.fidelity.replayed
        replayed = self.search.outcome_of(own.arrival, own.duration, 0).seconds
        return max(
            abs(replayed[key] - s) / max(s, 1e-3) for key, s in self.recorded.seconds.items()
        )

    def _error_of(self, is_dynamic: bool) -> float:
        if self.search.given.get("machine_cores"):
            return self._replay_error + _ERROR_IF_SHARING_CORES
        return self._replay_error + (_ERROR_IF_DYNAMIC if is_dynamic else _ERROR)

    @functools.cached_property
    def chosen(self) -> dict[str, Candidate]:
        """The first is the answer. The keys are those of `_LABELS`."""
        search = self.search
        fixed = [own for own in search.outcomes if own.idle_ms is None]
        safe = [
            search.cheapest(fixed, self._error_of(False)),
            search.cheapest(search.outcomes, self._error_of(True)),
        ]
        found = {
            "cheapest": search.cheapest(search.outcomes),
            "safe": search.cheapest(filter(None, safe)),
            "fixed": search.cheapest(fixed),
        }
        return {key: own for key, own in found.items() if own} or {"nearest": search.nearest()}

    @property
    def _answer(self) -> Candidate:
        return next(iter(self.chosen.values()))

    @functools.cached_property
    def blame(self) -> Blame:
        search, answer = self.search, self._answer
        player, clusters = search.players[answer.order], search.clusters_of(answer)
        recording = search.fidelity.recording
        return Blame(recording, player, clusters, search.predict(answer), search.places)

    @property
    def _is_local(self) -> bool:
        return self.search.executors.manager == "local"

    def _cost(self, outcome: Outcome) -> float | None:
        own, price = self.search.executors, self.options.price
        executor_hours = outcome.slot_hours / own.slots * (own.cores if self._is_local else 1)
        return None if price is None else executor_hours * price

    def _figures(self, outcome: Outcome) -> dict[str, Any]:
        cost = self._cost(outcome)
        return {"seconds": outcome.seconds, "slot_hours": outcome.slot_hours, "cost": cost}

    def _record(self, candidate: Candidate) -> dict[str, Any]:
        search, outcome = self.search, self.search.outcomes[candidate]
        busy = search.players[candidate.order].busy_hours(search.clusters_of(candidate))
        return {
            "conf": conf_texts(search.conf_of(candidate)),
            "scheduler": candidate.order,
            **self._figures(outcome),
            "saving": 1 - outcome.slot_hours / max(self.recorded.slot_hours, 1e-9),
            "utilisation": busy / max(outcome.slot_hours, 1e-9),
            "expected_error": self._error_of(candidate.idle_ms is not None),
        }

    @functools.cached_property
    def _records(self) -> dict[str, dict[str, Any]]:
        return {key: self._record(own) for key, own in self.chosen.items()}

    def to_json(self) -> dict[str, Any]:
        search = self.search
        return {
            "queries": len(search.fidelity.recording.names),
            "predicted_queries": len(search.places),
            "targets_s": dict(search.targets),
            "candidates": len(search.outcomes),
            "recorded": self._figures(self.recorded),
            "replay": search.fidelity.to_json(),
            **{key: self._records.get(key) for key in _LABELS},
            **self.blame.to_json(),
            "notes": list(self._notes()),
        }

    def to_text(self) -> str:
        paragraphs = [*self._summary(), self._blame_table(), list(self.blame.findings())]
        return "\n\n".join(filter(None, map("\n".join, paragraphs)))

    def _summary(self) -> list[list[str]]:
        confs = [self._conf_lines(key) for key in self._distinct() if key != "fixed"]
        return [list(self._verdict()), self._table(), *confs, list(self._notes())]

    def _distinct(self) -> list[str]:
        first_keys = {own: key for key, own in reversed(self.chosen.items())}
        return [key for key in self.chosen if key in first_keys.values()]

    def _verdict(self) -> Iterator[str]:
        search, (key, own) = self.search, next(iter(self._records.items()))
        goal = " and ".join(
            f"{measure} at most {seconds:g} s" for measure, seconds in search.targets
        )
        played = f"{len(search.outcomes):,} candidates played {len(search.places):,} queries"
        yield f"{played}, for {goal}."
        if key == "nearest":
            most = f"{self.most_executors:,} {self._unit}"
            may_help = self.blame.share("queued_s") > 0.1 and not search.given.get("machine_cores")
            advice = "--max-executors allows more" if may_help else "More would hardly help"
            yield f"None meets that with up to {most}. {advice}."
            return
        change = f"{abs(own['saving']):.0%} {'less' if own['saving'] >= 0 else 'more'} than"
        change = "as much as" if abs(own["saving"]) < SAME_COST else change
        yield (
            f"The cheapest costs {change} the recorded cluster. Expect its durations to be "
            f"off by up to {own['expected_error']:.0%}."
        )
        if "safe" not in self.chosen:
            yield "With that error, no candidate is sure to meet the target."
        elif self.chosen["safe"] == self._answer:
            yield "It meets the target even then."
        else:
            yield "The safe one meets the target even then."

    @property
    def _unit(self) -> str:
        return "core(s)" if self._is_local else "executor(s)"

    def _table(self) -> list[str]:
        has_price = self.options.price is not None
        header = [*(f"{own.measure} (s)" for own in self.search.targets), "slot-hours"]
        rows = [["", *header, *["cost"] * has_price, "saving", "utilisation"]]
        records = {"recorded": self._figures(self.recorded)}
        for key in self._distinct():
            records[f"{_LABELS[key]}: {self.chosen[key].describe(self._unit)}"] = self._records[key]
        for name, own in records.items():
            amounts = [own["slot_hours"], *[own["cost"]] * has_price]
            shares = (
                f"{round(own[key], 2) + 0:.0%}" if key in own else ""
                for key in ("saving", "utilisation")
            )
            times = (f"{seconds:,.2f}" for seconds in own["seconds"].values())
            rows.append([name, *times, *map(amount_text, amounts), *shares])
        return aligned(rows)

    def _conf_lines(self, key: str) -> list[str]:
        lines = [f"{name} {value}" for name, value in self._records[key]["conf"].items()]
        order = self.chosen[key].order
        if order not in (*SPARKS_OWN, AS_LOGGED):
            lines.append(f"# The order {order} needs the plug-in: see `dagpool deploy`.")
        elif order == "fair-pools":
            lines.append("# Queries must name their pools, as spark.scheduler.pool.")
        return [f"# For spark-defaults.conf: {_LABELS[key]}", *lines]

    def _notes(self) -> Iterator[str]:
        search = self.search
        if self.why_not_dynamic:
            yield f"Dynamic allocation is not searched, because {self.why_not_dynamic}."
        else:
            stop = search.given.get("removal_delay", search.executors.removal_ms)
            yield (
                f"An executor is taken to start in {(search.startup_ms or 0) / 1000:,.1f} s, and "
                f"to stop in {stop / 1000:,.1f} s."
            )
        if left_out := len(search.fidelity.recording.names) - len(search.places):
            yield f"This leaves out {left_out:,} queries of applications that replay badly."
        if imported := search.fidelity.recording.imported:
            yield from imported.losses(for_replay=True, names_files=False)

    def _blame_table(self) -> list[str]:
        parts = "driver_s", "queued_s", "longest_task_s"
        rows = [["query", "duration", "driver", "queued", "longest tasks", "slowest stage"]]
        for own in self.blame.slowest:
            times = own.duration_s, *map(own.total, parts)
            spans = [sum(getattr(step, part) for part in parts) for step in own.critical_path]
            stage = own.critical_path[np.argmax(spans)].stage
            rows.append([own.query, *(f"{time:,.2f}" for time in times), stage])
        heading = (
            f"The critical paths of the slowest queries on the {next(iter(self.chosen))} cluster:"
        )
        return [heading, *aligned(rows)]

    def write_page(self, path: Path) -> None:
        from dagpool._replay.page import TradeOff, write_page  # matplotlib is slow to import.

        search, target = self.search, self.search.targets[0]

        def point(outcome: Outcome) -> tuple[float, float]:
            return self._cost(outcome) or outcome.slot_hours, outcome.seconds[target.measure]

        clouds: dict[str, list[tuple[float, float]]] = {}
        for own, outcome in reversed(search.outcomes.items()):
            kind = "fixed" if own.idle_ms is None else "dynamic"
            clouds.setdefault(f"{kind}, {own.order}", []).append(point(outcome))
        marked = {
            _LABELS[key]: point(search.outcomes[self.chosen[key]]) for key in self._distinct()
        }
        marked["recorded"] = point(self.recorded)
        cost = "cost" if self.options.price else "slot-hours"
        chart = TradeOff(cost, target.measure, clouds, marked, target.seconds)
        text = "\n\n".join(map("\n".join, self._summary()))
        write_page(path, "The cheapest cluster", text, chart, self.blame)
