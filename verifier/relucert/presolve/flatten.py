"""From layers to a graph: stable and pass-through neurons vanish, and maxima are lifted."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from relucert.model.form import NOTHING, Form
from relucert.model.network import Layer, Matrix, Network
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.graph import Graph
from relucert.presolve.lifting import join_twins, lift
from relucert.presolve.rounding import Rounding

_MOST_REMEMBERED = 2_000_000


def flatten(
    network: Network, hull: Box, *, float32: bool = False, tick: Callable[[], object] = lambda: None
) -> Graph:
    """The network on the hull. `tick` is called after each layer."""
    graph = Graph(hull)
    flattener = _Flattener(network, graph, Rounding(graph) if float32 else None)
    signals = [Form.of(variable) for variable in range(network.inputs)]
    with collector_paused():
        for depth, layer in enumerate(network.layers[:-1]):
            signals = flattener.hidden_layer(layer, signals, after_relu=depth > 0)
            tick()
        graph.finish(flattener.output_layer(network.layers[-1], signals))
    return graph


@contextmanager
def collector_paused() -> Iterator[None]:
    """A graph is millions of objects in no cycle. Scanning them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Rows(NamedTuple):
    """A matrix as lists, with the first two weights of each row apart. −1 marks a missing one."""

    starts: list[int]
    columns: list[int]
    entries: list[int]
    heads: tuple[list[int], ...]

    @classmethod
    def of(cls, matrix: Matrix) -> "_Rows":
        lengths = np.diff(matrix.indptr)
        heads = []
        for offset in (0, 1):
            present = (offset < lengths) & (lengths <= 2)
            positions = np.where(present, matrix.indptr[:-1] + offset, -1)
            for part in (matrix.indices, matrix.entries):
                heads.append(np.append(part, -1)[positions].tolist())
        lists = (part.tolist() for part in (matrix.indptr, matrix.indices, matrix.entries))
        return cls(next(lists), next(lists), next(lists), tuple(heads))


class _Flattener:
    def __init__(self, network: Network, graph: Graph, rounding: Rounding | None) -> None:
        self._values = [ONE if value == ONE else value for value in network.values]
        self._graph = graph
        self._rounding = rounding
        self._rows: dict[Matrix, _Rows] = {}
        # Most neurons have one or two weights and repeat an earlier one, so they cost a look-up.
        self._known: dict[tuple[object, ...], Form] = {}

    def hidden_layer(self, layer: Layer, signals: list[Form], after_relu: bool) -> list[Form]:
        rows = self._rows_of(layer.matrix)
        known, values = self._known, self._values
        if len(known) > _MOST_REMEMBERED:
            known.clear()
        source = [*signals, NOTHING].__getitem__
        column, entry, other_column, other_entry = rows.heads
        bias = layer.bias.tolist()
        parts = map(source, column), entry, map(source, other_column), other_entry, bias
        keys = list(zip(*parts, strict=True))
        results: list[Form] = list(map(known.get, keys))  # type: ignore[arg-type]
        for row in [row for row, result in enumerate(results) if result is None]:
            code = entry[row]
            if after_relu and code >= 0 and other_entry[row] < 0 and not bias[row]:
                weight = values[code]
                if weight is ONE or (weight > ZERO and self._rounding is None):
                    results[row] = known[keys[row]] = signals[column[row]].scaled(weight)
                    continue
            total, repeatable = self._sum(rows, row, signals, bias[row], hidden=True)
            results[row] = self._graph.named(self._graph.relu(total))
            if repeatable and code >= 0:
                known[keys[row]] = results[row]
        return results

    def output_layer(self, layer: Layer, signals: list[Form]) -> list[Form]:
        rows = self._rows_of(layer.matrix)
        return [
            self._graph.named(self._sum(rows, row, signals, bias, hidden=False)[0])
            for row, bias in enumerate(layer.bias.tolist())
        ]

    def _sum(
        self, rows: _Rows, row: int, signals: list[Form], bias: int, hidden: bool
    ) -> tuple[Form, bool]:
        span = slice(rows.starts[row], rows.starts[row + 1])
        weights = map(self._values.__getitem__, rows.entries[span])
        products = list(zip(weights, map(signals.__getitem__, rows.columns[span]), strict=True))
        offset = self._values[bias]
        if len(products) == 1:
            total = products[0][1].scaled(products[0][0], offset)
        else:
            total = lift(self._graph, join_twins(self._graph, Form.combine(products, offset)))
        if self._rounding is None:
            return total, True
        return self._rounding.perturbed(total, products, offset, hidden)

    def _rows_of(self, matrix: Matrix) -> _Rows:
        if matrix not in self._rows:
            if len(self._rows) > 256:
                self._rows.clear()
            self._rows[matrix] = _Rows.of(matrix)
        return self._rows[matrix]
