"""The graph's nodes in arrays: those that wide layers made, and a copy of the others."""

import operator
from itertools import repeat
from typing import Any

import numpy as np

from relucert.model.form import Form
from relucert.model.values import Indices
from relucert.presolve.bulk.arrays import grown
from relucert.presolve.bulk.forms import ABSENT, Forms, FormTable
from relucert.presolve.bulk.interning import Interner
from relucert.presolve.bulk.numbers import Numbers
from relucert.presolve.node_view import Node, NodeView
from relucert.presolve.nodes import Nodes

#: The bits of a variable's kind, and the sets of a `NodeView` that they stand for.
SUM, RELU, KINKED, PLANAR, HAS_FACTOR = 1, 2, 4, 8, 16
_RECORD = np.dtype(
    [
        # The layer, and the row in the lower half.
        ("origin", np.int64),
        # The numbers of its sides and its gap.
        ("forms", np.int32, 3),
        ("ends", np.int32, 2),
        # With the sums, and without.
        ("depths", np.int32, 2),
        ("kind", np.int32),
        ("twin", np.int32),
        # A variable comes later if this is higher. It is its number, once it has one.
        ("order", np.int32),
    ]
)


def sets_of(view: NodeView) -> dict[int, set[int]]:
    return {SUM: view.sums, RELU: view.relus, KINKED: view.kinked, PLANAR: view.planar}


def pair_keys(forms: Any) -> Any:
    """Equal for nodes with the same two sides, in either order."""
    first, second = forms[:, :2].astype(np.int64).T
    return np.minimum(first, second) << 32 | np.maximum(first, second)


class Store:
    def __init__(self, nodes: Nodes) -> None:
        self.nodes, self.table = nodes, FormTable(nodes.table)
        self.records, self.count = np.zeros(0, _RECORD), 0
        #: The nodes of each layer that was made here.
        self.spans: list[range] = []
        #: No such layer has read a variable from this one on.
        self._unread = 0
        self._pairs, self._of_pairs = Interner(), np.zeros(0, np.int32)

    def node(self, variable: int) -> Node:
        first, second, gap = self.records["forms"][variable].tolist()
        side = self.table.form(second)
        other = side if first == second else self.table.form(first)
        return other, side, side if gap == second else self.table.form(gap)

    def may_have_read(self, form: Form) -> bool:
        """Whether a layer that was made here can know this form."""
        return bool(self.spans) and (not form.weights or form.variables[-1] < self._unread)

    def are_apart(self, variables: Any) -> bool:
        if variables[-1] >= self.count or not (self.records["kind"][variables] & PLANAR).all():
            return False
        read = self.table.terms(self.records["forms"][variables, :2].max(axis=1))[1]
        pairs = np.unique(pair_keys(read.reshape(-1, 2)))
        return len(pairs) == len(variables) and read.max() < variables[0]

    def find(self, first: Form, second: Form) -> int | None:
        """The node with these sides, at least if it was made here."""
        if not (self.may_have_read(first) and self.may_have_read(second)):
            return None
        if (one := self.table.find(second)) == ABSENT or (
            other := self.table.find(first)
        ) == ABSENT:
            return None
        found = self.with_sides(np.array([[one, other]])).item()
        return None if found == ABSENT else found

    def with_sides(self, sides: Any) -> Indices:
        """The nodes, or ABSENT."""
        pairs = self._numbers_of(sides)
        return self._of_pairs[pairs].astype(np.int64)

    def _numbers_of(self, sides: Any) -> Indices:
        pairs = self._pairs.numbers(pair_keys(sides)[:, None])
        self._of_pairs = grown(self._of_pairs, self._pairs.count)
        return pairs

    def interval(self, forms: Forms) -> tuple[Numbers, Numbers]:
        ends, falls = self.records["ends"], (forms.weights.signs < 0).astype(np.int8)
        values = self.table.values.values
        low, high = (
            Numbers.among(values, ends[forms.variables, end]) for end in (falls, 1 - falls)
        )
        constant, _, weights = forms
        return constant.plus_rows(weights * low), constant.plus_rows(weights * high)

    def blank(self, count: int) -> Any:
        records = np.zeros(count, _RECORD)
        records["twin"] = ABSENT
        return records

    def append(self, records: Any) -> None:
        start, self.count = self.count, self.count + len(records)
        self.records = grown(self.records, self.count, 0)
        self.records[start : self.count] = records
        self._point(start, np.arange(start, self.count))

    def drop(self, start: int) -> None:
        """The nodes from this one on."""
        self._point(start, np.full(self.count - start, ABSENT))
        self.count = start

    def _point(self, start: int, targets: Indices) -> None:
        sides = self.records["forms"][start : self.count, :2]
        is_held = (sides != ABSENT).all(axis=1)
        pairs = self._numbers_of(sides[is_held])
        self._of_pairs[pairs] = targets[is_held]

    def catch_up(self) -> None:
        """Copy the variables that were made row by row."""
        nodes, start = self.nodes, self.count
        new = range(start, len(nodes.nodes))
        records = self.blank(len(new))
        records["order"], records["forms"] = np.arange(start, new.stop), ABSENT
        made = [form for node in filter(None, nodes.nodes[start:]) for form in node]
        records["forms"][max(nodes.inputs - start, 0) :] = self.table.numbers_of(made).reshape(
            -1, 3
        )
        records["ends"] = np.reshape(nodes.codes[2 * start :], (-1, 2))
        records["depths"] = np.transpose([nodes.depths[start:], nodes.bends[start:]])
        layers, rows = np.reshape(nodes.origins[2 * start :], (-1, 2)).astype(np.int64).T
        records["origin"] = layers << 32 | rows
        for bit, members in (*sets_of(nodes).items(), (HAS_FACTOR, nodes.factors)):
            records["kind"] |= bit * np.fromiter(map(members.__contains__, new), bool)
        self.append(records)
        self._join(start, np.fromiter(map(nodes.twins.get, new, repeat(ABSENT)), np.int64))

    def _join(self, start: int, twins: Indices) -> tuple[list[int], list[int]]:
        """Given the twins of the nodes from this one on. Gives the pairs."""
        own, others = start + np.flatnonzero(twins != ABSENT), twins[twins != ABSENT]
        self.records["twin"][own], self.records["twin"][others] = others, own
        return own.tolist(), others.tolist()

    def publish(self, start: int) -> None:
        """Let the rows of later layers see the nodes from this one on."""
        nodes, records = self.nodes, self.records[start : self.count]
        self.spans.append(range(start, self.count))
        self._unread = max(start, self.table.newest(records["forms"]).max(initial=0).item() + 1)
        origins = np.column_stack(np.divmod(records["origin"], 2**32)).astype(np.int32)
        depths, bends = records["depths"].T
        sides = records["forms"][:, :2].T
        is_hinge = (records["kind"] & KINKED > 0) & (self.table.lengths(sides).max(axis=0) == 1)
        words = self.table.last_terms(sides)
        bent = np.where(is_hinge & (words[0] != words[1]), words.max(axis=0) >> 32, -1).astype(
            np.int32
        )
        nodes.reserve(records["ends"], depths, bends, origins, records["kind"] & SUM > 0, bent)
        numbers = np.arange(start, self.count).astype(object)
        for bit, members in sets_of(nodes).items():
            members.update(numbers[records["kind"] & bit > 0].tolist())
        own, others = self._join(start, self._twins(records))
        nodes.twins.update(zip(own + others, others + own, strict=True))

    def mark_read(self, span: range, marks: Any) -> None:
        """Mark all that the marked nodes of this span read, there or in one step before it."""
        own, is_done = marks[span.start : span.stop], np.zeros(len(span), bool)
        while len(new := np.flatnonzero(own > is_done)):
            is_done[new] = True
            marks[self.table.terms(self.records["forms"][span.start + new].ravel())[1]] = 1

    def _twins(self, records: Any) -> Indices:
        twins, relus = np.full(len(records), ABSENT), np.flatnonzero(records["kind"] & RELU)
        constant, variables, weights = self.table.forms(records["forms"][relus, :2].max(axis=1))
        negated = Forms(constant.mapped(operator.neg), variables, weights.mapped(operator.neg))
        sides = self.table.numbers(negated, adds=False)
        relus, sides = relus[sides != ABSENT], sides[sides != ABSENT]
        twins[relus] = self.with_sides(np.column_stack([0 * sides, sides]))
        return twins
