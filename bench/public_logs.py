"""Replays each log in some folders by itself, and sums up the errors of their mean durations."""

import argparse
from pathlib import Path

import numpy as np

import dagpool


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", help="each entry in them is one log")
    errors, seen = [], set()
    for log in sorted(log for folder in parser.parse_args().folders for log in folder.iterdir()):
        try:
            result = dagpool.replay(log)
        except ValueError as error:
            print(f"{'':8} {log.name}: {str(error).splitlines()[-1]}")
            continue
        identity = result["queries"], result["recorded"]["mean_job_duration_s"]
        if identity in seen:  # Collections of logs hold some in several forms.
            continue
        seen.add(identity)
        own = result["replay"]
        errors.append(abs(own["error"]))
        print(
            f"{own['error']:+8.2%} {log.name}: {result['queries']} queries",
            own["likely_cause"] or "",
        )
    median, high, worst = np.percentile(errors, [50, 90, 100])
    print(f"{len(errors)} logs: median {median:.2%}, 90th percentile {high:.2%}, worst {worst:.2%}")


if __name__ == "__main__":
    main()
