"""Linear-relaxation bounds by back-substitution (CROWN), rounded outward, for a batch of boxes.

This is the section "Relaxation" of docs/certificate.md. It narrows the same gaps as a checker does:
a tighter gap may switch a slope, so doing less would not be safe either.
"""

from typing import Any, NamedTuple

import numpy as np

from relucert.model.deadline import check_time
from relucert.model.values import Floats, Indices
from relucert.prover.graph_matrices import ERROR_PER_TERM, TINY, GraphMatrices, Level

# No simple ratio, so that no gap sits on the edge, where a checker might fall the other way.
SLOPE_SWITCH = "1.493"
# Columns are substituted in pieces that stay in the processor's cache.
_ENTRIES_AT_ONCE = 2**17
_FEWEST_COLUMNS = 64
_PLAINLY = 2.0**-20


class _Lines(NamedTuple):
    """A level's nodes whose gap counts on some box. The arrays are those nodes × boxes."""

    nodes: Indices
    transposed: Any
    constants: Floats
    #: Stacked: the slope below the ReLU, what the slope above adds to it, and that line's height.
    table: Floats
    sizes: Floats
    first_sizes: Floats


class Relaxed:
    """Bounds of every variable on each box. Arrays are variables × boxes."""

    def __init__(self, matrices: GraphMatrices, lower: Floats, upper: Floats) -> None:
        self.matrices = matrices
        self.lower, self.upper = (np.repeat(b[:, None], lower.shape[1], 1) for b in matrices.hull)
        self.lower[: matrices.inputs], self.upper[: matrices.inputs] = lower, upper
        self.gap_low, self.gap_high = np.zeros((2, *self.lower.shape))
        #: The line below each ReLU unless another is told, and the line above it.
        self.slope_below, self.slope_above, self.intercept = np.zeros((3, *self.lower.shape))
        #: Where intervals alone leave the side in doubt.
        self.was_open = np.zeros(self.lower.shape, dtype=bool)
        self._lines: list[_Lines] = []
        self._underflow = TINY * (np.maximum(-self.lower, self.upper)[: matrices.free].sum(0) + 1)
        #: Nodes, boxes, and how much each input moves a bound of that gap.
        self._spreads: list[tuple[Indices, Indices, Floats]] = []
        for level in matrices.levels:
            self._bound_level(level)

    @property
    def is_open(self) -> Any:
        """So plainly that a checker, whatever its rounding, uses a slope that is told."""
        return _is_plainly_open(self.gap_low, self.gap_high)

    def _bound_level(self, level: Level) -> None:
        span = level.span
        low, high, size = level.gap.enclose(self.lower, self.upper)
        self.was_open[span] = _is_plainly_open(low, high) & ~level.is_sum
        self._narrow(level, high, -1, size, (high > 0) & ~level.is_sum)
        self._narrow(level, low, 1, size, (high > 0) & ~level.is_sum)
        least, most, first_size = level.rectified(low), level.rectified(high), np.zeros((0, 1))
        if not level.first.is_zero:
            first_low, first_high, first_size = level.first.enclose(self.lower, self.upper)
            second_low, second_high, _ = level.second.enclose(self.lower, self.upper)
            least = np.fmax(second_low, np.nextafter(first_low + least, -np.inf))
            most = np.nextafter(first_high + most, np.inf)
            most = np.fmin(most, np.maximum(first_high, second_high))
            self._underflow += TINY * first_size.sum(axis=0)
        self.lower[span] = np.fmax(self.lower[span], least)
        self.upper[span] = np.fmin(self.upper[span], most)
        self.gap_low[span], self.gap_high[span] = np.where(level.is_sum, 0, (low, high))
        is_live = (high > 0) | level.is_sum
        is_open = is_live & (low < 0) & ~level.is_sum
        self.slope_above[span] = above = np.where(is_open, high / (high - low), is_live)
        self.slope_below[span] = np.where(is_open, high > -float(SLOPE_SWITCH) * low, is_live)
        # Whatever the slope's rounding, this line is above relu at both ends of the gap.
        self.intercept[span] = np.where(is_open, np.maximum(-above * low, (1 - above) * high), 0)
        size = size + np.where(is_open, high - low, 0)
        self._underflow += TINY * (size + np.maximum(-self.lower[span], self.upper[span])).sum(0)
        rows = np.flatnonzero(is_live.any(axis=1))
        nodes, gap = span.start + rows, level.gap
        table = np.stack([self.slope_below[nodes], above[rows], self.intercept[nodes]])
        table[1] -= table[0]
        sizes = size[rows].max(axis=1), first_size.max(axis=1)
        self._lines.append(_Lines(nodes, gap.matrix[rows].T, gap.constants[rows], table, *sizes))

    def _narrow(self, level: Level, ends: Floats, sign: int, size: Floats, wanted: Any) -> None:
        """Cut the gaps' lower ends by back-substitution, or their upper ends if `sign` is −1."""
        gap, start, inputs = level.gap, level.span.start, self.matrices.inputs
        all_boxes, all_rows = np.nonzero(wanted.T)
        step = max(_FEWEST_COLUMNS, _ENTRIES_AT_ONCE // start)
        for at in range(0, len(all_rows), step):
            rows, boxes = all_rows[at : at + step], all_boxes[at : at + step]
            weights = np.zeros((start, len(rows)))
            np.multiply(gap.columns(rows), sign, out=weights[gap.span])
            floors = self.floors(weights, sign * gap.constants[rows], size[rows, boxes], boxes)
            ends[rows, boxes] = sign * np.fmax(sign * ends[rows, boxes], floors)
            self._spreads.append((start + rows, boxes, np.abs(weights[:inputs])))

    def floors(
        self,
        weights: Floats,
        constants: Floats,
        size: Floats,
        boxes: Indices,
        told: Floats | None = None,
    ) -> Floats:
        """A lower bound of each column's form on its box. `size` is its terms' magnitude.

        `weights` is left with what each variable weighed when its turn came. Each is a sum of
        fewer than K products, so the whole error is within K roundings of the magnitudes of
        everything substituted.
        """
        done = list(zip(self.matrices.levels, self._lines, strict=False))
        for level, lines in reversed(done):
            check_time()
            if not level.first.is_zero:
                own = weights[level.span]
                size = size + lines.first_sizes @ np.abs(own)
                constants = constants + level.first.constants @ own
                weights[level.first.span] += level.first.matrix.T @ own
            own = weights[lines.nodes]
            below, rise, intercept = lines.table.take(boxes, axis=2)
            if told is not None:
                rise += below
                rise -= (below := told[lines.nodes])
            negative = np.minimum(own, 0)
            below *= own
            rise *= negative
            through = np.add(below, rise, out=below)
            constants = constants + np.einsum("vk,vk->k", negative, intercept)
            constants += lines.constants @ through
            size = size + lines.sizes @ np.abs(own, out=own)
            weights[level.gap.span] += lines.transposed @ through
        free = self.matrices.free
        ends = self.lower[:free, boxes], self.upper[:free, boxes]
        floors = np.minimum(weights[:free] * ends[0], weights[:free] * ends[1]).sum(axis=0)
        error = (len(self.lower) + 512) * 2 * ERROR_PER_TERM * (size + self._underflow[boxes])
        floors += constants - error
        return np.where(np.isfinite(floors), floors, -np.inf)

    def attained(self, weights: Floats, boxes: Indices, told: Floats) -> tuple[Floats, Floats]:
        """After `floors`: each variable and gap of the relaxed graph, where the bound is met."""
        free, is_below = self.matrices.free, weights >= 0
        slopes = np.where(is_below, told, self.slope_above[:, boxes])
        values, gaps = self.intercept[:, boxes] * ~is_below, np.zeros(weights.shape)
        values[:free] = np.where(
            is_below[:free], self.lower[:free, boxes], self.upper[:free, boxes]
        )
        for level in self.matrices.levels:
            gaps[level.span] = level.gap.values(values)
            values[level.span] += slopes[level.span] * gaps[level.span]
            if not level.first.is_zero:
                values[level.span] += level.first.values(values)
        return values, gaps

    def blame_inputs(self, costs: Floats) -> Floats:
        """Pass each node's cost on each box to the inputs that make its gap wide.

        An early node counts for more, since its lines also widen the gaps of all later ones.
        """
        inputs, costs = self.matrices.inputs, costs / np.maximum(self.matrices.depths, 1) ** 2
        widths, blame = self.upper[:inputs] - self.lower[:inputs], np.zeros((inputs, len(costs.T)))
        if self._spreads:
            nodes, boxes, spread = (np.hstack(part) for part in zip(*self._spreads, strict=True))
            spread *= widths[:, boxes]
            spread *= costs[nodes, boxes] / (spread.sum(axis=0) + TINY)
            for total, share in zip(blame, spread, strict=True):
                total += np.bincount(boxes, share, len(total))
        return blame


def _is_plainly_open(low: Floats, high: Floats) -> Any:
    return np.minimum(-low, high) > _PLAINLY * (high - low)
