"""Memorizers that find the nearest sample. λ is the least l∞ distance between classes."""

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, by_class, offsets, on_grid, points, tournament
from relucert import Builder, DataSet, Network, Signal, absolute, maximum, minimum


class EnemyScaledNeighbour(Member):
    """The nearest sample by |x − x_i|∞ / r_i, where r_i is the way from x_i to another class.

    |z| is relu(2z) − z, and max(a, b) is relu(a − b) + b. On a ball the ratio is below 1/2 for
    the own sample, and above 1/2 for every sample of another class.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        grid, step = on_grid(data)
        enemies = [grid[data.targets != c] for c in range(len(data.classes))]
        reach = [int(abs(enemies[data.targets[i]] - grid[i]).max(axis=1).min()) for i in order]

        net = Builder(data.features)

        def larger(a: Signal, b: Signal) -> Signal:
            net.layer(ahead=a - b, b=b)
            return net["ahead"] + net["b"]

        net.layer(twice=2 * offsets(net, data), plus=net.inputs, minus=-net.inputs)
        z = (net["plus"] - net["minus"]).repeat(len(data)) - net.sample(data, order)
        samples = {f"sample {i}": data.features for i in order}
        distances = tournament(net["twice"] - z, samples, larger)
        net.layer(likeness=1 - distances / [r * step for r in reach])
        return net.output(tournament(net["likeness"], classes, larger), "argmax", data.classes)


class QuarticMinkowski(Member):
    """The nearest sample by Σ (z_j/R)⁴, with t⁴ drawn as a polyline through whole t up to k.

    k⁴ ≥ d and R = λ/(k + 1). The own sample has d terms below 1, and a sample of another class
    has one term above k⁴.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / (self._knots(data) + 1)

    def build(self, data: DataSet, radius: mpq) -> Network:
        _, classes = by_class(data)
        knots = self._knots(data)
        slopes = np.diff(np.arange(knots + 1) ** 4)
        bends = np.diff(slopes, prepend=0).tolist()

        net = Builder(data.features)
        t = absolute(net, offsets(net, data)) / self.radius_limit(data)
        net.layer(**{f"past {m}": t - m for m in range(knots)})
        powers = sum((bend * net[f"past {m}"] for m, bend in enumerate(bends)), net.constant(0))
        least = minimum(net, powers.sum().grouped(classes))
        return net.output(-least, "argmax", data.classes)

    def _knots(self, data: DataSet) -> int:
        return next(k for k in range(1, data.features + 1) if k**4 >= data.features)


class KnockoutWithLabels(Member):
    """A knockout of pairs (l1 distance to the ball, label), whose final gives the label.

    A match keeps the lesser distance, and the larger label after a fine for trailing. After r
    rounds, entries nearer than λ − 2μ − r·window have the right label, and the winner is at 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, _ = by_class(data)
        window = (data.separation.distance - 2 * radius) / (len(data).bit_length() + 1)
        fine = len(data.classes) / window

        net = Builder(data.features)
        z = offsets(net, data)
        net.layer(over=z - radius, under=-z - radius)
        net.layer(distance=(net["over"] + net["under"]).sum())
        distance, label = net["distance"], net.constant((data.targets[order] + 1).tolist())
        while len(distance) > 1:
            a = np.arange(0, len(distance), 2)
            b = np.minimum(a + 1, len(distance) - 1)
            gap = distance[a] - distance[b]
            net.layer(home=distance[a], behind=gap, ahead=-gap, a=label[a], b=label[b])
            net.layer(
                best=net["home"] - net["behind"],
                a=net["a"] - fine * net["behind"],
                b=net["b"] - fine * net["ahead"],
            )
            net.layer(best=net["best"], a=net["a"], extra=net["b"] - net["a"])
            distance, label = net["best"], net["a"] + net["extra"]
        return net.output(label, "nearest", data.classes)


class HammingMaxnet(Member):
    """Lippmann's Hamming net: count the matching features, then let the classes inhibit each other.

    A feature matches fully within μ and not at all from λ − μ on. The own class scores d and the
    others at most d − 1. Inhibition by 1/C of the others keeps the leader ahead and positive.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        _, classes = by_class(data)
        count = len(data.classes)

        net = Builder(data.features)
        net.layer(miss=absolute(net, offsets(net, data)) - radius)
        net.layer(match=1 - net["miss"] / (data.separation.distance - 2 * radius))
        best = maximum(net, net["match"].sum().grouped(classes))
        net.layer(score=best / data.features)
        others = 1 - np.eye(count, dtype=int)
        for _ in range(count):
            net.layer(score=net["score"] - (others @ net["score"]) / count)
        return net.output(net["score"], "argmax", data.classes)


class VariationGrayBits(Member):
    """Each Gray-code bit of the label is that of the nearest sample in total variation.

    The variation of (0, z, 0) is at most 2d|z|∞, so the own sample leads by D − 4dμ, with D the
    separation in that norm. The bits saturate, and XOR as |a − b| turns them into the number.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        grid, step = on_grid(data)
        jumps = np.diff(grid, axis=1, prepend=0, append=0)
        least = []
        for c in range(1, len(data.classes)):
            earlier = jumps[data.targets < c]
            least += [abs(earlier - row).sum(axis=1).min() for row in jumps[data.targets == c]]
        return int(min(least)) * step / (4 * data.features)

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        d, count = data.features, len(data.classes)
        lead = 4 * d * (self.radius_limit(data) - radius)
        stored = np.diff(points(data)[order], axis=1, prepend=0, append=0)
        bits = (count - 1).bit_length()
        sides = {
            f"bit {k} is {v}": [c for c in range(count) if (c ^ (c >> 1)) >> k & 1 == v]
            for k in reversed(range(bits))
            for v in (0, 1)
        }

        net = Builder(d)
        jumps = np.diff(np.eye(d, dtype=int), axis=0, prepend=0, append=0) @ net.inputs
        z = (jumps.repeat(len(data)) - stored.ravel()).grouped({f"row {i}": d + 1 for i in order})
        nearest = minimum(net, absolute(net, z).sum().grouped(classes))
        lined_up = nearest[[c for side in sides.values() for c in side]]
        least = minimum(net, lined_up.grouped({name: len(side) for name, side in sides.items()}))
        t = (least[0::2] - least[1::2]) / lead
        net.layer(on=t, full=t - 1)
        net.layer(gray=net["on"] - net["full"])
        bit = number = net["gray"][0]
        with net.carry("gray"):
            for k in range(1, bits):
                net.layer(number=number, up=bit - net["gray"][k], down=net["gray"][k] - bit)
                bit = net["up"] + net["down"]
                number = 2 * net["number"] + bit
        return net.output(number + 1, "nearest", data.classes)
