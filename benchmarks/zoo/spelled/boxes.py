"""Members with a box around each sample."""

import numpy as np
from gmpy2 import mpq
from scipy import sparse

from benchmarks.zoo.member import Member, by_class, offsets, points
from benchmarks.zoo.spelled.parts import bound, classes_of, column_offsets, numbers, runs, shared
from relucert import Builder, DataSet, Network, Signal


class PivotBoxChain(Member):
    """A pipeline of box bumps, one sample per layer.

    Its stages are the excess over the box, the bump, and the running maximum of y_i·bump. x rides
    as x_0 and the differences x_j − x_0, lifted.
    Robust: the own bump is 1, and a box of another class is missed by λ − 2μ, so its bump is 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        n, d = len(data), data.features
        gap = data.separation.distance - 2 * radius
        up = 2 * bound(data)
        pivot = np.zeros((d, d), dtype=int)
        pivot[1:, 0] = 1
        into, back = (sparse.coo_matrix(np.eye(d, dtype=int) + s * pivot) for s in (-1, 1))
        net = Builder(d)
        net.layer(u=into @ net.inputs + up)
        best = net.constant(0)
        for t in range(n + 2):
            new: dict[str, Signal] = {}
            if t < n:
                z = back @ (net["u"] - up) - net.sample(data, t)
                new.update(u=net["u"], high=z - radius, low=-z - radius)
            if 1 <= t <= n:
                new["bump"] = 1 - (net["high"] + net["low"]).sum() / gap
            if t >= 2:
                new.update(best=best, gain=int(data.targets[t - 2] + 1) * net["bump"] - best)
            net.layer(**new)
            if t >= 2:
                best = net["best"] + net["gain"]
        return net.output(best, "nearest", data.classes)


class ScrambledTables(Member):
    """Class sums of box bumps, one class per two layers.

    x rides as Mx + offset, with M a random integer matrix. A class's samples share the hinges
    relu(x_j − v − μ) and relu(v − μ − x_j).
    Robust: the own bump is λ − 2μ, and a box of another class is missed by at least that.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        d, rng = data.features, np.random.default_rng(5)
        mix, back = (np.eye(d, dtype=int).astype(object) for _ in range(2))
        for _ in range(3 * d if d > 1 else 0):
            (a, b), k = rng.choice(d, 2, replace=False), int(rng.choice([-2, -1, 1, 2]))
            mix[a] += k * mix[b]
            back[:, b] -= k * back[:, a]
        up = abs(mix).sum(axis=1) * bound(data)
        gap = data.separation.distance - 2 * radius
        net = Builder(d)
        net.layer(u=mix @ net.inputs + up)
        for c, members in enumerate(classes_of(data)):
            feature, value, where = shared(data, members)
            z = (back @ (net["u"] - up))[feature] - value
            earlier = [net["score"]] if c > 1 else []
            done = {"score": [*earlier, net["bump"].sum()]} if c else {}
            net.layer(u=net["u"], right=z - radius, left=-z - radius, **done)
            miss = (net["right"] + net["left"])[where].grouped(runs(len(members), d)).sum()
            net.layer(u=net["u"], bump=(gap - miss)[:], **{k: net[k] for k in done})
        return net.output([net["score"], net["bump"].sum()], "argmax", data.classes)


class TrapezoidBits(Member):
    """A four-ReLU trapezoid for each feature and value, then the label's binary digits.

    Each sample has an AND, and each digit has an OR as relu(s) − relu(s − 1). The output is the
    number with those digits.
    Robust: the own trapezoids are all 1, and a sample of another class has one that is 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        n, d = len(data), data.features
        gap = data.separation.distance - 2 * radius
        feature, value, where = shared(data, np.arange(n))
        net = Builder(d)
        z = net.inputs[feature] - value
        net.layer(a=z + radius + gap, b=z + radius, c=z - radius, e=z - radius - gap)
        flat = (net["a"] - net["b"] - net["c"] + net["e"]) / gap
        net.layer(inside=flat[where].grouped(runs(n, d)).sum() - (d - 1))
        places = np.arange(len(data.classes).bit_length())
        count = (numbers(data) >> places[:, None] & 1) @ net["inside"]
        net.layer(some=count, many=count - 1)
        return net.output(2**places @ (net["some"] - net["many"]), "nearest", data.classes)


class StaggeredVetoes(Member):
    """Count the features that veto a sample, each clipped by relu(s) − relu(s − 1).

    Those too high are found in layer 1, and those too low in layer 2 from top − x. A class scores
    min(1, Σ relu(1 − vetoes)).
    Robust: the own sample has no veto, and each of another class has a full one.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        n, d = len(data), data.features
        order, groups = by_class(data)
        gap = data.separation.distance - 2 * radius
        top, net = max(data.values) + data.separation.distance, Builder(d)
        s = (offsets(net, data) - radius) / gap
        net.layer(start=s, stop=s - 1, mirror=top - net.inputs)
        s = (net.sample(data, order) - (top - net["mirror"]).repeat(n) - radius) / gap
        s = s.grouped(runs(n, d))
        net.layer(high=(net["start"] - net["stop"]).sum(), start=s, stop=s - 1)
        net.layer(match=1 - net["high"] - (net["start"] - net["stop"]).sum())
        net.layer(short=1 - net["match"].grouped(groups).sum())
        return net.output(1 - net["short"], "argmax", data.classes)


class DetourBoxes(Member):
    """Class sums of box bumps vote for the label's ±1 code word.

    The distance to [lo, hi] is the detour (|x − lo| + |x − hi| − (hi − lo))/2. The word is decoded
    by correlation.
    Robust: the own bump is 1, and a box of another class is missed by λ − 2μ, so its bump is 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, gap = Builder(data.features), data.separation.distance - 2 * radius
        order, _ = by_class(data)
        z = offsets(net, data)
        net.layer(a=z + radius, b=-z - radius, c=z - radius, e=radius - z)
        miss = ((net["a"] + net["b"] + net["c"] + net["e"]) / 2 - radius).sum()
        net.layer(bump=1 - miss / gap)
        count = len(data.classes)
        words = 2 * (np.arange(count)[:, None] >> np.arange(count.bit_length()) & 1) - 1
        code = words[data.targets[order]].T @ net["bump"]
        net.layer(yes=code, no=-code)
        return net.output(words @ (net["yes"] - net["no"]), "argmax", data.classes)


class PrefixThermometer(Member):
    """Each sample's level drains by the excess over its box, three features per layer.

    x rides as lifted prefix sums. Digit k of a thermometer code is min(1, Σ levels with y_i ≥ k).
    Robust: the own level stays 1, and a box of another class is missed by λ − 2μ, which drains it.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        n, d, table = len(data), data.features, points(data)
        gap, up = data.separation.distance - 2 * radius, d * bound(data)
        back = sparse.coo_matrix(np.eye(d, dtype=int) - np.eye(d, k=-1, dtype=int))
        net = Builder(d)
        net.layer(prefix=np.tri(d, dtype=int) @ net.inputs + up)
        level = net.constant([1] * n)
        for start in range(0, d, 3):
            block = np.arange(start, min(start + 3, d))
            z = column_offsets(back @ (net["prefix"] - up), table, block)
            net.layer(prefix=net["prefix"], high=z - radius, low=-z - radius, level=level)
            level = (
                net["level"] - (net["high"] + net["low"]).grouped(runs(n, len(block))).sum() / gap
            )
        net.layer(level=level)
        count = (np.arange(len(data.classes))[:, None] <= data.targets).astype(int) @ net["level"]
        net.layer(count=count, spill=count - 1)
        return net.output((net["count"] - net["spill"]).sum(), "nearest", data.classes)
