"""Members that compare distances to samples: by sorting, by a scan, by leaky units, by experts."""

from collections.abc import Iterator

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import (
    Array,
    Member,
    by_class,
    least_distance,
    offsets,
    on_grid,
    points,
    tournament,
)
from relucert import Builder, DataSet, Network, Signal, absolute, maximum, minimum

NEIGHBOURS = 3
LEAK = mpq(1, 10)


class SortedNeighbours(Member):
    """Batcher's network sorts each class's ℓ∞ distances, d_1 ≤ d_2 ≤ ..., and three of them count.

        F_c(x) = −(1 − θ) d_1 − θ · mean(d_1, d_2, d_3),  θ = (λ − 2μ) / (2 · the data's diameter)

    On a ball the own output is at least −μ − (λ − 2μ)/2, and every other is at most μ − λ.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, sizes = Builder(data.features), np.bincount(data.targets)
        starts = np.cumsum(sizes) - sizes
        distances = maximum(net, absolute(net, offsets(net, data)))[:]
        for low, high in _batcher(int(sizes.max())):
            a, b = (
                np.concatenate([s + wire[high < n] for s, n in zip(starts, sizes, strict=True)])
                for wire in (low, high)
            )
            net.layer(wire=distances, swap=distances[a] - distances[b])
            swap, sign = np.zeros((2, len(data)), dtype=int)
            swap[a] = swap[b] = np.arange(len(a))
            sign[a], sign[b] = -1, 1
            distances = net["wire"] + net["swap"][swap] * sign
        diameter = np.ptp(points(data), axis=0).max()
        share = (data.separation.distance - 2 * radius) / (2 * diameter)
        scores = [
            -(1 - share) * distances[start] - share * distances[start : start + k].sum() / k
            for start, k in zip(starts, np.minimum(sizes, NEIGHBOURS).tolist(), strict=True)
        ]
        return net.output(scores, "argmax", data.classes)


class NearestL1(Member):
    """Nearest neighbour in ℓ1, as a recurrent scan with a running minimum for each class.

        F_c(x) = −min { ‖x − x_i‖₁ : x_i has class c }

    With d = x_i − x_k, on ball i sample k is farther by at least Σ_j max(|d_j| − 2μ, −|d_j|).
    That is positive if, for some m, the m largest |d_j| exceed the others by more than 2μm.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        def lead(gaps: Array) -> Array:
            largest = np.sort(gaps, axis=1)[:, ::-1].cumsum(axis=1)
            return ((2 * largest - largest[:, -1:]) // np.arange(1, data.features + 1)).max(axis=1)

        return least_distance(data, lead) / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        net = Builder(data.features)
        queues = [np.flatnonzero(data.targets == c) for c in range(len(data.classes))]
        groups = {f"class {c}": data.features for c in data.classes}
        net.layer(plus=net.inputs, minus=-net.inputs)
        best = None
        for step in range(max(map(len, queues))):
            with net.scope(f"step {step}"), net.carry("plus", "minus"):
                # A class that has run out starts again.
                samples = net.sample(data, [queue[step % len(queue)] for queue in queues])
                offset = (net["plus"] - net["minus"]).repeat(len(queues)) - samples
                net.layer(above=offset, below=-offset, **({} if best is None else {"best": best}))
                distance = (net["above"] + net["below"]).grouped(groups).sum()
                if best is None:
                    best = distance
                else:
                    net.layer(new=distance, worse=distance - net["best"])
                    best = net["new"] - net["worse"]
        assert best is not None
        return net.output(-best, "argmax", data.classes)


class LeakyPrototypes(Member):
    """A few prototypes with their own radii, in leaky units σ(z) = relu(z) − relu(−z)/10.

        F_c(x) = max { r_p − λ/2 − ‖x − x_p‖∞ : prototype p has class c }

    r_p is the distance to p's nearest rival, and each sample is within r_p − λ of some p of its
    class. So on a ball the own output is at least λ/2 − μ, and every other is at most μ − λ/2.
    """

    depends_on_radius = False

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, (chosen, radii) = Builder(data.features), _prototypes(data)

        def larger(a: Signal, b: Signal) -> Signal:
            net.layer(up=a - b, down=b - a, skip=b - LEAK * a, minus_skip=LEAK * a - b)
            leaky = net["up"] - LEAK * net["down"]
            return (leaky + net["skip"] - net["minus_skip"]) / (1 - LEAK)

        offset = net.inputs.repeat(len(chosen)) - net.sample(data, chosen)
        groups = {f"prototype {p}": data.features for p in chosen}
        distances = tournament(larger(offset, -offset), groups, larger)
        classes = dict(zip(data.classes, np.bincount(data.targets[chosen]).tolist(), strict=True))
        scores = radii - distances - data.separation.distance / 2
        return net.output(tournament(scores, classes, larger), "argmax", data.classes)


class Experts(Member):
    """Two nearest-neighbour experts, each of which knows only its side of one feature's median t.

        F_c(x) = Σ_± relu(min(λ/2 ± (x_j − t), min_(k ≠ c) D_k(x) − D_c(x)))

    D_c is the ℓ∞ distance to class c among the samples with ±(x_ij − t) > −λ. Some gate is always
    open, and an expert whose gate is open on ball i knows x_i, so it votes for that class alone.
    """

    depends_on_radius = False

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, samples, apart = Builder(data.features), points(data), data.separation.distance
        feature = int(on_grid(data)[0].astype(float).var(axis=0).argmax())
        middle, sides = sorted(samples[:, feature])[len(data) // 2], (-1, 1)
        known = [side * (samples[:, feature] - middle) > -apart for side in sides]
        pairs = [(e, i) for e in range(2) for i in by_class(data)[0] if known[e][i]]
        teams, sizes = np.unique(
            [(e, data.targets[i]) for e, i in pairs], axis=0, return_counts=True
        )
        names = [f"expert {e}, class {c}" for e, c in teams]
        offset = net.inputs.repeat(len(pairs)) - net.sample(data, [i for _, i in pairs])
        offset = offset.grouped({f"expert {e}, sample {i}": data.features for e, i in pairs})
        net.layer(
            above=offset, below=-offset, gate=apart / 2 + (net.inputs[feature] - middle) * sides
        )
        with net.carry("gate"):
            distances = maximum(net, net["above"] + net["below"])
            nearest = minimum(net, distances.grouped(dict(zip(names, sizes, strict=True))))
        terms, groups = [], {}
        for team, (expert, _) in enumerate(teams):
            rivals = [k for k in np.flatnonzero(teams[:, 0] == expert) if k != team]
            terms += [net["gate"][expert], *(nearest[k] - nearest[team] for k in rivals)]
            groups[names[team]] = 1 + len(rivals)
        net.layer(vote=minimum(net, net.constant(terms).grouped(groups)))
        classes = np.eye(len(data.classes), dtype=int)[teams[:, 1]]
        return net.output(classes.T @ net["vote"], "argmax", data.classes)


def _batcher(size: int) -> Iterator[tuple[Array, Array]]:
    """The rounds of odd-even merge sort, as each comparator's lower and higher wire."""
    for level in range((size - 1).bit_length()):
        run = 1 << level
        for stride in (run >> shift for shift in range(level + 1)):
            low = np.arange(stride % run, size - stride)
            low = low[(low - stride % run) % (2 * stride) < stride]
            low = low[low // (2 * run) == (low + stride) // (2 * run)]
            if len(low):
                yield low, low + stride


def _prototypes(data: DataSet) -> tuple[list[int], list[mpq]]:
    """Sorted by class, with their distances to a rival. Those far from rivals are taken first."""
    grid, step = on_grid(data)
    distances = np.array([abs(grid - point).max(axis=1) for point in grid])
    reach = np.array([distances[i, data.targets != c].min() for i, c in enumerate(data.targets)])
    covered, chosen = np.zeros(len(data), dtype=bool), []
    for i in np.argsort(-reach, kind="stable").tolist():
        if not covered[i]:
            chosen.append(i)
            covered |= distances[i] <= reach[i] - reach.min()
    chosen.sort(key=lambda i: data.targets[i])
    return chosen, [int(reach[i]) * step for i in chosen]
