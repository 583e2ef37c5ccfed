"""Joins the layers that are flattened in arrays to those that are flattened row by row."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from relucert.model.form import Form
from relucert.model.rationals import ONE, ratios
from relucert.model.values import Codes, Indices
from relucert.presolve.bulk.arrays import distinct, grown
from relucert.presolve.bulk.budget import Budget
from relucert.presolve.bulk.forms import ABSENT, UnsuitedError
from relucert.presolve.bulk.layer import Layer
from relucert.presolve.bulk.lines import Lines
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.bulk.store import Store
from relucert.presolve.nodes import Nodes
from relucert.presolve.rows import Pattern
from relucert.presolve.signals import Signals

_UNKNOWN = -2


class WideLayers:
    def __init__(
        self, nodes: Nodes, signals: Signals, kept: dict[Any, Form], look: Callable[[], None]
    ) -> None:
        self._store = nodes.store = Store(nodes)
        self._table, self._signals = self._store.table, signals
        signals.forms.load = self._form_of
        #: Each signal's form, and by the number of a form its signal and what is kept for it.
        self._forms, self._signal_of, self._kept = np.zeros((3, 0), np.int32)
        self._kept_by_rows, self._copied = kept, 0
        self._budget = Budget(look)

    def _form_of(self, signal: int) -> Form:
        return self._table.form(self._forms.item(signal))

    def kept(self, terms: Form) -> Form | None:
        if not self._store.may_have_read(terms):
            return None
        number = self._table.find(terms)
        found = self._kept.item(number) if 0 <= number < len(self._kept) else _UNKNOWN
        return self._table.form(found) if found >= 0 else None

    def lines(self, keys: Codes) -> Lines | None:
        """Those of a layer's short rows. None if a sum is too long."""
        self._store.catch_up()
        width, values = len(keys) // 2, self._signals.table.values
        weights, bias = Numbers.among(values, keys[width:-1].T), Numbers.among(values, keys[-1])
        try:
            return Lines(self._store, self._forms_of(keys[:width].T), weights, bias)
        except UnsuitedError:
            return None

    def signals(
        self, depth: int, pattern: Pattern, rows: Indices, lines: Lines
    ) -> tuple[list[int], str] | None:
        """Those of neighbouring rows, and their steps as JSON. None if they differ too much."""
        self._store.catch_up()
        self._copy_kept()
        self._budget.start(len(rows))
        start, terms = self._store.count, lines.terms.copy()
        # Rule 1, and sums of one term, have no rewrite.
        long = np.flatnonzero((lines.lengths > 1) & ~(lines.only_scales & (depth > 0)))
        terms[long] = self._kept[terms[long]]
        unknown = long[terms[long] == _UNKNOWN]
        _, firsts, alike = np.unique(lines.terms[unknown], return_index=True, return_inverse=True)
        new = unknown[np.sort(firsts)]
        try:
            layer = Layer(self._store, depth, rows, lines)
            terms[new] = rewritten = layer.rewritten(new, pattern, self._budget)
            terms[unknown] = terms[unknown[firsts[alike]]]
            forms = layer.neurons(terms)
        except UnsuitedError:
            self._store.drop(start)
            self._budget.end(has_served=False)
            return None
        finally:
            # It would hold the rows' numbers in memory.
            ratios.cache_clear()
        self._budget.end(has_served=True)
        renumbering, told = layer.commit()
        self._kept[lines.terms[new]] = renumbering.forms(rewritten)
        return self._signals_of(renumbering.forms(forms)).tolist(), told

    def _copy_kept(self) -> None:
        new = dict(islice(self._kept_by_rows.items(), self._copied, None))
        terms = self._table.numbers_of([Form(*key) for key in new])
        forms = self._table.numbers_of(list(new.values()))
        self._kept = grown(self._kept, self._table.rows.count, _UNKNOWN)
        self._copied += len(new)
        self._kept[terms[terms != ABSENT]] = forms[terms != ABSENT]

    def _forms_of(self, signals: Codes) -> Any:
        self._forms = grown(self._forms, self._signals.count, _UNKNOWN)
        new, _ = distinct(signals[self._forms[signals] == _UNKNOWN], len(self._forms))
        forms = self._table.numbers_of(list(map(self._signals.forms.__getitem__, new.tolist())))
        self._forms[new], self._signal_of = forms, grown(self._signal_of, self._table.rows.count)
        self._signal_of[forms[forms != ABSENT]] = new[forms != ABSENT]
        return self._forms[signals]

    def _signals_of(self, forms: Indices) -> Any:
        self._signal_of = grown(self._signal_of, self._table.rows.count)
        self._signal_of[0] = 0
        new, _ = distinct(forms[self._signal_of[forms] == ABSENT], len(self._signal_of))
        start = self._signals.count
        self._forms = grown(self._forms, start + len(new), _UNKNOWN)
        self._signal_of[new] = start + np.arange(len(new))
        self._forms[self._signal_of[new]] = new
        one, lengths = self._table.values.code(ONE), self._table.lengths(new)
        variables, leads = np.full(len(new), -1), np.full(len(new), one)
        constants, read, weights = self._table.terms(new[lengths == 1])
        variables[lengths == 1], leads[lengths == 1] = np.where(constants, -1, read), weights
        factors = list(map(self._table.values.values.__getitem__, leads.tolist()))
        self._signals.reserve(variables, factors, (variables >= 0) & (leads == one), lengths <= 1)
        return self._signal_of[forms]
