"""Turns Spark's properties into the engine's settings, for a log's executors."""

from typing import Any

from dagpool import _core
from dagpool._base import spark_conf as spark
from dagpool._base.spark_conf import Conf
from dagpool._replay.recording import Part
from dagpool._workloads.format import Executors

# Spark's driver collects its garbage this often, which frees the shuffles of ended queries.
_PERIODIC_GC_MS = 30 * 60_000
# Tasks that compute for less of their time hardly slow each other down, and those that compute for
# more have had a core each.
_COMPUTING, _UNCONTENDED = 0.15, 0.85
_OF_ALLOCATION = spark.FEWEST, spark.INITIAL, spark.MOST, spark.RATIO, spark.BACKLOG, spark.IDLE


def executors_of(part: Part) -> Executors:
    if (executors := part.application.executors) is None:
        raise ValueError(
            f"{part.application.name} describes no executors: name Spark's logs, or a workload "
            "that this release has imported from them"
        )
    return executors


def is_dynamic(part: Part) -> bool:
    executors = part.application.executors
    return bool(executors and executors.properties.get(spark.DYNAMIC))


def settings_for(part: Part, given: Conf) -> dict[str, Any]:
    """Returns the `env` settings of the log's own properties, with these in their place."""
    own = executors_of(part)
    if spark.MASTER in given:
        if others := given.keys() - {spark.MASTER, spark.MODE}:
            raise ValueError(f"local mode has no executors, so it takes no {min(others)}")
        return {"num_executors": max(own.slots_for(given[spark.MASTER]), 1), "fixed_slots": True}
    conf = spark.DEFAULTS | own.properties | given
    cores = given.get(spark.CORES, own.cores)
    if (size := own.slots_for(cores)) == 0:
        raise ValueError(f"no task fits into an executor with {spark.CORES}={cores}")
    room = conf.get(spark.TOTAL_CORES, cores * _core.MAX_EXECUTORS) // cores
    if not conf[spark.DYNAMIC]:
        if unused := given.keys() & _OF_ALLOCATION:
            raise ValueError(f"{min(unused)} needs {spark.DYNAMIC}=true")
        slots = size * _fixed_count(part, given, room)
        return {"num_executors": slots, "executor_slots": size, "fixed_slots": True}

    most = min(conf.get(spark.MOST, room), room, _core.MAX_EXECUTORS // size)
    first = spark.initial_executors(conf)
    if first > most or most == 0:
        raise ValueError(
            f"dynamic allocation would start with {max(first, 1):,} executor(s), and may have only "
            f"{most:,}: raise {spark.MOST} or {spark.TOTAL_CORES}, or set {spark.DYNAMIC}=false"
        )
    if is_dynamic(part) and not given.keys() & {spark.INITIAL, spark.INSTANCES}:
        first = min(part.first_slots // own.slots, most)  # The log may begin long before.
    tracks = conf[spark.TRACKING] and not conf[spark.SHUFFLE_SERVICE]
    shuffle_timeout = min(conf.get(spark.SHUFFLE_TIMEOUT, _PERIODIC_GC_MS), _PERIODIC_GC_MS)
    return {
        "dynamic_allocation": True,
        "executor_slots": size,
        "num_executors": size * most,
        "min_slots": size * conf[spark.FEWEST],
        "initial_slots": size * first,
        "allocation_ratio": conf[spark.RATIO],
        "backlog_timeout": conf[spark.BACKLOG],
        "sustained_backlog_timeout": conf.get(spark.SUSTAINED),
        "idle_timeout": conf[spark.IDLE],
        "shuffle_timeout": shuffle_timeout if tracks else None,
        "startup_delay": own.startup_ms,
        "removal_delay": own.removal_ms,
        "warmup_delay": own.warmup_ms,
    }


def _fixed_count(part: Part, given: Conf, room: int) -> int:
    """A standalone cluster goes by the total of cores, and the other managers by the instances."""
    own = executors_of(part)
    recorded = max(part.most_slots // own.slots, 1)
    asks_for_cores = spark.TOTAL_CORES in given and spark.INSTANCES not in given
    count: int = room if asks_for_cores else given.get(spark.INSTANCES, recorded)
    if spark.TOTAL_CORES in given or (own.manager == "standalone" and spark.INSTANCES not in given):
        count = min(count, room)
    if count == 0:
        cores = given.get(spark.CORES, own.cores)
        raise ValueError(
            f"{spark.INSTANCES} and {spark.TOTAL_CORES} must leave an executor of {cores} cores"
        )
    return count


def doubt_about_cores(part: Part, slots: int) -> str | None:
    """Says why the log cannot tell how long tasks would take on so many slots, if it cannot.

    YARN and Kubernetes give each executor its cores, and so do the workers of a real cluster.
    """
    own, recorded = part.application.executors, part.most_slots
    if own is None or own.machines > 1 or own.manager == "other" or slots == recorded:
        return None
    share = part.cpu_share
    if share < _COMPUTING or (slots < recorded and share > _UNCONTENDED):
        return None
    return (
        f"the tasks of {part.application.name} computed for {share:.0%} of their time on one "
        "machine, and the log does not say how many cores that has. Give their number with "
        "--cores N, or --cores own if each slot brings its own"
    )
