"""What the members share. Sample x_i has the label number y_i = 1, 2, ...; μ is the radius."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert import Builder, DataSet, Network, Promise, Signal

Array = NDArray[Any]
# Distances are measured in steps this much finer than the data's own.
_FINER = 1024


class Member:
    """Robust for every radius below `radius_limit`. It promises nothing else."""

    def build(self, data: DataSet, radius: mpq) -> Network:
        raise NotImplementedError

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 2

    def promise(self, data: DataSet, radius: mpq) -> Promise:
        return Promise()


def points(data: DataSet) -> Array:
    """Samples × features, in rationals."""
    return np.array(data.values, dtype=object)[data.codes]


def on_grid(data: DataSet) -> tuple[Array, mpq]:
    """The points as whole numbers of a step, and that step. Sums of squares do not overflow."""
    step = mpq(1, _FINER * math.lcm(*(int(value.denominator) for value in data.values)))
    whole = [int(value / step) for value in data.values]
    fits = 4 * max(map(abs, whole)) ** 2 * data.features < 2**63
    return np.array(whole, dtype=np.int64 if fits else object)[data.codes], step


def least_distance(data: DataSet, norm: Callable[[Array], Array]) -> mpq:
    """The least `norm` of |x_i − x_k| over samples with different labels. It takes many rows."""
    grid, step = on_grid(data)
    least = []
    for target in range(1, len(data.classes)):
        others = grid[data.targets < target]
        least += [norm(abs(others - point)).min() for point in grid[data.targets == target]]
    return int(min(least)) * step


def by_class(data: DataSet) -> tuple[list[int], dict[str, int]]:
    """The samples sorted by class, and the classes as groups of that order."""
    sizes = zip(data.classes, np.bincount(data.targets).tolist(), strict=True)
    return np.argsort(data.targets, kind="stable").tolist(), {f"class {c}": n for c, n in sizes}


def offsets(net: Builder, data: DataSet) -> Signal:
    """x − x_i for all samples side by side, sorted by class, with a group for each sample."""
    order, _ = by_class(data)
    every = net.inputs.repeat(len(data)) - net.sample(data, order)
    return every.grouped({f"sample {i}": data.features for i in order})


def tournament(
    signal: Signal, groups: Mapping[str, int], winner: Callable[[Signal, Signal], Signal]
) -> Signal:
    """One entry for each group. `winner` takes a whole round; an odd one out meets itself."""
    sizes = np.array(list(groups.values()))
    while sizes.max() > 1:
        ends = np.repeat(np.cumsum(sizes), sizes)
        place = np.arange(len(signal)) - (ends - np.repeat(sizes, sizes))
        first = np.flatnonzero(place % 2 == 0)
        signal = winner(signal[first], signal[np.minimum(first + 1, ends[first] - 1)])
        sizes = (sizes + 1) // 2
    return signal
