"""Finds the queries that a caller ran back to back. A log names no caller, so it goes by times."""

import heapq
from collections.abc import Sequence

# An application has one caller if this share of its queries start while no other runs. That caller
# may work for so many ms between two of them.
_SHARE_ALONE = 0.8
_LONGEST_PAUSE = 60_000

# It has several if this share start just after another ends. Of queries that arrive at random,
# under a fifth do so within this part of the mean time between arrivals.
_SHARE_PROMPT = 0.6
_PROMPT_PART = 0.2
_LONGEST_PROMPT = 1000


def find_leaders(spans: Sequence[tuple[int, int]]) -> dict[int, int]:
    """Maps queries to those that they follow, by position among spans in the order of starts."""
    others = len(spans) - 1
    leaders, num_alone = _match(spans, _LONGEST_PAUSE)
    if num_alone - 1 >= _SHARE_ALONE * others:
        return leaders
    mean_gap = (spans[-1][0] - spans[0][0]) / others
    leaders, _ = _match(spans, min(_PROMPT_PART * mean_gap, _LONGEST_PROMPT))
    return leaders if len(leaders) >= _SHARE_PROMPT * others else {}


def _match(spans: Sequence[tuple[int, int]], longest_gap: float) -> tuple[dict[int, int], int]:
    """Gives each query the latest to have ended that has no follower. Counts those alone too."""
    leaders, num_alone = {}, 0
    running: list[tuple[int, int]] = []  # This is a heap of ends and positions.
    ended = []
    for index, (start, end) in enumerate(spans):
        while running and running[0][0] <= start:
            ended.append(heapq.heappop(running))
        num_alone += not running
        if ended and start - ended[-1][0] <= longest_gap:
            leaders[index] = ended.pop()[1]
        heapq.heappush(running, (end, index))
    return leaders, num_alone
