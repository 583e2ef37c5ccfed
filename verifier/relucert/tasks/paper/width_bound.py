"""Proposition A.5: on some data in Rⁿ, a robust network's first layer needs rank n.

The data are blocks of n + 1 samples: a negative corner, and a positive sample one step from it
along each axis. If W·v = 0 with v_s = 1 = ‖v‖∞, a step of v/2 leads from the corner's ball of
radius 1/4 into that of the sample along axis s, and the network cannot notice it.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from gmpy2 import mpq

from relucert.formats.network.loading import load_network
from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.display import Result
from relucert.model.errors import InputError, InternalError
from relucert.model.network import Network
from relucert.model.query import Point
from relucert.runner.running import Runner
from relucert.tasks.paper.data_sets import check_size, sparse_data
from relucert.tasks.paper.kernel import kernel_of

#: A quarter of the data set's separation, which is 1.
RADIUS = mpq(1, 4)


@dataclass(frozen=True)
class Collision(Result):
    """At full rank the bound does not apply, and only the first three fields are set."""

    inputs: int
    rank: int
    #: The size of the data set `width_bound_data(inputs, samples)` that the bound is about.
    samples: int
    #: Two inputs with the same outputs, and the samples whose balls hold them.
    points: tuple[Point, Point] | None = None
    balls: tuple[int, int] | None = None
    outputs: Point | None = None

    @property
    def accuracy_bound(self) -> mpq | None:
        """At any radius from 1/4 on, each whole block has a ball that is not robust."""
        if self.points is None:
            return None
        return 1 - mpq(self.samples // (self.inputs + 1), self.samples)

    def document(self) -> dict[str, object]:
        applies = self.points is not None
        return {
            "format": "relucert-collision",
            "version": 1,
            "applies": applies,
            "inputs": self.inputs,
            "rank": self.rank,
            "points": self.points and [list(map(str, point)) for point in self.points],
            "outputs": self.outputs and list(map(str, self.outputs)),
            "balls": self.balls,
            "samples": self.samples,
            "radius": str(RADIUS),
            "robust_accuracy_bound": str(self.accuracy_bound) if applies else None,
        }


def width_bound_data(features: int, samples: int | None = None) -> DataSet:
    """One block by default. Block k is moved by 2k in every coordinate, and the last may be cut."""
    samples = _checked_samples(features, samples)
    check_size(samples, features)
    rows = []
    for block, place in (divmod(index, features + 1) for index in range(samples)):
        point = dict.fromkeys(range(features if block else 0), mpq(2 * block))
        if place:
            point[place - 1] = mpq(2 * block + 1)
        rows.append((point, int(place > 0)))
    return sparse_data("width-bound", features, rows)


def collide(
    network: Network | str | Path, *, samples: int | None = None, timeout: float | None = None
) -> Collision:
    """Two inputs with equal outputs, in balls of different labels of `width_bound_data`.

    With a `timeout` the work runs in a process that is killed then, which raises UndecidedError.
    """
    with Runner(1, isolated=timeout is not None, deadline=Deadline.of(timeout)) as runner:
        return runner.call(partial(_collision, network, samples))


def _collision(source: Network | str | Path, samples: int | None) -> Collision:
    network = load_network(source)
    samples = _checked_samples(network.inputs, samples)
    kernel = kernel_of(network.layers[0].matrix, network.values)
    if kernel.vector is None:
        return Collision(network.inputs, kernel.rank, samples)
    largest = max(kernel.vector, key=abs)
    axis = kernel.vector.index(largest)
    quarter = [RADIUS * x / largest for x in kernel.vector]
    first = tuple(x if d == axis else -x for d, x in enumerate(quarter))
    second = tuple(x + 2 * step for x, step in zip(first, quarter, strict=True))
    outputs = _outputs(network, first)
    if _outputs(network, second) != outputs:
        raise InternalError("the network tells two inputs apart along its first layer's kernel")
    return Collision(network.inputs, kernel.rank, samples, (first, second), (0, axis + 1), outputs)


def _outputs(network: Network, point: Point) -> Point:
    """F(x) = G(D·x)/D, where G has D times the biases. Whole inputs need no long gcds."""
    scale = math.lcm(*{x.denominator for x in point})
    values, layers = list(network.values), []
    for layer in network.layers:
        bias, filled = layer.bias.copy(), np.flatnonzero(layer.bias)
        bias[filled] = len(values) + np.arange(len(filled))
        values += [scale * network.values[code] for code in layer.bias[filled]]
        layers.append(replace(layer, bias=bias))
    scaled = Network(tuple(values), tuple(layers))
    return tuple(y / scale for y in scaled.evaluate([scale * x for x in point]))


def _checked_samples(features: int, samples: int | None) -> int:
    if features < 1:
        raise InputError(f"the dimension must be at least 1, not {features}")
    if samples is not None and samples <= features:
        raise InputError(f"the bound needs more samples than the {features} inputs, not {samples}")
    return features + 1 if samples is None else samples
