"""Describes an application's executors, and fits the delays of dynamic allocation to them."""

import bisect
from collections import Counter
from statistics import median

from dagpool._base import spark_conf as spark
from dagpool._workloads.format import Executors, Manager
from dagpool._workloads.importing.spark_slots import Executor, Slots

_LONGEST_GREETING = 2000  # A new executor gets a waiting task within so many ms.
_LONGEST_REMOVAL = 60_000  # One that stayed longer past its timeout was kept for something.


def describe_executors(slots: Slots) -> Executors | None:
    described = [own for own in slots.executors if own.info and not own.profile]
    sizes = Counter((slots.resources.slots_in(own.info), own.cores) for own in described)
    if not sizes or not (usual := sizes.most_common(1)[0][0])[0]:
        return None
    settings = slots.resources.settings
    manager = _manager_of(settings.master)
    conf = {key: value for key, value in settings.conf.items() if key != spark.MODE}
    if manager == "local":  # It ignores the others.
        conf = {}
    result = Executors(*usual, len({own.machine for own in described}), manager)
    result.lead_ms = max(
        round(min(slots.first_launch, 2**62)) - min(own.added for own in described), 0
    )
    result.conf = spark.conf_texts(conf)
    if conf.get(spark.DYNAMIC):
        conf = spark.DEFAULTS | conf
        result.startup_ms = _startup(described, _backlogs(slots.waits, conf[spark.BACKLOG]), conf)
        result.removal_ms = _removal(described, conf[spark.IDLE])
        result.warmup_ms = round(slots.warmup_time / max(slots.num_warmups, 1))
    return result


def _manager_of(master: str) -> Manager:
    if master.startswith(("spark:", "local-cluster")):
        return "standalone"
    return "local" if master.startswith("local") else "other"


def _backlogs(waits: list[tuple[int, int]], timeout: int) -> list[int]:
    """Returns the times at which tasks had just waited for long enough to get an executor."""
    stretches: list[list[int]] = []
    for start, end in sorted((start, end) for end, start in waits):
        if stretches and start <= stretches[-1][1]:
            stretches[-1][1] = max(stretches[-1][1], end)
        else:
            stretches.append([start, end])
    return [start + timeout for start, end in stretches if end - start >= timeout]


def _startup(executors: list[Executor], requests: list[int], conf: spark.Conf) -> int | None:
    """No event tells of a request. The first backlog since executors last changed has made one."""
    requested = sorted(executors, key=lambda own: own.added)[spark.initial_executors(conf) :]
    changes = [0, *(own.added for own in requested)]
    changes += [
        min(own.removed, own.idle_from + conf[spark.IDLE]) for own in executors if own.removed
    ]
    changes.sort()
    delays, last_added = [], None
    for own in requested:
        first = bisect.bisect_left(requests, changes[bisect.bisect_left(changes, own.added) - 1])
        if own.added != last_added and first < len(requests) and requests[first] < own.added:
            greeting = (own.first_launch or own.added) - own.added
            delays.append(own.added + greeting * (greeting < _LONGEST_GREETING) - requests[first])
        last_added = own.added
    return round(median(delays)) if delays else None


def _removal(executors: list[Executor], timeout: int) -> int:
    delays = (own.removed - own.idle_from - timeout for own in executors if own.removed)
    return min((delay for delay in delays if 0 <= delay < _LONGEST_REMOVAL), default=0)
