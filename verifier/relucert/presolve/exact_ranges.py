"""Both ends of every range in rationals, for a box on which rounding has swamped the floats."""

from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form, Interval
from relucert.model.rationals import ZERO, from_double
from relucert.model.values import Codes, Indices
from relucert.presolve.enclosure_constants import FIRST, OPEN, SECOND

if TYPE_CHECKING:
    from relucert.presolve.ranges import Ranges

_TERMS_IN_A_UNIT = 20
Terms = Iterable[tuple[int, mpq]]


class ExactRanges:
    """Each range is found when it is first asked for. A point has one object as both ends.

    The recursion is as deep as the network, so it must not pass through C, as `f(*node)` would.
    """

    def __init__(self, ranges: "Ranges") -> None:
        self._known = dict(enumerate(zip(ranges.box.lower, ranges.box.upper, strict=True)))
        self._ranges = ranges

    def interval(self, form: Form) -> Interval:
        if not form.weights:
            return form.constant, form.constant
        if form.is_long:
            point, terms = self._without_constants(form)
        else:
            self._ranges.work.spend(len(form.weights))
            point, terms = form.constant, form.terms()
        low = high = ZERO
        for variable, weight in terms:
            least, most = self._known.get(variable) or self._find(variable)
            if least is most:
                point = point + weight * least if least else point
            elif weight > ZERO:
                low, high = low + weight * least, high + weight * most
            else:
                low, high = low + weight * most, high + weight * least
        return (point, point) if low is high else (point + low, point + high)

    def _without_constants(self, form: Form) -> tuple[mpq, Terms]:
        """Most steps of a staircase are passed: their winners are constants, or read only a 0."""
        graph, weights = self._ranges.graph, form.weights
        winners = self._winners(slots := graph.slots.take(form.variables))
        starts = graph.starts[winners]
        lengths = np.where(winners >= 0, graph.starts[winners + 1] - starts, -1)
        read = graph.slots[graph.variables[starts[lengths == 1]]]
        lengths[lengths == 1] = self._winners(read) != 0
        # Equal products are counted, not added.
        constants = np.where(lengths == 0, graph.constants[winners], 0)
        keys = (_first_equals(form) << 32 | constants)[constants != 0]
        keys, counts = (part.tolist() for part in np.unique(keys, return_counts=True))
        total, rest = form.constant, np.flatnonzero(lengths)
        rest = rest[self._ranges.is_live(slots[rest])].tolist()
        self._ranges.work.spend(len(weights) / _TERMS_IN_A_UNIT + len(keys) + len(rest))
        for key, count in zip(keys, counts, strict=True):
            total += weights[key >> 32] * graph.numbers[key & 0xFFFFFFFF] * count
        return total, [(form.variables[k], weights[k]) for k in rest]

    def _winners(self, slots: Codes) -> Codes:
        """The forms that floats show to win, or −1. Form 0 is zero."""
        states = self._ranges.floats.states[slots]
        return np.where(states < OPEN, self._ranges.graph.forms[slots, states & 1], -1)

    def compared(
        self, first: Form, second: Form, gap: Form | None
    ) -> tuple[int, Interval, Interval]:
        """A node's state, and the ranges of its sides."""
        a, b = self.interval(first), self.interval(second)
        if a[0] >= b[1] or b[0] >= a[1]:
            return FIRST if a[0] >= b[1] else SECOND, a, b
        low, high = (-1, 1) if gap is None else self.interval(gap)
        return FIRST if high <= 0 else SECOND if low >= 0 else OPEN, a, b

    def _find(self, variable: int) -> Interval:
        ranges = self._ranges
        near, far = ranges.float_range(variable)
        if near == far:
            low = high = from_double(near) if near else ZERO
        elif (winner := ranges.winner(variable, exactly=False)) is not None:
            low, high = self.interval(winner)
        elif (node := ranges.graph.node(variable)) is None:
            low, high = ranges.graph.range(variable)
        else:
            state, first, second = self.compared(node[0], node[1], node[2])
            low = max(first[0], second[0])
            high = max(first[1], second[1]) if state == OPEN else (first, second)[state][1]
        if low is not high:
            least, most = ranges.graph.range(variable)
            low, high = max(low, least), min(high, most)
        self._known[variable] = found = (low, low) if low == high else (low, high)
        return found


@lru_cache(256)
def _first_equals(form: Form) -> Indices:
    """For each term, the first whose weight is the same object."""
    identities = np.fromiter(map(id, form.weights), np.uint64)
    _, firsts, places = np.unique(identities, return_index=True, return_inverse=True)
    return firsts[places]
