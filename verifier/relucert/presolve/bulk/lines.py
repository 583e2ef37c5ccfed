"""The sums of a layer's rows, and what the rewriter is told about the layer."""

from copy import copy
from functools import cache, partial
from typing import Any

import numpy as np

from relucert.model.rationals import ONE, ZERO
from relucert.model.values import Indices
from relucert.presolve.bulk.arrays import firsts, groups, labels
from relucert.presolve.bulk.forms import Forms, FormTable
from relucert.presolve.bulk.interning import Interner
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.bulk.store import Store
from relucert.presolve.drafts import SHORT_FORM

_TERMS_AT_ONCE = 2**21


class Lines:
    """Each row's sum is shift + scale·terms, and the terms have the lead 1."""

    def __init__(self, store: Store, sources: Any, weights: Numbers, bias: Numbers) -> None:
        """The rows' sources are numbers of forms. Their weights are padded with zeros."""
        table = self._table = store.table
        self.sources, self.weights = sources, weights
        self.widths = np.count_nonzero(weights.signs, axis=1)
        self.terms, scales, shifts = np.empty(len(sources), np.int64), [], []
        longest = table.lengths(sources).max(axis=1)
        for group in groups(self.widths, longest):
            size = len(group) * self.widths[group[0]] * longest[group[0]]
            for rows in np.array_split(group, size // _TERMS_AT_ONCE + 1):
                total = self._total(rows, bias[rows])
                lead, zero = total.lead(total.variables), total.constant.replaced(np.True_, ZERO)
                self.terms[rows] = table.numbers(total.scaled(lead.mapped(ONE.__truediv__), zero))
                scales.append((rows, lead))
                shifts.append((rows, total.constant))
        self.scale, self.shift = Numbers.joined(scales), Numbers.joined(shifts)
        self.lengths = table.lengths(self.terms)
        self.only_scales = (self.widths == 1) & (weights[:, 0].signs > 0) & (bias.signs == 0)
        #: What holds for the whole layer, also in a part of its rows.
        self.is_shared = self._are_shared(store.records["twin"])
        self.mixing_rows = len(np.unique(self.terms[self.lengths >= 2 * SHORT_FORM]))
        self._variables = cache(partial(_lists_of_variables, table, self.terms))

    def at(self, rows: slice) -> "Lines":
        part = copy(self)
        for name, each in vars(self).items():
            if isinstance(each, np.ndarray | Numbers):
                setattr(part, name, each[rows])
        return part

    def _total(self, rows: Indices, bias: Numbers) -> Forms:
        count, width = len(rows), max(self.widths[rows[0]], 1)
        weights = self.weights[rows, :width]
        parts = self._table.forms(self.sources[rows, :width].ravel())
        constant = bias.plus_rows(parts.constant.reshaped(count, width) * weights)
        products = (parts.weights * weights.reshaped(-1, 1)).reshaped(count, -1)
        return Forms.added(constant, parts.variables.reshape(count, -1), products)

    def _are_shared(self, twins: Indices) -> Any:
        """Whether the terms are long or twins, and also those of another neuron."""
        pairs = np.flatnonzero(self.lengths == 2)
        older, newer = self._table.terms(self.terms[pairs])[1].reshape(-1, 2).T
        long = np.append(np.flatnonzero(self.lengths > SHORT_FORM), pairs[twins[older] == newer])
        if not len(long):
            return np.zeros(len(self.terms), bool)
        terms, scale = self.terms[long], self.scale[long]
        hinges = (self.shift[long] / scale).codes(self._table.values)
        used, counts = np.unique(
            terms[firsts(labels(terms, hinges, scale.signs))], return_counts=True
        )
        return np.isin(self.terms, used[counts > 1])

    def have(self, variables: Any) -> Any:
        """For each list of variables, whether it is that of a row."""
        return self._variables().numbers(variables + 1, adds=False) >= 0


def _lists_of_variables(table: FormTable, forms: Indices) -> Interner:
    _, variables, weights = table.codes(forms)
    (known := Interner()).numbers(np.where(weights, variables + 1, 0))
    return known
