"""Times how the ranks of a run sum one gradient: torchrun ... bench/ranks.py [DEVICE].

Two CPU ranks on loopback, on an AMD EPYC, sum a gradient of 166 KB in 1.2 ms.
"""

import statistics
import sys
import time

import numpy as np

from dagpool._settings.agent import NetworkSettings
from dagpool._training.devices import find_device
from dagpool._training.ranks import is_under_torchrun
from dagpool._training.torch_ranks import join_ranks


def main() -> None:
    values = np.zeros(NetworkSettings().native().initial_weights(0).size)
    if not is_under_torchrun():
        sys.exit("ranks.py: run this under torchrun, with two ranks or more")
    with join_ranks() as ranks:
        ranks.sum_on(find_device([*sys.argv, "auto"][1], shared=True).gpu)
        seconds = []
        for _ in range(1100):
            start = time.perf_counter()
            ranks.sum(values)
            seconds.append(time.perf_counter() - start)
        if ranks.is_lead:
            mean = 1000 * statistics.mean(seconds[100:])
            print(f"{ranks.count} ranks sum {values.nbytes:,} bytes in {mean:.2f} ms on average")


if __name__ == "__main__":
    main()
