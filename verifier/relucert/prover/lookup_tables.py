"""The tables of the lookup sums, as exact polylines. A table is one sum's terms of one base."""

from collections.abc import Callable
from itertools import pairwise, starmap
from operator import neg
from typing import Any, NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.model.rationals import ONE, ZERO, doubles
from relucert.model.values import Floats, Indices, ValueTable
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.graph import Graph
from relucert.presolve.lookups import LookupTerms


class _Bends(NamedTuple):
    """Each term is 0 at its kink, and has a slope on either side. A kink is known by its place."""

    lefts: Numbers
    rights: Numbers
    places: Indices


class Tables:
    """Each base has its kinks in rising order. Its tables have corners at some of them."""

    def __init__(self, graph: Graph, terms: LookupTerms) -> None:
        self.bases, bases = np.unique(terms.bases, return_inverse=True)
        bends = self._bends(graph, terms, bases)
        order = np.argsort(terms.owners * len(self.kinks) + bends.places)
        owners, bases, places = terms.owners[order], bases[order], bends.places[order]
        firsts = np.flatnonzero(np.diff(owners * len(self.bases) + bases, prepend=-1))
        #: Each table's place among the bases, and each sum's tables.
        self.base_of, counts = bases[firsts], np.bincount(owners[firsts])
        self.of_sums = list(starmap(slice, pairwise([0, *np.cumsum(counts).tolist()])))
        starts = np.append(firsts, len(order))
        values = self._add_up(starts, self.kinks[places], bends.lefts[order], bends.rights[order])
        codes = (distinct := ValueTable(())).codes(values)
        order = np.argsort(levels := np.fromiter(distinct.values, object), kind="stable")
        self._levels, ranks = levels[order], np.argsort(order).astype(np.int32)[codes]
        self._corners = starts, places.astype(np.int32), ranks

    def _bends(self, graph: Graph, terms: LookupTerms, bases: Indices) -> _Bends:
        """Also sorts the kinks. A base's own term has one at 0."""
        is_hinge = terms.sides >= 0
        keys = np.where(is_hinge, terms.sides, -1 - bases)
        sides, firsts, own = np.unique(keys, return_index=True, return_inverse=True)
        is_line, sides, of_kinks = sides < 0, sides.clip(0), bases[firsts]
        rates = Numbers.among(graph.numbers, graph.weights[graph.weight_starts[sides]])
        rates = rates.replaced(is_line, ONE)
        kinks = (Numbers.among(graph.numbers, graph.constants[sides]) / rates.mapped(neg)).items
        order = np.argsort(of_kinks, kind="stable")
        for start, end in pairwise(np.cumsum([0, *np.bincount(of_kinks)]).tolist()):
            order[start:end] = order[start:end][np.argsort(kinks[order[start:end]], kind="stable")]
        self.kinks = kinks[order]
        self._near = _by_base(of_kinks[order], doubles(self.kinks.tolist()))
        weights = Numbers.among(graph.numbers, terms.weights)
        left, right = (rates.replaced(~is_line & (rates.signs == s), ZERO) for s in (1, -1))
        return _Bends(weights * left[own], weights * right[own], np.argsort(order)[own])

    def _add_up(self, starts: Indices, kinks: Any, lefts: Numbers, rights: Numbers) -> Any:
        """Gives the corners' values. Corner c of table t lies after the piece c + t."""
        self._slopes, values = np.empty(len(kinks) + len(starts) - 1, object), np.empty_like(kinks)
        changes = rights.combined(np.subtract, lefts).items
        slopes, are_on = (lefts.items, rights.items), (lefts.signs != 0, rights.signs != 0)
        for table, (start, end) in enumerate(pairwise(starts.tolist())):
            # At the end where fewer terms are on, both the slope and the value are short sums.
            on = [start + np.flatnonzero(is_on[start:end]) for is_on in are_on]
            at = -1 if len(on[1]) < len(on[0]) else 0
            own, rates = kinks[start:end], slopes[at][on[at]]
            pieces = _running(changes[start:end], at, sum(rates, ZERO))
            pieces[~(is_steep := pieces.astype(bool))] = ZERO
            steep = np.flatnonzero(is_steep[1:-1])
            rises = pieces[steep + 1] * (own[steep + 1] - own[steep])
            levels = _running(rises, at, sum(rates * (own[at] - kinks[on[at]]), ZERO))
            values[start:end] = levels[np.cumsum(is_steep[:-1]) - is_steep[0]]
            self._slopes[start + table : end + table + 1] = pieces
        self._is_steep = self._slopes.astype(bool)
        return values

    def kinks_near(self, low: Floats, high: Floats) -> Indices:
        """For each base, a span of its kinks. All others lie strictly outside these ends."""
        ends = (_by_base(np.arange(len(low)), end) for end in (low, high))
        return np.array(list(map(self._near.searchsorted, ends, ("left", "right"))))

    def ranges(self, tables: Indices, spans: Indices, ends: Callable[[int, Indices], Any]) -> Any:
        """Two rows that enclose these tables, given the bases' spans and lower or upper ends.

        They are attained, if no kink of a span lies outside its ends.
        """
        from relucert.prover.lookups_loop import corners_within

        (starts, places, ranks), bases = self._corners, self.base_of[tables]
        found = corners_within(self._corners, tables, np.ascontiguousarray(spans[:, bases]))
        extremes, pieces = self._levels[found[2:]], found[:2] + tables
        for side, is_steep in enumerate(self._is_steep[pieces]):
            if len(own := np.flatnonzero(is_steep)):
                corners = np.minimum(found[side, own], starts[tables[own] + 1] - 1)
                beyond = ends(side, bases[own]) - self.kinks[places[corners]]
                values = self._levels[ranks[corners]] + self._slopes[pieces[side, own]] * beyond
                # Within one piece, the corner beside it is out of reach.
                is_alone = (found[0, own] == found[1, own]) & (side == 0)
                extremes[:, own[is_alone]] = values[is_alone]
                extremes[0, own] = np.minimum(extremes[0, own], values)
                extremes[1, own] = np.maximum(extremes[1, own], values)
        return extremes


def _running(steps: Any, at: int, value: mpq) -> Any:
    """The numbers that differ by these steps, given the first (at 0) or the last (at −1)."""
    order = slice(None, None, -1 if at else 1)
    return (np.subtract if at else np.add).accumulate(np.append([value], steps[order]))[order]


def _by_base(bases: Indices, values: Floats) -> Any:
    """Complex numbers are in the order of their first parts, and then of their second."""
    return np.column_stack([bases, values]).view(complex).ravel()
