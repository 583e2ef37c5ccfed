"""Both ends of every range in rationals, for a box on which rounding has swamped the floats."""

from typing import TYPE_CHECKING

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form, Interval
from relucert.model.rationals import ZERO, from_double
from relucert.presolve.enclosure_constants import FIRST, OPEN, SECOND

if TYPE_CHECKING:
    from relucert.presolve.ranges import Ranges

Terms = list[tuple[int, mpq]]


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
        self._ranges.work.spend(len(form.weights))
        point, low, high = form.constant, ZERO, ZERO
        terms = self._ranges.live_terms(form)
        if form.is_long:
            point, terms = self._without_constants(point, list(terms))
        for variable, weight in terms:
            least, most = self._known.get(variable) or self._find(variable)
            if least is most:
                point = point + weight * least if least else point
            elif weight > ZERO:
                low, high = low + weight * least, high + weight * most
            else:
                low, high = low + weight * most, high + weight * least
        return (point, point) if low is high else (point + low, point + high)

    def _without_constants(self, total: mpq, terms: Terms) -> tuple[mpq, Terms]:
        """Most steps of a staircase are passed: their winners read one variable, which is 0."""
        graph, floats = self._ranges.graph, self._ranges.floats
        slots = graph.slots.take(np.array([variable for variable, _ in terms], dtype=int))
        states = floats.states[slots]
        winners = np.where(states < OPEN, graph.forms[slots, states % 2], 0)
        starts = graph.starts[winners]
        places = np.flatnonzero(graph.starts[winners + 1] - starts == 1)
        read = graph.slots[graph.variables[starts[places]]]
        places = places[(floats.low[read] == 0) & (floats.high[read] == 0)]
        codes = graph.constants[winners[places]].tolist()
        for place, code in zip(places.tolist(), codes, strict=True):
            total += terms[place][1] * graph.numbers[code]
        return total, [terms[k] for k in np.delete(np.arange(len(terms)), places).tolist()]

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
