"""Nearest neighbours that measure all samples at once."""

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, by_class, offsets, points, tournament
from benchmarks.zoo.spelled.parts import L1Member, L2Member, bound, l1_gap, lift, runs, shared
from relucert import Builder, DataSet, Network, Signal


class TernaryL1(L1Member):
    """l1 nearest neighbour whose minima go three at a time.

    |z| = 2 relu(z) − z, with one lifted copy of x for all samples. A minimum is min(a, b,
    c) = a − max(relu(a − b), relu(a − c)).
    Robust: the own sample is within dμ, under half the l1 separation.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, groups = by_class(data)
        net, up = Builder(data.features), lift(data)
        net.layer(over=offsets(net, data), x=net.inputs + up)
        z = (net["x"] - up).repeat(len(data)) - net.sample(data, order)
        net.layer(distance=(2 * net["over"] - z).sum())
        value, sizes = net["distance"][:], list(groups.values())
        while max(sizes) > 1:
            ends = np.cumsum(sizes)
            trios = np.array(
                [
                    [min(k + t, end - 1) for t in range(3)]
                    for end, size in zip(ends, sizes, strict=True)
                    for k in range(end - size, end, 3)
                ]
            )
            a, b, c = (value[trios[:, t]] for t in range(3))
            net.layer(a=a, p=a - b, q=a - c)
            net.layer(two=net["a"] - net["p"], more=net["q"] - net["p"])
            value, sizes = net["two"] - net["more"], [(s + 2) // 3 for s in sizes]
        return net.output(-value, "argmax", data.classes)


class SupByComplements(Member):
    """l∞ nearest neighbour that gets each of max and min from the other.

    It uses max(a, b) = a + b − min(a, b) and min(a, b) = a + b − max(a, b).
    Robust: the own sample is within μ, and any of another class is beyond λ − μ > μ.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net = Builder(data.features)
        z = offsets(net, data)
        net.layer(pos=z, neg=-z)

        def largest(a: Signal, b: Signal) -> Signal:
            net.layer(total=a + b, a=a, over=a - b)
            return net["total"] - (net["a"] - net["over"])

        def least(a: Signal, b: Signal) -> Signal:
            net.layer(total=a + b, b=b, over=a - b)
            return net["total"] - (net["b"] + net["over"])

        far = tournament((net["pos"] + net["neg"])[:], runs(len(data), data.features), largest)
        return net.output(-tournament(far, by_class(data)[1], least), "argmax", data.classes)


class HistogramOverlap(L1Member):
    """l1 nearest neighbour by the scores 2 Σ min(x_j, v_j) − Σ v_j.

    The samples share min(x, v) = v − relu(v − x). The long sums meet directly in max(a,
    b) = b + relu(a − b), and b rides as a ± pair.
    Robust: the score is Σx − |x − x_i|_1, and dμ is under half the l1 separation.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        (order, groups), net = by_class(data), Builder(data.features)
        feature, value, where = shared(data, order)
        net.layer(lack=value - net.inputs[feature])
        overlap = (value - net["lack"])[where].grouped(runs(len(data), data.features)).sum()

        def largest(a: Signal, b: Signal) -> Signal:
            net.layer(plus=b, minus=-b, lead=a - b)
            return net["plus"] - net["minus"] + net["lead"]

        score = 2 * overlap[:] - points(data)[order].sum(axis=1)
        return net.output(tournament(score, groups, largest), "argmax", data.classes)


class CentredEuclidDuels(L2Member):
    """l2 nearest neighbour around the middle c of the data's range.

    x − c is a ± pair. The scores meet directly in max(a, b) = (a + b + |a − b|)/2, with a + b
    carried by an offset.
    Robust: μ < |δ|_2²/(2|δ|_1) for each δ between classes, so no ball meets such a bisector.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        (order, groups), net = by_class(data), Builder(data.features)
        table = points(data)[order]
        centre = (table.max(axis=0) + table.min(axis=0)) / 2
        rows, up = table - centre, 12 * data.features * bound(data) ** 2
        net.layer(plus=net.inputs - centre, minus=centre - net.inputs)

        def largest(a: Signal, b: Signal) -> Signal:
            net.layer(total=a + b + up, ab=a - b, ba=b - a)
            total: Signal = net["total"] - up
            return (total + net["ab"] + net["ba"]) / 2

        score = rows @ (net["plus"] - net["minus"]) - (rows * rows).sum(axis=1) / 2
        return net.output(tournament(score, groups, largest), "argmax", data.classes)


class RunnerUpMargin(L1Member):
    """l1 nearest neighbour by each class's clipped margin over the others.

    The distances D_c to the classes take |z| = 2 relu(z) − z from shared hinges. The margin of c is
    the least other D minus D_c. The output is Σ y_c clip(margin_c/g), with
    clip(s) = s⁺ − (s⁺ − 1)⁺.
    Robust: the own margin is at least g = l1 separation − 2dμ, and the others are negative.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        (order, groups), d, count = by_class(data), data.features, len(data.classes)
        net, top = Builder(d), bound(data)
        feature, value, where = shared(data, order)
        net.layer(over=net.inputs[feature] - value, mirror=top - net.inputs)
        net.layer(far=2 * net["over"] - ((top - net["mirror"])[feature] - value))

        def least(a: Signal, b: Signal) -> Signal:
            net.layer(a=a, over=a - b)
            return net["a"] - net["over"]

        distance = net["far"][where].grouped(runs(len(data), d)).sum()
        net.layer(own=tournament(distance, groups, least)[:])
        others = [k for c in range(count) for k in range(count) if k != c]
        with net.carry("own"):
            rival = tournament(net["own"][others], runs(count, count - 1), least)
        net.layer(margin=(rival - net["own"]) / (l1_gap(data) - 2 * d * radius))
        net.layer(margin=net["margin"], spill=net["margin"] - 1)
        label = np.arange(1, count + 1) @ (net["margin"] - net["spill"])
        return net.output(label, "nearest", data.classes)
