"""The clusters that are tried, each as the properties that would make it."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dagpool._base import spark_conf as spark
from dagpool._workloads.format import Executors

_FIXED_COUNTS = 48
_DYNAMIC_COUNTS = 13
_IDLE_TIMEOUTS = (300_000, 60_000, 15_000, 5000)
_RATIOS = (1.0, 0.5)


@dataclass(frozen=True)
class Candidate:
    order: str
    executors: int  # In local mode, these are cores.
    # The rest is for dynamic allocation, with `executors` as its most.
    idle_ms: int | None = None
    fewest: int = 0
    ratio: float = 1.0
    starts_full: bool = False

    def conf(self, own: Executors) -> spark.Conf:
        """It overrides each of the log's properties that would stand in its way."""
        if own.manager == "local":
            return {spark.MASTER: self.executors}
        conf: spark.Conf = {spark.CORES: own.cores, spark.DYNAMIC: self.idle_ms is not None}
        if own.manager == "standalone" or spark.TOTAL_CORES in own.properties:
            conf[spark.TOTAL_CORES] = self.executors * own.cores
        if self.idle_ms is None:
            return conf | {spark.INSTANCES: self.executors}

        conf |= {spark.FEWEST: self.fewest, spark.MOST: self.executors}
        conf |= {spark.RATIO: self.ratio, spark.IDLE: self.idle_ms}
        if not own.properties.get(spark.SHUFFLE_SERVICE):
            conf |= {spark.TRACKING: True, spark.SHUFFLE_TIMEOUT: self.idle_ms}
        first = self.executors if self.starts_full else self.fewest
        overridden = {spark.INSTANCES: first} if own.properties.get(spark.INSTANCES) else {}
        return conf | {spark.INITIAL: first} | overridden

    def describe(self, unit: str) -> str:
        if self.idle_ms is None:
            return f"{self.executors:,} {unit}, {self.order}"
        idle = f"{self.idle_ms / 1000:g} s idle"
        return f"{self.fewest:,} to {self.executors:,} {unit}, {idle}, {self.order}"


def _spread(low: int, high: int, count: int) -> list[int]:
    """Returns so many whole numbers, or all, with steps that grow with them."""
    if high - low < count:
        return list(range(low, high + 1))
    return sorted({round(own) for own in np.geomspace(low, high, count)})


def first_batch(orders: Sequence[str], low: int, high: int, is_dynamic: bool) -> list[Candidate]:
    """The simpler ones come first, and so win a tie in both cost and duration."""
    fixed = itertools.product(orders, _spread(low, high, _FIXED_COUNTS))
    counts = _spread(low, high, _DYNAMIC_COUNTS) if is_dynamic else []
    return list(itertools.starmap(Candidate, fixed)) + [
        Candidate(order, count, idle, fewest, ratio)
        for order, ratio, idle, count in itertools.product(orders, _RATIOS, _IDLE_TIMEOUTS, counts)
        for fewest in sorted({0, 1, count // 4, count // 2} - {count})
    ]


def neighbours(best: Candidate, low: int, high: int, lead_ms: int) -> Iterator[Candidate]:
    """Initial executors help only if they have not timed out when the first query comes."""
    for own in _one_change(best, low, high):
        if not own.starts_full or lead_ms < (own.idle_ms or 0):
            yield own


def _one_change(best: Candidate, low: int, high: int) -> Iterator[Candidate]:
    counts = _spread(max(low, best.executors * 2 // 3), min(high, best.executors * 3 // 2 + 1), 16)
    yield from (replace(best, executors=count) for count in counts if count > best.fewest)
    if best.idle_ms is None:
        return
    for fewest in _spread(
        max(best.fewest // 2, 1), min(2 * best.fewest + 1, best.executors - 1), 8
    ):
        yield replace(best, fewest=fewest)
    yield from (replace(best, idle_ms=1000 * seconds) for seconds in (5, 10, 30, 120, 600))
    yield from (replace(best, ratio=ratio) for ratio in (1.0, 0.75, 0.25))
    yield replace(best, starts_full=not best.starts_full)
