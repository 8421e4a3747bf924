"""Fetches the TPC-H traces, public instances and a signal into the user's cache."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pooch

COMMIT = "c010dd74ff4b7566bd0ac989c90a32cfbc630d84"
URL = f"https://raw.githubusercontent.com/hongzimao/decima-sim/{COMMIT}/spark_env/tpch/"
HASHES = Path(__file__).parents[1] / "data/tpch.sha256"
INSTANCE_HASHES = HASHES.with_name("instances.sha256")
_JSPLIB = "tamy0612/JSPLIB/eea2b60dd7e2f5c907ff7302662c61812eb7efdf/instances"
_FJSP_DRL = "wrqccc/FJSP-DRL/2cf81b13f5044451e78cf780f8fb3e7eeac054c1/data/BenchData/Brandimarte"
_PCAPS = "umass-solar/carbon-aware-dag/05b8d20393113998788740544045e75d64968d7e/simulator"
_GERMAN_HASH = "aa48a1d91e33b57f4a730692b0d97889d6ec2cf40369d6387736aa01002d8bf6"


def _fetch_file(what: str, url: str, folder: str, file: str, digest: str) -> Path:
    url = url.rstrip("/") + "/"
    cache = pooch.create(Path(pooch.os_cache("dagpool")) / folder, url, registry={file: digest})
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(cache.fetch(file))
    except (OSError, ValueError) as error:
        raise OSError(
            f"could not download {what} from {url}{file} ({error}).\n"
            f"If this machine is offline, copy that file to {cache.abspath}, or name your copy."
        ) from None


def fetch_instance(name: str) -> Path:
    """Returns the file of one of Taillard's `ta01` to `ta80`, or Brandimarte's `mk01` to `mk10`."""
    is_taillards = name.startswith("ta")
    file = name if is_taillards else f"BrandimarteMk{int(name[2:])}.fjs"
    source = f"https://raw.githubusercontent.com/{_JSPLIB if is_taillards else _FJSP_DRL}"
    url = os.environ.get("DAGPOOL_INSTANCES_URL") or source
    digests = dict(line.split() for line in INSTANCE_HASHES.read_text().splitlines())
    return _fetch_file(f"the instance {name}", url, "instances", file, digests[file])


def fetch_german_signal() -> Path:
    """Returns the trace of Electricity Maps that comes with the paper on PCAPS and CAP."""
    url = os.environ.get("DAGPOOL_SIGNALS_URL") or f"https://raw.githubusercontent.com/{_PCAPS}"
    return _fetch_file("the German signal", url, "signals", "sample-carbon-trace.csv", _GERMAN_HASH)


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
