"""Runs `dagpool bench` of another build and of this one in turns, and prints their ratios.

    python bench/in_turns.py OTHER_PYTHON --rounds 5 -- --workload tpch --threads 1

A shared machine's speed drifts, so only neighbouring runs are compared.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections import defaultdict

_CASE = ("work", "environments", "threads", "executors", "device")
_WORKS = ("simulate", "vector_env", "rollout", "train")


def rates(python: str, work: str, options: list[str]) -> dict[tuple[object, ...], float]:
    """Returns the median decisions a second of each case."""
    command = [python, "-m", "dagpool", "bench", "--json", "--work", work, *options]
    results = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return {
        tuple(result[key] for key in _CASE): result["decisions_per_s"]["median"]
        for result in results["results"]
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("other", help="the Python that has the other build installed")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--work", nargs="+", default=_WORKS)
    ours = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, options = parser.parse_args(sys.argv[1:ours]), sys.argv[ours + 1 :]

    print("work, environments, threads, executors, device: other, this, ratio (least to most)")
    for work in args.work:
        pairs = defaultdict(list)
        for _ in range(args.rounds):
            other, this = rates(args.other, work, options), rates(sys.executable, work, options)
            for case in other.keys() & this.keys():
                pairs[case].append((other[case], this[case]))
        for case, timed in sorted(pairs.items(), key=str):
            before, after = (statistics.median(side) for side in zip(*timed, strict=True))
            ratios = [new / old for old, new in timed]
            print(
                f"{', '.join(map(str, case))}: {before:,.0f}, {after:,.0f}, "
                f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
                flush=True,
            )


if __name__ == "__main__":
    main()
