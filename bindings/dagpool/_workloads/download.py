"""Fetches the TPC-H traces into the user's cache. Having no licence, they are not shipped."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pooch

COMMIT = "c010dd74ff4b7566bd0ac989c90a32cfbc630d84"
URL = f"https://raw.githubusercontent.com/hongzimao/decima-sim/{COMMIT}/spark_env/tpch/"
HASHES = Path(__file__).parents[1] / "data/tpch.sha256"


def fetch_tpch() -> Path:
    """Returns the folder of the traces, after downloading files that are missing or damaged."""
    url = os.environ.get("DAGPOOL_TPCH_URL") or URL
    folder = Path(pooch.os_cache("dagpool")) / f"tpch-{COMMIT[:12]}"
    cache = pooch.create(folder, base_url=url.rstrip("/") + "/")
    cache.load_registry(HASHES)
    wanted = [
        name
        for name, digest in cache.registry.items()
        if not (folder / name).is_file() or pooch.file_hash(folder / name) != digest
    ]
    if not wanted:
        return folder

    print(f"Downloading the TPC-H traces (7 MB) into {folder}", file=sys.stderr)
    pooch.get_logger().setLevel("WARNING")  # Otherwise pooch prints a line for each file.
    for name in wanted:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    threads = ThreadPoolExecutor(8)
    try:
        list(threads.map(cache.fetch, wanted))
    except (OSError, ValueError) as error:
        raise OSError(
            f"could not download the TPC-H traces from {url} ({error}).\n"
            f"If this machine is offline, copy the folder spark_env/tpch of "
            f"https://github.com/hongzimao/decima-sim (commit {COMMIT[:7]}) to data/tpch, or name "
            f"your copy with --workload DIR. --workload synthetic needs no download."
        ) from None
    finally:
        threads.shutdown(cancel_futures=True)
    return folder
