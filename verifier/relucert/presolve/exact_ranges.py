"""Both ends of every range in rationals, for a box on which rounding has swamped the floats."""

from collections.abc import Iterable
from math import lcm
from operator import mul
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form, Interval
from relucert.model.rationals import ZERO, from_double
from relucert.model.values import Codes, Indices
from relucert.presolve.enclosure_constants import FIRST, OPEN, SECOND
from relucert.presolve.graph import Graph

if TYPE_CHECKING:
    from relucert.presolve.ranges import Ranges

_TERMS_IN_A_UNIT, _FORMS_KEPT = 20, 1024
Terms = Iterable[tuple[int, mpq]]


class _Sides(NamedTuple):
    """The slots of a form's terms, and the place of each one's first side. The second follows."""

    slots: Codes
    places: Indices
    #: For each side: its length, the slot of its only variable, and its constant times the weight.
    lengths: Indices
    read: Codes
    products: Any
    #: The products are integers over this. Those add far sooner than rationals.
    scale: int


# Weak, or a process that proves many networks would hold their graphs.
_KEPT = WeakKeyDictionary[Graph, dict[Form, _Sides]]()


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
        ranges, floats = self._ranges, self._ranges.floats
        slots, places, lengths, read, products, scale = _sides_in(ranges.graph, form)
        states = floats.states[slots]
        length, inner = lengths[winners := places + (states & 1)], read[winners]
        reads_zero = (length == 1) & (floats.low[inner] == 0) & (floats.high[inner] == 0)
        is_constant = (states < OPEN) & ((length == 0) | reads_zero)
        others = np.flatnonzero(~is_constant)
        rest = others[ranges.is_live(slots[others])].tolist() if len(others) else []
        ranges.work.spend(len(slots) / _TERMS_IN_A_UNIT + len(rest))
        total = form.constant + mpq(sum(products[winners[is_constant]].tolist()), scale)
        return total, [(form.variables[k], form.weights[k]) for k in rest]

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


def _sides_in(graph: Graph, form: Form) -> _Sides:
    if form not in (kept := _KEPT.setdefault(graph, {})):
        if len(kept) == _FORMS_KEPT:
            kept.clear()
        kept[form] = _read_sides(graph, form)
    return kept[form]


def _read_sides(graph: Graph, form: Form) -> _Sides:
    slots = graph.slots.take(form.variables)
    sides = graph.forms[slots, :2].ravel()
    starts = graph.starts[sides]
    lengths = np.where(sides >= 0, graph.starts[sides + 1] - starts, -1)
    read, products = np.zeros(len(sides), np.int32), np.zeros(len(sides), object)
    read[lengths == 1] = graph.slots[graph.variables[starts[lengths == 1]]]
    own = np.flatnonzero((lengths >= 0) & (lengths <= 1) & (graph.constants[sides] != 0))
    weights = map(form.weights.__getitem__, (own // 2).tolist())
    constants = map(graph.numbers.__getitem__, graph.constants[sides[own]].tolist())
    exact = list(map(mul, weights, constants))
    scale = lcm(*{int(product.denominator) for product in exact})
    products[own] = np.fromiter((int(product * scale) for product in exact), object)
    return _Sides(slots, 2 * np.arange(len(slots)), lengths, read, products, scale)
