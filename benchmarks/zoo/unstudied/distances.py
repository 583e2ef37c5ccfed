"""Memorizers that compare distances. λ is the least l∞ distance between classes."""

import numpy as np
from gmpy2 import mpq

from relucert import Builder, DataSet, Network, Signal

from ..member import Array, Member, by_class, least_distance, offsets, on_grid, points, tournament


class SharedHingeManhattan(Member):
    """The nearest sample in l1, from hinges that the samples share.

    |z| is 2 relu(z) − z, with one hinge for each value of a feature. The distances get no layer
    of their own, and min(a, b) is relu(b) − relu(b − a). With D the least l1 distance between
    classes, the own sample is within dμ and other classes are at least D − dμ away.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda gaps: gaps.sum(axis=1)) / (2 * data.features)

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        count = len(data.values)
        keys = np.arange(data.features) * count + data.codes[order]
        used, hinge = np.unique(keys.ravel(), return_inverse=True)
        knots = [data.values[key % count] for key in used]

        net = Builder(data.features)
        total = net.inputs.sum()
        net.layer(hinge=net.inputs[(used // count).tolist()] - knots, plus=total, minus=-total)
        above = (
            net["hinge"][hinge.tolist()]
            .grouped({f"sample {i}": data.features for i in order})
            .sum()
        )
        distances = 2 * above - (net["plus"] - net["minus"]) + points(data)[order].sum(axis=1)

        def smaller(a: Signal, b: Signal) -> Signal:
            net.layer(second=b, saving=b - a)
            return net["second"] - net["saving"]

        return net.output(-tournament(distances, classes, smaller), "argmax", data.classes)


class RunningMaxOverFeatures(Member):
    """The nearest sample in l∞, one feature in each layer.

    For m ≥ 0, max(m, |z|) is m + relu(z − m) + relu(−z − m). Unread features are carried above
    an offset, and min(a, b) is (a + b − |a − b|) / 2. The own sample is within μ, and other
    classes are at least λ − μ away.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        lift = radius + 1 - data.values[0]
        centres = points(data)[order] + lift

        net = Builder(data.features)
        net.layer(unread=net.inputs + lift)
        most = net.constant([0] * len(data))
        for j in range(data.features):
            z = net["unread"][0] - centres[:, j]
            rest = {"unread": net["unread"][1:]} if j + 1 < data.features else {}
            net.layer(most=most, over=z - most, under=-z - most, **rest)
            most = net["most"] + net["over"] + net["under"]

        def smaller(a: Signal, b: Signal) -> Signal:
            net.layer(both=a + b, ahead=a - b, behind=b - a)
            return (net["both"] - net["ahead"] - net["behind"]) / 2

        return net.output(-tournament(most, classes, smaller), "argmax", data.classes)


class EuclideanScoresOnAFloor(Member):
    """The nearest sample in l2, as the largest score 2 x_i·x − |x_i|².

    max(a, b) is b + relu(a − b), and b is carried above a floor that no score reaches. Against a
    sample at offset δ, the own sample leads by at least |δ|₂² − 2μ|δ|₁.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda gaps: (gaps * gaps).sum(axis=1) // gaps.sum(axis=1)) / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        centres = points(data)[order]
        reach = max(-data.values[0], data.values[-1]) + radius
        floor: object = -3 * data.features * reach * reach - 1

        net = Builder(data.features)
        scores = (2 * centres) @ net.inputs - (centres * centres).sum(axis=1)

        def larger(a: Signal, b: Signal) -> Signal:
            net.layer(height=b - floor, lead=a - b)
            return net["height"] + net["lead"] + floor

        return net.output(tournament(scores, classes, larger), "argmax", data.classes)


class PairNormCones(Member):
    """A sum of cones for each class, in a norm that adds max(|a|, |b|) over pairs of features.

    max(|a|, |b|) is (|a + b| + |a − b|) / 2. The norm gets a layer of its own. Each cone reaches
    half the least distance between classes. A ball is inside its own cone, and misses the cones
    of other classes.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return self._reach(data) / ((data.features + 1) // 2)

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        first, second = self._pairs(data)
        starts = np.arange(len(data))[:, None] * data.features

        net = Builder(data.features)
        z = offsets(net, data)
        a, b = z[(starts + first).ravel().tolist()], z[(starts + second).ravel().tolist()]
        net.layer(north=a + b, south=-a - b, east=a - b, west=b - a)
        terms = (net["north"] + net["south"] + net["east"] + net["west"]) / 2
        net.layer(norm=terms.grouped({f"sample {i}": len(first) for i in order}).sum())
        net.layer(cone=1 - net["norm"] / self._reach(data))
        return net.output(net["cone"].grouped(classes).sum(), "argmax", data.classes)

    def _pairs(self, data: DataSet) -> tuple[Array, Array]:
        """An odd feature out is paired with itself."""
        first = np.arange(0, data.features, 2)
        return first, np.minimum(first + 1, data.features - 1)

    def _reach(self, data: DataSet) -> mpq:
        a, b = self._pairs(data)
        return least_distance(data, lambda gaps: np.maximum(gaps[:, a], gaps[:, b]).sum(axis=1)) / 2


class MergedBoxesByHalfSums(Member):
    """The nearest prototype box, by signed l∞ distance.

    A sample joins its class's newest box if that stays λ away from other classes. Both max and
    min are (a + b ± |a − b|) / 2, with a + b carried as a ± pair. The own box is within μ, and
    boxes of other classes are at least λ − μ away.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        grid, step = on_grid(data)
        apart = int(data.separation.distance / step)
        boxes: list[tuple[Array, Array]] = []
        classes = {}
        for target, label in enumerate(data.classes):
            own, others = grid[data.targets == target], grid[data.targets != target]
            merged = [(own[0], own[0])]
            for point in own[1:]:
                low, high = np.minimum(merged[-1][0], point), np.maximum(merged[-1][1], point)
                if ((others > low - apart) & (others < high + apart)).all(axis=1).any():
                    merged.append((point, point))
                else:
                    merged[-1] = low, high
            boxes += merged
            classes[f"class {label}"] = len(merged)

        net = Builder(data.features)
        walls = [int(wall) * step for low, high in boxes for wall in (*high, *-low)]
        beyond = net.constant([net.inputs, -net.inputs]).repeat(len(boxes)) - walls

        def extreme(a: Signal, b: Signal, sign: int) -> Signal:
            net.layer(plus=a + b, minus=-a - b, ahead=a - b, behind=b - a)
            return (net["plus"] - net["minus"] + sign * (net["ahead"] + net["behind"])) / 2

        sides = {f"box {k}": 2 * data.features for k in range(len(boxes))}
        distances = tournament(beyond, sides, lambda a, b: extreme(a, b, 1))
        least = tournament(distances, classes, lambda a, b: extreme(a, b, -1))
        return net.output(-least, "argmax", data.classes)
