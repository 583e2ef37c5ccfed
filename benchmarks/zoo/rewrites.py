"""Rewrites that keep a network's function on all of Rⁿ. Each is seeded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.random import Generator

from benchmarks.zoo.member import Array, Member
from relucert import Builder, Construction, DataSet, Network, Signal

#: From a layer's sums, and its rows that no ReLU can clip, to a new spelling of relu(sums).
Rewrite = Callable[[Builder, Signal, Array, Generator], Signal]
_FACTORS = np.array([mpq(p, q) for p in range(1, 10) for q in range(1, 10)], dtype=object)


def shuffle(net: Builder, sums: Signal, carried: Array, random: Generator) -> Signal:
    """Each layer's neurons in an order of their own."""
    order = random.permutation(len(sums))
    return _relu(net, sums[order])[np.argsort(order)]


def rescale(net: Builder, sums: Signal, carried: Array, random: Generator) -> Signal:
    """relu(z) = relu(cz) / c, with a factor from 1/9 to 9 for each neuron."""
    factors = random.choice(_FACTORS, len(sums))
    return _relu(net, factors * sums) / factors


def change_basis(net: Builder, sums: Signal, carried: Array, random: Generator) -> Signal:
    """Random pairs of carried neurons a, b ≥ 0 travel as u = a + kb and v = a + (k + 1)b."""
    a, b = random.permutation(carried)[: len(carried) // 2 * 2].reshape(2, -1)
    k, rest = random.integers(1, 4, len(a)), np.setdiff1d(np.arange(len(sums)), [a, b])
    net.layer(rest=sums[rest], u=sums[a] + k * sums[b], v=sums[a] + (k + 1) * sums[b])
    second = net["v"] - net["u"]
    joined = net.constant([net["rest"], net["u"] - k * second, second])
    return joined[np.argsort(np.concatenate([rest, a, b]))]


def insert_identities(net: Builder, sums: Signal, carried: Array, random: Generator) -> Signal:
    """Now a layer z = relu(z) − relu(−z) before the ReLUs, now a plain copy after them."""
    if random.integers(2):
        net.layer(plus=sums, minus=-sums)
        return _relu(net, net["plus"] - net["minus"])
    return _relu(net, _relu(net, sums))


def split(net: Builder, sums: Signal, carried: Array, random: Generator) -> Signal:
    """relu(z) = relu(sz) + relu((1 − s)z), with a share s for each neuron."""
    shares = random.choice(_FACTORS[_FACTORS < 1], len(sums))
    net.layer(part=shares * sums, rest=(1 - shares) * sums)
    return net["part"] + net["rest"]


def duplicate(net: Builder, sums: Signal, carried: Array, random: Generator) -> Signal:
    """Two copies of each neuron, read as k · one + (1 − k) · other for some k from −1 to 2."""
    k = random.integers(-1, 3, len(sums))
    net.layer(one=sums, other=sums)
    return k * net["one"] + (1 - k) * net["other"]


REWRITES: dict[str, Rewrite] = {
    rewrite.__name__: rewrite
    for rewrite in (shuffle, rescale, change_basis, insert_identities, split, duplicate)
}


def rewritten(network: Network, rewrite: Rewrite, seed: int = 0) -> Network:
    net, random = Builder(network.inputs), np.random.default_rng(seed)
    *hidden, last = affine_maps(net, network)
    signal = net.inputs
    for affine, carried in zip(hidden, _carried_rows(network), strict=False):
        signal = rewrite(net, affine(signal), carried, random)
    return net.output(last(signal), network.decision, network.labels)


@dataclass(frozen=True)
class Changed(Member):
    """Another construction's limit on the radius holds for what is made from its network."""

    original: Construction

    def radius_limit(self, data: DataSet) -> mpq:
        return getattr(self.original, "radius_limit", super().radius_limit)(data)


@dataclass(frozen=True)
class Rewritten(Changed):
    """A construction's network, rewritten."""

    rewrite: Rewrite

    def build(self, data: DataSet, radius: mpq) -> Network:
        return rewritten(self.original.build(data, radius), self.rewrite)


def affine_maps(net: Builder, network: Network) -> list[Callable[[Signal], Signal]]:
    """Each layer of the network before its ReLU, as a function on the builder's signals."""
    values = np.array(network.values, dtype=object)

    @cache
    def product(matrix: Any) -> Callable[[Signal], Signal]:
        # Each row ends in a zero weight, as a group cannot be empty.
        columns = np.insert(matrix.indices, matrix.indptr[1:], 0)
        weights = net.constant(values[np.insert(matrix.entries, matrix.indptr[1:], 0)])
        rows = {str(row): size + 1 for row, size in enumerate(np.diff(matrix.indptr).tolist())}
        weights = weights.grouped(rows)
        return lambda signal: (weights * signal[columns]).sum()[:]

    def affine(layer: Any) -> Callable[[Signal], Signal]:
        return lambda signal: product(layer.matrix)(signal) + values[layer.bias]

    return list(map(affine, network.layers))


def _carried_rows(network: Network) -> Iterator[Array]:
    """Past the first layer, a row without a negative weight or bias is never clipped."""
    is_negative = np.array(network.values, dtype=object) < 0
    yield np.arange(0)
    for layer in network.layers[1:]:
        so_far = np.append(0, np.cumsum(is_negative[layer.matrix.entries]))
        yield np.flatnonzero((np.diff(so_far[layer.matrix.indptr]) == 0) & ~is_negative[layer.bias])


def _relu(net: Builder, sums: Signal) -> Signal:
    net.layer(neuron=sums)
    return net["neuron"]
