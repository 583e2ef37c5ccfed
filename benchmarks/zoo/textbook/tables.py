"""Memorizers that look the label up. λ is the least l∞ distance between classes."""

import itertools
import random

import numpy as np
from gmpy2 import mpq
from scipy.linalg import hadamard

from benchmarks.zoo.member import Array, Member, least_distance, on_grid, points
from relucert import Builder, DataSet, Network

#: A feature, a threshold, and the side: 1 for above and −1 for below.
Turn = tuple[int, mpq, int]


class DecisionTreeLeaves(Member):
    """A decision tree as plain matrices: a hinge for each branch, and a neuron for each leaf.

    A leaf is relu(slack − how far x is on the wrong side of its path's tests). A ball passes all
    tests of its own leaf, and fails one of each other leaf by at least the slack.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return self._grow(data)[1]

    def build(self, data: DataSet, radius: mpq) -> Network:
        leaves, limit = self._grow(data)
        turns = sorted({turn for path, _ in leaves for turn in path})
        wrong = [[-side * (j == k) for k in range(data.features)] for j, _, side in turns]
        paths = [[-int(turn in path) for turn in turns] for path, _ in leaves]
        votes = [[int(target == c) for _, target in leaves] for c in range(len(data.classes))]
        layers = [
            (wrong, [side * threshold for _, threshold, side in turns]),
            (paths, [limit - radius] * len(leaves)),
            (votes, [0] * len(votes)),
        ]
        return Network.from_dense(layers, "argmax", data.classes)

    def _grow(self, data: DataSet) -> tuple[list[tuple[set[Turn], int]], mpq]:
        """The leaves, and half the least gap at a split. Splits maximise Gini gain times gap."""
        grid, step = on_grid(data)
        members = np.eye(len(data.classes))[data.targets]
        todo: list[tuple[Array, set[Turn]]] = [(np.arange(len(data)), set())]
        leaves, limit = [], data.separation.distance / 2
        while todo:
            rows, path = todo.pop()
            if len(set(data.targets[rows])) == 1:
                leaves.append((path, int(data.targets[rows[0]])))
                continue
            ranked = rows[np.argsort(grid[rows], axis=0)]
            values = np.take_along_axis(grid, ranked, axis=0)
            counts, left = members[ranked].cumsum(axis=0), np.arange(1, len(rows))[:, None]
            surplus = counts[:-1] - counts[-1] * left[..., None] / len(rows)
            gain = (surplus**2).sum(axis=2) / (left * (len(rows) - left))
            gaps = np.diff(values, axis=0)
            k, j = divmod(int(((gain + 1e-9) * (gaps / gaps.max())).argmax()), data.features)
            half = int(gaps[k, j]) * step / 2
            threshold, limit = int(values[k, j]) * step + half, min(limit, half)
            todo.append((ranked[: k + 1, j], path | {(j, threshold, -1)}))
            todo.append((ranked[k + 1 :, j], path | {(j, threshold, 1)}))
        return leaves, limit


class CondensedVoronoi(Member):
    """Hart's condensed nearest neighbour in l2, with a duel for each two rival prototypes.

    A prototype scores relu(1 − its losses/ε). Prototypes are added until one of the right class
    wins all its duels by ε on each ball. That one scores 1, and all its rivals score 0.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return least_distance(data, lambda gaps: (gaps**2).sum(axis=1) // (2 * gaps.sum(axis=1)))

    def build(self, data: DataSet, radius: mpq) -> Network:
        limit = self.radius_limit(data)
        kept = self._condense(data, limit)
        centres, targets = points(data)[kept], data.targets[kept]
        own, rival = np.nonzero(targets[:, None] != targets)
        duels = {f"sample {i}": int(n) for i, n in zip(kept, np.bincount(own), strict=True)}
        lead = 2 * (limit - radius) * data.separation.distance
        # In place of |x|², which cancels in a duel. It keeps the costs positive on the balls.
        norm = ((abs(points(data)).max(axis=0) + limit) ** 2).sum()

        net = Builder(data.features)
        net.layer(cost=norm + (centres**2).sum(axis=1) - (2 * centres) @ net.inputs)
        net.layer(loss=(net["cost"][own] - net["cost"][rival]).grouped(duels))
        net.layer(cell=1 - net["loss"].sum() / lead)
        votes = np.eye(len(data.classes), dtype=int)[targets].T
        return net.output(votes @ net["cell"], "argmax", data.classes)

    def _condense(self, data: DataSet, limit: mpq) -> list[int]:
        grid, step = on_grid(data)
        kept, before = np.unique(data.targets, return_index=True)[1].tolist(), 0
        while len(kept) > before:
            before = len(kept)
            for i in range(len(data)):
                centres, friendly = grid[kept], data.targets[kept] == data.targets[i]
                squares = ((centres - grid[i]) ** 2).sum(axis=1)
                best = np.flatnonzero(friendly)[squares[friendly].argmin()]
                sway = 2 * int(limit / step) * abs(centres[~friendly] - centres[best]).sum(axis=1)
                if (squares[~friendly] - squares[best] < sway).any():
                    kept.append(i)
        return kept


class SnapAndHash(Member):
    """Round each feature to its rank among the data's values, hash the ranks, and interpolate.

    A step is relu(t) − relu(t − 1), and lies between the balls. So the key is constant on a ball,
    and the last layer is the polyline through all pairs (key, label number).
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return min(gap for column in points(data).T for gap in np.diff(np.unique(column))) / 2

    def build(self, data: DataSet, radius: mpq) -> Network:
        columns = [np.unique(column, return_inverse=True) for column in points(data).T]
        ranks = np.array([rank for _, rank in columns], dtype=object).T
        draw = random.Random(0)
        while True:
            salt = np.array([draw.randint(1, len(data) ** 2) for _ in columns], dtype=object)
            table = sorted(set(zip(ranks @ salt, (data.targets + 1).tolist(), strict=True)))
            if len(dict(table)) == len(table):
                break
        keys, labels = (np.array([mpq(v) for v in part]) for part in zip(*table, strict=True))
        bends = np.diff([0, *(np.diff(labels) / np.diff(keys)), 0])
        steps = [(j, *ends) for j, (v, _) in enumerate(columns) for ends in itertools.pairwise(v)]
        feature, low, high = map(np.array, zip(*steps, strict=True))

        net = Builder(data.features)
        t = (net.inputs[feature] - low - radius) / (high - low - 2 * radius)
        net.layer(begun=t, done=t - 1)
        net.layer(key=salt[feature] @ (net["begun"] - net["done"]))
        net.layer(past=net["key"] - keys[bends != 0])
        return net.output(labels[0] + bends[bends != 0] @ net["past"], "nearest", data.classes)


class ClampedRegister(Member):
    """One register r, which each sample in turn clamps to [y_i − e_i, y_i + e_i].

    e_i is a multiple of the l1 distance to ball i, and x is carried as a ± pair. clip(r, a, b) is
    r + relu(a − r) − relu(r − b). The own sample sets r to its label, which all intervals contain.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        slope = len(data.classes) / (data.separation.distance - 2 * radius)

        net = Builder(data.features)
        net.layer(plus=net.inputs, minus=-net.inputs)
        register = net.constant(1)
        with net.carry("plus", "minus"):
            for i in range(len(data)):
                z = net["plus"] - net["minus"] - net.sample(data, i)
                net.layer(register=register, above=z - radius, below=-z - radius)
                play = slope * (net["above"] + net["below"]).sum()
                off = net["register"] - (int(data.targets[i]) + 1)
                net.layer(register=net["register"], up=-off - play, down=off - play)
                register = net["register"] + net["up"] - net["down"]
        return net.output(register, "nearest", data.classes)


class CubesToHadamardWords(Member):
    """A greedy cover by cubes that emit their class's ±1 code word, and a nearest-word decoder.

    A cube's bump is 1 inside it, and falls to 0 before any ball of another class. Each ball is in
    a cube, so the sum is its word times at least 1, and a hard tanh gives the word itself.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        grid, step = on_grid(data)
        apart = int(data.separation.distance / step)
        covered, kept, sides = np.zeros(len(data), dtype=bool), [], []
        for i in range(len(data)):
            if not covered[i]:
                distances = abs(grid - grid[i]).max(axis=1)
                room = int(distances[data.targets != data.targets[i]].min()) - apart
                covered |= distances <= room
                kept.append(i)
                sides += [room * step + radius] * data.features
        count = len(data.classes)
        words = hadamard(1 << (count - 1).bit_length())[:count, 1:]
        fade = data.separation.distance - 2 * radius

        net = Builder(data.features)
        z = net.inputs.repeat(len(kept)) - net.sample(data, kept)
        net.layer(right=z, left=-z)
        net.layer(out=net["right"] + net["left"] - sides)
        out = net["out"].grouped({f"sample {i}": data.features for i in kept}).sum()
        net.layer(bump=1 - out / fade)
        signal = words[data.targets[kept]].T @ net["bump"]
        net.layer(low=signal + 1, high=signal - 1)
        errors = (net["low"] - net["high"] - 1).repeat(count) - words.ravel()
        net.layer(over=errors, under=-errors)
        by_word = {f"class {c}": words.shape[1] for c in data.classes}
        distances = (net["over"] + net["under"]).grouped(by_word).sum()
        return net.output(-distances, "argmax", data.classes)
