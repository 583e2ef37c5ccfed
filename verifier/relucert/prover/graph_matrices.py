"""A graph as float matrices: those of the nodes' sides, for each level of depth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert.model.deadline import watched
from relucert.model.form import NOTHING, Form
from relucert.model.query import Box
from relucert.model.rationals import doubles, float_above, float_below
from relucert.model.values import Floats, Indices
from relucert.presolve.graph import Graph

#: Error allowed per term, relative to the magnitudes summed. The true error is below 2⁻⁵². The
#: rest is the room that docs/certificate.md leaves to a checker's own rounding.
ERROR_PER_TERM = 2.0**-46
#: Covers numbers and products that underflow.
TINY = 2.0**-500
_DENSE_FROM = 0.05
# A sparse product does not pay for its call, nor for loading SciPy, below this many entries.
_ALWAYS_DENSE = 2**15


def outward(box: Box) -> tuple[Floats, Floats]:
    """Doubles that enclose the box."""
    lower, upper = map(float_below, box.lower), map(float_above, box.upper)
    return np.fromiter(lower, np.float64), np.fromiter(upper, np.float64)


class Affine:
    """Forms as a matrix over the span of variables that they use. Arrays are variables × boxes."""

    def __init__(self, forms: Sequence[Form], position: Indices) -> None:
        lengths = np.array([len(form.weights) for form in forms])
        rows = np.repeat(np.arange(len(forms)), lengths)
        columns = position[np.fromiter(chain.from_iterable(f.variables for f in forms), np.int64)]
        weights = doubles(list(chain.from_iterable(form.weights for form in forms)))
        start, stop = (columns.min(), columns.max() + 1) if len(rows) else (0, 0)
        self.span, shape = slice(start, stop), (len(forms), stop - start)
        self.matrix: Any
        if shape[0] * shape[1] <= max(_ALWAYS_DENSE, len(rows) / _DENSE_FROM):
            self.matrix = np.zeros(shape)
            self.matrix[rows, columns - start] = weights
        else:
            from scipy.sparse import csr_array

            self.matrix = csr_array((weights, (rows, columns - start)), shape)
        self._magnitudes = abs(self.matrix)
        self.constants = doubles([form.constant for form in forms])
        self.is_zero = all(form.is_zero for form in forms)
        self._error_share = (lengths[:, None] + 4) * ERROR_PER_TERM

    def values(self, variables: Floats) -> Floats:
        return self.matrix @ variables[self.span] + self.constants[:, None]  # type: ignore[no-any-return]

    def enclose(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats, Floats]:
        """Each form's interval, rounded outward, and the sum of its terms' magnitudes."""
        lower, upper = lower[self.span], upper[self.span]
        # Halving a subnormal end loses a little, which a huge weight would magnify.
        magnitude = np.maximum(-lower, upper) + TINY
        size = self._magnitudes @ magnitude + np.abs(self.constants)[:, None]
        size += TINY * (magnitude.sum(axis=0) + 1)
        middle = self.matrix @ (lower / 2 + upper / 2) + self.constants[:, None]
        radius = self._magnitudes @ (upper / 2 - lower / 2) + self._error_share * size
        known = size < 1e300
        low = np.where(known, middle - radius, -np.inf)
        return low, np.where(known, middle + radius, np.inf), size

    def columns(self, rows: Indices) -> Floats:
        """These forms' weights, one form to a column."""
        chosen = self.matrix[rows].T
        return chosen if isinstance(chosen, np.ndarray) else chosen.toarray()


@dataclass(frozen=True, eq=False)
class Level:
    """The variables in `span` are first + relu(gap), and also max(first, second).

    A sum is its gap, with no ReLU and no first side. So a level of ReLUs and sums is one matrix.
    """

    span: slice
    first: Affine
    second: Affine
    gap: Affine
    is_sum: NDArray[np.bool_]

    def rectified(self, gaps: Floats) -> Floats:
        return np.maximum(gaps, np.where(self.is_sum, -np.inf, 0))


class GraphMatrices:
    """Variables are renumbered: the free ones, inputs first, then the nodes level by level."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.inputs = graph, graph.inputs
        order = np.argsort(graph.depths, kind="stable")
        self.variables: list[int] = graph.reached[order].tolist()
        self.depths = graph.depths[order, None].astype(float)
        self.position = np.full(len(graph.slots), -1)
        self.position[self.variables] = np.arange(len(order))
        lows, highs = zip(*map(graph.range, self.variables), strict=True)
        self.hull = outward(Box(lows, highs))
        self.free = start = int((graph.forms[:, 0] < 0).sum())
        self.levels: list[Level] = []
        for _, group in groupby(graph.depths[order[start:]].tolist()):
            span = slice(start, start := start + len(list(group)))
            self.levels.append(self._level(span))

    def _level(self, span: slice) -> Level:
        sides = list(map(self.graph.sides, watched(self.variables[span])))
        first = Affine([NOTHING if a is b else a for a, b in sides], self.position)
        gap = second = Affine([b for _, b in sides], self.position)
        if not first.is_zero:
            gap = Affine([b if a is b else b - a for a, b in sides], self.position)
        return Level(span, first, second, gap, np.array([[a is b] for a, b in sides]))

    def forward(self, points: Floats) -> tuple[Floats, Any]:
        variables = np.zeros((len(self.variables), points.shape[1]))
        active = np.zeros(variables.shape, dtype=bool)
        variables[: len(points)] = points
        for level in self.levels:
            gap = level.gap.values(variables)
            active[level.span] = (gap > 0) | level.is_sum
            variables[level.span] = level.rectified(gap)
            if not level.first.is_zero:
                variables[level.span] += level.first.values(variables)
        return variables, active

    def gradient(self, span: slice, weights: Floats, winners: Any) -> Floats:
        gradient = np.zeros(winners.shape)
        gradient[span] = weights
        for level in reversed(self.levels):
            own = gradient[level.span]
            for side, factors in ((level.first, own), (level.gap, own * winners[level.span])):
                gradient[side.span] += side.matrix.T @ factors
        return gradient[: self.inputs]

    def maxima_under(self, forms: Iterable[Form]) -> Indices:
        """The positions of the nodes that the forms reach and that are no sums, oldest first."""
        seen, found = {v for form in forms for v in form.variables}, []
        for variable in reversed(self.graph.reached.tolist()):
            if variable in seen and (node := self.graph.node(variable)):
                seen.update(node[0].variables, node[1].variables)
                found += [variable] * (node[0] is not node[1])
        return self.position[found[::-1]]
