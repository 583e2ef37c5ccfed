"""Members that project on lines, or cut the axes greedily."""

from functools import partial
from itertools import pairwise

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, by_class, on_grid, points, tournament
from benchmarks.zoo.spelled.parts import (
    bound,
    classes_of,
    least_by_drop,
    lift,
    numbers,
    one_hot,
    runs,
)
from relucert import Builder, DataSet, Network, Signal


class _Ramps(Member):
    """A ramp at each change of label along a random integer w, drawn from the range `weights`."""

    seed: int
    weights: tuple[int, int]

    def radius_limit(self, data: DataSet) -> mpq:
        w, _, steps = self._line(data)
        return min(t - s for s, t, _ in steps) / (2 * abs(w).sum())

    def _line(self, data: DataSet) -> tuple[Array, int, list[tuple[mpq, mpq, int]]]:
        """w, the first label number, and the start, end and height of each change."""
        w = np.random.default_rng(self.seed).integers(*self.weights, data.features).astype(object)
        line = sorted(zip(points(data) @ w, numbers(data).tolist(), strict=True))
        return w, line[0][1], [(s, t, b - a) for (s, a), (t, b) in pairwise(line) if a != b]


class LineStaircase(_Ramps):
    """Project on a random integer w, then climb a staircase of ramps.

    A ramp is clip(s) = 1 − relu(1 − relu(s)).
    Robust: w·x moves by at most μ|w|_1, and every ramp keeps that far from every sample.
    """

    seed, weights = 1, (-(10**6), 10**6)

    def build(self, data: DataSet, radius: mpq) -> Network:
        w, first, steps = self._line(data)
        pad, net = radius * abs(w).sum(), Builder(data.features)
        net.layer(plus=w @ net.inputs, minus=-(w @ net.inputs))
        past = net["plus"] - net["minus"] - [s + pad for s, _, _ in steps]
        net.layer(rise=past / [t - s - 2 * pad for s, t, _ in steps])
        net.layer(left=1 - net["rise"])
        return net.output(
            first + [h for _, _, h in steps] @ (1 - net["left"]), "nearest", data.classes
        )


class LineMedians(_Ramps):
    """Project on one random line, then add up 32 ramps per layer.

    Each change of label adds its height times median(0, s, 1) = (|s| − |s − 1| + 1)/2 of a ramp s.
    The total rides as a ± pair.
    Robust: w·x moves by at most μ|w|_1, and every ramp keeps that far from every sample.
    """

    seed, weights = 7, (1, 10**7)

    def build(self, data: DataSet, radius: mpq) -> Network:
        (w, first, steps), net = self._line(data), Builder(data.features)
        pad, up = radius * w.sum(), bound(data) * w.sum()
        t, total = w @ net.inputs, net.constant(first)
        for start in range(0, len(steps), 32):
            left, right, height = np.array(steps[start : start + 32], dtype=object).T
            s = (t - (left + pad)) / (right - left - 2 * pad)
            net.layer(t=t + up, plus=total, minus=-total, a=s, b=-s, c=s - 1, e=1 - s)
            median = (net["a"] + net["b"] - net["c"] - net["e"] + 1) / 2
            t, total = net["t"] - up, net["plus"] - net["minus"] + height @ median
        return net.output(total, "nearest", data.classes)


class FourLineTents(Member):
    """Project on four random lines of l1 norm 1, with a tent on each for every sample.

    A tent is min(R + u, R − u)⁺ = relu(R + u − 2 relu(u)). A sample's bump is the least of its four
    tents, and a class adds its bumps.
    Robust: each projection moves by at most μ < R, half the l∞ separation of the projections.
    """

    def _lines(self, data: DataSet) -> tuple[Array, Array, mpq]:
        w = np.random.default_rng(2).integers(-9, 10, (4, data.features))
        w[:, 0] += ~w.any(axis=1)
        norms, (grid, step) = abs(w).sum(axis=1), on_grid(data)
        shadow = grid @ w.T
        apart = min(
            int((abs(shadow[data.targets != c] - s) // norms).max(axis=1).min())
            for s, c in zip(shadow, data.targets, strict=True)
        )
        scale = np.array([mpq(1, int(k)) for k in norms], dtype=object)
        return (
            w.astype(object) * scale[:, None],
            shadow.astype(object) * scale * step,
            apart * step / 2,
        )

    def radius_limit(self, data: DataSet) -> mpq:
        return self._lines(data)[2]

    def build(self, data: DataSet, radius: mpq) -> Network:
        (w, shadow, reach), n = self._lines(data), len(data)
        net, up = Builder(data.features), bound(data)
        net.layer(t=w @ net.inputs + up)
        net.layer(t=net["t"], past=(net["t"] - up).repeat(n) - shadow.ravel())
        net.layer(tent=reach + (net["t"] - up).repeat(n) - shadow.ravel() - 2 * net["past"])

        def least(a: Signal, b: Signal) -> Signal:
            net.layer(over=a - b, a=a)
            net.layer(least=net["a"] - net["over"])
            return net["least"]

        bump = tournament(net["tent"], runs(n, 4), least)
        return net.output(one_hot(data) @ bump, "argmax", data.classes)


class GreedyRules(Member):
    """One rule for each sample, made of a few half-spaces ±(x_j − v_j) ≤ μ.

    They are picked greedily until each sample of another class is λ past one. A class scores minus
    its rules' least total violation.
    Robust: the own rule is not violated, and a rule of another class is by at least λ − 2μ.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        (order, groups), d, (grid, step) = by_class(data), data.features, on_grid(data)
        apart, signed = int(data.separation.distance / step), np.hstack([grid, -grid])
        faces: list[int] = []
        ends, sizes = [], {}
        for i in order:
            cuts, before = signed[data.targets != data.targets[i]] >= signed[i] + apart, len(faces)
            while len(cuts):
                faces.append(int(cuts.sum(axis=0).argmax()))
                ends.append(int(signed[i, faces[-1]]) * step + radius)
                cuts = cuts[~cuts[:, faces[-1]]]
            sizes[f"rule {i}"] = len(faces) - before
        net, face = Builder(d), np.array(faces)
        net.layer(past=net.inputs[face % d] * np.where(face < d, 1, -1) - ends)

        def least(a: Signal, b: Signal) -> Signal:
            net.layer(mean=(a + b) / 2, half=(a - b) / 2, other=(b - a) / 2)
            return net["mean"] - net["half"] - net["other"]

        violation = net["past"].grouped(sizes).sum()
        return net.output(-tournament(violation, groups, least), "argmax", data.classes)


class ClampedPrototypes(Member):
    """Greedy prototypes, each with the largest cube that stays λ from the other classes' samples.

    The distance to a cube is Σ|x − clamp(x)|, with clamp = hi − relu(hi − lo − relu(x − lo)).
    Robust: a ball lies in a cube of its class widened by μ, and is λ − 2μ from the other such
    cubes.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        d, (grid, step), apart = data.features, on_grid(data), data.separation.distance
        chosen: list[int] = []
        halves, groups = [], {}
        for c, members in enumerate(classes_of(data)):
            left, before = members, len(chosen)
            while len(left):
                far = abs(grid - grid[left[0]]).max(axis=1)
                half = int(far[data.targets != c].min()) - int(apart / step)
                chosen.append(int(left[0]))
                halves.append(half * step + radius)
                left = left[far[left] > half]
            groups[f"class {c}"] = len(chosen) - before
        k, up, net = len(chosen), lift(data), Builder(d)
        widths = np.repeat(np.array(halves, dtype=object), d)
        lo, hi = (net.sample(data, chosen) + s * widths for s in (-1, 1))
        net.layer(x=net.inputs + up, past=net.inputs.repeat(k) - lo)
        net.layer(x=net["x"], room=hi - lo - net["past"])
        away = (net["x"] - up).repeat(k) - (hi - net["room"])
        net.layer(pos=away, neg=-away)
        least = partial(least_by_drop, net)
        distance = (net["pos"] + net["neg"]).grouped(runs(k, d)).sum()
        return net.output(-tournament(distance, groups, least), "argmax", data.classes)
