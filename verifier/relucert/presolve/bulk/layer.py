"""Rules 2 and 3 of the graph for all rows of a hidden layer. docs/certificate.md has them."""

from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import chain
from typing import Any

import numpy as np

from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO
from relucert.model.values import Indices
from relucert.presolve.bulk.arrays import groups
from relucert.presolve.bulk.budget import Budget
from relucert.presolve.bulk.cohort import Cohort
from relucert.presolve.bulk.forms import Forms, UnsuitedError
from relucert.presolve.bulk.lines import Lines
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.bulk.pending import TURNS_FOR_A_ROW, Pending, Renumbering
from relucert.presolve.bulk.roles import Roles
from relucert.presolve.bulk.store import HAS_FACTOR, PLANAR, RELU, Store
from relucert.presolve.bulk.telling import Telling
from relucert.presolve.bulk.varying import DivergedError, Varying, agreed, number
from relucert.presolve.nodes import LONG_LEAD, NEAR_LONG, length_of
from relucert.presolve.rewriting.groups import Signal
from relucert.presolve.rewriting.rewriter import Rewriter
from relucert.presolve.rewriting.row import Row
from relucert.presolve.rows import Pattern, pickers

_MOST_PASSES = 3


@dataclass(frozen=True)
class _ShortRows:
    cohort: Cohort
    lines: Lines

    def __contains__(self, variables: Any) -> bool:
        return bool(agreed(self.lines.have(self.cohort.matrix(variables))))


class Layer:
    """Nothing lasts until `commit`. A row is known by its place among `rows`."""

    def __init__(self, store: Store, depth: int, rows: Indices, lines: Lines) -> None:
        self._store, self._table, self._lines = store, store.table, lines
        self._rows, self._pending = rows, Pending(store, depth, rows)
        self._tellings: list[tuple[Indices, Telling]] = []
        #: The ReLUs whose lines may be multiples of others.
        self._near_long = [np.zeros(0, np.int64)]

    def rewritten(self, places: Indices, pattern: Pattern, budget: Budget) -> Indices:
        """The terms of these rows after their steps."""
        if not len(places):
            return places
        lines, rows = self._lines, self._rows[places]
        read = lines.weights[places], lines.sources[places], pattern.first_alike(rows)
        roles = Roles.of(self._store, *read)
        traits = np.column_stack([lines.is_shared[places], roles.first_alike])
        forms, parts = np.empty(len(places), np.int64), groups(lines.lengths[places], *traits.T)
        for _ in range(_MOST_PASSES):
            # By their first rows, so that most nodes are first asked for at their earliest turn.
            waiting, parts, self._tellings = [(part[0], part) for part in parts], [], []
            while waiting:
                first, part = heappop(waiting)
                cohort = Cohort(self._pending, places[part])
                try:
                    with self._pending.attempt():
                        is_shared, *alike = traits[first].tolist()
                        signals = self._signals(cohort, roles, part, tuple(alike))
                        forms[part] = self._rewritten(cohort, signals, is_shared)
                    parts.append(part)
                    budget.earn(len(part), cohort.turn)
                except DivergedError as split:
                    for own in groups(*split.columns):
                        heappush(waiting, (part[own[0]], part[own]))
                budget.spend(len(cohort.columns), sum(len(own) for _, own in waiting) / len(places))
            if self._pending.settle():
                return forms
            self._pending.start_again()
        raise UnsuitedError

    def _rewritten(self, cohort: Cohort, signals: list[Signal], is_shared: int) -> Indices:
        lines, places = self._lines, cohort.places
        terms = cohort.form(lines.terms[places])
        # Rows that differ only in which term is their lead have the same weights at this scale.
        size = terms.weight(next(filter(terms.variables.__contains__, cohort.columns)))
        size = size if isinstance(size, Varying) else ONE

        def is_on(form: Form) -> bool:
            scale, shift = number(lines.scale[places]), number(lines.shift[places])
            return all(scale * (size * end) + shift >= ZERO for end in cohort.interval(form))

        rewriter = Rewriter(cohort)
        rewriter.start_layer(lines.mixing_rows, _ShortRows(cohort, lines))
        row = Row(signals, bool(is_shared), is_on)
        form, steps, _ = rewriter.rewrite(_times(terms, ONE / size), row)
        if rewriter.knows_dense_basis:
            raise UnsuitedError
        numbers = cohort.numbers(_times(form, size))
        if steps:
            self._tellings.append((places, Telling(cohort, [*steps, ("keep",)])))
        return numbers

    def _signals(
        self, cohort: Cohort, roles: Roles, part: Indices, alike: tuple[int, ...]
    ) -> list[Signal]:
        variables = self._table.codes(self._lines.terms[cohort.places])[1]
        if not agreed((self._store.records["kind"][variables] & RELU).any(axis=1)):
            return []
        signals, units = [], roles.units[part]
        chosen = [pick(range(len(alike))) for pick in pickers(alike)]
        agreed(self._table.lengths(units[:, list(chain(*chosen))]))
        for columns in chosen:
            # A lone ReLU's side tells the terms of its signal apart, where their weights are equal.
            for j in columns:
                if self._table.lengths(units[0, j]) == 1:
                    for relu in cohort.relus.intersection(cohort.form(units[:, j]).variables):
                        cohort.side(relu)
            last = roles.weights[part, columns[-1]]
            weights = tuple(number(roles.weights[part, j] / last) for j in columns)
            signals.append((weights, tuple(cohort.form(units[:, j]) for j in columns)))
        return signals

    def neurons(self, terms: Indices) -> Indices:
        """Each row's form, given its terms."""
        store, pending, lines = self._store, self._pending, self._lines
        pending.bound()
        forms, lifted = np.zeros(len(terms), np.int64), slice(pending.start, store.count)
        order = store.records["order"][lifted].copy()
        for places in groups(self._table.lengths(terms)):
            own, scale = self._table.forms(terms[places]), lines.scale[places]
            sums = own.scaled(scale, own.constant * scale + lines.shift[places])
            ends = store.interval(sums)
            low, high = (end.signs for end in ends)
            on, bent = np.flatnonzero((high > 0) & (low >= 0)), np.flatnonzero(low * high < 0)
            forms[places[on]] = self._table.numbers(sums.at(on))
            if len(bent):
                forms[places[bent]] = self._bent(places[bent], sums.at(bent), ends[1][bent])
        # The leads were chosen in this order, which an earlier request for a node would upset.
        if not pending.settle() or (order != store.records["order"][lifted]).any():
            raise UnsuitedError
        pending.bound(with_ranges=False)
        return forms

    def _bent(self, places: Indices, sums: Forms, high: Numbers) -> Indices:
        store, length = self._store, sums.variables.shape[1]
        size = sums.lead(store.records["order"][sums.variables]).mapped(abs)
        bits = size.each(lambda lead: length_of(lead).bit_length() * (length > 1), np.int32)
        store.nodes.has_long_lead |= bool(bits.max() >= LONG_LEAD.bit_length())
        size = size.replaced(bits >= LONG_LEAD.bit_length(), ONE)
        sides = self._table.numbers(sums.scaled(size.mapped(ONE.__truediv__), sums.constant / size))
        count, forms = store.count, np.column_stack([0 * sides, sides, sides])
        relus = self._pending.maximum(forms, places, TURNS_FOR_A_ROW - 1)
        store.records["kind"][count : store.count] |= PLANAR * (length == 2)
        store.records["ends"][relus, 1] = (high / size).codes(self._table.values)
        self._near_long.append(relus[(bits >= NEAR_LONG.bit_length()) & (relus >= count)])
        return self._table.coded(0 * relus, relus[:, None], size.codes(self._table.values)[:, None])

    def commit(self) -> tuple[Renumbering, str]:
        """With the rows that have steps, as JSON."""
        renumbering, items = self._pending.commit(), np.full(len(self._rows), None)
        for places, telling in self._tellings:
            items[places] = np.fromiter(telling.items(self._rows[places], renumbering), object)
        for relu in np.unique(renumbering.variables(np.concatenate(self._near_long))).tolist():
            self._store.nodes.find_factor(relu)
            if relu in self._store.nodes.factors:
                self._store.records["kind"][relu] |= HAS_FACTOR
        return renumbering, ",".join(filter(None, items.tolist()))


def _times(form: Form, factor: Any) -> Form:
    """`Form.scaled` would ask whether the factor is 1, and so split the rows."""
    if not isinstance(factor, Varying):
        return form
    return Form(form.constant * factor, form.variables, tuple(w * factor for w in form.weights))
