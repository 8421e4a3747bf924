"""What the writers of workloads know of the format. The reader is in host/workload."""

from dagpool import _core, _schema

FORMAT = _core.WORKLOAD_FORMAT
MAX_DURATIONS = _core.MAX_DURATIONS
WAVES = ("fresh", "first", "rest")

DEFAULT_MAX_JOBS = 100_000  # of an import
parse_max_jobs = _schema.integer(1, _core.MAX_TEMPLATES)
