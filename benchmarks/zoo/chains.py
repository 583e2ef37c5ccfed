"""Deep members that carry the input and visit one sample after another.

With e_i(x) = Σ_j relu(|x_j − x_ij| − μ) / (λ − 2μ), which is 0 on ball i and at least 1 on the
balls of other classes. The formulas hold wherever no coordinate is more than λ below the data.
"""

import random
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, on_grid
from relucert import Builder, DataSet, InputError, Network, Signal


class PrefixSums(Member):
    """The paper's function, with the input carried as prefix sums.

        F(x) = max(0, max_i y_i (1 − e_i(x)))

    On ball i its own term is y_i, no term of its class is larger, and the others are at most 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, n = Builder(data.features), data.features
        floor = _floor(net, data)
        net.layer(best=0, gain=0, carried=np.tri(n, dtype=int) @ (net.inputs - floor))
        return _running_maximum(net, data, radius, lambda s: s - [0, s[:-1]] + floor)


class Projected(Member):
    """The paper's network behind a dense random n×n matrix P, with entries from ±1 to ±9.

        F(x) = the paper's function of Px, for the samples Px_i and the radius μ‖P‖∞

    P maps a ball into one of radius μ‖P‖∞, which is below half the separation of the Px_i.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        matrix, image = projection(data)
        return image.separation.distance / (2 * _stretch(matrix))

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (matrix, image) = Builder(data.features), projection(data)
        floor = _floor(net, image)
        net.layer(best=0, gain=0, carried=matrix @ net.inputs - floor)
        return _running_maximum(net, image, radius * _stretch(matrix), lambda z: z + floor)


class Clamps(Member):
    """A running value that each sample clamps from both sides, with K the number of classes.

        v_0 = 1,  v_i = min(max(v_(i−1), y_i − K e_i(x)), y_i + K e_i(x)),  F(x) = v_N

    Ball i sets the value to y_i, which its class keeps and the other classes' clamps do not reach.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net = Builder(data.features)
        floor = _floor(net, data)
        net.layer(value=1, cut=0, x=net.inputs - floor)
        slope = len(data.classes) / (data.separation.distance - 2 * radius)
        for i, label in enumerate((data.targets + 1).tolist()):
            with net.scope(f"sample {i}"), net.carry("x"):
                offset = net["x"] + floor - net.sample(data, i)
                value = net["value"] - net["cut"]
                net.layer(value=value, above=offset - radius, below=-offset - radius)
                slack = slope * (net["above"] + net["below"]).sum()
                net.layer(value=net["value"], slack=slack, lift=label - slack - net["value"])
                value = net["value"] + net["lift"]
                net.layer(value=value, cut=value - label - net["slack"])
        return net.output(net["value"] - net["cut"], "nearest", data.classes)


def projection(data: DataSet) -> tuple[Array, DataSet]:
    """The first seeded matrix that keeps the classes apart, and the data behind it."""
    grid, step = on_grid(data)
    for seed in range(100):
        entries = random.Random(seed).choices([*range(-9, 0), *range(1, 10)], k=data.features**2)
        matrix = np.reshape(entries, (data.features, -1))
        whole, codes = np.unique(grid @ matrix.T, return_inverse=True)
        values = tuple(int(number) * step for number in whole)
        image = DataSet(values, codes.astype(np.int32), data.classes, data.targets)
        with suppress(InputError):
            if image.separation.distance > 0:
                return matrix, image
    raise InputError(f"{data.name}: no random matrix keeps the classes apart")


def _stretch(matrix: Array) -> int:
    return int(abs(matrix).sum(axis=1).max())


def _floor(net: Builder, data: DataSet) -> Signal:
    return net.constant(data.hull(data.separation.distance).lower)


def _running_maximum(
    net: Builder, data: DataSet, radius: mpq, point: Callable[[Signal], Signal]
) -> Network:
    """`point` reads the point back from what is carried."""
    gap = data.separation.distance - 2 * radius
    for i, label in enumerate((data.targets + 1).tolist()):
        with net.scope(f"sample {i}"), net.carry("carried"):
            offset = point(net["carried"]) - net.sample(data, i)
            net.layer(best=net["best"] + net["gain"], above=offset - radius, below=-offset - radius)
            score = label - label / gap * (net["above"] + net["below"]).sum()
            net.layer(best=net["best"], gain=score - net["best"])
    return net.output(net["best"] + net["gain"], "nearest", data.classes)
