"""Members that store prototypes, and differ in how they measure them and pick the winner."""

import math

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, by_class, least_distance, offsets, on_grid
from relucert import Builder, DataSet, Network, Signal, absolute, maximum, minimum

_isqrt = np.frompyfunc(math.isqrt, 1, 1)


class Artmap(Member):
    """Fuzzy ARTMAP's hyperboxes in complement coding, and MAXNET's lateral inhibition.

        a_c = max { relu(1 − (|w| − |I ∧ w|) / λ) : box w has class c },  I = (x, −x)
        a_c ← relu(a_c − Σ_(k ≠ c) a_k / K), many times,  F(x) = Σ_c c · min(1, a_c / g)

    |w| − |I ∧ w| is the ℓ1 distance to the box. A box grows while it stays λ from every rival, and
    is then padded by μ. So on a ball the own a is 1 and leads by g = 1 − 2μ/λ. The lead never
    shrinks, and grows by 1 + 1/K in each step that a rival survives. It cannot pass 1, so all die.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, count, separation = Builder(data.features), len(data.classes), data.separation.distance
        grid, step = on_grid(data)
        coded, weights, classes = np.hstack([grid, -grid]), [], {}
        for target, label in enumerate(data.classes):
            own = data.targets == target
            boxes = self._boxes(coded[own], coded[~own], int(separation / step))
            weights += [int(side) * step - radius for box in boxes for side in box]
            classes[f"class {label}"] = len(boxes)
        sides = {f"box {k}": 2 * data.features for k in range(sum(classes.values()))}
        pattern = net.constant([net.inputs, -net.inputs]).repeat(len(sides))
        # w − min(I, w) = relu(w − I)
        net.layer(mismatch=(net.constant(weights) - pattern).grouped(sides))
        net.layer(choice=1 - net["mismatch"].sum() / separation)
        activity = maximum(net, net["choice"].grouped(classes))[:]
        lead = gap = 1 - 2 * radius / separation
        while lead <= 1:
            net.layer(activity=activity - (activity.sum() - activity) / count)
            activity, lead = net["activity"], lead * (1 + mpq(1, count))
        net.layer(all=activity / gap, excess=activity / gap - 1)
        winner = net["all"] - net["excess"]
        return net.output(np.arange(1, count + 1) @ winner, "nearest", data.classes)

    @staticmethod
    def _boxes(own: Array, rivals: Array, clearance: int) -> list[Array]:
        """One pass of fast learning: a sample joins the nearest box that can take it."""
        boxes: list[Array] = []
        for pattern in own:
            growth = [np.maximum(box - pattern, 0).sum() for box in boxes]
            for k in np.argsort(growth, kind="stable"):
                grown = np.minimum(boxes[k], pattern)
                if (rivals <= grown - clearance).any(axis=1).all():
                    boxes[k] = grown
                    break
            else:
                boxes.append(pattern)
        return boxes


class Cordic(Member):
    """Hart's condensed nearest neighbour in ℓ2, with the norm q as a tree of CORDIC hypotenuses.

        F_c(x) = −min { q(x − p) : prototype p has class c }

    A hypotenuse turns (a, b) towards the first axis three times, folds it back above that axis in
    between, and reads the first coordinate. So κ‖z‖₂ ≤ q(z) ≤ ‖z‖₂, κ = (40/41)^⌈log₂ n⌉. A ball is
    within ρ of its centre in ℓ2, a quarter of the least distance between rivals. Prototypes are
    added until each sample has d_own + ρ < κ (d_rival − ρ), so its whole ball prefers its class.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return self._reach(data) / (math.isqrt(data.features - 1) + 1)

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, width, kept = Builder(data.features), data.features, self._condensed(data)
        lengths = absolute(net, net.inputs.repeat(len(kept)) - net.sample(data, kept))
        while width > 1:
            places = np.arange(len(lengths)).reshape(len(kept), width)
            if width % 2:
                places = np.pad(places, ((0, 0), (0, 1)), constant_values=len(lengths))
                lengths = net.constant([lengths, 0])
            a, b = lengths[places[:, 0::2].ravel()], lengths[places[:, 1::2].ravel()]
            for cos, sin in ((mpq(21, 29), mpq(20, 29)), (mpq(12, 13), mpq(5, 13))):
                across = cos * b - sin * a
                net.layer(along=cos * a + sin * b, left=across, right=-across)
                a, b = net["along"], net["left"] + net["right"]
            lengths, width = mpq(40, 41) * a + mpq(9, 41) * b, (width + 1) // 2
        sizes = np.bincount(data.targets[kept]).tolist()
        nearest = minimum(net, lengths.grouped(dict(zip(data.classes, sizes, strict=True))))
        return net.output(-nearest, "argmax", data.classes)

    @staticmethod
    def _reach(data: DataSet) -> mpq:
        return least_distance(data, lambda d: _isqrt((d * d).sum(axis=1))) / 4

    def _condensed(self, data: DataSet) -> list[int]:
        """Sorted by class. A prototype passes its own test, as 3κ > 1 for any practical n."""
        (grid, step), rounds = on_grid(data), (data.features - 1).bit_length()
        reach, kappa = self._reach(data) / step, mpq(40, 41) ** rounds
        # The distances to the nearest prototypes, in steps: own ones rounded up, rivals down.
        own, rival = np.full((2, len(data)), math.inf, dtype=object)
        kept: set[int] = set()
        while True:
            before = len(kept)
            for i, target in enumerate(data.targets):
                if i not in kept and not own[i] + reach < kappa * (rival[i] - reach):
                    kept.add(i)
                    distance = _isqrt(((grid - grid[i]) ** 2).sum(axis=1))
                    same = data.targets == target
                    own[same] = np.minimum(own[same], distance[same] + 1)
                    rival[~same] = np.minimum(rival[~same], distance[~same])
            if len(kept) == before:
                return sorted(kept, key=lambda i: (data.targets[i], i))


class Retrieval(Member):
    """A key-value look-up: (ℓ∞ distance, label) pairs meet in R knock-out rounds.

        d = min(d_a, d_b),  y = y_b − softshrink(y_b − y_a, K · relu(d_a − d_b) / δ)

    y is the nearer one's label, or lies between both if the distances are within δ. On a ball, by
    induction, a pair with d < λ − μ − rδ after r rounds has the own label. With
    δ = (λ − 2μ) / (R + 1), that holds for the last pair, whose d is at most μ. F is its y.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, rounds = Builder(data.features), (len(data) - 1).bit_length()
        slope = len(data.classes) * (rounds + 1) / (data.separation.distance - 2 * radius)
        keys = maximum(net, absolute(net, offsets(net, data)))
        values: Signal = net.constant(data.targets[by_class(data)[0]] + 1)
        for number in range(rounds):
            a = np.arange(0, len(keys), 2)
            b = np.minimum(a + 1, len(keys) - 1)
            with net.scope(f"round {number}"):
                net.layer(key=keys[a], lead=keys[a] - keys[b], first=values[a], second=values[b])
                change, room = net["second"] - net["first"], slope * net["lead"]
                with net.carry("second"):
                    net.layer(key=net["key"] - net["lead"], up=change - room, down=-change - room)
            keys, values = net["key"], net["second"] - net["up"] + net["down"]
        return net.output(values, "nearest", data.classes)
