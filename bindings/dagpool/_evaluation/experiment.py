"""An evaluation as a whole: groups of runs with several seeds, in a grid of scenarios."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dagpool._evaluation.comparison import Comparison
from dagpool._evaluation.outcomes import Measure, Values
from dagpool._evaluation.run import compare_schedulers, find_schedulers
from dagpool._evaluation.study import Study, Variant, check_folder
from dagpool._schedulers.resolve import by_name, name_of_scheduler
from dagpool._settings.grid import Cell
from dagpool._settings.options import EvalOptions
from dagpool._settings.user_code import innermost

_LABELLED = re.compile(r"([^:/,]+)=(.+)")


@dataclass(frozen=True)
class Experiment:
    cells: Sequence[Cell]
    comparisons: Sequence[Comparison]  # Each cell has one.
    groups: Mapping[str, Sequence[str]]  # These are the names of each one's members.

    def study(self) -> Study:
        variants = []
        for place, (cell, played) in enumerate(zip(self.cells, self.comparisons, strict=True)):
            for name, members in self.groups.items():
                results = [played.results[member] for member in members]
                stalls = sum(int(own.outcomes["stalls"].sum()) for own in results)
                runs = [own.spec.source[0].parent for own in results if own.spec.source]
                labels = [*cell.labels.values(), name]
                variants.append(Variant(labels, self._scores(played, name), stalls, runs, place))
        measures = {Measure.of(own.env) for own in self.comparisons}
        title = "cost" if len(measures) > 1 else measures.pop().title
        first = self.comparisons[0]
        caption = (
            f"Each row has {first.episodes} episodes of seed {first.seed}. Intervals of 95% go "
            "across seeds, or for one seed across episodes, and those of differences across both."
        )
        return Study([*self.cells[0].labels, "scheduler"], title, variants, caption=caption)

    def _scores(self, played: Comparison, group: str) -> Values:
        measure = Measure.of(played.env)
        return np.array(
            [measure.of_episodes(played.results[own].outcomes) for own in self.groups[group]]
        )

    def to_json(self) -> dict[str, Any]:
        each = [
            own.to_json()
            | {"scores": {name: self._scores(own, name).tolist() for name in self.groups}}
            for own in self.comparisons
        ]
        if not self.cells[0].labels:
            return each[0] | {"table": self.study().rows}
        means = {
            name: np.mean([own["scores"][name] for own in each], axis=2).T.tolist()
            for name in self.groups
        }
        cells = [{"values": cell.labels, **own} for cell, own in zip(self.cells, each, strict=True)]
        return {"cells": cells, "scores": means, "table": self.study().rows}

    def to_text(self) -> str:
        first = self.comparisons[0]
        if not self.cells[0].labels and all(len(own) == 1 for own in self.groups.values()):
            return first.to_text()
        study = self.study()
        described = [set(own.scenario_lines()) for own in self.comparisons]
        shared = [line for line in first.scenario_lines() if line in set.intersection(*described)]
        notes = (
            note
            for played in self.comparisons
            for name, members in self.groups.items()
            for member in members
            for note in played.foreign_training(member, name)
        )
        workloads = ", ".join(dict.fromkeys(own.workload.name for own in self.comparisons))
        title = [f"The workload is {workloads}.", *shared, study.caption]
        return "\n".join([*title, *study.lines(), *dict.fromkeys(notes)])


def run_experiment(
    schedulers: Sequence[Any] | Mapping[str, Any],
    cells: Sequence[Cell],
    workload: object,
    options: EvalOptions,
) -> Experiment:
    groups = {name: _members(name, own) for name, own in _labelled(schedulers).items()}
    members = {name: own for group in groups.values() for name, own in group.items()}
    if options.report:
        check_folder(options.report)
    if len(cells) > 1:
        for name in filter(vars(options).get, ("csv", "plot", "trajectories")):
            raise ValueError(f"{name} is for one scenario: leave it out, or give single values")
        for cell in cells:  # A wrong one is refused before any work.
            env = find_schedulers(members, cell.given, workload)[1]
            env.native(env.load_workload())
    played = [compare_schedulers(members, cell.given, workload, options) for cell in cells]
    experiment = Experiment(cells, played, {name: list(own) for name, own in groups.items()})
    if options.report:
        experiment.study().write(options.report)
    return experiment


def _labelled(schedulers: Sequence[Any] | Mapping[str, Any]) -> Mapping[str, Any]:
    """A list's entry may be `label=scheduler`. A group without one is named as a pattern."""
    if isinstance(schedulers, Mapping):
        return by_name(schedulers)
    named: dict[str, Any] = {}
    for own in schedulers:
        name = name_of_scheduler(own)
        if isinstance(own, list | tuple):
            name = os.path.commonprefix(list(map(name_of_scheduler, own))) + "*"  # noqa: RUF071
        elif isinstance(own, str) and (found := _LABELLED.fullmatch(own)):
            name, own = (name, own) if _matches(own) else found.groups()
        if name in named:
            raise ValueError(f"two schedulers are called {name}")
        named[name] = own
    return by_name(named)


def _matches(text: str) -> list[str]:
    """Returns the scheduler with each of the files that its name fits."""
    pattern = innermost(text).rpartition("@")[2].removesuffix(":greedy")
    path = Path(pattern).expanduser()
    if pattern and path.exists():
        return [text]
    before, _, after = text.rpartition(pattern or text)
    return [before + own + after for own in sorted(glob.glob(str(path))) if pattern]  # noqa: PTH207


def _members(name: str, given: Any) -> dict[str, Any]:
    if isinstance(given, str) and re.search(r"[*?[]", given) and _matches(given) != [given]:
        if not (found := _matches(given)):
            raise ValueError(f"no model or run fits the pattern {given}")
        return {own: own for own in found}
    if not isinstance(given, list | tuple):
        return {name: given}
    if not given:
        raise ValueError(f"the group {name} has no scheduler")
    return {f"{name}[{place}]": own for place, own in enumerate(given)}
