"""What the spelled members share."""

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, least_distance
from relucert import Builder, DataSet, Signal


class L1Member(Member):
    """Robust while dμ is under half the l1 separation, for d features."""

    def radius_limit(self, data: DataSet) -> mpq:
        return min(l1_gap(data) / (2 * data.features), data.separation.distance / 2)


class L2Member(Member):
    """Robust while no ball meets the bisector of two samples with different labels."""

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda z: (z * z).sum(axis=1) // (2 * z.sum(axis=1)))


def l1_gap(data: DataSet) -> mpq:
    """The l1 separation."""
    return least_distance(data, lambda z: z.sum(axis=1))


def lift(data: DataSet) -> mpq:
    """x + lift > 0 on every ball."""
    return data.separation.distance - min(data.values)


def bound(data: DataSet) -> mpq:
    """|x_j| < bound on every ball."""
    return max(map(abs, data.values)) + data.separation.distance


def runs(count: int, size: int) -> dict[str, int]:
    """`count` groups of `size` entries each."""
    return {f"run {k}": size for k in range(count)}


def numbers(data: DataSet) -> Array:
    """The label numbers y_i."""
    targets: Array = data.targets.astype(int)
    return targets + 1


def one_hot(data: DataSet) -> Array:
    """Classes × samples, with 1 where the sample has the class."""
    seats: Array = np.arange(len(data.classes))[:, None] == data.targets
    return seats.astype(int)


def classes_of(data: DataSet) -> list[Array]:
    """The samples of each class."""
    return [np.flatnonzero(row) for row in one_hot(data)]


def shared(data: DataSet, samples: list[int] | Array) -> tuple[Array, Array, Array]:
    """The distinct (feature, value) pairs, and the pair of each entry of these samples."""
    d = data.features
    keys = data.codes[samples].astype(np.int64) * d + np.arange(d)
    used, where = np.unique(keys.ravel(), return_inverse=True)
    return used % d, np.array(data.values, dtype=object)[used // d], where


def column_offsets(x: Signal, table: Array, columns: Array) -> Signal:
    """x − row in these columns, for all rows of the table side by side."""
    return x[np.tile(columns, len(table))] - table[:, columns].ravel()


def least_by_drop(net: Builder, a: Signal, b: Signal) -> Signal:
    """min(a, b) = b − relu(b − a) in one layer, for b ≥ 0."""
    net.layer(b=b, drop=b - a)
    return net["b"] - net["drop"]
