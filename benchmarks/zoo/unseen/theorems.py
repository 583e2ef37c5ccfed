"""Members from two classical theorems, and an attention head."""

import numpy as np
from gmpy2 import mpq
from scipy.sparse import csr_array

from benchmarks.zoo.member import Member, by_class, least_distance, offsets, on_grid, points
from relucert import Builder, DataSet, Network, absolute, maximum


class Kolmogorov(Member):
    """Kolmogorov's superposition: 2n + 1 shifted grids of mesh λ, of which most are right.

        F(x) = Σ_q Φ_q(Σ_j ψ_qj(x_j)),  grid q shifted by qδ,  δ = λ / (2n + 1)

    The staircases ψ_qj number the cells, which hold one class each, and Φ_q turns a number into
    one vote. A feature's ramps are δ/2 apart, so with μ < δ/4 a ball meets at most one for each
    feature. That spoils at most n grids, and the other n + 1 vote for the own class.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / (4 * (2 * data.features + 1))

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, mesh, grids = Builder(data.features), data.separation.distance, 2 * data.features + 1
        shift = mesh / grids
        features, walls, heights, ramps, keys = [], [], [], {}, []
        for q in range(grids):
            cells = np.array([int((value - q * shift) // mesh) for value in data.values])
            key, place, before = np.zeros(len(data), dtype=object), 1, len(walls)
            for j in range(data.features):
                # Only cells that hold a sample get a step. Their ranks are the key's digits.
                occupied, rank = np.unique(cells[data.codes[:, j]], return_inverse=True)
                walls += [q * shift + cell * mesh for cell in occupied[1:].tolist()]
                features += [j] * (len(occupied) - 1)
                heights += [place] * (len(occupied) - 1)
                key, place = key + place * rank.astype(object), place * len(occupied)
            ramps[f"grid {q}"] = len(walls) - before
            keys.append(key)
        past = (net.inputs[np.array(features)] - walls) / (shift / 2)
        net.layer(foot=past + 1, top=past)
        net.layer(key=((net["foot"] - net["top"]) * heights).grouped(ramps).sum())

        # Φ_q starts at the class of the least key, and hands its vote on where the class changes.
        order = np.argsort(keys, axis=1)
        targets = data.targets[order]
        grid, last = np.nonzero(targets[:, 1:] != targets[:, :-1])
        beyond = net["key"][grid] - np.array(keys)[grid, order[grid, last]]
        net.layer(start=beyond, end=beyond - 1)
        seats = np.eye(len(data.classes), dtype=int)
        handovers = csr_array((seats[targets[grid, last + 1]] - seats[targets[grid, last]]).T)
        votes = handovers @ (net["start"] - net["end"]) + seats[targets[:, 0]].sum(axis=0)
        return net.output(votes, "argmax", data.classes)


class Whitney(Member):
    """The McShane–Whitney extension of the label numbers: the mean of the two extreme ones.

        F(x) = (min_i (y_i + S‖x − x_i‖∞) + max_i (y_i − S‖x − x_i‖∞)) / 2

    S is the largest |y_i − y_k| / ‖x_i − x_k‖∞, so both halves are S-Lipschitz and equal y_i at
    x_i. With μ < 1/(2S), F stays less than 1/2 from y_i on ball i.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        grid, step = on_grid(data)
        members = [grid[data.targets == target] for target in range(len(data.classes))]
        return min(
            int(min(abs(members[low] - point).max(axis=1).min() for point in members[high]))
            * step
            / (2 * (high - low))
            for high in range(len(members))
            for low in range(high)
        )

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, slope = Builder(data.features), 1 / (2 * self.radius_limit(data))
        net.layer(cone=slope * maximum(net, absolute(net, offsets(net, data))))
        labels = data.targets[by_class(data)[0]] + 1
        cones = net.constant([-net["cone"] + labels, -net["cone"] - labels])
        extremes = maximum(net, cones.grouped({"lower": len(data), "minus upper": len(data)}))
        return net.output((extremes[0] - extremes[1]) / 2, "nearest", data.classes)


class Sparsemax(Member):
    """Attention to the samples, whose sparsemax threshold τ is found by an unrolled bisection.

        τ ← τ + h · clip(Σ_i relu(s_i − τ) / m − 1, −1, 1),  for h = ..., 4m, 2m, m
        F_c(x) = Σ { relu(s_i − τ + 2m) : x_i has class c },  s_i = 2 x_i·x − ‖x_i‖₂² + a constant

    Each step leaves τ within h of the root of Σ_i relu(s_i − τ) = m, so τ − 2m ends less than the
    top score and at most 4m below it. With d = x_i − x_k and the limit L ≤ ‖d‖₂² / (2‖d‖₁), on
    ball i a rival trails by ‖d‖₂² − 2μ‖d‖₁ ≥ 2λ(L − μ) = 4m. So just the own output is positive.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda d: (d * d).sum(axis=1) // (2 * d.sum(axis=1)))

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (order, classes) = Builder(data.features), by_class(data)
        separation, keys = data.separation.distance, points(data)[order]
        mass = separation * (self.radius_limit(data) - radius) / 2
        squares = (keys * keys).sum(axis=1)
        # On every ball |s_i| + m is at most `reach`, so the root is in [0, 2 · reach] once lifted.
        bound = (2 * abs(keys) @ (abs(keys).max(axis=0) + separation) + squares).max()
        halvings = int(bound / mass + 1).bit_length()
        reach = mass * 2**halvings
        net.layer(score=(2 * keys) @ net.inputs - squares + reach)
        threshold = net.constant(reach)
        for k in range(1, halvings + 1):
            with net.scope(f"halving {k}"), net.carry("score"):
                net.layer(threshold=threshold, weight=net["score"] - threshold)
                net.layer(threshold=net["threshold"], lack=2 - net["weight"].sum() / mass)
            threshold = net["threshold"] + reach / 2**k * (1 - net["lack"])
        net.layer(weight=net["score"] - threshold + 2 * mass)
        return net.output(net["weight"].grouped(classes).sum(), "argmax", data.classes)
