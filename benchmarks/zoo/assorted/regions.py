"""Memorizers that wrap each ball in a region. λ is the least l∞ distance between classes."""

import math

import numpy as np
from gmpy2 import mpq

from benchmarks.zoo.member import Member, by_class, offsets, on_grid, points, tournament
from relucert import Builder, DataSet, Network, Signal


class FeatureTrie(Member):
    """A trie of the samples, one feature a level, whose nodes hold the largest |z_j| on their path.

    max(p, |z|) is p + relu(z − p) + relu(−z − p). A leaf fires when it is below λ/2, which on a
    ball holds for the own leaf and for none of another class.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        table = points(data)
        node = [0] * len(data)

        net = Builder(data.features)
        net.layer(plus=net.inputs, minus=-net.inputs)
        worst = net.constant([0])
        for j in range(data.features):
            edges: dict[tuple[int, mpq], int] = {}
            node = [edges.setdefault(e, len(edges)) for e in zip(node, table[:, j], strict=True)]
            parent = worst[[p for p, _ in edges]]
            x = net["plus"] - net["minus"]
            z = x[0] - [value for _, value in edges]
            rest = {"plus": net["plus"][1:], "minus": net["minus"][1:]} if len(x) > 1 else {}
            net.layer(parent=parent, above=z - parent, below=-z - parent, **rest)
            worst = net["parent"] + net["above"] + net["below"]
        net.layer(leaf=data.separation.distance / 2 - worst)
        votes = np.zeros((len(data.classes), len(worst)), dtype=int)
        votes[data.targets, node] = 1
        return net.output(votes @ net["leaf"], "argmax", data.classes)


class SimplexCages(Member):
    """A simplex z_j ≥ −μ, mean z ≤ μ around each ball, which lights its class's row and column.

    A ball of another class is beyond one of the d + 1 facets by 2(limit − μ), where the cage's
    bump has ended. So one row and one column are lit, and a class scores the lesser of its two.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        grid, step = on_grid(data)
        d, least = data.features, []
        facets = np.column_stack([-d * grid, grid.sum(axis=1)])
        for c in range(len(data.classes)):
            others = facets[data.targets != c]
            least += [(others - own).max(axis=1).min() for own in facets[data.targets == c]]
        return int(min(least)) * step / (2 * d)

    def build(self, data: DataSet, radius: mpq) -> Network:
        order, _ = by_class(data)
        count = len(data.classes)
        row, column = np.divmod(np.arange(count), math.isqrt(count - 1) + 1)
        targets = data.targets[order]

        net = Builder(data.features)
        z = offsets(net, data)
        net.layer(floor=-z - radius, lid=z.sum() / data.features - radius)
        outside = net["floor"].sum() + net["lid"]
        net.layer(cage=2 * (self.radius_limit(data) - radius) - outside)
        net.layer(
            row=(np.unique(row)[:, None] == row[targets]).astype(int) @ net["cage"],
            column=(np.unique(column)[:, None] == column[targets]).astype(int) @ net["cage"],
        )
        a, b = net["row"][row], net["column"][column]
        net.layer(both=a + b, more=a - b, less=b - a)
        return net.output((net["both"] - net["more"] - net["less"]) / 2, "argmax", data.classes)


class BoundingBoxHierarchy(Member):
    """For each class a binary tree of bounding boxes, down which a charge of 1 flows.

    A node loses charge by how far x is beyond those faces that its parent does not have. The own
    leaf keeps all of it, and on the way to a leaf of another class x is λ − 2μ beyond some face.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        grid, step = on_grid(data)
        d, count = data.features, len(data.classes)
        signed = np.hstack([grid, -grid])
        shift = max(map(abs, data.values)) + radius
        nodes = [np.flatnonzero(data.targets == c) for c in range(count)]
        boxes = np.array([signed[rows].max(axis=0) for rows in nodes])
        parents, new = list(range(count)), np.ones(boxes.shape, dtype=bool)

        net = Builder(d)
        net.layer(x=net.inputs + shift, charge=[1] * count)
        with net.carry("x"):
            while True:
                new[~new.any(axis=1), 0] = True  # Every node tests at least one face.
                sides = net.constant([net["x"] - shift, shift - net["x"]])[np.nonzero(new)[1]]
                beyond = sides - [int(face) * step + radius for face in boxes[new]]
                faces = {f"node {k}": int(n) for k, n in enumerate(new.sum(axis=1))}
                net.layer(beyond=beyond.grouped(faces), charge=net["charge"])
                loss = net["beyond"].sum() / (data.separation.distance - 2 * radius)
                net.layer(charge=net["charge"][parents] - loss)
                if len(nodes) == len(data):
                    break
                children, parents = [], []
                for k, rows in enumerate(nodes):
                    ranked = rows[np.argsort(grid[rows, np.ptp(grid[rows], axis=0).argmax()])]
                    halves = np.array_split(ranked, min(2, len(rows)))
                    children += halves
                    parents += [k] * len(halves)
                smaller = np.array([signed[rows].max(axis=0) for rows in children])
                nodes, boxes, new = children, smaller, smaller != boxes[parents]
        net.layer(absent=1 - net["charge"].grouped(by_class(data)[1]).sum())
        return net.output(np.arange(1, count + 1) @ (1 - net["absent"]), "nearest", data.classes)


class SlewLimitedScan(Member):
    """A guess starts at the commonest class, and each other sample pulls it towards its label.

    The pull is at most C on the sample's ball, and fades with |x − clip(x, ball)|₁ to 0 at
    λ − 2μ. So only the right class pulls, never past its label, and the own sample all the way.
    """

    def build(self, data: DataSet, radius: mpq) -> Network:
        table, count = points(data), len(data.classes)
        common = int(np.bincount(data.targets).argmax())
        floor = table.min(axis=0) - data.separation.distance
        fade = data.separation.distance - 2 * radius

        net = Builder(data.features)
        net.layer(x=net.inputs - floor)
        guess = net.constant(common + 1)
        for i in np.flatnonzero(data.targets != common):
            centre = table[i] - floor
            net.layer(x=net["x"], guess=guess, raised=net["x"] - (centre - radius))
            with net.carry("x", "guess"):
                net.layer(room=2 * radius - net["raised"])
                residual = net["x"] - (centre + radius - net["room"])
                net.layer(right=residual, left=-residual)
                net.layer(near=1 - (net["right"] + net["left"]).sum() / fade)
                wish, pull = int(data.targets[i]) + 1 - net["guess"], count * net["near"]
                net.layer(low=wish + pull, high=wish - pull, pull=pull)
            guess = net["guess"] + net["low"] - net["high"] - net["pull"]
        return net.output(guess, "nearest", data.classes)


class ShiftedTilings(Member):
    """Tile coding with d + 1 grids of side λ, shifted along the diagonal. A tile votes x's depth.

    Each feature is near a wall of at most one grid, so some tile holds a sample's whole ball. That
    tile is kept for its class. It is too small to meet a ball of another class.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / (2 * (data.features + 1))

    def build(self, data: DataSet, radius: mpq) -> Network:
        d, side = data.features, data.separation.distance
        pitch = side / (d + 1)
        tiles = set()
        for target, point in zip(data.targets.tolist(), points(data), strict=True):
            spoiled = {int((v + pitch / 2) // pitch) % (d + 1) for v in point}
            shift = min(set(range(d + 1)) - spoiled) * pitch
            tiles.add((target, tuple(v - (v - shift) % side for v in point)))
        targets, corners = zip(*sorted(tiles), strict=True)

        net = Builder(d)

        def lesser(a: Signal, b: Signal) -> Signal:
            net.layer(plus=b, minus=-b, drop=b - a)
            return net["plus"] - net["minus"] - net["drop"]

        inside = net.inputs.repeat(len(corners)) - [v for corner in corners for v in corner]
        walls = {f"tile {k}": d for k in range(len(corners))}
        net.layer(depth=tournament(lesser(inside, side - inside), walls, lesser))
        votes = np.eye(len(data.classes), dtype=int)[list(targets)].T
        return net.output(votes @ net["depth"], "argmax", data.classes)
