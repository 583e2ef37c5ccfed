"""The filter: outward-rounded float intervals of every node, for a batch of boxes at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.compiled import compiled
from relucert.model.form import Form
from relucert.model.query import Box, Query
from relucert.model.values import Floats, Indices
from relucert.presolve.float_rows import (
    ERROR_PER_TERM,
    TINY,
    FloatRows,
    hull_bounds,
    needed_variables,
    outward,
)
from relucert.presolve.graph import Graph


@dataclass(frozen=True, eq=False)
class Filtered:
    """Intervals of the outputs on one box, and for each node the side that always wins, or −1."""

    lower: Floats
    upper: Floats
    nodes: Indices
    sides: NDArray[np.int8]

    def margin_floor(self, ball: Query) -> mpq | None:
        """A lower bound on every piece of the ball's margin. None after an overflow."""
        if not np.isfinite([self.lower, self.upper]).all():
            return None
        lower, upper = (list(map(mpq, ends.tolist())) for ends in (self.lower, self.upper))
        pieces = (Form.from_terms(piece.constant, piece.outputs) for (piece,) in ball.cases)
        return min(piece.interval(lower, upper)[0] for piece in pieces)

    @property
    def winners(self) -> dict[int, int]:
        decided = self.sides >= 0
        return dict(zip(self.nodes[decided].tolist(), self.sides[decided].tolist(), strict=True))


class Filter:
    def __init__(self, graph: Graph) -> None:
        free, nodes = needed_variables(graph)
        position = {variable: k for k, variable in enumerate(free + nodes)}
        sides = [side for node in nodes for side in graph.node_sides(node)]
        self._nodes = np.array(nodes, dtype=np.int64)
        self._rows = FloatRows.of([*sides, *graph.outputs], position)
        self._hull = hull_bounds(graph, position)
        self._inputs, self._outputs = graph.inputs, len(graph.outputs)

    def run(self, boxes: Sequence[Box]) -> list[Filtered]:
        lower, upper = (np.repeat(ends[:, None], len(boxes), axis=1) for ends in self._hull)
        for lane, box in enumerate(boxes):
            lower[: self._inputs, lane], upper[: self._inputs, lane] = outward(box)
        sides = np.empty((len(self._nodes), len(boxes)), dtype=np.int8)
        outputs = np.empty((2, self._outputs, len(boxes)))
        _propagate(*self._rows, lower, upper, sides, outputs)
        return [
            Filtered(outputs[0, :, lane], outputs[1, :, lane], self._nodes, sides[:, lane])
            for lane in range(len(boxes))
        ]


@compiled
def _propagate(
    indptr: Indices,
    indices: Indices,
    weights: Floats,
    constants: Floats,
    constant_sizes: Floats,
    lower: Floats,
    upper: Floats,
    sides: NDArray[np.int8],
    outputs: Floats,
) -> None:
    """Rows are the two sides of each node, then the outputs. The innermost loops run over boxes."""
    nodes, lanes = sides.shape
    first_node = len(lower) - nodes
    lows, highs, size = np.empty((2, lanes)), np.empty((2, lanes)), np.empty(lanes)
    for row in range(len(constants)):
        low, high = lows[row % 2], highs[row % 2]
        for lane in range(lanes):
            low[lane] = high[lane] = constants[row]
            size[lane] = constant_sizes[row]
        for term in range(indptr[row], indptr[row + 1]):
            weight, source = weights[term], indices[term]
            least, most = lower[source], upper[source]
            if weight < 0:
                least, most = most, least
            for lane in range(lanes):
                low[lane] += weight * least[lane]
                high[lane] += weight * most[lane]
                magnitude = max(abs(least[lane]), abs(most[lane]))
                # An exact zero adds no error, so it stays an exact zero.
                size[lane] += (abs(weight) + TINY) * magnitude + (TINY if magnitude else 0.0)
        share = (indptr[row + 1] - indptr[row] + 4) * ERROR_PER_TERM
        for lane in range(lanes):
            # After an overflow the size is infinite or NaN, and nothing is known.
            known = size[lane] < 1e300
            low[lane] = low[lane] - share * size[lane] if known else -np.inf
            high[lane] = high[lane] + share * size[lane] if known else np.inf
        if row >= 2 * nodes:
            for lane in range(lanes):
                outputs[0, row - 2 * nodes, lane] = low[lane]
                outputs[1, row - 2 * nodes, lane] = high[lane]
        elif row % 2:
            node = first_node + row // 2
            for lane in range(lanes):
                lower[node, lane] = max(lower[node, lane], max(lows[0, lane], low[lane]))
                upper[node, lane] = min(upper[node, lane], max(highs[0, lane], high[lane]))
                # A tie goes to the first side, as it does in an exact slice.
                second_wins = 1 if low[lane] > highs[0, lane] else -1
                sides[row // 2, lane] = 0 if lows[0, lane] >= high[lane] else second_wins
