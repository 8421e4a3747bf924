"""Writes the model that config/pretrained-3.yaml starts from: `pretrained-2`, with wider heads.

Under Decima's rules a job's tasks slow down in jumps, wherever its executors pass a level of the
traces' ladder. A unit that tells 39 executors from 40 needs input weights near 150, and three hours
of training had brought none above 5. So the new units start out as such steps. Their outputs have
the weight 0, and the model plays as before until training finds a use for them.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from dagpool._base import schema
from dagpool._schedulers.model import Model, Weights
from dagpool._schedulers.model_files import load_model, model_to_bytes
from dagpool._schedulers.resolve import PRETRAINED

WIDTHS = [96, 32]
# For a cluster of each size, there is a step just above each of these numbers of executors.
STEPS = {50: (5, 9, 10, 19, 20, 39, 40, 49), 10: (5, 9)}
CAP, SOURCE, SUPPLY, COUNT = 0, 1, 2, -1  # These are columns of the heads' inputs.


def widened(model: Model) -> Model:
    random = np.random.default_rng(0)
    network = schema.update(model.network, {"policy_mlp_kwargs": {"hid_dims": WIDTHS}})
    parts = []
    for name, shape in network.native().tensor_shapes().items():
        old, new = model.tensors()[name], np.zeros(shape, np.float32)
        if new.ndim == 2:
            new[len(old) :] = random.uniform(-1, 1, new[len(old) :].shape) / shape[1] ** 0.5
        new[tuple(map(slice, old.shape))] = old
        parts.append(new)
    return Model(network, np.concatenate(parts, axis=None), scenario=model.scenario)


def add_steps(weights: Weights, biases: Weights, sees_count: bool) -> None:
    """Each unit steps on the executors that a job would hold, as the source or as another job."""
    units = iter(range(64, WIDTHS[0]))

    def add(size: int, above: float, signs: dict[int, int], gate: int = 0) -> None:
        unit, slope = next(units), 3 * size
        weights[unit] = 0
        weights[unit, [*signs, SOURCE]] = [slope * sign for sign in (*signs.values(), gate)]
        biases[unit] = -slope * (above / size + abs(gate))

    for size, levels in STEPS.items():
        for level, is_source in itertools.product(levels, (0, 1)):
            signs = {SUPPLY: 1, CAP: -is_source} | ({COUNT: 1} if sees_count else {})
            add(size, level - 0.5, signs, gate=2 * is_source - 1)
        if sees_count:  # These two tell all that may be taken, and just one.
            add(size, -1.5, {COUNT: 1, CAP: -1})
            add(size, 0.5, {COUNT: 1})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    start = load_model(PRETRAINED["pretrained-2"])
    assert isinstance(start, Model)
    model = widened(start)
    tensors = model.tensors()  # These are views of its weights.
    for head in ("stage", "exec"):
        layer = f"{head}_policy_network.mlp_score.0"
        add_steps(tensors[f"{layer}.weight"], tensors[f"{layer}.bias"], head == "exec")
    parser.parse_args().output.write_bytes(model_to_bytes(model))


if __name__ == "__main__":
    main()
