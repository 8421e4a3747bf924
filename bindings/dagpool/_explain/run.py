"""Explains a model by playing it: as it is, blind to each feature in turn, and as a fitted rule."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dagpool import _core
from dagpool._base.schema import Given
from dagpool._base.text import aligned
from dagpool._env.memory import free_host_bytes
from dagpool._evaluation.episodes import Episodes
from dagpool._evaluation.outcomes import Estimate, Measure, Values, mean_text
from dagpool._evaluation.run import find_schedulers
from dagpool._explain.rule import Candidates, Indices, Rule, RulePolicy
from dagpool._schedulers.model import Model
from dagpool._schedulers.resolve import name_of_scheduler
from dagpool._schedulers.spec import SchedulerSpec
from dagpool._settings.options import ExplainOptions

# The rule is fitted to about so many candidates, from so many other episodes than are scored.
_CANDIDATES, _EPISODES = 100_000, 16


@dataclass(frozen=True)
class Explanation:
    name: str
    scenario: str
    measure: Measure
    features: Sequence[str]
    changed: Values  # [feature]: the shares of stages and of counts that change without it
    scores: Values  # [episode]
    blind_scores: Values  # [feature, episode]
    rule: Rule
    rule_scores: Values
    agreement: Values  # The rule has the model's stage, and then its count, in these shares.

    def _order(self) -> list[int]:
        return list(np.argsort(-self.blind_scores.mean(axis=1), kind="stable"))

    def to_json(self) -> dict[str, Any]:
        def against_model(scores: Values) -> dict[str, Any]:
            mean, _, interval = Estimate.of(scores - self.scores)
            return {"score": scores.mean().item(), "difference": mean, "difference_ci95": interval}

        features = {
            self.features[at]: dict(
                zip(("stages_changed", "counts_changed"), self.changed[at].tolist(), strict=True)
            )
            | against_model(self.blind_scores[at])
            for at in self._order()
        }
        rule = {
            "stage": self.rule.stage.terms(self.features),
            "log2_count": self.rule.count.terms(self.features),
            "log2_count_constant": float(self.rule.count.constant),
            **dict(zip(("same_stage", "same_count"), self.agreement.tolist(), strict=True)),
            **against_model(self.rule_scores),
        }
        score = self.scores.mean().item()
        return {"measure": self.measure.title, "score": score, "features": features, "rule": rule}

    def to_text(self) -> str:
        rows = [["feature", "stages changed", "counts changed", self.measure.title]]
        for at in self._order():
            shares = (f"{share:.1%}" for share in self.changed[at])
            rows.append(
                [self.features[at], *shares, mean_text(self.blind_scores[at] - self.scores, "+")]
            )
        stage, count = (
            " ".join(f"{weight:+g} {name}" for name, weight in own.terms(self.features).items())
            for own in (self.rule.stage, self.rule.count)
        )
        constant = self.rule.count.constant
        scores = [
            ["scheduler", self.measure.title, "against the model"],
            [self.name, mean_text(self.scores), ""],
            [
                "the rule",
                mean_text(self.rule_scores),
                mean_text(self.rule_scores - self.scores, "+"),
            ],
        ]
        return "\n".join(
            [
                f"{self.name} plays greedily in {len(self.scores)} episodes, +/- 95% confidence.",
                self.scenario,
                "Holding one feature at its mean changes this much:",
                *aligned(rows),
                "",
                f"The rule takes the stage with the highest  {stage or '0'}",
                f"and gives it, up to its cap, 2 to the power of  {constant:g} {count}",
                f"It has the model's stage in {self.agreement[0]:.0%} of the decisions, and then "
                f"its count in {self.agreement[1]:.0%}.",
                *aligned(scores),
            ]
        )


def explain_model(
    given_model: Any, given: Given, workload: object, options: ExplainOptions
) -> Explanation:
    name = name_of_scheduler(given_model)
    specs, env = find_schedulers({name: given_model}, given, workload)
    spec = dataclasses.replace(specs[name], greedy=True)
    model = spec.model
    if not isinstance(model, Model) or model.why_kernels_cannot_run or spec.search or spec.wrapper:
        raise ValueError(
            f"explain needs a model with a built-in network that the kernels cover, not {name}"
        )
    pool = _core.ThreadPool(options.threads)
    episodes = Episodes(env, env.load_workload(), options.episodes, options.seed, pool)
    others = dataclasses.replace(episodes, count=_EPISODES, seed=_core.tuning_seed(options.seed))
    network, measure = _greedy(model, pool), Measure.of(env)

    seen, [choices] = _decisions(others, network, [])
    means = seen.x.mean(axis=0)
    blind = [model.with_constant_feature(at, mean) for at, mean in enumerate(means)]
    _, [_, *blind_choices] = _decisions(others, network, [_greedy(own, pool) for own in blind])
    rule = Rule.fit(seen, choices, options.terms)
    fitted = _core.python_network(RulePolicy(rule, network))
    ruled = episodes.in_parts(1024, fitted, lambda rollouts: rollouts.play(fitted))

    def scores_of(own: Model) -> Values:
        return measure.of_episodes(episodes.play(SchedulerSpec(model=own, greedy=True)).outcomes)

    return Explanation(
        name,
        f"The workload is {episodes.workload.name}, on {env.num_executors} executors.",
        measure,
        model.feature_names(),
        1 - np.array([_agreement(own, choices) for own in blind_choices]),
        scores_of(model),
        np.array(list(map(scores_of, blind))),
        rule,
        measure.of_episodes(ruled.outcomes),
        _agreement(np.column_stack(rule.choose(seen)), choices),
    )


def _greedy(model: Model, pool: _core.ThreadPool) -> _core.Network:
    network = model.on_cpu(pool)
    network.set_greedy(True)
    return network


def _agreement(choices: Indices, models: Indices) -> Values:
    """Returns the share with the same stage, and of those the share with the same count."""
    same_stage, same_count = (choices == models).T
    return np.array([same_stage.mean(), same_count[same_stage].sum() / max(same_stage.sum(), 1)])


def _decisions(
    episodes: Episodes, network: _core.Network, others: Sequence[_core.Network]
) -> tuple[Candidates, list[Indices]]:
    """Plays the network. Returns a sample of its decisions, and what it and the others choose."""
    parts, choices = [], []

    def take(steps: _core.ObservationBatch, *_: object) -> None:
        sample = _core.sample_of(steps, _CANDIDATES // episodes.count)
        parts.append(Candidates.of(sample, network))
        choices.append([_core.choices_in(sample, own) for own in (network, *others)])

    def record(rollouts: _core.Rollouts) -> None:
        _core.play_and_record(rollouts, network, episodes.pool, free_host_bytes() // 2, take)

    episodes.in_parts(episodes.pool.size, network, record)
    sizes = np.concatenate([[0], *(np.diff(own.first) for own in parts)])
    x, cap, _ = map(np.concatenate, zip(*parts, strict=True))
    return Candidates(x, cap, sizes.cumsum()), list(np.concatenate(choices, axis=1))
