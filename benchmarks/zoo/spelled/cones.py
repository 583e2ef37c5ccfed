"""Members with a cone or a plateau over each sample."""

from functools import partial

import numpy as np
from gmpy2 import mpq
from scipy import sparse

from benchmarks.zoo.member import Array, Member, least_distance, points, tournament
from benchmarks.zoo.spelled.parts import (
    L1Member,
    bound,
    column_offsets,
    l1_gap,
    least_by_drop,
    numbers,
    one_hot,
    runs,
)
from relucert import Builder, DataSet, Network, Signal


class ButterflyCones(L1Member):
    """Class sums of l1 cones relu(R − |x − x_i|_1), four samples per layer.

    R is half the l1 separation. x rides in sums and differences of neighbours, and the pairing
    shifts by one in each layer.
    Robust: the own cone is at least R − dμ > 0, and those of other classes are 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        n, d, classes = len(data), data.features, len(data.classes)
        reach, up = l1_gap(data) / 2, 2 * bound(data)
        bases = []
        for shift in (0, 1):
            mix, scale = np.eye(d, dtype=int), [1] * d
            for j in range(shift, d - 1, 2):
                mix[j : j + 2, j : j + 2], scale[j : j + 2] = [[1, 1], [1, -1]], [2, 2]
            bases.append((sparse.coo_matrix(mix), scale))
        batches = [list(range(k, min(k + 4, n))) for k in range(0, n, 4)]
        net = Builder(d)
        x, score = net.inputs, net.constant([0] * classes)
        for t in range(len(batches) + 1):
            new: dict[str, Signal] = {}
            mix, scale = bases[t % 2]
            if t < len(batches):
                z = x.repeat(len(batches[t])) - net.sample(data, batches[t])
                new.update(u=mix @ x + up, pos=z, neg=-z)
            if t:
                last = batches[t - 1]
                distance = (net["pos"] + net["neg"]).grouped(runs(len(last), d)).sum()
                new.update(cone=reach - distance, score=score)
            net.layer(**new)
            if t < len(batches):
                x = (mix @ (net["u"] - up)) / scale
            if t:
                vote = one_hot(data)[:, last]
                score = net["score"] + vote @ net["cone"]
        return net.output(score, "argmax", data.classes)


class WorstRow(Member):
    """Class sums of cones relu(R − N), where N is the largest l1 norm of a row of eight features.

    A layer takes one row. The row's sum S enters the running m + relu(S − m) directly.
    Robust: N ≤ 8μ < R for the own sample, R half the separation in N, so other classes' cones are
    0.
    """

    def _reach(self, data: DataSet) -> mpq:
        starts = np.arange(0, data.features, 8)
        return least_distance(data, lambda z: np.add.reduceat(z, starts, axis=1).max(axis=1)) / 2

    def radius_limit(self, data: DataSet) -> mpq:
        return self._reach(data) / min(8, data.features)

    def build(self, data: DataSet, radius: mpq) -> Network:
        n, d, table, top = len(data), data.features, points(data), bound(data)
        net = Builder(d)
        x, worst = net.inputs, net.constant([0] * n)
        new: dict[str, Signal] = {}
        for start in range(0, d, 8):
            block = np.arange(start, min(start + 8, d))
            z = column_offsets(x, table, block)
            net.layer(mirror=top - x, pos=z, neg=-z, **new)
            x = top - net["mirror"]
            if new:
                worst = net["worst"] + net["gain"]
            row = (net["pos"] + net["neg"]).grouped(runs(n, len(block))).sum()
            new = {"worst": worst, "gain": row - worst}
        net.layer(**new)
        net.layer(cone=self._reach(data) - net["worst"] - net["gain"])
        return net.output(one_hot(data) @ net["cone"], "argmax", data.classes)


class PairNormPlateaus(Member):
    """The highest of the plateaus relu(y_i − K relu(N(x − x_i) − pμ)).

    N adds max(|a|, |b|) = (|a + b| + |a − b|)/2 over p pairs of features. The maximum is a tree of
    max(a, b) = min(a, b) + |a − b|.
    Robust: N ≤ pμ for the own sample, and K sinks any of another class, where N ≥ sep_N − pμ.
    """

    def _pairs(self, data: DataSet) -> tuple[Array, Array, mpq]:
        a = np.arange(0, data.features, 2)
        b = np.minimum(a + 1, data.features - 1)
        return a, b, least_distance(data, lambda z: np.maximum(z[:, a], z[:, b]).sum(axis=1))

    def radius_limit(self, data: DataSet) -> mpq:
        a, _, apart = self._pairs(data)
        return min(apart / (2 * len(a)), data.separation.distance / 2)

    def build(self, data: DataSet, radius: mpq) -> Network:
        (a, b, apart), n, table = self._pairs(data), len(data), points(data)
        p, net = len(a), Builder(data.features)
        za, zb = (column_offsets(net.inputs, table, k) for k in (a, b))
        net.layer(ne=za + zb, sw=-za - zb, se=za - zb, nw=zb - za)
        norm = ((net["ne"] + net["sw"] + net["se"] + net["nw"]) / 2).grouped(runs(n, p)).sum()
        net.layer(out=norm - p * radius)
        steep = len(data.classes) / (apart - 2 * p * radius)
        net.layer(plateau=numbers(data) - steep * net["out"])

        def largest(a: Signal, b: Signal) -> Signal:
            net.layer(a=a, ab=a - b, ba=b - a)
            net.layer(least=net["a"] - net["ab"], spread=net["ab"] + net["ba"])
            return net["least"] + net["spread"]

        return net.output(tournament(net["plateau"], {"all": n}, largest), "nearest", data.classes)


class EnvelopeMidpoint(Member):
    """The mean of min_i (y_i + K e_i) and max_i (y_i − K e_i), with e_i = Σ relu(|z_j| − μ).

    A stage takes sixteen samples and reduces them by a tree. It merges them into the two running
    values.
    Robust: the own e is 0, and K e is at least the number of classes for any other class.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        n, d, count = len(data), data.features, len(data.classes)
        steep, up = count / (data.separation.distance - 2 * radius), bound(data)
        net = Builder(d)
        # The lower envelope is kept as count + 1 − it, so that both are minima of positive values.
        net.layer(x=net.inputs + up, best=[count + 1, count + 1])
        least = partial(least_by_drop, net)
        for start in range(0, n, 16):
            batch = list(range(start, min(start + 16, n)))
            with net.carry("x", "best"):
                z = (net["x"] - up).repeat(len(batch)) - net.sample(data, batch)
                net.layer(pos=z, neg=-z)
                net.layer(out=net["pos"] + net["neg"] - radius)
                e, y = steep * net["out"].grouped(runs(len(batch), d)).sum(), numbers(data)[batch]
                new = tournament(
                    net.constant([e + y, e + (count + 1 - y)]), runs(2, len(batch)), least
                )
                net.layer(drop=net["best"] - new)
                net.layer(best=net["best"] - net["drop"])
        return net.output(
            (net["best"][0] + count + 1 - net["best"][1]) / 2, "nearest", data.classes
        )


class HighestAndLowest(Member):
    """The output is max_i min(y_i, K relu(λ − μ − |z|∞)), with z = x − x_i.

    |z|∞ = max(max_j z_j, −min_j z_j). Comparators on pairs of lifted offsets feed one tree of
    maxima and one of minima.
    Robust: the own term is y_i, and a sample of another class is at least λ − μ away, so gives 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        n, d, table, apart = len(data), data.features, points(data), data.separation.distance
        net, up = Builder(d), 2 * bound(data)
        first = np.arange(0, d, 2)
        a, b = (
            column_offsets(net.inputs, table, k) + up for k in (first, np.minimum(first + 1, d - 1))
        )
        net.layer(a=a, b=b, swap=a - b)
        high, low = net["b"] + net["swap"], net["a"] - net["swap"]

        def largest(a: Signal, b: Signal) -> Signal:
            net.layer(a=a, gain=b - a)
            return net["a"] + net["gain"]

        sides = tournament(net.constant([high, 2 * up - low]), runs(2 * n, len(first)), largest)
        far = largest(sides[:n], sides[n:]) - up
        net.layer(near=(apart - radius - far) * len(data.classes) / (apart - 2 * radius))
        net.layer(short=numbers(data) - net["near"])
        label = tournament(numbers(data) - net["short"], {"all": n}, largest)
        return net.output(label, "nearest", data.classes)
