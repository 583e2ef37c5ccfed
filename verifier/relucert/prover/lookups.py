"""The step `tables` with no list: a lookup sum's range, from a search among its tables' kinks.

All arithmetic is exact. A box costs a logarithm of a table's size, and reads none of its nodes.
"""

import math
from bisect import bisect_left, bisect_right
from functools import lru_cache, partial
from typing import Any

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ZERO, from_double
from relucert.model.values import Indices
from relucert.presolve.enclosure_constants import FLAT
from relucert.presolve.exact_ranges import ExactRanges
from relucert.presolve.graph import Graph
from relucert.presolve.lookups import LookupTerms
from relucert.presolve.ranges import Ranges
from relucert.prover.lookup_tables import Tables

LOOKUP: Step = ("tables",)
_BASES_AT_ONCE, _TABLES_IN_A_UNIT = 24, 8
#: Each lookup sum's place, with its weight.
_Terms = list[tuple[int, mpq]]


class Lookups:
    def __init__(self, graph: Graph, terms: LookupTerms) -> None:
        self._places = {v: place for place, v in enumerate(terms.sums.tolist())}
        sides = graph.forms[graph.slots[terms.sums], 0]
        self._constants = [graph.numbers[code] for code in graph.constants[sides].tolist()]
        self._on = lru_cache(1)(partial(_OnABox, Tables(graph, terms)))

    def floor(self, ranges: Ranges, form: Form, wanted: mpq = ZERO) -> mpq:
        """A lower bound, which is only made better while it is not above `wanted`."""
        sums, rest = self._parted(form)
        if not (sums and (box := self._on(ranges)).is_finite):
            return -math.inf
        others = ranges.float_end(rest)
        while (bound := box.floor(sums)) + others <= wanted:
            if others == -math.inf or not box.sharpen(sums):
                return bound + ranges.floor(rest, wanted - bound)[0]
        return bound + others

    def without_sums(self, ranges: Ranges, form: Form) -> Form:
        """A form that is no larger on the box, with a constant for its lookup sums."""
        sums, rest = self._parted(form)
        if not (sums and (box := self._on(ranges)).is_finite):
            return form
        return rest + Form(box.floor(sums))

    def _parted(self, form: Form) -> tuple[_Terms, Form]:
        """The sums' constants go with the other terms."""
        others, places = dict(form.terms()), self._places
        sums = [(places[v], others.pop(v)) for v in form.variables if v in places]
        constant = sum((w * self._constants[place] for place, w in sums), form.constant)
        return sums, Form.from_terms(constant, others)


class _OnABox:
    """The tables' ranges. A base has its float enclosure until that is not good enough."""

    def __init__(self, tables: Tables, ranges: Ranges) -> None:
        self._tables, self._work, self._exact = tables, ranges.work, ExactRanges(ranges)
        slots = ranges.graph.slots[tables.bases]
        self._near = low, high = ranges.floats.low[slots], ranges.floats.high[slots]
        self.is_finite = bool(np.isfinite(self._near).all())
        self._ends: dict[int, tuple[mpq, mpq]] = {}
        self._totals: dict[tuple[int, bool], mpq] = {}
        if self.is_finite:
            self._is_rough, self._spans = np.ones(len(low), bool), tables.kinks_near(low, high)
            self._is_blurred = high - low <= FLAT * (abs(low) + abs(high))
            self._extremes = self._looked_up(np.arange(len(tables.base_of)))

    def floor(self, sums: _Terms) -> mpq:
        return sum(weight * self._total(place, weight < ZERO) for place, weight in sums)

    def _total(self, place: int, top: bool) -> mpq:
        if (place, top) not in self._totals:
            own = self._extremes[int(top), self._tables.of_sums[place]]
            self._totals[place, top] = sum(filter(None, own.tolist()), ZERO)
        return self._totals[place, top]

    def sharpen(self, sums: _Terms) -> bool:
        """Find the exact ranges of some bases that matter. Those that may be points go first."""
        tables, matters = self._tables, np.zeros(len(self._is_rough), bool)
        for own in (tables.of_sums[place] for place, _ in sums):
            matters[tables.base_of[own][np.not_equal(*self._extremes[:, own])]] = True
        left = np.flatnonzero(matters & self._is_rough)
        left = left[np.argsort(~self._is_blurred[left], kind="stable")]
        if not len(left := left[: max(_BASES_AT_ONCE, len(self._ends) // 2)]):
            return False
        for k in left.tolist():
            low, high = self._exact.interval(Form.of(tables.bases.item(k)))
            start = bisect_left(tables.kinks, low, *self._spans[:, k].tolist())
            self._spans[:, k] = start, bisect_right(tables.kinks, high, start, self._spans[1, k])
            self._ends[k] = low, high
        chosen = np.zeros_like(matters)
        chosen[left] = True
        changed = np.flatnonzero(chosen[tables.base_of])
        self._extremes[:, changed] = self._looked_up(changed)
        self._is_rough[left] = False
        self._totals.clear()
        return True

    def _looked_up(self, chosen: Indices) -> Any:
        self._work.spend(len(chosen) / _TABLES_IN_A_UNIT)
        return self._tables.ranges(chosen, self._spans, self._ends_of)

    def _ends_of(self, side: int, bases: Indices) -> Any:
        ends, near = self._ends, self._near[side]
        each = (ends[k][side] if k in ends else from_double(near.item(k)) for k in bases.tolist())
        return np.fromiter(each, object, len(bases))
