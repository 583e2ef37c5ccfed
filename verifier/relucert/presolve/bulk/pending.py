"""The nodes that a layer's rows ask for, until it is known which row asks first.

A certificate numbers nodes row by row, while rows are worked on in groups. So each request has a
turn, and a node is numbered by the earliest turn at which it is asked for.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from relucert.model.rationals import HALF
from relucert.model.values import Indices
from relucert.presolve.bulk.arrays import firsts, groups
from relucert.presolve.bulk.forms import ABSENT, UnsuitedError
from relucert.presolve.bulk.store import KINKED, RELU, SUM, Store, pair_keys

TURNS_FOR_A_ROW = 256
_NEVER = np.iinfo(np.int32).max


class _Requests(NamedTuple):
    nodes: Indices
    orders: Indices
    forms: Indices


class Pending:
    """Its nodes are the store's from `start` on. A row is known by its place among `rows`."""

    def __init__(self, store: Store, depth: int, rows: Indices) -> None:
        if store.count + len(rows) * TURNS_FOR_A_ROW >= _NEVER:
            raise UnsuitedError
        self.store, self.start, self._origins = store, store.count, depth << 32 | rows
        self._bounded = self.start
        self._requests: list[_Requests] = []
        #: What was assumed: that each row's last variable is its latest, and that sides stay.
        self._led: list[Indices] = []
        self._read: list[Indices] = []

    def maximum(self, forms: Indices, places: Indices, turn: int) -> Indices:
        """For each row, given the numbers of two sides and a gap."""
        store, orders = self.store, self.start + places * TURNS_FOR_A_ROW + turn
        forms[forms[:, 0] == forms[:, 1], 2] = 0
        if len(missing := np.flatnonzero((nodes := store.with_sides(forms)) == ABSENT)):
            new = missing[firsts(pair_keys(forms[missing]))]
            records = store.blank(len(new))
            records["forms"], records["kind"] = forms[new], self._kinds(*forms[new, :2].T)
            records["order"], records["origin"] = orders[new], self._origins[places[new]]
            store.append(records)
            nodes = store.with_sides(forms)
        own = np.flatnonzero(nodes >= self.start)
        np.minimum.at(store.records["order"], nodes[own], orders[own].astype(np.int32))
        np.minimum.at(store.records["origin"], nodes[own], self._origins[places[own]])
        self._requests.append(_Requests(nodes[own], orders[own], forms[own]))
        return nodes

    def _kinds(self, first: Indices, second: Indices) -> Any:
        table = self.store.table
        variables = np.split(table.codes(np.append(first, second))[1], 2)
        is_alike = np.equal(*variables).all(axis=1) & (
            table.lengths(first) == table.lengths(second)
        )
        kinks = np.where(np.minimum(first, second) == 0, RELU | KINKED, KINKED * is_alike)
        return np.where(first == second, SUM, kinks)

    def forms_of(self, nodes: Indices) -> Any:
        self._read.append(nodes)
        return self.store.records["forms"][nodes]

    def latest(self, variables: Any) -> Any:
        """Its place in each row by now. The layer only stands if that is the last in the end."""
        self._led.append(variables)
        return self.store.records["order"][variables].argmax(axis=1)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """An error takes back what was asked for."""
        logs: list[list[Any]] = [self._requests, self._led, self._read]
        count, lengths = self.store.count, list(map(len, logs))
        try:
            yield
        except Exception:
            self.store.drop(count)
            self._bounded = min(self._bounded, count)
            for log, length in zip(logs, lengths, strict=True):
                del log[length:]
            raise

    def start_again(self) -> None:
        """The nodes stay, in the order that they have by now."""
        self._requests, self._led, self._read = [], [], []

    def settle(self) -> bool:
        """Give each node the turn and the sides of its first request. True if all assumed holds."""
        records, is_changed = self.store.records, np.zeros(self.store.count, bool)
        order = records["order"]
        order[self.start : self.store.count] = _NEVER
        for nodes, orders, _ in self._requests:
            np.minimum.at(order, nodes, orders.astype(np.int32))
        for nodes, orders, forms in self._requests:
            new = (order[nodes] == orders) & (records["forms"][nodes] != forms).any(axis=1)
            records["forms"][nodes[new]], is_changed[nodes[new]] = forms[new], True
        are_led = all((order[own[:, :-1]] < order[own[:, -1:]]).all() for own in self._led)
        return are_led and not any(is_changed[nodes].any() for nodes in self._read)

    def bound(self, with_ranges: bool = True) -> None:
        """Give the new nodes their depths, and their hull ranges."""
        store, waiting = self.store, np.arange(self._bounded, self.store.count)
        sides = store.records["forms"][waiting, :2]
        read = np.hstack([store.table.codes(side)[1] for side in sides.T])
        depths = store.records["depths"]
        while len(waiting):
            is_ready = ((read < self._bounded) | (depths[read, 0] > 0)).all(axis=1)
            ready, (first, second) = waiting[is_ready], sides[is_ready].T
            depths[ready] = depths[read[is_ready]].max(axis=1, initial=0) + 1
            depths[ready, 1] -= first == second
            lengths = store.table.lengths(sides[is_ready]).T
            for group in groups(first == second, *lengths) if with_ranges else ():
                self._bound(ready[group], first[group], second[group])
            waiting, sides, read = waiting[~is_ready], sides[~is_ready], read[~is_ready]
        self._bounded = store.count

    def _bound(self, nodes: Indices, first: Indices, second: Indices) -> None:
        store = self.store
        low, high = store.interval(one := store.table.forms(second))
        if first[0] != second[0]:
            least, most = store.interval(other := store.table.forms(first))
            low, high = low.combined(np.maximum, least), high.combined(np.maximum, most)
            if (one.variables[:, None] == other.variables[:, :, None]).any():
                low = low.combined(np.maximum, store.interval(one.plus(other))[0] * HALF)
        values = store.table.values
        store.records["ends"][nodes] = np.column_stack([low.codes(values), high.codes(values)])

    def commit(self) -> "Renumbering":
        """After `settle` and `bound`."""
        store, start = self.store, self.start
        order = store.records["order"][start : store.count]
        kept = np.argsort(order)[: np.count_nonzero(order < _NEVER)]
        numbers = np.full(len(order), ABSENT)
        numbers[kept] = start + np.arange(len(kept))
        renumbering, records = Renumbering(store, start, numbers), store.records[start + kept]
        records["order"] = numbers[kept]
        records["forms"] = renumbering.forms(records["forms"].ravel()).reshape(-1, 3)
        store.drop(start)
        store.append(records)
        store.publish(start)
        return renumbering


class Renumbering:
    """From the numbers that pending nodes had to those that they have for good."""

    def __init__(self, store: Store, start: int, numbers: Indices) -> None:
        self._table, self._start, self._numbers = store.table, start, np.append(ABSENT, numbers)

    def variables(self, variables: Any) -> Any:
        new = self._numbers.take(variables - self._start + 1, mode="clip")
        return np.where(variables < self._start, variables, new)

    def forms(self, numbers: Any) -> Any:
        numbers = numbers.copy()
        for group in groups(self._table.lengths(numbers)):
            constants, variables, weights = self._table.codes(numbers[group])
            moved = ((new := self.variables(variables)) != variables).any(axis=1)
            numbers[group[moved]] = self._table.coded(constants[moved], new[moved], weights[moved])
        return numbers
