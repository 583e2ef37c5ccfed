"""A tree of maxima as one list of leaves, bounded all at once in outward-rounded floats."""

from collections.abc import Sequence

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO, doubles, nearest_float
from relucert.model.values import Codes, Floats, Indices
from relucert.presolve.enclosure_constants import TINY
from relucert.presolve.enclosures import trusted
from relucert.presolve.graph import Graph
from relucert.presolve.ranges import Ranges, opened_sums

#: A form's slots and weights. The last is the constant, whose slot is a filler.
_Row = tuple[Codes, Floats]
_ZERO_ROW: _Row = np.zeros(1, dtype=np.int32), np.zeros(1)
_NO_ROW: _Row = np.zeros(1, dtype=np.int32), np.full(1, np.nan)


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
        self._opened = [_NO_ROW] * len(self.forms)
        self._opened_rows = _Rows(self._opened)
        self._is_opened = np.zeros(len(self.forms), dtype=bool)
        self._winners: tuple[Ranges | None, list[int]] = None, []

    def winners(self, ranges: Ranges) -> list[int]:
        """The leaves whose ranges have the highest middle. An affine one has it at the centre."""
        if self._winners[0] is not ranges:
            every = np.arange(len(self.forms))
            lows, negated_highs = (self._plain.floors(ranges, every, s, _ZERO_ROW) for s in (1, -1))
            with np.errstate(all="ignore"):
                middles = np.nan_to_num(lows - negated_highs, nan=0.0)
                tied = np.flatnonzero(middles >= middles.max() - 1e-12 * abs(middles.max()))
            self._winners = ranges, tied.tolist() or [0]
        return self._winners[1]

    def floors(self, ranges: Ranges, rest: Form, factor: mpq) -> Floats:
        """For each leaf L, a lower bound on rest + factor·L. Where needed, terms cancel first."""
        weight, base = nearest_float(factor), self._row(rest)
        weight = weight if TINY < abs(weight) < 1 / TINY else np.nan
        floors = self._plain.floors(ranges, np.arange(len(self.forms)), weight, base)
        if len(weak := np.flatnonzero(floors <= 0)):
            opened = self._opened_floors(ranges, weak, weight, rest)
            floors[weak] = np.maximum(floors[weak], opened)
        return floors

    def highest(self, ranges: Ranges, rest: Form) -> int:
        """The leaf L for which rest + L has the highest floor."""
        return int(self._opened_floors(ranges, np.arange(len(self.forms)), 1.0, rest).argmax())

    def _opened_floors(self, ranges: Ranges, chosen: Indices, weight: float, rest: Form) -> Floats:
        if len(new := chosen[~self._is_opened[chosen]]):
            for leaf in new.tolist():
                self._opened[leaf] = self._row(opened_sums(self._graph, self.forms[leaf]))
            self._opened_rows, self._is_opened[new] = _Rows(self._opened), True
        base = self._row(opened_sums(self._graph, rest))
        ranges.work.spend(len(base[0]))
        return self._opened_rows.floors(ranges, chosen, weight, base)

    def _row(self, form: Form) -> _Row:
        numbers = trusted(doubles((*form.weights, form.constant)), False)
        if not form.constant:
            numbers[-1] = 0.0
        return self._graph.slots.take([*form.variables, 0]), numbers


class _Rows:
    def __init__(self, rows: Sequence[_Row]) -> None:
        self._slots, self._weights = map(np.concatenate, zip(*rows, strict=True))
        self._starts = np.cumsum([0, *(len(slots) for slots, _ in rows)])

    def floors(self, ranges: Ranges, chosen: Indices, factor: float, base: _Row) -> Floats:
        """Of base + factor·row, for the chosen rows."""
        from relucert.prover.leaves_loop import row_floors

        ranges.work.spend(30 + len(self._slots) / 100)
        rows, ends = (self._starts, self._slots, self._weights), ranges.floats
        return row_floors(rows, chosen, float(factor), base, ends.low, ends.high)


def replaced(form: Form, node: int, by: Form) -> Form:
    terms = dict(form.terms())
    factor = terms.pop(node, ZERO)
    return Form.combine([(ONE, Form.from_terms(form.constant, terms)), (factor, by)])
