"""Nearest neighbours that keep a running value from layer to layer."""

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, by_class, least_distance, on_grid, points, tournament
from benchmarks.zoo.spelled.parts import (
    L1Member,
    L2Member,
    bound,
    classes_of,
    column_offsets,
    lift,
    runs,
    shared,
)
from relucert import Builder, DataSet, Network, Signal


class StreamedSup(Member):
    """l∞ nearest neighbour, one feature per layer.

    A step is max(m, z, −z) = m + relu(z − m) + relu(−z − m). The unread features ride as a ± pair,
    and min(a, b) = (a + b − |a − b|)/2.
    Robust: the own sample is within μ, and any of another class is beyond λ − μ > μ.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, groups = by_class(data)
        table, net = points(data)[order], Builder(data.features)
        x, m = net.inputs, net.constant([0] * len(data))
        for j in range(data.features):
            z = x[0] - table[:, j]
            rest = {"plus": x[1:], "minus": -x[1:]} if len(x) > 1 else {}
            net.layer(above=z - m, below=-z - m, **({"m": m} if j else {}), **rest)
            m = net["above"] + net["below"] + (net["m"] if j else 0)
            if rest:
                x = net["plus"] - net["minus"]

        def least(a: Signal, b: Signal) -> Signal:
            net.layer(total=a + b, ab=a - b, ba=b - a)
            return (net["total"] - net["ab"] - net["ba"]) / 2

        return net.output(-tournament(m, groups, least), "argmax", data.classes)


class EuclidRunningMax(L2Member):
    """l2 nearest neighbour by a running maximum of the scores 2 x_i·x − |x_i|².

    Each layer scores one more sample of each class. It keeps max(m, s) = s + relu(m − s), and reads
    s again from the lifted x.
    Robust: μ < |δ|_2²/(2|δ|_1) for each δ between classes, so no ball meets such a bisector.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        table, members, up = points(data), classes_of(data), lift(data)
        net = Builder(data.features)

        def scores(t: int, x: Signal) -> Signal:
            rows = table[[m[min(t, len(m) - 1)] for m in members]]
            score: Signal = (2 * rows) @ x - (rows * rows).sum(axis=1)
            return score

        x = net.inputs
        best = scores(0, x)
        for t in range(1, max(map(len, members))):
            net.layer(x=x + up, lead=best - scores(t, x))
            x = net["x"] - up
            best = scores(t, x) + net["lead"]
        return net.output(best, "argmax", data.classes)


class BlockwiseBudget(L1Member):
    """l1 nearest neighbour, where each sample's budget pays for five features per layer.

    |z| = z + 2 relu(−z), and x rides as the lifted x_j + x_{j+1} and x_j − x_{j+1} for all j. Then
    max(a, b) = (a + b)/2 + |a − b|/2, where |u| = 2 relu(u) − u.
    Robust: the own sample is within dμ, under half the l1 separation, and no budget runs out.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        n, d = len(data), data.features
        order, groups = by_class(data)
        table, net = points(data)[order], Builder(d)
        up = 2 * bound(data)
        x, budget, after = net.inputs, net.constant([d * up] * n), [*range(1, d), 0]
        for start in range(0, d, 5):
            block = np.arange(start, min(start + 5, d))
            z = column_offsets(x, table, block)
            z = z.grouped(runs(n, len(block)))
            net.layer(s=x + x[after] + up, t=x - x[after] + up, under=-z, budget=budget - z.sum())
            x = (net["s"] + net["t"]) / 2 - up
            budget = net["budget"] - 2 * net["under"].sum()

        def largest(a: Signal, b: Signal) -> Signal:
            net.layer(a=a, b=b, u=a - b)
            return (net["a"] + net["b"]) / 2 + net["u"] - (net["a"] - net["b"]) / 2

        return net.output(tournament(budget, groups, largest), "argmax", data.classes)


class RunningL1Lanes(L1Member):
    """l1 nearest neighbour, one sample of each class per layer.

    x rides as a ± pair, and |x − v| is 2 max(x, v) − x − v. The long sum S enters m − relu(m − S)
    with no layer of its own.
    Robust: the own sample is within dμ, under half the l1 separation.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        d, count = data.features, len(data.classes)
        members = classes_of(data)
        net = Builder(d)
        x, turns = net.inputs, max(map(len, members))
        best = distance = net.constant([0] * count)
        for t in range(turns):
            v = net.sample(data, [m[t % len(m)] for m in members])
            new = {"m": distance} if t == 1 else {}
            if t > 1:
                new = {"m": best, "drop": best - distance}
            net.layer(plus=x, minus=-x, over=x.repeat(count) - v, **new)
            x = net["plus"] - net["minus"]
            if t:
                best = net["m"] - net["drop"] if t > 1 else net["m"]
            distance = (2 * (v + net["over"]) - x.repeat(count) - v).grouped(runs(count, d)).sum()
        if turns > 1:
            net.layer(m=best, drop=best - distance)
            distance = net["m"] - net["drop"]
        return net.output(-distance, "argmax", data.classes)


class CappedLedger(Member):
    """Nearest neighbour in Σ min(|z_j|, λ), a quarter of the features per layer.

    The samples share the terms |z| − relu(z − λ) − relu(−z − λ). A ledger adds them up, and the
    last quarter goes straight into the minima.
    Robust: the capped sum is a metric, and the own sample is within dμ, under half its separation.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        cap = int(data.separation.distance / on_grid(data)[1])
        return least_distance(data, lambda z: np.minimum(z, cap).sum(axis=1)) / (2 * data.features)

    def build(self, data: DataSet, radius: mpq) -> Network:
        (order, groups), n, d = by_class(data), len(data), data.features
        feature, value, where = shared(data, order)
        net, cap, up = Builder(d), data.separation.distance, bound(data)
        x, ledger = net.inputs, net.constant([0] * n)
        for block in np.array_split(np.arange(d), min(4, d)):
            used, local = np.unique(where.reshape(n, d)[:, block].ravel(), return_inverse=True)
            z = x[feature[used]] - value[used]
            net.layer(x=x + up, ledger=ledger, pos=z, neg=-z, high=z - cap, low=-z - cap)
            term = net["pos"] + net["neg"] - net["high"] - net["low"]
            x, ledger = (
                net["x"] - up,
                net["ledger"] + term[local.tolist()].grouped(runs(n, len(block))).sum(),
            )

        def least(a: Signal, b: Signal) -> Signal:
            net.layer(a=a, b=b, gain=b - a)
            net.layer(total=net["a"] + net["b"], most=net["a"] + net["gain"])
            return net["total"] - net["most"]

        return net.output(-tournament(ledger, groups, least), "argmax", data.classes)
