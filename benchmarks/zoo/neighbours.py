"""Nearest-neighbour rules, with one output for each class and their own spellings of max."""

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, by_class, least_distance, offsets, points, tournament
from relucert import Builder, DataSet, Network, Signal, absolute, maximum

BLOCK = 4


class NearestL2(Member):
    """Nearest neighbour in ℓ2, as a tournament of affine scores with max = a + relu(b − a).

        F_c(x) = max { 2 x_i·x − ‖x_i‖₂² : x_i has class c }, within λ of the data's hull

    With d = x_i − x_k, score i leads score k by at least ‖d‖₂² − 2μ‖d‖₁ > 0 on ball i.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda d: (d * d).sum(axis=1) // d.sum(axis=1)) / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (order, classes) = Builder(data.features), by_class(data)
        samples, hull = points(data)[order], data.hull(data.separation.distance)
        squares = (samples * samples).sum(axis=1)
        lowest = 2 * np.minimum(samples * hull.lower, samples * hull.upper).sum(axis=1) - squares
        lift = -lowest.min()

        def larger(a: Signal, b: Signal) -> Signal:
            net.layer(first=a, lead=b - a)
            return net["first"] + net["lead"]

        best = tournament(2 * samples @ net.inputs - squares + lift, classes, larger)
        return net.output(best - lift, "argmax", data.classes)


class NearestLinf(Member):
    """Nearest neighbour in ℓ∞, with the textbook maximum of four ReLUs.

        F_c(x) = max { −‖x − x_i‖∞ : x_i has class c }

    On a ball the own output is at least −μ, and every other is at most μ − λ.
    """

    depends_on_radius = False

    def build(self, data: DataSet, radius: mpq) -> Network:
        net = Builder(data.features)

        def larger(a: Signal, b: Signal) -> Signal:
            net.layer(plus=a + b, minus=-a - b, ahead=a - b, behind=b - a)
            return (net["plus"] - net["minus"] + net["ahead"] + net["behind"]) / 2

        gaps = absolute(net, offsets(net, data))
        distances = tournament(gaps, dict(gaps.groups), larger)
        return net.output(tournament(-distances, by_class(data)[1], larger), "argmax", data.classes)


class NearestBlocks(Member):
    """Nearest neighbour in a mixed norm, with max = (a + b + |a − b|) / 2 inside the norm.

        F_c(x) = max { −‖x − x_i‖ : x_i has class c },  ‖z‖ = max over blocks of 4 of Σ |z_j|

    A ball's points are within 4μ of its centre in this norm, less than half the way to a rival.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        starts = np.arange(0, data.features, BLOCK)
        least = least_distance(data, lambda d: np.add.reduceat(d, starts, axis=1).max(axis=1))
        return least / (2 * min(BLOCK, data.features))

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, n = Builder(data.features), data.features

        def larger(a: Signal, b: Signal) -> Signal:
            net.layer(total=a + b, ahead=a - b, behind=b - a)
            return (net["total"] + net["ahead"] + net["behind"]) / 2

        gaps, starts = absolute(net, offsets(net, data)), range(0, n, BLOCK)
        samples = [name for name, _ in gaps.groups]
        blocks = {f"{name}, from {j}": min(BLOCK, n - j) for name in samples for j in starts}
        sums = gaps.grouped(blocks).sum()
        distances = tournament(sums, dict.fromkeys(samples, len(starts)), larger)
        best = maximum(net, -distances.grouped(by_class(data)[1]))
        return net.output(best, "argmax", data.classes)
