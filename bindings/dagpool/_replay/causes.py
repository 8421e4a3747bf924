"""Names the likely cause of a replay's error, from the doubts that the import has recorded."""

from collections.abc import Mapping

_TOLERATED_ERROR = 0.1

# These account for any error, and make a log look as if it had the others.
_PLAIN_CAUSES = {
    "cluster_size": "the trace gives neither the cluster's size nor the tasks' own durations",
    "plugin": "dagpool's plug-in ordered this application, and its folder is gone or has changed; "
    "name the one that ran with --plugin",
    "lost_ends": "Spark's listener dropped the events of some tasks' ends; raise "
    "spark.scheduler.listenerbus.eventqueue.capacity",
    "pools": "Spark read its pools from a file; name that with --pools",
}
# Each has the share of the slots' busy time to fill in.
_CAUSES = {
    "dropped": "dropped queries took {:.0%} of the slots' time, and are left out",
    "retries": "failed or speculative attempts took {:.0%} of the slots' time, and a replay "
    "does not wait for a failure before it tries again",
    "task_size": "tasks of another size than a slot took {:.0%} of the slots' time",
    "idle": "slots stood free for {:.0%} of their busy time while tasks waited, as they do for "
    "locality or for a busy driver",
}
# Where no share is large enough, the first of these that is among the doubts is named.
_LESSER_CAUSES = {
    "task_size": "some stages have a resource profile of their own, and may have waited for it",
    "max_jobs": "later queries are left out by --max-jobs, though they took slots too",
    "damage": "a part of the log is damaged or missing",
}
_UNSEEN_POOLS = (
    "Spark may have found a fairscheduler.xml in its conf folder or on its class path, which a log "
    "does not show; name that with --pools"
)
_UNKNOWN = (
    "none stands out in the log. The workload may have been edited since its import, or tasks may "
    "have waited for locality"
)


def is_too_large(error: float | None) -> bool:
    return error is not None and abs(error) > _TOLERATED_ERROR


def likely_cause(error: float | None, doubts: Mapping[str, float]) -> str | None:
    if not (error and is_too_large(error)):
        return None
    least = min(abs(error), 1) / 10  # Anything smaller can hardly explain the error.
    if plain := [text for key, text in _PLAIN_CAUSES.items() if doubts.get(key, 0) >= least]:
        return plain[0]
    causes = [text for key, text in _LESSER_CAUSES.items() if key in doubts][:1]
    share, key = max((doubts.get(key, 0), key) for key in _CAUSES)
    if share >= least:
        causes = [_CAUSES[key].format(share)]
    return ". Otherwise: ".join([_UNSEEN_POOLS] * ("unseen_pools" in doubts) + causes) or _UNKNOWN
