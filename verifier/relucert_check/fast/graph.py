"""The same graph, built a layer at a time: only a row that is new costs a step in Python."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from relucert_check.errors import require, within
from relucert_check.exact import Q
from relucert_check.forms import Box, Form, variable
from relucert_check.graph import Graph, Rewrites
from relucert_check.network import Matrix, Network
from relucert_check.parsing import Array

SHORT = 4


class _Rows(NamedTuple):
    """The first weights of each row of a matrix, padded with −1."""

    lengths: Array
    columns: Array
    codes: Array


@lru_cache(maxsize=256)
def _rows_of(matrix: Matrix) -> _Rows:
    lengths = np.diff(matrix.starts)
    columns, codes = np.full((2, matrix.height, SHORT), -1, np.int32)
    places = np.arange(len(matrix.rows)) - matrix.starts[matrix.rows]
    first = places < SHORT
    columns[matrix.rows[first], places[first]] = matrix.columns[first]
    codes[matrix.rows[first], places[first]] = matrix.codes[first]
    return _Rows(lengths, columns, codes)


class TabledGraph(Graph):
    def __init__(self, hull: Box) -> None:
        super().__init__(hull)
        self._forms = [variable(j) for j in range(self.inputs)]
        self._ids = {form: j for j, form in enumerate(self._forms)}
        self._table: dict[bytes, int] = {}  # A short hidden row's form, by sources and codes.
        self._asked: set[Form] = set()  # The T of each row in the table.
        self._tabling = False

    def kept_for(self, t: Form) -> Form:
        if self._tabling:
            self._asked.add(t)
        return super().kept_for(t)

    def keep(self, t: Form, new: Form) -> None:
        if t in self._asked and new != self.kept.get(t, t):
            self._table, self._asked = {}, set()
        super().keep(t, new)

    def flatten(self, network: Network, rewrites: Rewrites) -> list[Form]:
        require(max(rewrites, default=0) < len(network.matrices), "a rewrite is of no layer")
        values = np.array([*network.values, 0], object)
        is_zero, is_one, is_positive = values == 0, values == 1, values > 0
        ids = np.arange(self.inputs, dtype=np.int32)
        for depth, (matrix, bias, hidden) in enumerate(network.layers()):
            rows, steps = _rows_of(matrix), rewrites.get(depth, {})
            passes = (rows.lengths == 1) & is_zero[bias] & is_positive[rows.codes[:, 0]]
            passes &= hidden and depth > 0
            for row in steps:
                used = row < matrix.height and not passes[row]
                require(used, f"layer {depth}: row {row} takes no rewrite")
            sources = np.append(ids, np.int32(-1))
            ids = sources[rows.columns[:, 0]]
            rest = np.flatnonzero(~(passes & is_one[rows.codes[:, 0]]))
            keys = np.empty((len(rest), 2 * SHORT + 2), np.int32)
            keys[:, :SHORT], keys[:, SHORT:-2] = sources[rows.columns[rest]], rows.codes[rest]
            keys[:, -2], keys[:, -1] = bias[rest], passes[rest]
            tabled = (rows.lengths[rest] <= SHORT) & hidden
            tabled[np.searchsorted(rest, list(steps))] = False
            keys[~tabled] = -2  # No such key is ever stored.
            texts, done = keys.view(f"V{keys.shape[1] * 4}").ravel().tolist(), 0
            while done < len(rest):
                table, start, done = self._table, done, len(rest)
                found = np.array([table.get(text, -1) for text in texts[start:]], np.int32)
                ids[rest[start:]] = found
                for i in (start + np.flatnonzero(found < 0)).tolist():
                    row, self._tabling = int(rest[i]), tabled[i]
                    part = slice(matrix.starts[row], matrix.starts[row + 1])
                    forms = map(self._forms.__getitem__, sources[matrix.columns[part]].tolist())
                    products = list(zip(values[matrix.codes[part]].tolist(), forms, strict=True))
                    with within(f"layer {depth}, row {row}"):
                        given = values[bias[row]], products, steps.get(row), hidden
                        ids[row] = new = self._id(passes[row], *given)
                    if self._table is not table:  # The rows that were found may have changed.
                        done = i + 1
                        break
                    if self._tabling:
                        table[texts[i]] = new
        _rows_of.cache_clear()
        return [self._forms[i] for i in ids.tolist()]

    def _id(self, passes: bool, bias: Q, products: Any, steps: Any, hidden: bool) -> int:
        if passes:
            form = products[0][1].times(products[0][0])
        else:
            form = self.neuron(bias, products, steps, hidden)
        known = self._ids.setdefault(form, len(self._forms))
        if known == len(self._forms):
            self._forms.append(form)
        return known
