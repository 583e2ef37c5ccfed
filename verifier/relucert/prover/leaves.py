"""A tree of maxima as one list of leaves, bounded all at once in outward-rounded floats."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.rationals import ZERO, doubles, nearest_float
from relucert.model.values import Codes, Floats, Indices
from relucert.presolve.enclosure_constants import TINY
from relucert.presolve.enclosures import trusted
from relucert.presolve.graph import Graph
from relucert.presolve.ranges import Ranges, opened_sums

#: A form's slots, weights and constant.
_Row = tuple[Codes, Floats, float]
_ZERO_ROW: _Row = np.zeros(0, dtype=np.int32), np.zeros(0), 0.0
_NO_ROW: _Row = *_ZERO_ROW[:2], np.nan
_ROWS_KEPT = 4096


class FloatForms:
    """Forms as rows of floats. The same terms come up for many cases and boxes."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._terms = lru_cache(_ROWS_KEPT)(self._new_terms)

    def row(self, form: Form, *, opened: bool = False) -> _Row:
        """With `opened`, its sums are replaced by their terms."""
        slots, weights, inside = self._terms(form.variables, form.weights, opened)
        constant = form.constant + inside
        return slots, weights, _trusted(constant) if constant else 0.0

    def _new_terms(
        self, variables: Sequence[int], weights: tuple[mpq, ...], opened: bool
    ) -> tuple[Codes, Floats, mpq]:
        form = Form(ZERO, variables, weights)
        form = opened_sums(self.graph, form) if opened else form
        slots = self.graph.slots.take(np.array(form.variables, dtype=np.int64))
        return slots, trusted(doubles(form.weights), False), form.constant


class Leaves:
    """In the order of docs/certificate.md."""

    def __init__(self, floats: FloatForms, node: int) -> None:
        self._row, graph = floats.row, floats.graph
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
        self._plain = Rows([self._row(form) for form in self.forms])
        self._opened = [_NO_ROW] * len(self.forms)
        self._opened_rows = Rows(self._opened)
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
        weight, base = _trusted(factor), self._row(rest)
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
                self._opened[leaf] = self._row(self.forms[leaf], opened=True)
            self._opened_rows, self._is_opened[new] = Rows(self._opened), True
        base = self._row(rest, opened=True)
        ranges.work.spend(len(base[0]))
        return self._opened_rows.floors(ranges, chosen, weight, base)


def _trusted(number: mpq) -> float:
    near = nearest_float(number)
    return near if TINY < abs(near) < 1 / TINY else np.nan


class Rows:
    def __init__(self, rows: Sequence[_Row]) -> None:
        slots, weights, constants = zip(*rows, strict=True)
        starts = np.cumsum([0, *map(len, slots)])
        self._arrays = starts, np.concatenate(slots), np.concatenate(weights), np.array(constants)
        self._cost = 30 + (starts.item(-1) + len(rows)) / 100

    def floors(self, ranges: Ranges, chosen: Indices, factor: float, base: _Row) -> Floats:
        """Of base + factor·row, for the chosen rows."""
        from relucert.prover.leaves_loop import row_floors

        ranges.work.spend(self._cost)
        ends = ranges.floats
        return row_floors(self._arrays, chosen, float(factor), base, ends.low, ends.high)


def replaced(form: Form, node: int, by: Form) -> Form:
    terms = dict(form.terms())
    part = by.scaled(terms.pop(node)) if node in terms else NOTHING
    return Form.from_terms(form.constant, terms) + part
