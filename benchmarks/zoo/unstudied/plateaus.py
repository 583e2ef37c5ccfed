"""Memorizers that are constant on each ball. λ is the least l∞ distance between classes."""

import itertools

import numpy as np
from gmpy2 import mpq

from relucert import Builder, DataSet, Network, Signal

from ..member import Array, Member, by_class, on_grid, points, tournament

_FEATURES_PER_LAYER = 5
_LANES = 6
_DIRECTIONS = 16


class BoxesInInstalments(Member):
    """A count of boxes for each class, read five features in each layer.

    Each sample has a credit of 1, and pays for how far the input sticks out of its ball. The
    credit is cut off at 0 in every layer. Unread features are carried as a ± pair. The own sample
    pays nothing, and a sample of another class pays all of it for one feature.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        centres = points(data)[order]
        gap = data.separation.distance - 2 * radius

        net = Builder(data.features)
        unread, credit = net.inputs, net.constant([1] * len(data))
        for start in range(0, data.features, _FEATURES_PER_LAYER):
            size = min(_FEATURES_PER_LAYER, data.features - start)
            z = unread[:size].repeat(len(data)) - centres[:, start : start + size].ravel()
            rest = {"plus": unread[size:], "minus": -unread[size:]} if size < len(unread) else {}
            net.layer(credit=credit, over=z - radius, under=-z - radius, **rest)
            excess = (net["over"] + net["under"]).grouped({f"sample {i}": size for i in order})
            credit = net["credit"] - excess.sum() / gap
            if rest:
                unread = net["plus"] - net["minus"]
        net.layer(credit=credit)
        return net.output(net["credit"].grouped(classes).sum(), "argmax", data.classes)


class LabelLanesOnPrefixSums(Member):
    """The largest label number times a plateau, in a chain that takes six samples at a time.

    Each of six lanes keeps a running maximum, and the lanes meet at the end. The input is carried
    as prefix sums above an offset. The own plateau is 1 on the ball, no plateau is higher, and
    those of other classes are 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        d, lift = data.features, radius + 1 - data.values[0]
        gap = data.separation.distance - 2 * radius
        differences = np.eye(d, dtype=int) - np.eye(d, k=-1, dtype=int)
        lanes = {f"lane {k}": d for k in range(_LANES)}

        net = Builder(d)
        net.layer(sums=np.tri(d, dtype=int) @ (net.inputs + lift))
        best = net.constant([0] * _LANES)
        with net.carry("sums"):
            for start in range(0, len(data), _LANES):
                batch = np.minimum(start + np.arange(_LANES), len(data) - 1)
                z = (differences @ net["sums"] - lift).repeat(_LANES) - net.sample(data, batch)
                net.layer(best=best, over=z - radius, under=-z - radius)
                excess = (net["over"] + net["under"]).grouped(lanes).sum()
                offer = (1 - excess / gap) * (data.targets[batch] + 1).tolist()
                net.layer(best=net["best"], gain=offer - net["best"])
                best = net["best"] + net["gain"]

        def larger(a: Signal, b: Signal) -> Signal:
            net.layer(first=a, gain=b - a)
            return net["first"] + net["gain"]

        return net.output(tournament(best, {"lanes": _LANES}, larger), "nearest", data.classes)


class TrapezoidsToLabelBits(Member):
    """An AND of trapezoids for each sample, and an OR of samples for each bit of the label.

    A trapezoid is a sum of four hinges, shared by all samples with that value of the feature. AND
    is relu(sum − d + 1), and OR is sum − relu(sum − 1). On a ball the own sample's trapezoids are
    all 1, and each sample of another class has one that is 0.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        count, foot = len(data.values), data.separation.distance / 2
        keys = np.arange(data.features) * count + data.codes
        used, which = np.unique(keys.ravel(), return_inverse=True)
        places = np.arange((len(data.classes) - 1).bit_length())
        bits = (data.targets[None, :] >> places[:, None]) & 1

        net = Builder(data.features)
        z = net.inputs[(used // count).tolist()] - [data.values[key % count] for key in used]
        net.layer(rise=z + foot, top=z + radius, fall=z - radius, end=z - foot)
        net.layer(match=(net["rise"] - net["top"] - net["fall"] + net["end"]) / (foot - radius))
        samples = {f"sample {i}": data.features for i in range(len(data))}
        net.layer(hit=net["match"][which.tolist()].grouped(samples).sum() - (data.features - 1))
        votes = bits @ net["hit"]
        net.layer(votes=votes, surplus=votes - 1)
        number = 1 + (2**places) @ (net["votes"] - net["surplus"])
        return net.output(number, "nearest", data.classes)


class ProjectedStaircase(Member):
    """A staircase of label numbers along one direction w.

    There is a ramp wherever the class changes, and clip(t, 0, 1) is 1 − relu(1 − relu(t)). The
    direction is the best of a few seeded draws. A ball projects to within μ|w|₁ of its sample,
    and the ramps lie between these intervals.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return self._direction(data)[0]

    def build(self, data: DataSet, radius: mpq) -> Network:
        _, w = self._direction(data)
        before, after, jumps = self._changes(data, points(data) @ w)
        spread = radius * abs(w).sum()

        net = Builder(data.features)
        along = w @ net.inputs
        net.layer(plus=along, minus=-along)
        along = net["plus"] - net["minus"]
        net.layer(climbed=(along - (before + spread)) / (after - before - 2 * spread))
        net.layer(left=1 - net["climbed"])
        lowest = int(data.targets[np.argmin(points(data) @ w)]) + 1
        return net.output(lowest + jumps @ (1 - net["left"]), "nearest", data.classes)

    def _changes(self, data: DataSet, along: Array) -> tuple[Array, Array, Array]:
        """The positions on both sides of each change of class, and the label number's jump."""
        order = np.argsort(along, kind="stable")
        jumps = np.diff(data.targets[order])
        at = np.flatnonzero(jumps)
        return along[order[at]], along[order[at + 1]], jumps[at]

    def _direction(self, data: DataSet) -> tuple[mpq, Array]:
        """The radius limit and w. The draws widen until one separates the classes."""
        grid, step = on_grid(data)
        exact, random = grid.astype(object), np.random.RandomState(0)
        best = mpq(0), exact[0]
        for draw in itertools.count():
            if draw >= _DIRECTIONS and best[0] > 0:
                break
            size = len(data) ** 2 * (1 + draw // _DIRECTIONS)
            w = (2 * random.randint(-size, size, data.features) + 1).astype(object)
            before, after, _ = self._changes(data, exact @ w)
            limit = (after - before).min() * step / (2 * abs(w).sum())
            if limit > best[0]:
                best = limit, w
        return best


class WalledCells(Member):
    """A cell for each sample, with walls only where another class needs them.

    Each sample of another class is shut out along its farthest feature, by a wall λ/2 before it.
    A class scores relu(1 − relu(1 − sum of its cells' plateaus)). A ball crosses no wall of its
    own cell, and is at least λ/2 − μ past a wall of each cell of another class.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        grid, step = on_grid(data)
        half = data.separation.distance / 2
        signed = np.hstack([grid, -grid])
        sides: list[int] = []
        walls: list[mpq] = []
        cells = {}
        others = [signed[data.targets != target] for target in range(len(data.classes))]
        for i in order:
            rivals = others[data.targets[i]]
            farthest = (rivals - signed[i]).argmax(axis=1)
            needed = np.unique(farthest).tolist()
            sides += needed
            walls += [int(rivals[farthest == side, side].min()) * step - half for side in needed]
            cells[f"sample {i}"] = len(needed)

        net = Builder(data.features)
        beyond = net.constant([net.inputs, -net.inputs])[sides] - walls
        net.layer(beyond=(beyond / (half - radius)).grouped(cells))
        net.layer(inside=1 - net["beyond"].sum())
        net.layer(missing=1 - net["inside"].grouped(classes).sum())
        net.layer(found=1 - net["missing"])
        return net.output(net["found"], "argmax", data.classes)
