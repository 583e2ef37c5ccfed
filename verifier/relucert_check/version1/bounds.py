"""Outward-rounded float bounds on many boxes at once: intervals, gaps and back-substitution."""

from collections.abc import Sequence

import numpy as np
from gmpy2 import mpq

from relucert_check.errors import require
from relucert_check.parsing import Array
from relucert_check.version1.blocks import OVERFLOW, TINY, Block, Forms, Program, to_ends
from relucert_check.version1.forms import Box, Form

CELLS = 2**22  # the size of one table of coefficients


class Intervals:
    """The bounds of `interval`."""

    def __init__(self, program: Program, boxes: Sequence[Box]) -> None:
        self.program = program
        self.ends = np.zeros((program.size, 2, len(boxes)))
        inputs = len(boxes[0].lower)
        self.ends[0] = [[1], [-1]]
        self.ends[1 : 1 + inputs] = np.stack([to_ends(*box) for box in boxes], axis=2)
        self.ends[1 + inputs : program.free] = program.errors.reshape(-1, 2, 1)
        require(np.isfinite(self.ends[: program.free]).all(), OVERFLOW)
        for block in program.blocks:
            self._bound(block)

    def _bound(self, block: Block) -> tuple[Array, Array]:
        (a, magnitude), (b, _) = block.a.bound(self.ends), block.b.bound(self.ends)
        ends = self.ends[block.rows]
        np.maximum(a[:, 0], b[:, 0], out=ends[:, 0])
        np.minimum(a[:, 1], b[:, 1], out=ends[:, 1])
        np.maximum(ends, block.hull, out=ends)
        return a, magnitude

    def least(self, form: Form, box: int) -> mpq:
        """lo(form), summed exactly."""
        ends, row_of = self.ends[:, :, box], self.program.row_of
        terms = (abs(w) * mpq(ends.item(row_of[v], int(w < 0))) for v, w in form.terms())
        return sum(terms, form.constant)


class Relaxation(Intervals):
    """The bounds of `relax` and of hints. For each node, z = A + relu(G), and on each box

    floor·G ≤ relu(G) ≤ slope·G + offset.
    """

    def __init__(self, program: Program, boxes: Sequence[Box]) -> None:
        self.gaps = np.zeros((program.size, 2, len(boxes)))
        # `_weight` bounds the magnitudes of the terms that stand in for one node.
        self._floor, self._slope, self._offset, self._weight = np.zeros((4, *self.gaps[:, 0].shape))
        self._largest = np.ones(len(boxes))
        super().__init__(program, boxes)

    def _bound(self, block: Block) -> tuple[Array, Array]:
        a, a_magnitude = super()._bound(block)
        gap, gap_magnitude = block.gap.bound(self.ends)
        if block.earlier:
            self._tighten(block, gap)
        rows, low, high = block.rows, gap[:, 0], -gap[:, 1]
        self.gaps[rows] = gap
        cut = a + np.stack([np.maximum(low, 0), -np.maximum(high, 0)], axis=1)
        self.ends[rows] = np.maximum(self.ends[rows], cut - np.abs(cut) * 2.0**-51)

        unstable = (low < 0) & (high > 0)
        slope = np.where(unstable, high / (high - low), high > 0)
        # The line must lie above the ReLU at both ends, whatever the slope was rounded to.
        offset = np.maximum(-slope * low, (1 - slope) * high) * (1 + 2.0**-50) + TINY
        self._floor[rows] = np.where(unstable, high > -0.987 * low, high > 0)
        self._slope[rows], self._offset[rows] = slope, np.where(unstable, offset, 0)
        # Each term's largest magnitude is reached at one of the form's two ends.
        weight = (a_magnitude + gap_magnitude * (high > 0)[:, None]).sum(axis=1)
        self._weight[rows] = weight + self._offset[rows] + TINY
        self._largest = np.maximum(self._largest, self._weight[rows].max(axis=0))
        require(np.isfinite(self.ends[rows]).all() and np.isfinite(self._largest).all(), OVERFLOW)
        return a, a_magnitude

    def _tighten(self, block: Block, gap: Array) -> None:
        below, above = -gap[:, 0], -gap[:, 1]
        nodes, boxes = np.nonzero(np.minimum(below, above) > 2.0**-30 * (below + above))
        step = max(1, min(512, CELLS // self.program.size))
        for start in range(0, len(nodes), step):
            node, box = nodes[start : start + step], boxes[start : start + step]
            columns, matrix = block.gap.dense
            forms = np.vstack([matrix[node], -matrix[node]]).T
            found = self._substitute(block.earlier, columns, forms, np.tile(box, 2))
            gap[node, :, box] = np.maximum(gap[node, :, box], found.reshape(2, -1).T)

    def least_substituted(self, forms: Sequence[Form], boxes: Sequence[int]) -> list[float]:
        """A lower bound of each form on its box."""
        found, step = [], max(1, min(1024, CELLS // self.program.size))
        for start in range(0, len(forms), step):
            columns, matrix = Forms(forms[start : start + step], self.program.row_of).dense
            box = np.array(boxes[start : start + step])
            found += self._substitute(len(self.program.blocks), columns, matrix.T, box).tolist()
        return found

    def _substitute(self, count: int, columns: Array, forms: Array, box: Array) -> Array:
        """Back-substitution through the first `count` blocks, one form and one box to a column."""

        def total(coefficients: Array, table: Array) -> Array:
            return np.asarray(np.einsum("vf,vf->f", coefficients, table.take(box, axis=1)))

        blocks, free = self.program.blocks[:count], self.ends[: self.program.free]
        table = np.zeros((blocks[-1].rows.stop if blocks else len(free), len(box)))
        table[columns] = forms
        value = np.zeros(len(box))
        magnitude = total(np.abs(forms), np.abs(self.ends[columns]).max(axis=1))
        for block in reversed(blocks):
            rows, c = block.rows, table[block.rows]
            if not c.any():
                continue
            negative = np.minimum(c, 0)
            value += total(negative, self._offset[rows])
            magnitude += total(np.abs(c), self._weight[rows])
            on_gap = (c - negative) * self._floor[rows].take(box, axis=1)
            on_gap += negative * self._slope[rows].take(box, axis=1)
            for side, coefficients in ((block.a, c), (block.gap, on_gap)):
                if not side.is_zero:
                    table[side.dense[0]] += side.dense[1].T @ coefficients
        c = table[: len(free)]
        value += total(np.maximum(c, 0), free[:, 0]) + total(np.maximum(-c, 0), free[:, 1])
        # With K variables, a term passes through fewer than 4K + 16 roundings of 2⁻⁵³ each. A
        # coefficient that underflows is off by far less than TINY, times what it multiplies.
        largest = self._largest + np.abs(free).max(axis=(0, 1))
        value -= magnitude * ((len(table) + 4) * 2.0**-51) + TINY * largest[box]
        require(np.isfinite(value).all(), OVERFLOW)
        return value
