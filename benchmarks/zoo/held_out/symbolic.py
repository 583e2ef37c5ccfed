"""Members that decide by rules: clauses, trees and an automaton."""

from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq
from scipy.sparse import coo_array

from benchmarks.zoo.member import Array, Member, on_grid
from relucert import Builder, DataSet, Network, Signal


def _cells(data: DataSet, mesh: mpq) -> Array:
    """⌊x_ij / mesh⌋ for all samples and features."""
    return np.array([int(value // mesh) for value in data.values])[data.codes]


def _sums(pairs: list[tuple[int, int]], size: int, signal: Signal) -> Signal:
    """A vector of this size, whose entry r adds up signal[k] over the pairs (r, k)."""
    rows, columns = np.array(pairs).T
    return coo_array((np.ones(len(pairs), int), (rows, columns)), (size, len(signal))) @ signal


class Tsetlin(Member):
    """A Tsetlin machine's read-out: clauses over thermometer bits vote for and against a class.

        bit = clip(±x_j / h − k, 0, 1),  h = λ/6,  clause = relu(Σ its m bits − m + 1)
        F_c(x) = clip(Σ clauses for c − Σ clauses against c, −3, 3)

    With μ < λ/3, a whole ramp fits between two rival balls. So a greedy cover finds, for each ball,
    a clause on its side that is 1 on all of it and has a bit at 0 on each ball of the other side.
    The own output is at least 1, and every other at most −1.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 3

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, mesh = Builder(data.features), data.separation.distance / 6
        # In steps of h, a ball of (x, −x) lies between its cell − 2 and its cell + 3.
        cells = np.hstack([_cells(data, mesh), _cells(data, -mesh)])
        clauses, votes = [], []
        for target, seat in enumerate(np.eye(len(data.classes), dtype=int)):
            own = data.targets == target
            for side, polarity in ((own, 1), (~own, -1)):
                found = self._cover(cells[side] - 2, cells[~side] + 3)
                clauses += found
                votes += [polarity * seat] * len(found)
        bits = {bit: k for k, bit in enumerate(sorted({b for clause in clauses for b in clause}))}
        signed = net.constant([net.inputs, -net.inputs])
        level = signed[[column for column, _ in bits]] / mesh - [k for _, k in bits]
        net.layer(start=level, end=level - 1)
        included = [(row, bits[bit]) for row, clause in enumerate(clauses) for bit in clause]
        true = _sums(included, len(clauses), net["start"] - net["end"])
        net.layer(clause=true - [len(clause) - 1 for clause in clauses])
        total = np.array(votes).T @ net["clause"]
        net.layer(low=total + 3, high=total - 3)
        return net.output(net["low"] - net["high"] - 3, "argmax", data.classes)

    @staticmethod
    def _cover(lows: Array, rival_highs: Array) -> list[list[tuple[int, int]]]:
        """Clauses of bits (column, k). A bit is 1 from k + 1 up, and 0 from k down."""
        clauses = []
        while len(lows):
            clause, rivals, covered = [], rival_highs, np.ones(len(lows), bool)
            while len(rivals):
                below = rivals < lows[0]
                column = int(below.sum(axis=0).argmax())
                k = int(rivals[below[:, column], column].max())
                clause.append((column, k))
                covered &= lows[:, column] > k
                rivals = rivals[~below[:, column]]
            clauses.append(clause)
            lows = lows[~covered]
        return clauses


@dataclass(frozen=True)
class Branch:
    """A side is a further branch, or a leaf's class index."""

    feature: int
    threshold: mpq
    low: "Branch | int"
    high: "Branch | int"


class Forest(Member):
    """Five soft, randomised trees that each leave out a fifth of the samples, and their mean.

        high = relu(mass − relu((t + δ − x_j) / 2δ)),  low = mass − high,  δ = λ/8
        F_c(x) = the mean over the trees of the mass in the leaves of class c

    A unit of mass flows down each tree. With μ < λ/4, a sample within 3δ of a threshold is trained
    on both sides, so a tree that knows it sends all its ball's mass to leaves of its class. Four
    trees know it, which makes the own output at least 4/5 and every other at most 1/5.
    """

    depends_on_radius = False

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 4

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, count, delta = Builder(data.features), len(data.classes), data.separation.distance / 8
        nodes = self._trees(data)
        mass, scores = net.constant([mpq(1)] * len(nodes)), net.constant([0] * count)
        x = net.inputs
        while True:
            if leaves := [(node, k) for k, node in enumerate(nodes) if isinstance(node, int)]:
                scores = scores + _sums(leaves, count, mass)
            inner = {k: node for k, node in enumerate(nodes) if isinstance(node, Branch)}
            if not inner:
                return net.output(scores / 5, "argmax", data.classes)
            branches = list(inner.values())
            past = x[[b.feature for b in branches]] - [b.threshold for b in branches]
            gate = (delta - past) / (2 * delta)
            net.layer(above=x, below=-x, scores=scores, mass=mass[list(inner)], gate=gate)
            with net.carry("above", "below", "scores", "mass"):
                net.layer(high=net["mass"] - net["gate"])
            x, scores = net["above"] - net["below"], net["scores"]
            mass = net.constant([net["mass"] - net["high"], net["high"]])
            nodes = [b.low for b in branches] + [b.high for b in branches]

    @staticmethod
    def _trees(data: DataSet) -> list[Branch | int]:
        (grid, step), random = on_grid(data), np.random.default_rng(0)
        reach = int(3 * data.separation.distance / 8 / step)

        def impurity(rows: Array) -> float:
            return float(len(rows) - (np.bincount(data.targets[rows]) ** 2).sum() / len(rows))

        def propose(rows: Array) -> tuple[int, int, Array, Array]:
            """A cut midway between two rivals, which puts each of them on one side only."""
            a = random.choice(rows)
            b = random.choice(rows[data.targets[rows] != data.targets[a]])
            j = int(abs(grid[a] - grid[b]).argmax())
            cut, column = int(grid[a, j] + grid[b, j]) // 2, grid[rows, j]
            return j, cut, rows[column < cut + reach], rows[column > cut - reach]

        def grow(rows: Array) -> Branch | int:
            if len(set(data.targets[rows])) == 1:
                return int(data.targets[rows[0]])
            cuts = [propose(rows) for _ in range(12)]
            j, cut, low, high = min(cuts, key=lambda c: impurity(c[2]) + impurity(c[3]))
            return Branch(j, cut * step, grow(low), grow(high))

        folds = random.permutation(len(data)) % 5
        return [grow(np.flatnonzero(folds != fold)) for fold in range(5)]


class Automaton(Member):
    """The minimal automaton of the samples as words, run as a recurrent net, a feature a step.

        edge = relu(its source − (how far x_j is outside its letter's cell, beyond μ) / (2h − 2μ))
        state = min(1, Σ its incoming edges),  F(x) = Σ_c c · (the accepting state of class c)

    A letter is a cell of width h = λ/3 > μ. On a ball, the path of its sample's word stays at 1.
    Any path to another class spells a rival's word, which has a cell at least 2h − μ from x_j, and
    that edge is 0. So the own accepting state is 1 and the others are 0.
    """

    def radius_limit(self, data: DataSet) -> mpq:
        return data.separation.distance / 3

    def build(self, data: DataSet, radius: mpq) -> Network:
        net, mesh = Builder(data.features), self.radius_limit(data)
        x, idle = net.inputs, net.constant([0])
        for j, edges in enumerate(self._edges(data, mesh)):
            sources, letters, targets = (list(column) for column in zip(*edges, strict=True))
            alphabet, which = np.unique(letters, return_inverse=True)
            inside = x[0] - [int(letter) * mesh for letter in alphabet]
            rest = {"above": x[1:], "below": -x[1:]} if len(x) > 1 else {}
            with net.scope(f"feature {j}"):
                net.layer(idle=idle, under=-inside - radius, over=inside - mesh - radius, **rest)
                miss = (net["under"] + net["over"]) / (2 * mesh - 2 * radius)
                with net.carry(*rest):
                    net.layer(edge=1 - net["idle"][sources] - miss[which])
            arrivals = [(target, k) for k, target in enumerate(targets)]
            idle = 1 - _sums(arrivals, max(targets) + 1, net["edge"])
            if rest:
                x = net["above"] - net["below"]
        net.layer(idle=idle)
        numbers = np.arange(1, len(data.classes) + 1)
        return net.output(numbers @ (1 - net["idle"]), "nearest", data.classes)

    @staticmethod
    def _edges(data: DataSet, mesh: mpq) -> list[list[tuple[int, int, int]]]:
        """Each step's (source, letter, target). Prefixes with the same future share a state."""
        words = map(tuple, _cells(data, mesh).tolist())
        states, steps = dict(zip(words, data.targets.tolist(), strict=True)), []
        for _ in range(data.features):
            moves: dict[tuple[int, ...], set[tuple[int, int]]] = {}
            for word, state in states.items():
                moves.setdefault(word[:-1], set()).add((word[-1], state))
            merged: dict[frozenset[tuple[int, int]], int] = {}
            states = {p: merged.setdefault(frozenset(m), len(merged)) for p, m in moves.items()}
            steps.append([(s, *move) for future, s in merged.items() for move in sorted(future)])
        return steps[::-1]
