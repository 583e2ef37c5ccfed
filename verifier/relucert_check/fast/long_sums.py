"""The exact ranges of sums with long weights, from the integers that a pass found for their terms.

A weight is cut into *limbs*, so that all products add up in 64 bits.
"""

from collections.abc import Iterable

import numpy as np

from relucert_check.exact import Q
from relucert_check.fast.integers import MAX_BITS, whole
from relucert_check.fast.kernels import LOOSE, compiled
from relucert_check.fast.program import Program
from relucert_check.fast.ranges import PassRanges
from relucert_check.parsing import Array

LIMB = 24
ROOM = 2.0 ** (62 - LIMB)  # For the magnitudes of the ends of one sum's terms.


@compiled
def _add_limbs(
    starts: Array, terms: Array, limbs: Array, exact: Array, ends: Array, states: Array
) -> tuple[Array, Array]:
    """By sum, end and limb, and which sums hold. A term is a row, and 1 for a negative weight."""
    totals = np.zeros((len(starts) - 1, 2, limbs.shape[1]), np.int64)
    holds = np.empty(len(totals), np.bool_)
    for f in range(len(totals)):
        size = 0.0
        for t in range(starts[f], starts[f + 1]):
            row, side = terms[t, 0], terms[t, 1]
            low, high = ends[row, side], ends[row, 1 - side]
            size += abs(low) + abs(high) if exact[row] and states[row] != LOOSE else np.inf
            if size < ROOM and (low or high):
                for k in range(limbs.shape[1]):
                    totals[f, 0, k] += limbs[t, k] * int(low)
                    totals[f, 1, k] += limbs[t, k] * int(high)
        holds[f] = size < ROOM
    return totals, holds


class LongSums:
    def __init__(self, program: Program, variables: Iterable[int]) -> None:
        """It takes those of the variables that are sums of stored rows."""
        self._sums: list[tuple[int, int, int]] = []  # With the constant and the denominator.
        starts, rows, weights = [0], list[int](), list[int]()
        for z in variables:
            node = program.graph.nodes[z]
            if not (node and node.is_sum and program.rows.keys() >= set(node.a.variables)):
                continue
            scaled = (w / program.scales.item(v) for v, w in node.a.terms())
            numbers, scale = whole([node.a.constant, *scaled])
            if all(type(n) is int and n.bit_length() <= MAX_BITS for n in numbers):
                self._sums.append((z, numbers[0], scale))
                rows += map(program.rows.__getitem__, node.a.variables)
                weights += numbers[1:].tolist()
                starts.append(len(rows))
        shifts = np.arange(0, max(map(int.bit_length, weights), default=1), LIMB).astype(object)
        column, self._powers = np.array(weights, object)[:, None], 1 << shifts
        limbs = (abs(column) >> shifts & 2**LIMB - 1).astype(np.int64)
        terms = np.column_stack([np.array(rows, np.int64), column < 0])
        self._arrays = np.array(starts), terms, np.where(column < 0, -limbs, limbs)

    def tell(self, ranges: PassRanges) -> None:
        """Of a pass of the same program. No hull range cuts a sum's range."""
        totals, holds = _add_limbs(*self._arrays, ranges.exact, ranges.ends, ranges.states)
        ends, factor = (totals.astype(object) @ self._powers).tolist(), ranges.factor
        for i in np.flatnonzero(holds).tolist():
            (z, constant, scale), (low, high) = self._sums[i], ends[i]
            least = Q(low + constant * factor, scale * factor)
            most = least if low == high else Q(high + constant * factor, scale * factor)
            ranges.known[z] = least, most
