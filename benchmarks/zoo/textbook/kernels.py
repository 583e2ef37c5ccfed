"""Memorizers that weigh every sample by a distance. λ is the least l∞ distance between classes."""

import math

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import (
    Array,
    Member,
    by_class,
    least_distance,
    offsets,
    on_grid,
    points,
    tournament,
)
from relucert import Builder, DataSet, Network, Signal, absolute, maximum


class LipschitzMidpoint(Member):
    """The mean of the two McShane extensions, min(y_i + L e_i) and max(y_i − L e_i).

    e_i is the l∞ distance to ball i, and all maxima are the builder's own. Balls of different
    classes are λ − 2μ apart, so the labels are L-Lipschitz on them and both extensions are exact.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, _ = by_class(data)
        labels = data.targets[order].astype(int) + 1
        slope = (len(data.classes) - 1) / (data.separation.distance - 2 * radius)

        net = Builder(data.features)
        distances = maximum(net, absolute(net, offsets(net, data)))
        net.layer(outside=distances - radius)
        cost = slope * net["outside"]
        cones = net.constant([labels - cost, -labels - cost])
        peaks = maximum(net, cones.grouped({"lower": len(data), "minus upper": len(data)}))
        return net.output((peaks[0] - peaks[1]) / 2, "nearest", data.classes)


class TopTwoNeighbour(Member):
    """The nearest sample in the norm that adds the two largest |z_j|.

    Each layer inserts one feature into every sample's running top two. The input is carried as
    its depth under a ceiling, and min(a, b) is relu(a − relu(a − b)). With D the separation in
    this norm, the own sample is within 2μ and other classes are at least D − 2μ away.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda gaps: np.sort(gaps, axis=1)[:, -2:].sum(axis=1)) / 4

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        ceiling = max(data.values) + data.separation.distance
        depths = ceiling - points(data)[order]

        net = Builder(data.features)
        net.layer(depth=ceiling - net.inputs)
        first = second = net.constant([0] * len(data))
        with net.carry("depth"):
            for j in range(data.features):
                z = net["depth"][j] - depths[:, j]
                net.layer(first=first, second=second, negative=-z)
                size = net["depth"][j] - depths[:, j] + 2 * net["negative"]
                first, second = net["first"], net["second"]
                net.layer(first=first, second=second, gold=size - first, silver=size - second)
                first = net["first"] + net["gold"]
                second = net["second"] + net["silver"] - net["gold"]

        def smaller(a: Signal, b: Signal) -> Signal:
            net.layer(a=a, surplus=a - b)
            net.layer(least=net["a"] - net["surplus"])
            return net["least"]

        return net.output(-tournament(first + second, classes, smaller), "argmax", data.classes)


class SawtoothSpheres(Member):
    """A sum of caps relu(R² − |x − x_i|²) for each class, with Yarotsky's sawtooth squares.

    Only |x|² is not affine, and all caps share it. It comes out too large by less than R² − dμ².
    With 2R at most the l2 separation, a ball is under its own cap and no cap of another class.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return self._reach(data) / (math.isqrt(data.features - 1) + 1)

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        d, reach = data.features, self._reach(data)
        table = points(data)[order]
        low = table.min(axis=0) - reach
        span = table.max(axis=0) + reach - low
        centres = table - low

        net = Builder(d)
        unit = tooth = square = (net.inputs - low) / span
        error, scale = (span * span).sum() / 4, 1
        while error >= (reach**2 - d * radius**2) / 2:
            net.layer(unit=unit, square=square, whole=tooth, half=tooth - mpq(1, 2))
            error, scale = error / 4, scale * 4
            unit, tooth = net["unit"], 2 * net["whole"] - 4 * net["half"]
            square = net["square"] - tooth / scale
        net.layer(shifted=unit * span, norm=(span * span) @ square)
        squared = net["norm"] - (2 * centres) @ net["shifted"] + (centres * centres).sum(axis=1)
        net.layer(cap=reach**2 - squared)
        return net.output(net["cap"].grouped(classes).sum(), "argmax", data.classes)

    def _reach(self, data: DataSet) -> mpq:
        """Half the l2 separation, rounded down."""
        _, step = on_grid(data)
        squared = least_distance(data, lambda gaps: (gaps * gaps).sum(axis=1)) / step
        return math.isqrt(int(squared)) * step / 2


class ParzenVotes(Member):
    """Every sample votes for its class, with a kernel of the range-weighted l1 distance.

    The kernel is a convex polyline that halves from knot to knot, and ends at 0. On a ball the
    own sample's vote is at least 1, and that of each sample of another class is below 1/n.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        weights, apart = self._metric(data)
        return apart / (2 * int(weights.sum()))

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        weights, apart = self._metric(data)
        near, halvings = radius * int(weights.sum()), len(data).bit_length()
        pitch = (apart - 2 * near) / halvings
        heights = [mpq(1, 2**k) for k in range(halvings + 1)] + [mpq(0), mpq(0)]
        bends = np.diff(np.array(heights, dtype=object), 2) / pitch
        knots = [near + (k + 1) * pitch for k in range(len(bends))]

        net = Builder(data.features)
        z = offsets(net, data) * np.tile(weights, len(data))
        net.layer(right=z, left=-z)
        net.layer(distance=(net["right"] + net["left"]).sum())
        each = net["distance"][np.repeat(np.arange(len(data)), len(knots))]
        net.layer(hinge=knots * len(order) - each)
        votes = net["hinge"] * np.tile(bends, len(data))
        ballots = {name: size * len(knots) for name, size in classes.items()}
        return net.output(votes.grouped(ballots).sum(), "argmax", data.classes)

    def _metric(self, data: DataSet) -> tuple[Array, mpq]:
        """Whole weights near 1/range, with 0 for a constant feature, and the separation."""
        ranges = np.ptp(points(data), axis=0)
        weights = np.array([int(ranges.max() / r) if r else 0 for r in ranges], dtype=object)
        small = weights.astype(np.int64) if weights.max() < 2**20 else weights
        return weights, least_distance(data, lambda gaps: gaps @ small)


class VetoByTents(Member):
    """Each sample vetoes all other classes, by the least of its tents over the features.

    A tent of half-width λ/2 is three hinges. Minima are taken three at a time, as
    a − relu(a − b + relu(b − c)). On a ball the own sample vetoes every wrong class, and each
    sample of another class has a tent that is 0, so the right class has no veto.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, _ = by_class(data)
        foot = data.separation.distance / 2

        net = Builder(data.features)
        z = offsets(net, data)
        net.layer(start=z + foot, peak=z, end=z - foot)
        tents = net["start"] - 2 * net["peak"] + net["end"]
        width = data.features
        while width > 1:
            seats = np.arange(len(tents)).reshape(len(data), width)
            heads = np.arange(0, width, 3)
            a, b, c = (tents[seats[:, np.minimum(heads + k, width - 1)].ravel()] for k in range(3))
            net.layer(a=a, b=b, inner=b - c)
            net.layer(a=net["a"], outer=net["a"] - net["b"] + net["inner"])
            tents, width = net["a"] - net["outer"], len(heads)
        rivals = np.arange(len(data.classes))[:, None] != data.targets[order]
        return net.output(-(rivals.astype(int) @ tents), "argmax", data.classes)
