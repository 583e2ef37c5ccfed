"""Memorizers that look at all samples at once. λ is the least l∞ distance between classes."""

from itertools import combinations

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, by_class, offsets, on_grid, points
from relucert import Builder, DataSet, Network, absolute, maximum, minimum

_BLOCK = 4


class ProductCodebooks(Member):
    """Product quantisation: values make words of four features, and words make samples.

    A value's trapezoid is 1 within μ and 0 from λ − μ on, and AND is relu(1 − Σ (1 − part)). On a
    ball the own sample is 1. A sample of another class has a value at 0, so it is 0 too.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        d, far = data.features, data.separation.distance - radius
        # Samples that agree on a feature or a block share its neurons.
        keys = data.codes[order] + len(data.values) * np.arange(d)
        used = np.unique(keys)
        feature, code = np.divmod(used, len(data.values))
        words: dict[tuple[int, ...], int] = {}
        spelling = [
            words.setdefault(tuple(row[j : j + _BLOCK]), len(words))
            for row in np.searchsorted(used, keys).tolist()
            for j in range(0, d, _BLOCK)
        ]

        net = Builder(d)
        z = net.inputs[feature] - [data.values[c] for c in code]
        net.layer(rise=z + far, top=z + radius, fall=z - radius, end=z - far)
        value = (net["rise"] - net["top"] - net["fall"] + net["end"]) / (far - radius)
        lacking = 1 - value[[v for word in words for v in word]]
        net.layer(word=1 - lacking.grouped({f"word {k}": len(w) for w, k in words.items()}).sum())
        lacking = 1 - net["word"][spelling]
        blocks = len(spelling) // len(data)
        net.layer(sample=1 - lacking.grouped({f"sample {i}": blocks for i in order}).sum())
        return net.output(net["sample"].grouped(classes).sum(), "argmax", data.classes)


class LongTailedKernel(Member):
    """Every sample votes with a weight that falls with its l∞ distance, and ends only at 4λ.

    The weight is a polyline that is 1 at μ and halves K times up to λ − μ, with 2^K > N. So the
    own sample gives at least 1, and all samples of another class together give less.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        _, classes = by_class(data)
        apart, halvings = data.separation.distance, len(data).bit_length()
        knots = [radius + k * (apart - 2 * radius) / halvings for k in range(halvings + 1)]
        knots.append(4 * apart)
        heights = [*(mpq(1, 2**k) for k in range(halvings + 1)), mpq(0)]
        # The hinges open to the left, so that far samples leave them all at rest.
        bends = np.diff(np.append(np.diff(heights) / np.diff(knots), 0))

        net = Builder(data.features)
        distance = maximum(net, absolute(net, offsets(net, data)))
        net.layer(**{f"within {k}": knot - distance for k, knot in enumerate(knots[1:])})
        weight = sum((bend * net[f"within {k}"] for k, bend in enumerate(bends)), net.constant(0))
        return net.output(weight.grouped(classes).sum(), "argmax", data.classes)


class HaarPairCodes(Member):
    """Boxes around the samples' Haar coefficients. Each class feeds its own pair of a few wires.

    A coefficient is half the difference of two means, so it moves by at most μ. The limit is half
    the separation of the coefficients, and so only boxes of the own class fire. If they give s > 0,
    the own pair of wires has 2s and any other pair at most s.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        grid, step = on_grid(data)
        haar, scale = self._haar(data.features)
        waves, least = grid @ haar.T, []
        for c in range(1, len(data.classes)):
            earlier = waves[data.targets < c]
            least += [abs(earlier - row).max(axis=1).min() for row in waves[data.targets == c]]
        return int(min(least)) * step / (2 * scale)

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, classes = by_class(data)
        grid, step = on_grid(data)
        haar, scale = self._haar(data.features)
        stored = (grid[order] @ haar.T).ravel().astype(object) * (step / scale)
        count = len(data.classes)
        wires = next(n for n in range(3, count + 2) if n * (n - 1) >= 2 * count)
        pairs = list(combinations(range(wires), 2))[:count]
        code = np.array([[int(wire in pair) for wire in range(wires)] for pair in pairs])

        net = Builder(data.features)
        waves = (haar @ net.inputs) / scale
        net.layer(plus=waves, minus=-waves)
        z = (net["plus"] - net["minus"]).repeat(len(data)) - stored
        z = z.grouped({f"sample {i}": data.features for i in order})
        net.layer(outside=absolute(net, z) - radius)
        net.layer(box=self.radius_limit(data) - radius - net["outside"].sum())
        net.layer(wire=code.T @ net["box"].grouped(classes).sum())
        return net.output(code @ net["wire"], "argmax", data.classes)

    def _haar(self, features: int) -> tuple[Array, int]:
        """The transform in whole numbers, and their denominator. An odd one out waits a round."""
        scale = 1 << (features - 1).bit_length()
        means, details = list(scale * np.eye(features, dtype=int)), []
        while len(means) > 1:
            pairs = list(zip(means[0::2], means[1::2], strict=False))
            details += [(a - b) // 2 for a, b in pairs]
            means = [(a + b) // 2 for a, b in pairs] + means[2 * len(pairs) :]
        return np.array(means + details), scale


class NearestSegment(Member):
    """The nearest of some segments a + t(b − a) between classmates, each sample an end of one.

    t is read off the feature in which a and b differ most, and clipped to [0, 1]. So the l∞ way
    from x to that point is 2-Lipschitz, and 0 at both ends. Two samples are joined only if it is
    at least λ at all samples of other classes, and so 2μ < λ − 2μ decides.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 4

    def build(self, data: DataSet, radius: mpq) -> Network:
        d, table = data.features, points(data)
        segments = self._segments(data)
        starts, ends = (list(side) for side in zip(*segments, strict=True))
        a, along = table[starts], table[ends] - table[starts]
        each, lead = np.arange(len(a)), abs(along).argmax(axis=1)
        slopes = [1 / length if length else 0 for length in along[each, lead]]
        floor = table.min(axis=0) - data.separation.distance

        net = Builder(d)
        net.layer(x=net.inputs - floor, left=1 - (net.inputs[lead] - a[each, lead]) * slopes)
        net.layer(x=net["x"], t=1 - net["left"])
        foot = net["t"][np.repeat(each, d)] * along.ravel() + a.ravel()
        z = (net["x"] + floor).repeat(len(a)) - foot
        way = maximum(net, absolute(net, z.grouped({f"segment {i}": d for i in starts})))
        sizes = np.bincount(data.targets[starts]).tolist()
        classes = {f"class {c}": n for c, n in zip(data.classes, sizes, strict=True)}
        return net.output(-minimum(net, way.grouped(classes)), "argmax", data.classes)

    def _segments(self, data: DataSet) -> list[tuple[int, int]]:
        """Sorted by class. A sample tries its nearest free classmate, or else stays a point."""
        grid, step = on_grid(data)
        apart, segments = int(data.separation.distance / step), []
        for c in range(len(data.classes)):
            free, enemies = np.flatnonzero(data.targets == c).tolist(), grid[data.targets != c]
            while free:
                a = b = free.pop()
                if free:
                    mate = free[abs(grid[free] - grid[a]).max(axis=1).argmin()]
                    along, z = grid[mate] - grid[a], enemies - grid[a]
                    lead = abs(along).argmax()
                    length = abs(along[lead])
                    # Everything is multiplied by the length, to stay in whole numbers.
                    t = np.clip(np.sign(along[lead]) * z[:, lead], 0, length)
                    if abs(length * z - np.outer(t, along)).max(axis=1).min() >= apart * length:
                        b = mate
                        free.remove(mate)
                segments.append((a, b))
        return segments
