"""The properties of Spark that a replay can model, and how their values are read and written."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

from dagpool import _core
from dagpool._base.parsers import Parser, boolean, choice, integer, number, parse_time, wrong_value
from dagpool._base.text import suggestion

Conf = dict[str, Any]  # Times are in ms, and `MASTER` has the slots of local mode.

MASTER = "spark.master"
MODE = "spark.scheduler.mode"
INSTANCES = "spark.executor.instances"
CORES = "spark.executor.cores"
TOTAL_CORES = "spark.cores.max"
SHUFFLE_SERVICE = "spark.shuffle.service.enabled"
DYNAMIC = "spark.dynamicAllocation.enabled"
FEWEST = "spark.dynamicAllocation.minExecutors"
INITIAL = "spark.dynamicAllocation.initialExecutors"
MOST = "spark.dynamicAllocation.maxExecutors"
RATIO = "spark.dynamicAllocation.executorAllocationRatio"
BACKLOG = "spark.dynamicAllocation.schedulerBacklogTimeout"
SUSTAINED = "spark.dynamicAllocation.sustainedSchedulerBacklogTimeout"
IDLE = "spark.dynamicAllocation.executorIdleTimeout"
TRACKING = "spark.dynamicAllocation.shuffleTracking.enabled"
SHUFFLE_TIMEOUT = "spark.dynamicAllocation.shuffleTracking.timeout"

DEFAULTS: Conf = {
    DYNAMIC: False,
    FEWEST: 0,
    RATIO: 1.0,
    BACKLOG: 1000,
    IDLE: 60_000,
    TRACKING: True,
    SHUFFLE_SERVICE: False,
}


def _local_slots(value: object, key: str) -> int:
    if not (match := re.fullmatch(r"local\[([0-9]+)\]", str(value).lower())):
        raise wrong_value(key, "like local[8]", value)
    return integer(1, _core.MAX_EXECUTORS)(match[1], key)


_count, _positive = integer(0, 2**31 - 1), integer(1, 2**31 - 1)
_PARSERS: dict[str, Parser[Any]] = {
    MASTER: _local_slots,
    MODE: choice("FIFO", "FAIR"),
    **dict.fromkeys((INSTANCES, FEWEST, INITIAL), _count),
    **dict.fromkeys((CORES, TOTAL_CORES, MOST), _positive),
    **dict.fromkeys((SHUFFLE_SERVICE, DYNAMIC, TRACKING), boolean),
    RATIO: number(1e-6, 1),
    **dict.fromkeys((BACKLOG, SUSTAINED, IDLE), parse_time),
    SHUFFLE_TIMEOUT: lambda value, key: parse_time(value, key, bare_unit="ms"),
}
_BY_LOWER_CASE = {key.lower(): key for key in _PARSERS}


def parse_conf(given: Mapping[str, Any] | Iterable[str], _key: str = "") -> Conf:
    """Takes a dict, or texts like KEY=VALUE or a line of spark-defaults.conf."""
    if not isinstance(given, Mapping):
        texts = [given] if isinstance(given, str) else given
        pairs = ([*re.split(r"\s*=\s*|\s+", text.strip(), maxsplit=1), ""] for text in texts)
        given = {pair[0]: pair[1] for pair in pairs}
    conf = {}
    for written, value in given.items():
        if (key := _BY_LOWER_CASE.get(str(written).lower())) is None:
            raise ValueError(f"a replay cannot model {written}: {_hint(str(written))}")
        conf[key] = _PARSERS[key](str(value).strip(), key)
    return conf


def _hint(key: str) -> str:
    # All of Spark's names look alike, so only a slip of a few letters gets a guess.
    guess = suggestion(key, _PARSERS, cutoff=0.92)
    return guess.replace("the choices are", "it knows only")


def read_conf(logged: Mapping[str, Any]) -> Conf:
    """Takes all of a log's properties, and leaves out those that it does not know."""
    conf: Conf = {}
    for key in _PARSERS.keys() & logged.keys():
        with contextlib.suppress(ValueError):
            conf |= parse_conf({key: logged[key]})
    return dict(sorted(conf.items()))


def initial_executors(conf: Conf) -> int:
    """Dynamic allocation starts with the greatest of three properties."""
    return int(max(conf.get(key, 0) for key in (FEWEST, INITIAL, INSTANCES)))


def conf_texts(conf: Conf) -> dict[str, str]:
    """Returns the values as Spark reads them."""

    def text(key: str, value: Any) -> str:
        if key in (BACKLOG, SUSTAINED, IDLE, SHUFFLE_TIMEOUT):
            return f"{value}ms" if value % 1000 else f"{value // 1000}s"
        if key == MASTER:
            return f"local[{value}]"
        return str(value).lower() if isinstance(value, bool) else str(value)

    return {key: text(key, value) for key, value in conf.items()}
