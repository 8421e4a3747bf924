"""A paper's table: each variant's mean across seeds, and its paired difference from the best.

`eval` and sweeps both make one. docs/experiments.md states the statistics.
"""

import functools
import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagpool._base.files import TABLE_MARK, check_outputs, check_own, write_csv, write_file
from dagpool._base.text import aligned, as_text
from dagpool._evaluation.outcomes import Estimate, Values

MARKDOWN, CSV, LATEX, CURVES = FILES = ("study.md", "study.csv", "study.tex", "study.png")
NUMBERS = ("seeds", "mean", "ci95", "difference", "difference_ci95", "stalled")
_TEX = {char: f"\\{char}" for char in "&%$#_{}"} | {"±": r"$\pm$", "[": "{[}", "*": "{*}"}
_TEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_TEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}


@dataclass(frozen=True)
class Variant:
    labels: Sequence[str]
    scores: Values  # Its shape is [seeds, episodes]. A sweep knows only the episodes' mean.
    stalls: int
    runs: Sequence[Path] = ()  # These are the folders of its training runs, if it has any.
    scenario: Hashable = None  # It is compared with those of the same one.


@dataclass(frozen=True)
class Study:
    columns: Sequence[str]  # They head the variants' labels.
    measure: str
    variants: Sequence[Variant]
    maximises: bool = False
    caption: str = ""  # It says what was played, and what the intervals go across.

    @functools.cached_property
    def rows(self) -> list[dict[str, Any]]:
        """Each `ci95` is half of an interval's width. The best has no difference."""
        sign, best = -1 if self.maximises else 1, dict[Hashable, Variant]()
        for own in sorted(self.variants, key=lambda own: (own.stalls, sign * own.scores.mean())):
            best.setdefault(own.scenario, own)
        rows = []
        for own in self.variants:
            leader = best[own.scenario]
            difference = (None, None) if own is leader else _difference(own.scores, leader.scores)
            numbers = len(own.scores), *_mean(own.scores), *difference, own.stalls
            keys = [*self.columns, *NUMBERS]
            rows.append(dict(zip(keys, [*own.labels, *numbers], strict=True)))
        return rows

    def cells(self) -> list[list[str]]:
        """Returns the table as text, with its header."""
        has_stalls = any(own.stalls for own in self.variants)
        table = [[*self.columns, "seeds", self.measure, "against the best"]]
        table[0] += ["stalled"] * has_stalls
        for own, row in zip(self.variants, self.rows, strict=True):
            digits = max(2, 3 - math.floor(math.log10(abs(row["mean"]) or 1)))
            mean = _with_margin(row["mean"], row["ci95"], "", digits)
            gap = row["difference"], row["difference_ci95"]
            against = "best" if gap[0] is None else _with_margin(*gap, "+", digits)
            table.append([*own.labels, str(row["seeds"]), mean, against])
            table[-1] += [str(own.stalls)] * has_stalls
        return table

    def lines(self) -> list[str]:
        return aligned([[cell.replace("±", "+/-") for cell in row] for row in self.cells()])

    def write(self, folder: Path, *, plot: bool = True) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_file(folder / MARKDOWN, self._markdown())
        write_file(folder / LATEX, self._latex())
        rows = (
            [as_text(cell) if isinstance(cell, str) else cell for cell in row.values()]
            for row in self.rows
        )
        write_csv(folder / CSV, [*map(as_text, self.columns), *NUMBERS], rows)
        if plot:
            from dagpool._evaluation.curves import plot_curves  # matplotlib is slow to import.

            plot_curves(self, folder / CURVES)

    def _alignments(self, left: str, right: str) -> list[str]:
        count = len(self.columns)
        return [left] * count + [right] * (len(self.cells()[0]) - count)

    def _markdown(self) -> str:
        header, *body = (
            [re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", cell).replace("\n", " ") for cell in row]
            for row in self.cells()
        )
        lines = (
            f"| {' | '.join(row)} |" for row in [header, self._alignments("---", "---:"), *body]
        )
        return "\n".join([f"<!-- {TABLE_MARK} -->", "", *lines, "", self.caption, ""])

    def _latex(self) -> str:
        header, *body = (
            " & ".join(cell.translate(str.maketrans(_TEX)) for cell in row) + r" \\"
            for row in self.cells()
        )
        begin = rf"\begin{{tabular}}{{{''.join(self._alignments('l', 'r'))}}}"
        lines = [
            f"% {TABLE_MARK}. It needs the package booktabs.",
            f"% {self.caption}",
            begin,
            r"\toprule",
            header,
        ]
        return "\n".join([*lines, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])


def check_folder(folder: Path) -> None:
    """Refuses a folder in which a study would replace a file that is not an earlier study's."""
    if not folder.exists():
        return
    check_outputs(folder / CSV, folder / CURVES)
    for name, mark in ((MARKDOWN, TABLE_MARK), (LATEX, TABLE_MARK), (CSV, ",".join(NUMBERS))):
        check_own(folder / name, mark, "a table of dagpool's")


def _with_margin(value: float, margin: float | None, sign: str, digits: int) -> str:
    return f"{value:{sign}.{digits}f}" + ("" if margin is None else f" ± {margin:.{digits}f}")


def _margin(values: Values) -> float | None:
    mean, _, interval = Estimate.of(values)
    return interval[1] - mean if interval else None


def _mean(scores: Values) -> tuple[float, float | None]:
    """The interval is across seeds, or for a lone one across episodes."""
    return float(scores.mean()), _margin(scores.mean(axis=1) if len(scores) > 1 else scores[0])


def _difference(scores: Values, best: Values) -> tuple[float, float | None]:
    """Its variance is that between episodes plus that between seeds, which pair up if they can."""
    by_seed = [scores.mean(axis=1), best.mean(axis=1)]
    if len(scores) == len(best):
        by_seed = [by_seed[0] - by_seed[1]]
    # Each part keeps its own degrees of freedom, as in Banerjee's interval.
    parts = map(_margin, [scores.mean(axis=0) - best.mean(axis=0), *by_seed])
    margins = [own for own in parts if own is not None]
    return float(scores.mean() - best.mean()), math.hypot(*margins) if margins else None
