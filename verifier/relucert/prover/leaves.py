"""A tree of maxima as one list of leaves, bounded all at once in outward-rounded floats."""

from collections.abc import Sequence

import numpy as np
from gmpy2 import mpq

from relucert.model.float_network import doubles
from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO
from relucert.model.values import Codes, Floats
from relucert.presolve.enclosure_constants import ERROR
from relucert.presolve.enclosures import trusted
from relucert.presolve.graph import Graph
from relucert.presolve.ranges import Ranges

#: A form's slots and weights. The last is the constant, whose slot is a filler.
_Row = tuple[Codes, Floats]


class Leaves:
    """In the order of docs/certificate.md."""

    def __init__(self, graph: Graph, node: int) -> None:
        self._graph = graph
        first, second = graph.sides(node)
        pending = [first] if first is second else [second, first]
        self.forms: list[Form] = []
        entered = {node}
        while pending:
            side = pending.pop()
            is_link = len(side.weights) == 1 and side.weights[0] > ZERO
            inner = is_link and side.variables[0] not in entered and graph.node(side.variables[0])
            if inner and inner[0] is not inner[1]:
                entered.add(side.variables[0])
                pending += [each.scaled(side.weights[0], side.constant) for each in inner[1::-1]]
            else:
                self.forms.append(side)
        self._plain = _Rows([self._row(form) for form in self.forms])
        self._opened: dict[int, _Row] = {}

    def middles(self, ranges: Ranges) -> Floats:
        """For a leaf that is affine on the box, its value at the centre."""
        lows, negated_highs = (self._plain.floors(ranges, sign) for sign in (1.0, -1.0))
        with np.errstate(all="ignore"):
            return np.nan_to_num(lows - negated_highs, nan=0.0)

    def floors(self, ranges: Ranges, rest: Form, factor: mpq) -> Floats:
        """For each leaf L, a lower bound on rest + factor·L. Where needed, terms cancel first."""
        weight = self._row(Form(factor))[1][0]
        floors = self._plain.floors(ranges, weight, self._row(rest))
        if weak := np.flatnonzero(floors <= 0).tolist():
            for leaf in weak:
                if leaf not in self._opened:
                    self._opened[leaf] = self._row(ranges.settled(self.forms[leaf], sums_only=True))
            opened = _Rows([self._opened[leaf] for leaf in weak])
            base = self._row(ranges.settled(rest, sums_only=True))
            floors[weak] = np.maximum(floors[weak], opened.floors(ranges, weight, base))
        return floors

    def _row(self, form: Form) -> _Row:
        numbers = doubles((*form.weights, form.constant))
        is_zero = (np.arange(len(numbers)) == len(form.weights)) & (not form.constant)
        return self._graph.slots[[*form.variables, 0]], trusted(numbers, is_zero)


class _Rows:
    def __init__(self, rows: Sequence[_Row]) -> None:
        self._slots, self._weights = map(np.concatenate, zip(*rows, strict=True))
        lengths = np.array([len(slots) for slots, _ in rows])
        self._ends, self._longest = np.cumsum(lengths), int(lengths.max())
        self._starts = self._ends - lengths

    @np.errstate(all="ignore")
    def floors(self, ranges: Ranges, factor: float, base: _Row | None = None) -> Floats:
        """The floor of base + factor·row is the base's, plus what each term of the row changes."""
        ranges.work.spend(100 + len(self._slots) / 20)
        slots, weights = base or (np.zeros(1, dtype=np.int32), np.zeros(1))
        low, high = ranges.floats.low[slots], ranges.floats.high[slots]
        low[-1] = high[-1] = 1.0
        own = _least(weights, low, high)
        by_slot = np.zeros(len(ranges.floats.low))
        by_slot[slots[:-1]] = weights[:-1]
        old, added = by_slot[self._slots], factor * self._weights
        low, high = ranges.floats.low[self._slots], ranges.floats.high[self._slots]
        last = self._ends - 1
        old[last], low[last], high[last] = 0.0, 1.0, 1.0
        changes = _least(old + added, low, high) - _least(old, low, high)
        sizes = (abs(old) + abs(added)) * np.maximum(-low, high)
        size = np.add.reduceat(sizes, self._starts) + abs(own).sum()
        error = 2 * (self._longest + len(slots) + 8) * ERROR * size + 1e-250
        floors = own.sum() + np.add.reduceat(changes, self._starts) - error
        return np.where(np.isfinite(floors), floors, -np.inf)


def _least(weights: Floats, low: Floats, high: Floats) -> Floats:
    return np.minimum(weights * low, weights * high)


def replaced(form: Form, node: int, by: Form) -> Form:
    terms = dict(form.terms())
    factor = terms.pop(node, ZERO)
    return Form.combine([(ONE, Form.from_terms(form.constant, terms)), (factor, by)])
