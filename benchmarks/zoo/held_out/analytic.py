"""Members that imitate a formula from analysis: a kernel density, a square, a derivative."""

import math

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, by_class, least_distance, offsets, on_grid, points
from relucert import Builder, DataSet, Network, absolute, maximum


class Parzen(Member):
    """A kernel density for each class, with a long tail, so that every sample counts everywhere.

        F_c(x) = Σ { φ(‖x − x_i‖∞) : x_i has class c }

    φ is a falling polyline that halves m times from φ(μ) = 1 to φ(λ − μ), with 2^m > N.
    On a ball the own output is at least 1, and every other is at most N / 2^m.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, apart = Builder(data.features), data.separation.distance
        halvings, diameter = len(data).bit_length(), np.ptp(points(data), axis=0).max()
        knots = [radius + (apart - 2 * radius) * k / halvings for k in range(halvings + 1)]
        heights = [mpq(1, 2**k) for k in range(halvings + 1)]
        knots.append(diameter + apart)
        slopes = np.diff([*heights, 0]) / np.diff(knots)
        bends = np.diff([*slopes, 0])
        distances = maximum(net, absolute(net, offsets(net, data)))
        each = distances[np.arange(len(data)).repeat(len(bends))]
        net.layer(within=knots[1:] * len(data) - each)
        terms = net["within"] * np.tile(bends, len(data))
        classes = {name: size * len(bends) for name, size in by_class(data)[1].items()}
        return net.output(terms.grouped(classes).sum(), "argmax", data.classes)


class Spheres(Member):
    """A Euclidean cap on each sample, with Yarotsky's saw-tooth series q(x) in place of ‖x‖₂².

        F_c(x) = Σ { relu(nL² − q(x) + 2 x_i·x − ‖x_i‖₂²) : x_i has class c },  L the limit

    Rivals are at least 2L√n apart, and 0 ≤ q(x) − ‖x‖₂² < n(L² − μ²). A ball's points are within
    μ√n of its centre and more than L√n from a rival, so its own cap is up and no rival's is.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        step = on_grid(data)[1]
        square = int(least_distance(data, lambda d: (d * d).sum(axis=1)) / step)
        return math.isqrt(square // (4 * data.features)) * step

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, limit = Builder(data.features), self.radius_limit(data)
        order, classes = by_class(data)
        low, span = min(data.values) - limit, max(data.values) - min(data.values) + 2 * limit
        tooth = square = unit = (net.inputs - low) / span
        level = 0
        # On [0, 1] the series exceeds the square by at most 4^−(level + 1).
        while span**2 / 4 ** (level + 1) >= limit**2 - radius**2:
            level += 1
            with net.scope(f"level {level}"):
                net.layer(unit=unit, square=square, rise=tooth, fall=tooth - mpq(1, 2))
            unit, tooth = net["unit"], 2 * net["rise"] - 4 * net["fall"]
            square = net["square"] - tooth / 4**level
        centres = (points(data)[order] - low) / span
        net.layer(unit=unit, norm=square.sum())
        distances = net["norm"] - 2 * centres @ net["unit"] + (centres * centres).sum(axis=1)
        net.layer(cap=data.features * limit**2 - span**2 * distances)
        return net.output(net["cap"].grouped(classes).sum(), "argmax", data.classes)


class ConvexDifference(Member):
    """The label as a difference of two convex functions, each a maximum over all the samples.

        F(x) = (max_i (s_i + ε y_i) − max_i s_i) / ε,  s_i = 2 x_i·x − ‖x_i‖₂²,  ε = 2λ(L − μ) / K

    With d = x_i − x_k and L the limit, on ball i a rival's s_k trails s_i by ‖d‖₂² − 2μ‖d‖₁ ≥ Kε
    or more. So the own class attains both maxima, and they differ by just ε y_i.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda d: (d * d).sum(axis=1) // d.sum(axis=1)) / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, samples = Builder(data.features), points(data)
        slack = self.radius_limit(data) - radius
        nudge = 2 * data.separation.distance * slack / len(data.classes)
        scores = 2 * samples @ net.inputs - (samples * samples).sum(axis=1)
        labels = [*(data.targets + 1).tolist(), *[0] * len(data)]
        both = scores.repeat(2) + [nudge * label for label in labels]
        best = maximum(net, both.grouped({"nudged": len(data), "plain": len(data)}))
        return net.output((best[0] - best[1]) / nudge, "nearest", data.classes)
