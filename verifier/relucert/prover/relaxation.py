"""Linear-relaxation bounds by back-substitution (CROWN), rounded outward, for a batch of boxes.

This is the section "Relaxation" of docs/certificate.md.
"""

from dataclasses import dataclass

import numpy as np

from relucert.model.deadline import Deadline
from relucert.model.values import Floats, Indices
from relucert.presolve.float_rows import ERROR_PER_TERM, TINY
from relucert.prover.levels import Affine, Level, Levels

_WORTH_TIGHTENING = 2.0**-30
# Not 1, so that a symmetric gap does not sit on the edge, where a checker might fall the other way.
SLOPE_SWITCH = "0.987"
_ENTRIES_AT_ONCE = 2**23


@dataclass(frozen=True, eq=False)
class Minorants:
    """Column k: its form is at least weights[:, k]·free + constants[k], all over its box."""

    weights: Floats
    constants: Floats


class Relaxed:
    """Bounds of every variable on each box. Arrays are variables × boxes."""

    def __init__(self, levels: Levels, lower: Floats, upper: Floats, deadline: Deadline) -> None:
        self._levels = levels
        self._deadline = deadline
        self.lower, self.upper = (
            np.repeat(b[:, None], lower.shape[1], axis=1) for b in levels.hull
        )
        self.lower[: levels.inputs], self.upper[: levels.inputs] = lower, upper
        self.gap_low, self.gap_high = np.zeros_like(self.lower), np.zeros_like(self.lower)
        self.tightened = np.zeros(self.lower.shape, dtype=bool)
        self._slope_below, self._slope_above = np.zeros((2, *self.lower.shape))
        self._intercept, self._size = np.zeros((2, *self.lower.shape))
        #: For each tightened node and box, each input's share in the width of its gap.
        self._shares: list[tuple[Indices, Indices, Floats]] = []
        for count, level in enumerate(levels.levels):
            self._bound_level(level, count)

    def _bound_level(self, level: Level, count: int) -> None:
        span = level.span
        first_low, first_high, first_size = level.first.enclose(self.lower, self.upper)
        low, high, gap_size = level.gap.enclose(self.lower, self.upper)
        second_low, second_high = low, high
        if level.second is not level.gap:
            second_low, second_high, _ = level.second.enclose(self.lower, self.upper)
        least, most = np.maximum(first_low, second_low), np.maximum(first_high, second_high)
        self.tightened[span] = np.minimum(-low, high) > _WORTH_TIGHTENING * (high - low)
        rows, boxes = np.nonzero(self.tightened[span])
        step = max(1, _ENTRIES_AT_ONCE // (2 * span.start))
        for start in range(0, len(rows), step):
            at = rows[start : start + step], boxes[start : start + step]
            lows, highs = self._tighter_gaps(level, count, *at, gap_size[at])
            low[at], high[at] = np.fmax(low[at], lows), np.fmin(high[at], highs)
        self.gap_low[span], self.gap_high[span] = low, high
        least = np.fmax(least, np.nextafter(first_low + np.maximum(low, 0), -np.inf))
        most = np.fmin(most, np.nextafter(first_high + np.maximum(high, 0), np.inf))
        self.lower[span] = np.fmax(self.lower[span], least)
        self.upper[span] = np.fmin(self.upper[span], most)
        is_open = (low < 0) & (high > 0)
        is_second = (low >= 0) & (high > 0)
        slope = np.where(is_open, high / (high - low), is_second)
        self._slope_above[span] = slope
        self._slope_below[span] = np.where(is_open, high > -float(SLOPE_SWITCH) * low, is_second)
        # Whatever the slope's rounding, this line is above relu at both ends of the gap.
        self._intercept[span] = np.where(is_open, np.maximum(-slope * low, (1 - slope) * high), 0)
        self._size[span] = first_size + gap_size + np.where(is_open, high - low, 0)

    def _tighter_gaps(
        self, level: Level, count: int, rows: Indices, boxes: Indices, size: Floats
    ) -> tuple[Floats, Floats]:
        weights = np.zeros((level.span.start, 2 * len(rows)))
        weights[level.gap.span, : len(rows)] = level.gap.columns(rows)
        np.negative(weights[level.gap.span, : len(rows)], out=weights[level.gap.span, len(rows) :])
        constants, both = level.gap.constants[rows, 0], np.tile(boxes, 2)
        minorants = self._substitute(
            weights, np.concatenate([constants, -constants]), np.tile(size, 2), both, count
        )
        inputs = self._levels.inputs
        spread = np.abs(minorants.weights[:inputs]).reshape(inputs, 2, -1).sum(axis=1)
        spread *= (self.upper[:inputs] - self.lower[:inputs])[:, boxes]
        self._shares.append((level.span.start + rows, boxes, spread / (spread.sum(axis=0) + TINY)))
        lows, negated_highs = np.split(self.floors(minorants, both), 2)
        return lows, -negated_highs

    def minorants(self, forms: Affine, rows: Indices, boxes: Indices) -> tuple[Minorants, Floats]:
        """For each pair of a form and a box, also what each node's relaxation may have cost."""
        weights = np.zeros((len(self.lower), len(rows)))
        weights[forms.span] = forms.columns(rows)
        size = forms.enclose(self.lower, self.upper)[2][rows, boxes]
        count = len(self._levels.levels)
        minorants = self._substitute(weights, forms.constants[rows, 0], size, boxes, count)
        return minorants, np.abs(weights) * self._intercept[:, boxes]

    def blame_inputs(self, costs: Floats) -> Floats:
        """Pass each node's cost on each box to the inputs that make its gap wide."""
        blame = np.zeros((self._levels.inputs, costs.shape[1]))
        for nodes, boxes, shares in self._shares:
            for total, share in zip(blame, shares * costs[nodes, boxes], strict=True):
                total += np.bincount(boxes, share, len(total))
        return blame

    def floors(self, minorants: Minorants, boxes: Indices) -> Floats:
        """Each minorant's least value on its box. The constants already hold this sum's error."""
        free = len(minorants.weights)
        lower, upper = self.lower[:free, boxes], self.upper[:free, boxes]
        terms = np.minimum(minorants.weights * lower, minorants.weights * upper)
        floors = terms.sum(axis=0) + minorants.constants
        return np.where(np.isfinite(floors), floors, -np.inf)

    def _substitute(
        self, weights: Floats, constants: Floats, size: Floats, boxes: Indices, count: int
    ) -> Minorants:
        """Replace the nodes of the first `count` levels, newest first.

        Each weight is a sum of fewer than K products, so the whole error is within K roundings of
        the magnitudes of everything substituted. `size` adds those up.
        """
        for level in reversed(self._levels.levels[:count]):
            self._deadline.check()
            span = level.span
            own = weights[span]
            negative = np.minimum(own, 0)
            size = size + _column_dots(np.abs(own), self._size[span], boxes)
            constants = constants + _column_dots(negative, self._intercept[span], boxes)
            through = negative * _per_column(self._slope_above[span], boxes)
            through += (own - negative) * _per_column(self._slope_below[span], boxes)
            for side, factors in ((level.first, own), (level.gap, through)):
                constants = constants + side.constants[:, 0] @ factors
                if not side.is_constant:
                    weights[side.span] += side.transposed @ factors
        magnitudes = np.maximum(-self.lower, self.upper)
        underflow = TINY * (magnitudes.sum(axis=0) + self._size.sum(axis=0) + 1)
        error = (len(self.lower) + 512) * 2 * ERROR_PER_TERM * (size + underflow[boxes])
        return Minorants(weights[: len(self._levels.free)], constants - error)


def _per_column(per_box: Floats, boxes: Indices) -> Floats:
    return per_box if per_box.shape[1] == 1 else per_box.take(boxes, axis=1)


def _column_dots(columns: Floats, per_box: Floats, boxes: Indices) -> Floats:
    return np.einsum("vk,vk->k", columns, _per_column(per_box, boxes))  # type: ignore[no-any-return]
