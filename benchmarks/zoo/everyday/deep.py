"""Memorizers that go through samples or features in turn. λ is the l∞ separation of classes."""

import math
from itertools import pairwise

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, by_class, least_distance, points
from relucert import Builder, DataSet, Network, minimum


class MovingOrigin(Member):
    """The input travels as the two signed parts of x − x_i, and hops from sample to sample.

    The parts add up to the l1 distance, of which the least so far is kept. With D the l1
    separation, that is at least D − dμ before the own class and at most dμ once it has passed. The
    label is 1 plus the number of classes after which it is still large.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda z: z.sum(axis=1)) / (2 * data.features)

    def build(self, data: DataSet, radius: mpq) -> Network:
        table, d = points(data), data.features
        near, far = d * radius, d * (2 * self.radius_limit(data) - radius)

        net = Builder(d)
        z, origin = net.inputs, np.zeros(d, dtype=int)
        least, label = net.constant(far), net.constant(1)
        # The last class needs no visit: it is what remains.
        for c in range(len(data.classes) - 1):
            gain = net.constant(0)
            for i in np.flatnonzero(data.targets == c):
                z, origin = z + (origin - table[i]), table[i]
                net.layer(over=z, under=-z, least=least - gain, label=label)
                z, least, label = net["over"] - net["under"], net["least"], net["label"]
                distance = (net["over"] + net["under"]).sum()
                net.layer(over=z, under=-z, least=least, gain=least - distance, label=label)
                z, least, label = net["over"] - net["under"], net["least"], net["label"]
                gain = net["gain"]
            # `least` starts at `far`, so this ramp needs no clip from above.
            missed = (least - gain - near) / (far - near)
            net.layer(over=z, under=-z, least=least - gain, missed=missed, label=label)
            z, least = net["over"] - net["under"], net["least"]
            label = net["label"] + net["missed"]
        return net.output(label, "nearest", data.classes)


class NudgedRegrets(Member):
    """The label is how fast the best Euclidean score grows when each score gets ε times its label.

    The score is s_i = 2x·x_i − |x_i|², and the best so far leads s_i by r_i = relu(r_{i−1} +
    s_{i−1} − s_i). On a ball the own score beats that of another class, at the offset Δ, by
    |Δ|₂² − 2μ|Δ|₁ ≥ 2λ(limit − μ) = Cε. So the same sample wins with and without the nudge.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda z: (z * z).sum(axis=1) // (2 * z.sum(axis=1)))

    def build(self, data: DataSet, radius: mpq) -> Network:
        table, labels = points(data), (data.targets + 1).tolist()
        squares, apart = (table * table).sum(axis=1), data.separation.distance
        nudge = 2 * apart * (self.radius_limit(data) - radius) / len(data.classes)
        ceiling = table.max(axis=0) + apart

        net = Builder(data.features)
        net.layer(headroom=ceiling - net.inputs)
        plain = nudged = net.constant(0)
        with net.carry("headroom"):
            for i, k in pairwise(range(len(data))):
                x = ceiling - net["headroom"]
                drop = 2 * (table[i] - table[k]) @ x - squares[i] + squares[k]
                net.layer(
                    plain=plain + drop, nudged=nudged + drop + nudge * (labels[i] - labels[k])
                )
                plain, nudged = net["plain"], net["nudged"]
        return net.output((nudged - plain) / nudge + labels[-1], "nearest", data.classes)


class TwoLargestOffsets(Member):
    """The nearest sample by the sum of the two largest |z_j|, which are updated feature by feature.

    A new t raises the largest by relu(t − first), and the sum by relu(t − second). That sum is a
    norm, and at most 2μ on a ball. With D its separation, another class is at least D − 2μ away.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda z: np.sort(z, axis=1)[:, -2:].sum(axis=1)) / 4

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        table = points(data)[order]

        net = Builder(data.features)
        x = net.inputs
        first = total = net.constant([0] * len(data))
        for j in range(data.features + 1):
            # A layer takes in one feature's |z| while it prepares that of the next.
            neurons = {}
            if j > 0:
                t, second = net["over"] + net["under"], total - first
                neurons |= {"first": first, "total": total, "top": t - first, "in": t - second}
            if j < data.features:
                z = x[0] - table[:, j]
                neurons |= {"over": z, "under": -z}
            if j < data.features - 1:
                neurons |= {"plus": x[1:], "minus": -x[1:]}
            net.layer(**neurons)
            if j > 0:
                first, total = net["first"] + net["top"], net["total"] + net["in"]
            if j < data.features - 1:
                x = net["plus"] - net["minus"]
        return net.output(-minimum(net, total.grouped(classes)), "argmax", data.classes)


class SquareRootBatches(Member):
    """√N samples at a time put out lamps, which spell the label as two digits in unary.

    (|z − μ| + |z + μ|)/2 is max(|z|, μ), so its sum exceeds dμ by 0 on the sample's ball and by at
    least λ − 2μ on a ball of another class. Only the own class hits, and the own sample hits with
    1. A hit dims the lamps of its label, so just those end at 0 and the others stay at 1.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        d, count = data.features, len(data.classes)
        base = math.isqrt(count - 1) + 1
        high, low = np.divmod(data.targets, base)
        steps = np.arange(base - 1)[:, None]
        dims = np.vstack([high > steps, low > steps]).astype(int)
        worth = np.repeat([base, 1], base - 1)
        # Each layer mirrors x within [−reach, reach], which holds every ball.
        reach = max(map(abs, data.values)) + radius

        net = Builder(d)
        x, lamps = net.inputs, net.constant([1] * len(worth))
        for batch in np.array_split(np.arange(len(data)), math.isqrt(len(data))):
            z = x.repeat(len(batch)) - net.sample(data, batch)
            z = z.grouped({f"sample {i}": d for i in batch})
            top, bottom = z - radius, z + radius
            net.layer(mirror=reach - x, lamps=lamps, a=top, b=-top, c=bottom, d=-bottom)
            excess = (net["a"] + net["b"] + net["c"] + net["d"]).sum() / 2 - d * radius
            hit = 1 - excess / (data.separation.distance - 2 * radius)
            net.layer(mirror=2 * reach - net["mirror"], lamps=net["lamps"], hit=hit)
            x, lamps = net["mirror"] - reach, net["lamps"] - dims[:, batch] @ net["hit"]
        net.layer(lamps=lamps)
        return net.output(1 + worth @ (1 - net["lamps"]), "nearest", data.classes)
