"""The graph in doubles: blocks of nodes that do not depend on each other, as arrays.

An interval is stored as its *ends* (lo, −hi). Both are lower bounds, so both round down.
Arrays of ends have the shape variables × 2 × boxes. Row 0 is the constant 1.
"""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np
from gmpy2 import mpq

from relucert_check.errors import require
from relucert_check.parsing import Array
from relucert_check.version1.forms import Form
from relucert_check.version1.graph import Graph

TINY = 2.0**-800  # more than all that underflow can lose in one sum
BLOCK = 256
OVERFLOW = "a float bound leaves the range of doubles"
_LARGEST = mpq(sys.float_info.max)


@lru_cache(maxsize=2**16)
def round_down(x: mpq) -> float:
    if x < -_LARGEST:
        return -math.inf
    near = float(min(x, _LARGEST))
    return near if mpq(near) <= x else math.nextafter(near, -math.inf)


def to_ends(lower: Iterable[mpq], upper: Iterable[mpq]) -> Array:
    return np.array([(round_down(a), round_down(-b)) for a, b in zip(lower, upper, strict=True)])


def _doubles(weights: Sequence[mpq]) -> list[float]:
    try:
        return [int(w.numerator) / int(w.denominator) for w in weights]  # Rounds to nearest.
    except OverflowError:
        return [math.inf] * len(weights)


class Forms:
    """Several forms, as weights padded with zeros and the rows of the variables they multiply."""

    def __init__(self, forms: Sequence[Form], row_of: Mapping[int, int]) -> None:
        counts = np.array([len(f.variables) + bool(f.constant) for f in forms])
        self._index = np.zeros((len(forms), max(1, counts.max())), np.intp)
        self._weights = np.zeros(self._index.shape)
        for i, f in enumerate(forms):
            self._index[i, : len(f.variables)] = [row_of[v] for v in f.variables]
            self._weights[i, : counts[i]] = _doubles((*f.weights, f.constant)[: counts[i]])
        # A weight in the normal range is off by at most 2⁻⁵² of itself.
        normal = np.isfinite(self._weights) & (np.abs(self._weights) >= 2.0**-1000)
        require(normal.sum() == counts.sum(), OVERFLOW)
        self.is_zero = not counts.any()
        # k products, their sum in any order and the last subtraction lose (k + 3)·2⁻⁵³, to first
        # order. This is twice as much.
        self._loss = ((counts + 4) * 2.0**-52)[:, None, None]
        self._underflow = (TINY * (counts > 0))[:, None, None]

    @cached_property
    def dense(self) -> tuple[Array, Array]:
        """The variables' rows that the forms use, and the forms as a matrix over those."""
        columns, inverse = np.unique(self._index, return_inverse=True)
        matrix = np.zeros((len(self._index), len(columns)))
        places = np.arange(len(matrix))[:, None], inverse.reshape(self._index.shape)
        np.add.at(matrix, places, self._weights)
        return columns, matrix

    @cached_property
    def _on_ends(self) -> tuple[Array, Array]:
        """Weights ≥ 0 and the ends that they multiply: a negative weight swaps the two ends."""
        if len(np.unique(self._index)) > 4 * self._index.shape[1]:
            first = 2 * self._index + (self._weights < 0)
            return np.abs(self._weights)[:, None, None, :], np.stack([first, first ^ 1], axis=1)
        columns, matrix = self.dense
        first = np.hstack([matrix, -matrix]).clip(min=0)
        both = np.stack([first, np.roll(first, len(columns), axis=1)], axis=1)
        return both.reshape(2 * len(matrix), -1), np.concatenate([2 * columns, 2 * columns + 1])

    def bound(self, ends: Array) -> tuple[Array, Array]:
        """The ends of each form, and for each end the sum of its terms' magnitudes."""
        shape = len(self._index), 2, ends.shape[2]
        if self.is_zero:
            return np.zeros(shape), np.zeros(shape)
        weights, index = self._on_ends
        operands = ends.reshape(-1, shape[2])[index]
        value = (weights @ operands).reshape(shape)
        magnitude = (weights @ np.abs(operands, out=operands)).reshape(shape)
        value -= magnitude * self._loss + self._underflow
        require(np.isfinite(value).all(), OVERFLOW)
        return value, magnitude


class Block:
    def __init__(
        self, graph: Graph, nodes: list[int], row_of: dict[int, int], earlier: int
    ) -> None:
        self.rows = slice(row_of[nodes[0]], row_of[nodes[-1]] + 1)
        self.earlier = earlier  # how many blocks come before all those of this depth
        self.hull = to_ends((graph.lo[z] for z in nodes), (graph.hi[z] for z in nodes))[:, :, None]
        self._nodes, self._row_of = [graph.nodes[z] for z in nodes], row_of
        self.a = Forms([node.a for node in self._nodes], row_of)
        self.b = Forms([node.b for node in self._nodes], row_of)

    @cached_property
    def gap(self) -> Forms:
        if self.a.is_zero:
            return self.b
        return Forms([b.minus(a) for a, b in self._nodes], self._row_of)


class Program:
    """The variables that the outputs need: the constant, inputs, rounding errors, then blocks."""

    def __init__(self, graph: Graph, outputs: Sequence[Form]) -> None:
        needed = {v for form in outputs for v in form.variables}
        for z, (a, b) in reversed(graph.nodes.items()):
            if z in needed:
                needed.update(a.variables, b.variables)
        errors = sorted(v for v in needed if v >= graph.inputs and v not in graph.nodes)
        self.errors = to_ends((graph.lo[e] for e in errors), (graph.hi[e] for e in errors))
        self.row_of = {v: row for row, v in enumerate([*range(graph.inputs), *errors], 1)}
        self.free = len(self.row_of) + 1

        depth, keys = dict.fromkeys(self.row_of, 0), []
        for z in sorted(needed & graph.nodes.keys()):
            used = graph.nodes[z].a.variables + graph.nodes[z].b.variables
            depth[z] = 1 + max(map(depth.__getitem__, used))
            # Similar lengths need little padding, and neighbours share most of their columns.
            keys.append((depth[z], len(used).bit_length() // 2, min(used), z))
        keys.sort()
        self.row_of.update((key[-1], row) for row, key in enumerate(keys, self.free))
        self.size = len(self.row_of) + 1
        self.blocks: list[Block] = []
        first_block: dict[int, int] = {}
        for (level, _), group in groupby(keys, lambda key: key[:2]):
            earlier = first_block.setdefault(level, len(self.blocks))
            nodes = [key[-1] for key in group]
            for start in range(0, len(nodes), BLOCK):
                self.blocks.append(Block(graph, nodes[start : start + BLOCK], self.row_of, earlier))
