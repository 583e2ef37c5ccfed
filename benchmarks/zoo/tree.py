"""A decision tree as a network."""

from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member
from relucert import Builder, DataSet, Network


class Split(NamedTuple):
    """No sample of the node has this feature between `low` and `high`."""

    feature: int
    low: mpq
    high: mpq


class Leaf(NamedTuple):
    """`path` has 2k for the low side of split k, and 2k + 1 for its high side."""

    path: list[int]
    target: int


class Tree(Member):
    """Axis-parallel splits down to pure leaves, which share the units on their common paths.

        F_c(x) = Σ { relu(1 − Σ_path relu(how far x is past low + μ, or high − μ) / (gap − 2μ)) }

    over the leaves of class c. No ball enters a gap on its own path, so its leaf is 1, and every
    other leaf is 0 from the split at which the two paths part.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return min(split.high - split.low for split in grow(data)[0]) / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (splits, leaves) = Builder(data.features), grow(data)
        features, low, high = np.array(splits, dtype=object).repeat(2, axis=0).T
        is_high = np.arange(len(low)) % 2
        edge = np.where(is_high, high - radius, low + radius)
        past = (1 - 2 * is_high) * (net.inputs[features.astype(int)] - edge)
        net.layer(astray=past / (high - low - 2 * radius))
        paths = net["astray"][[side for leaf in leaves for side in leaf.path]]
        paths = paths.grouped({f"leaf {k}": len(leaf.path) for k, leaf in enumerate(leaves)})
        net.layer(reached=1 - paths.sum())
        classes = np.eye(len(data.classes), dtype=int)[[leaf.target for leaf in leaves]]
        return net.output(classes.T @ net["reached"], "argmax", data.classes)


def grow(data: DataSet) -> tuple[list[Split], list[Leaf]]:
    """Each split has the largest product of its gap and the samples on its smaller side."""
    values = np.array([float(value - data.values[0]) for value in data.values])
    splits: list[Split] = []
    leaves: list[Leaf] = []
    pending: list[tuple[Array, list[int]]] = [(np.arange(len(data)), [])]
    while pending:
        rows, path = pending.pop()
        if len(targets := np.unique(data.targets[rows])) == 1:
            leaves.append(Leaf(path, int(targets[0])))
            continue
        codes, below = np.sort(data.codes[rows], axis=0), np.arange(1, len(rows))[:, None]
        worth = np.diff(values[codes], axis=0) * np.minimum(below, len(rows) - below)
        best = np.where(np.diff(codes, axis=0), worth, -1).argmax()
        place, feature = divmod(int(best), data.features)
        low, high = codes[place : place + 2, feature]
        is_high, side = data.codes[rows, feature] > low, 2 * len(splits)
        pending += [(rows[~is_high], [*path, side]), (rows[is_high], [*path, side + 1])]
        splits.append(Split(feature, data.values[low], data.values[high]))
    return splits, leaves
