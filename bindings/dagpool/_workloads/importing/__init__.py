"""Turns Spark's logs and Alibaba's trace into a workload. See docs/importing.md."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from dagpool._workloads.importing.alibaba import read_alibaba_trace
from dagpool._workloads.importing.sources import (
    Source,
    SourceKind,
    UnusableError,
    find_sources,
    identify,
)
from dagpool._workloads.importing.spark import read_spark_log
from dagpool._workloads.importing.tally import Tally


def import_jobs(paths: Sequence[Path], max_jobs: int, *, quiet: bool) -> Tally:
    """Reads the jobs under the paths. It raises ValueError if none is usable."""
    tally = Tally(max_jobs)
    logs, tables = _sort_out(find_sources(paths, tally.note), tally)
    size = sum(path.stat().st_size for source in logs + tables for path in source.parts)
    # The bar is drawn only on a terminal.
    with tqdm(total=size, unit="B", unit_scale=True, leave=False, disable=quiet or None) as bar:
        for number, source in enumerate(logs, 1):
            read_spark_log(source, f"app{number}", tally, bar.update)
        if tables:
            read_alibaba_trace([source.parts[0] for source in tables], tally, bar.update)

    if not tally.num_kept:
        where = f"{paths[0]}{' and the rest' if len(paths) > 1 else ''}"
        raise ValueError("\n".join([f"no usable job in {where}", *tally.losses()]))
    return tally


def _sort_out(sources: list[Source], tally: Tally) -> tuple[list[Source], list[Source]]:
    """Parts Spark logs from Alibaba tables by their starts, so a wrong file fails at once."""
    found: dict[SourceKind, list[Source]] = {kind: [] for kind in SourceKind}
    for source in sources:
        try:
            found[identify(source)].append(source)
        except (UnusableError, PermissionError) as error:
            if source.named:
                raise
            tally.note(f"Skipped {error}")
    logs, tables = found[SourceKind.SPARK], found[SourceKind.ALIBABA]
    if logs and tables:
        raise ValueError(
            f"{logs[0].parts[0]} is a Spark log and {tables[0].parts[0]} an Alibaba trace: "
            "import them apart, for they share no clock"
        )
    return logs, tables
