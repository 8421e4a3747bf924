"""A short rule in the words of a model's features, and how it is fitted to that model's choices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from dagpool import _core
from dagpool._evaluation.outcomes import Values

Indices = npt.NDArray[np.int64]
_RIDGE = 1e-4
_LEAST_GAIN = 0.002  # A further term must take this share off the loss.


class Candidates(NamedTuple):
    """What some decisions chose from. Decision i has the rows from first[i] up to first[i + 1]."""

    x: Values
    cap: Indices
    first: Indices

    @staticmethod
    def of(batch: _core.ObservationBatch, network: _core.Network) -> "Candidates":
        arrays = _core.candidates_of(batch, network)
        return Candidates(arrays["x"].astype(float), arrays["cap"], arrays["first"])

    def spread(self, by_decision: Any) -> Any:
        return np.repeat(by_decision, np.diff(self.first), axis=0)

    def best(self, scores: Values) -> Indices:
        """Returns each decision's first row with its highest score."""
        is_best = scores == self.spread(np.maximum.reduceat(scores, self.first[:-1]))
        rows = np.flatnonzero(is_best)
        return rows[np.searchsorted(rows, self.first[:-1])]


class Formula(NamedTuple):
    """A constant plus a weighted sum of some features, with the weights as they are printed."""

    columns: list[int]
    weights: Values
    constant: float = 0

    def __call__(self, x: Values) -> Values:
        return x[:, self.columns] @ self.weights + self.constant

    def terms(self, names: Sequence[str]) -> dict[str, float]:
        return dict(zip((names[at] for at in self.columns), self.weights.tolist(), strict=True))


@dataclass(frozen=True)
class Rule:
    """It takes the candidate with the highest `stage`, and gives it 2 ** `count` executors."""

    stage: Formula
    count: Formula

    def choose(self, options: Candidates) -> tuple[Indices, Indices]:
        rows = options.best(self.stage(options.x))
        counts = np.rint(np.exp2(np.minimum(self.count(options.x[rows]), 20))).astype(np.int64)
        return rows - options.first[:-1], np.maximum(np.minimum(counts, options.cap[rows]), 1)

    @staticmethod
    def fit(options: Candidates, choices: Indices, most_terms: int) -> "Rule":
        """`choices` has each decision's candidate and count."""
        rows, width = options.first[:-1] + choices[:, 0], options.x.shape[1]
        stage = _select(width, most_terms, lambda columns: _fit_stage(options, rows, columns))
        has_choice = options.cap[rows] > 1
        x, counts = options.x[rows][has_choice], choices[has_choice, 1]
        is_capped = counts >= options.cap[rows][has_choice]
        count = _select(width, most_terms, lambda own: _fit_count(x, counts, is_capped, own))
        scale = np.abs(stage.weights).max(initial=0) or 1  # Only the ratios matter.
        return Rule(
            Formula(stage.columns, np.round(stage.weights / scale, 2).astype(float)),
            Formula(count.columns, np.round(count.weights, 2), round(count.constant, 2)),
        )


class RulePolicy:
    """Lets the engine play a rule. `network` supplies the features."""

    description = "the fitted rule"
    rows_at_once = 1 << 20

    def __init__(self, rule: Rule, network: _core.Network) -> None:
        self._rule, self._network = rule, network

    def decide(self, pending: _core.ObservationBatch, _greedy: bool) -> None:
        _core.set_choices(pending, *self._rule.choose(Candidates.of(pending, self._network)))


def _select(width: int, most: int, fit: Callable[[list[int]], tuple[float, Formula]]) -> Formula:
    """Forward selection: it adds the feature that lowers the loss most, while one does."""
    loss, formula = fit([])
    for _ in range(min(most, width)):
        others = (at for at in range(width) if at not in formula.columns)
        best = min((fit([*formula.columns, at]) for at in others), key=lambda own: own[0])
        if not best[0] < (1 - _LEAST_GAIN) * loss:
            break
        loss, formula = best
    return formula


def _fit_stage(options: Candidates, rows: Indices, columns: list[int]) -> tuple[float, Formula]:
    """Fits a softmax over each decision's candidates, by Newton's method with halved steps."""
    x, starts = options.x[:, columns], options.first[:-1]
    x = x - options.spread(x[rows])  # The chosen candidate then has the score 0.

    def loss_at(weights: Values) -> tuple[float, Values]:
        odds = np.exp(np.minimum(x @ weights, 200))
        totals = np.add.reduceat(odds, starts)
        return np.log(totals).mean() + _RIDGE * weights @ weights / 2, odds / options.spread(totals)

    weights = np.zeros(len(columns))
    loss, chances = loss_at(weights)
    for _ in range(8):
        weighed = x * chances[:, None]
        means = np.add.reduceat(weighed, starts)
        hessian = (weighed.T @ x - means.T @ means) / len(rows) + _RIDGE * np.eye(len(columns))
        step = np.linalg.solve(hessian, means.mean(axis=0) + _RIDGE * weights)
        while (after := loss_at(weights - step))[0] > loss + 1e-12:
            step /= 2
        weights, (loss, chances) = weights - step, after
    return loss, Formula(columns, weights)


def _fit_count(
    x: Values, counts: Indices, is_capped: npt.NDArray[np.bool_], columns: list[int]
) -> tuple[float, Formula]:
    """Least squares on the logarithm. Where the cap was taken, any higher value is as good."""
    inputs = np.column_stack([x[:, columns], np.ones(len(x))])
    wanted, counted = np.log2(counts), np.ones(len(x), bool)
    for _ in range(10):
        own = inputs[counted]
        ridge = _RIDGE * (len(x) + 1) * np.eye(inputs.shape[1])
        weights = np.linalg.solve(own.T @ own + ridge, own.T @ wanted[counted])
        errors = inputs @ weights - wanted
        counted = ~(is_capped & (errors > 0.01))
    return float(np.square(errors[counted]).sum()), Formula(columns, weights[:-1], weights[-1])
