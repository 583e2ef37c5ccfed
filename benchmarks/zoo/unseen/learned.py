"""Members that are fitted to the data: a metric tree, and a trained network with repairs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Array, Member, on_grid, points
from relucert import Builder, DataSet, Network, absolute, maximum

CANDIDATES = 16
HIDDEN = (24, 24)
EPOCHS = 400
RATE, MOMENTUM, DECAY = 0.1, 0.9, 0.002
DENOMINATOR = 1024


class Fork(NamedTuple):
    """No sample of the node is between `near` and `far` from the pivot.

    The two children, the near one first, index the label numbers and then the next level's forks.
    """

    pivot: int
    near: mpq
    far: mpq
    children: list[int]


class Multiplexers(Member):
    """A vantage-point tree, read from the leaves up by big-M multiplexers, with K classes.

        g = clip((‖x − x_pivot‖∞ − near − μ) / (far − near − 2μ), 0, 1)
        v = relu(v_near − K g) + relu(v_far − K (1 − g)),  F(x) = v at the root

    Every v stays in [0, K]. On a ball's own path each g is 0 or 1, which passes on the value of
    its side and shuts the other. So the root has the label of the ball's leaf.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return min(fork.far - fork.near for level in _grow(data) for fork in level) / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, levels, top = Builder(data.features), _grow(data), len(data.classes)
        forks = [fork for level in levels for fork in level]
        pivots, which = np.unique([fork.pivot for fork in forks], return_inverse=True)
        offset = net.inputs.repeat(len(pivots)) - net.sample(data, pivots.tolist())
        offset = offset.grouped({f"pivot {p}": data.features for p in pivots})
        distances = maximum(net, absolute(net, offset))[which]
        past = distances - [fork.near + radius for fork in forks]
        past = past / [fork.far - fork.near - 2 * radius for fork in forks]
        net.layer(begun=past, over=past - 1)
        labels = net.constant(list(range(1, top + 1)))
        gates, values = net["begun"] - net["over"], labels
        for depth, level in reversed(list(enumerate(levels))):
            near, far = np.array([fork.children for fork in level]).T
            gate, waiting = gates[-len(level) :], {"gate": gates[: -len(level)]} if depth else {}
            with net.scope(f"level {depth}"):
                shut = top * gate
                net.layer(near=values[near] - shut, far=values[far] + shut - top, **waiting)
            values = net.constant([labels, net["near"] + net["far"]])
            if depth:
                gates = net["gate"]
        return net.output(values[top], "nearest", data.classes)


class Patched(Member):
    """A trained perceptron G of two hidden layers, with a patch on each ball that it may get wrong.

        F_c(x) = G_c(x) + Σ { M_i relu(1 − Σ_j relu(|x_j − x_ij| − μ) / (λ − 2μ)) : i patched in c }

    Exact intervals bound how far another class may lead on ball i. Unless that is below 0, the
    ball gets a patch, and M_i is 1 more. A patch is M_i on its ball and 0 on the balls of rivals.
    The argument holds up to λ/2, but the limit is λ/64, which leaves most balls to G.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 64

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, samples, apart = Builder(data.features), points(data), data.separation.distance
        middle = (samples.min(axis=0) + samples.max(axis=0)) / 2
        scale = np.maximum(np.ptp(samples, axis=0), apart) / 2
        centres = (samples - middle) / scale
        layers = _train(centres.astype(float), data.targets)
        leads = _rival_leads(layers, centres, radius / scale, data.targets)
        # The worst ball always has a patch, so that the shape does not depend on the training.
        patched = np.flatnonzero((leads >= 0) | (leads == leads.max())).tolist()
        (w1, b1), (w2, b2), (w3, b3) = layers
        offset = net.inputs.repeat(len(patched)) - net.sample(data, patched)
        offset = offset.grouped({f"sample {i}": data.features for i in patched})
        first = w1 @ ((net.inputs - middle) / scale) + b1
        net.layer(first=first, above=offset - radius, below=-offset - radius)
        outside = (net["above"] + net["below"]).sum() / (apart - 2 * radius)
        net.layer(second=w2 @ net["first"] + b2, patch=1 - outside)
        owners = np.eye(len(data.classes), dtype=int)[data.targets[patched]].T
        repairs = owners @ (net["patch"] * (np.maximum(leads[patched], 0) + 1))
        return net.output(w3 @ net["second"] + b3 + repairs, "argmax", data.classes)


def _grow(data: DataSet) -> list[list[Fork]]:
    """The forks level by level, down to pure leaves."""
    grid, step = on_grid(data)
    levels, nodes = [], [np.arange(len(data))]
    while nodes:
        level, mixed = [], []
        for rows in nodes:
            candidates = rows[:: -(-len(rows) // CANDIDATES)].tolist()
            distances = [abs(grid[rows] - grid[p]).max(axis=1) for p in candidates]
            cuts = [_best_cut(d, data.targets[rows]) for d in distances]
            best = cuts.index(max(cuts))
            (_, near, far), children = cuts[best], []
            for side in (rows[distances[best] <= near], rows[distances[best] >= far]):
                if np.ptp(data.targets[side]):
                    children.append(len(data.classes) + len(mixed))
                    mixed.append(side)
                else:
                    children.append(int(data.targets[side[0]]))
            level.append(Fork(candidates[best], near * step, far * step, children))
        levels.append(level)
        nodes = mixed
    return levels


def _best_cut(distances: Array, targets: Array) -> tuple[float, int, int]:
    """The largest product of a gap and the Gini gain of cutting there, and that gap's ends."""
    order = np.argsort(distances, kind="stable")
    line, size = distances[order], np.arange(1, len(order))
    counts = np.eye(targets.max() + 1, dtype=int)[targets[order]].cumsum(axis=0)
    below, above = counts[:-1], counts[-1] - counts[:-1]
    purity = (below**2).sum(axis=1) / size + (above**2).sum(axis=1) / size[::-1]
    gain, gaps = purity - (counts[-1] ** 2).sum() / len(order), np.diff(line).astype(float)
    worth = np.where(gaps > 0, gaps * np.maximum(gain, 0), -1)
    k = worth.argmax()
    return worth[k], int(line[k]), int(line[k + 1])


def _train(inputs: Array, targets: Array) -> list[tuple[Array, Array]]:
    """Weights and biases from gradient descent on the cross-entropy, rounded to rationals."""
    generator, wanted = np.random.default_rng(0), np.eye(targets.max() + 1)[targets]
    sizes = pairwise([inputs.shape[1], *HIDDEN, wanted.shape[1]])
    # The last column of each matrix is its bias.
    matrices = [generator.normal(0, n**-0.5, (m, n + 1)) for n, m in sizes]
    speeds, ones = [0 * matrix for matrix in matrices], np.ones((len(inputs), 1))
    for _ in range(EPOCHS):
        seen, active = [], inputs
        for matrix in matrices:
            seen.append(np.hstack([active, ones]))
            sums = seen[-1] @ matrix.T
            active = np.maximum(sums, 0)
        odds = np.exp(sums - sums.max(axis=1, keepdims=True))
        error = (odds / odds.sum(axis=1, keepdims=True) - wanted) / len(inputs)
        for k in reversed(range(len(matrices))):
            speeds[k] = MOMENTUM * speeds[k] - RATE * (error.T @ seen[k] + DECAY * matrices[k])
            error = (error @ matrices[k] * (seen[k] > 0))[:, :-1]
            matrices[k] += speeds[k]
    whole = [np.rint(matrix * DENOMINATOR).astype(int).astype(object) for matrix in matrices]
    exact = [matrix * mpq(1, DENOMINATOR) for matrix in whole]
    return [(matrix[:, :-1], matrix[:, -1]) for matrix in exact]


def _rival_leads(
    layers: list[tuple[Array, Array]], centres: Array, reach: Array, targets: Array
) -> Array:
    """For each box, a bound on how far another class's output exceeds that of its own."""
    for weights, biases in layers[:-1]:
        centres, reach = centres @ weights.T + biases, reach @ abs(weights).T
        low, high = np.maximum(centres - reach, mpq(0)), np.maximum(centres + reach, mpq(0))
        centres, reach = (high + low) / 2, (high - low) / 2
    (weights, biases), leads = layers[-1], np.zeros(len(targets), dtype=object)
    for target in range(len(biases)):
        own, slopes = targets == target, np.delete(weights - weights[target], target, axis=0)
        bounds = centres[own] @ slopes.T + reach[own] @ abs(slopes).T
        leads[own] = (bounds + np.delete(biases - biases[target], target)).max(axis=1)
    return leads
