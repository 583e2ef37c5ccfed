"""The graph as many rows see it at once, if they take the same steps.

The rewriter works as on one row. Each of its variables stands for a column with one for each row,
and has the order of the first row's as its number. Whatever it is shown holds for all rows.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
from gmpy2 import mpq

from relucert.model.form import NOTHING, Form, Interval
from relucert.model.rationals import nearest_float
from relucert.model.values import Indices
from relucert.presolve.bulk.arrays import distinct, labels
from relucert.presolve.bulk.forms import ABSENT, Forms, UnsuitedError
from relucert.presolve.bulk.long_names import terms_left
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.bulk.pending import TURNS_FOR_A_ROW, Pending
from relucert.presolve.bulk.store import HAS_FACTOR, sets_of
from relucert.presolve.bulk.varying import Varying, agreed, number
from relucert.presolve.node_view import Node, NodeView, is_deeper

T = TypeVar("T")
_MATCHED = np.iinfo(np.int64).max


class Cohort(NodeView):
    def __init__(self, pending: Pending, places: Indices) -> None:
        super().__init__(pending.store.nodes.inputs)
        self._pending, self._store, self.places = pending, pending.store, places
        self._table, self.turn = pending.store.table, 0
        self.columns: dict[int, Indices] = {}
        self._known = np.zeros((0, len(places)), np.int32)
        self._nodes: dict[int, Node] = {}

    def _variable(self, column: Indices) -> int:
        """Two variables are the same in all rows, or in none."""
        if (same := self._known == column).any():
            place: int = agreed(same.argmax(axis=0) + same.any(axis=0))
            return list(self.columns)[place - 1]
        records = self._store.records
        twins, order = records["twin"][column].astype(np.int64), records["order"]
        ages = np.where(twins == ABSENT, 0, 1 + (twins < column))
        kind, has_twin, _ = agreed(
            np.array([records["kind"][column], ages, column < self.inputs]).T
        )
        if (variable := order.item(column.item(0))) in self.columns or kind & HAS_FACTOR:
            raise UnsuitedError
        self.columns[variable] = column
        self._known = np.vstack([self._known, column], dtype=np.int32)
        for bit, members in sets_of(self).items():
            if kind & bit:
                members.add(variable)
        if has_twin:
            self.twins[variable] = self._variable(twins)
        return int(variable)

    def form(self, numbers: Any) -> Form:
        """Terms are matched by their variables, and new ones by weight. Their order may differ."""
        length = agreed(self._table.lengths(numbers))
        constants, variables, weights = self._table.codes(numbers)
        # A term that is matched gets the highest key.
        keys, terms, seen = (weights << 32 | variables).T.copy(), dict[int, Any](), 0
        variables, weights = variables.T.astype(np.int32), weights.T
        rows = np.arange(len(numbers))
        while len(terms) < length:
            if seen == len(self.columns):
                self._variable(variables[keys.argmin(axis=0), rows].astype(np.int64))
            hits = self._known[seen:, None] == variables
            fresh = list(self.columns)[seen:]
            for at in np.flatnonzero(agreed(hits.any(axis=1).T)).tolist():
                place = hits[at].argmax(axis=0), rows
                terms[fresh[at]], keys[place] = self._number(weights[place]), _MATCHED
            seen = len(self.columns)
        return Form.from_terms(self._number(constants, is_offset=True), terms)

    def _number(self, codes: Any, is_offset: bool = False) -> "Varying | mpq":
        values = self._table.values.values
        if (codes == codes[0]).all():
            return values[codes[0]]
        return Varying(Numbers.among(values, codes), is_offset)

    def _codes(self, form: Form) -> tuple[Any, Any, Any]:
        values = self._table.values
        codes = np.empty((len(self.places), len(form.weights) + 1), np.int64)
        for j, own in enumerate((form.constant, *form.weights)):
            codes[:, j] = (
                own.numbers.codes(values) if isinstance(own, Varying) else values.code(own)
            )
        return codes[:, 0], self.matrix(form.variables), codes[:, 1:]

    def matrix(self, variables: Sequence[int]) -> Any:
        columns = np.array(list(map(self.columns.__getitem__, variables)), np.int64)
        return columns.reshape(len(variables), len(self.places)).T

    def numbers(self, form: Form) -> Indices:
        return self._table.coded(*self._codes(form))

    def require_lead(self, variables: Sequence[int]) -> None:
        """That the last is the latest in every row."""
        if len(variables) > 1:
            agreed(self._pending.latest(self.matrix(variables)))

    def __getitem__(self, variable: int) -> Node:
        if variable not in self._nodes:
            first, second, gap = self._pending.forms_of(self.columns[variable]).T
            side = self.form(second)
            other = side if variable in self.sums else self.form(first)
            self._nodes[variable] = other, side, side if (gap == second).all() else self.form(gap)
        return self._nodes[variable]

    def is_node(self, variable: int) -> bool:
        return variable >= self.inputs

    def is_bend(self, node: int) -> bool:
        gaps = self._pending.forms_of(self.columns[node])[:, 2]
        return bool(agreed((gaps != ABSENT) & (self._table.lengths(np.maximum(gaps, 0)) == 1)))

    def may_read(self, node: int, variables: Iterable[int]) -> bool:
        """Sides that differ between rows would split them for nothing."""
        forms = self._store.records["forms"][self.columns[node]]
        if (forms == ABSENT).any():
            return True
        newest = self._table.newest(forms).max(axis=1)
        return any((self.columns[v] <= newest).any() for v in variables if v != node)

    def may_shrink(self, terms: dict[int, mpq], most: int) -> bool:
        """In floats, since the sides of long names are not in the store."""
        variables, nodes = self.matrix(list(terms)), self._store.nodes
        if not self.sums.issuperset(terms) or variables.max() >= len(nodes.nodes):
            return True
        names, places = distinct(variables, len(nodes.nodes))
        weights = [
            weight.numbers.each(nearest_float, float)
            if isinstance(weight, Varying)
            else np.full(len(places), nearest_float(weight))
            for weight in terms.values()
        ]
        left = terms_left(list(map(nodes.side, names.tolist())), places, np.column_stack(weights))
        return bool(agreed(left <= most))

    def layer(self, variable: int) -> int:
        return int(agreed(self._store.records["origin"][self.columns[variable]] >> 32))

    def inherit(self, node: int, other: int) -> None:
        origins = self._store.records["origin"]
        np.minimum.at(origins, self.columns[node], origins[self.columns[other]])

    def kin(self, variables: Sequence[int]) -> list[tuple[int, int]]:
        nodes = [v for v in variables if self.is_node(v) and v not in self.sums]
        gaps = self._store.records["forms"][self.matrix(nodes), 2].T
        keys = self._table.newest(np.maximum(gaps, 0)) << 8 | self._table.lengths(
            np.maximum(gaps, 0)
        )
        pairs = combinations(zip(nodes, keys, strict=True), 2)
        return [(a, b) for (a, one), (b, other) in pairs if (one == other).any()]

    def _field(self, name: str, variables: Sequence[int]) -> Any:
        self._pending.bound()
        return self._store.records[name][self.matrix(variables)]

    def interval(self, form: Form) -> Interval:
        self._pending.bound()
        (constants, variables, weights), values = self._codes(form), self._table.values.values
        forms = Forms(Numbers.among(values, constants), variables, Numbers.among(values, weights))
        low, high = map(number, self._store.interval(forms))
        return low, high

    def of_ranges(self, function: Callable[..., T], *variables: int) -> T:
        ends, value = self._field("ends", variables), self._table.values.values.__getitem__
        kinds = labels(*ends.reshape(len(ends), -1).T)
        results = [
            function(*(tuple(map(value, each)) for each in ends[row].tolist()))
            for row in np.unique(kinds, return_index=True)[1]
        ]
        agreed(np.array(list(map(results.index, results)))[kinds])
        return results[0]

    def spelling(self, name: int) -> None:
        if not self._store.nodes.spellings.keys().isdisjoint(self.columns[name].tolist()):
            raise UnsuitedError

    def is_affine(self, variable: int) -> bool:
        return bool(agreed(self._field("depths", [variable])[:, 0, 1] == 0))

    def deeper_terms(self, form: Form) -> list[int]:
        bends = self._field("depths", form.variables)[:, :, 1]
        return np.flatnonzero(agreed(is_deeper(bends))).tolist()

    def maximum(self, first: Form, second: Form, gap: Form) -> int:
        if (turn := self.turn) + 1 == TURNS_FOR_A_ROW:
            raise UnsuitedError
        self.turn += 1
        forms = np.column_stack(list(map(self.numbers, (first, second, gap))))
        return self._variable(self._pending.maximum(forms, self.places, turn))

    def lead_size(self, form: Form) -> mpq:
        """Equal nodes are only found if all rows scale a side by the same term."""
        if len(set(map(abs, form.weights))) > 1:
            self.require_lead(form.variables)
        return super().lead_size(form)

    def sum(self, form: Form) -> int:
        if len(set(form.weights)) > 1:
            self.require_lead(form.variables)
        return self.maximum(form, form, NOTHING)
