"""Turns Spark's logs and Alibaba's trace into a workload. See docs/importing.md."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from dagpool._workloads.importing.alibaba import read_alibaba_trace
from dagpool._workloads.importing.input_files import InputFiles
from dagpool._workloads.importing.pools import read_pools
from dagpool._workloads.importing.sources import find_sources
from dagpool._workloads.importing.spark import read_spark_log
from dagpool._workloads.importing.spark_logs import assemble_logs
from dagpool._workloads.importing.tally import Tally


def import_jobs(
    paths: Sequence[Path],
    max_jobs: int,
    *,
    quiet: bool,
    pools: Path | None = None,
    keep_names: bool = False,
    keep_latest: bool = False,
) -> Tally:
    """Reads the jobs under the paths. It raises ValueError if none is usable."""
    tally = Tally(max_jobs, keep_names, keep_latest)
    tally.pools = read_pools(pools, tally.note) if pools else None
    with InputFiles(tally.note) as files:
        parts, tables = find_sources(files, paths)
        logs = assemble_logs(parts, tally.note)
        size = sum(file.size for file in tables + [part.file for log in logs for part in log])
        # The bar is drawn only on a terminal.
        with tqdm(total=size, unit="B", unit_scale=True, leave=False, disable=quiet or None) as bar:
            for number, log in enumerate(logs, 1):
                read_spark_log(log, f"app{number}", tally, bar.update)
            if tables:
                read_alibaba_trace(tables, tally, bar.update)

    if not tally.num_kept:
        where = f"{paths[0]}{' and the rest' if len(paths) > 1 else ''}"
        causes = tally.losses()
        if not tally.dropped:
            causes.append(
                "No job starts in the log: its application ran none, or those events are missing."
                if logs
                else "The table has no rows."
                if tables
                else "There is no event log or trace there."
            )
        raise ValueError("\n".join([f"no usable job in {where}", *causes]))
    return tally
