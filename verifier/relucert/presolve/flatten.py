"""From layers to a graph: stable and pass-through neurons vanish, and maxima are lifted."""

import gc
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import check_time, watched
from relucert.model.form import NOTHING, Form
from relucert.model.network import Layer, Matrix, Network
from relucert.model.outcome import Step
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO, nearest_float
from relucert.model.values import Codes, Floats, Indices
from relucert.presolve.graph import Graph
from relucert.presolve.nodes import Nodes
from relucert.presolve.rewriting import SHORT_FORM, Rewriter
from relucert.presolve.rounding import Rounding

_MOST_REMEMBERED = 2_000_000
# Rows up to this length are looked up, and so are their sums.
_SHORT_ROW = 16
_LONGEST_KEPT = 2 * _SHORT_ROW * SHORT_FORM
_MOST_NEURONS_IN_A_SIGNAL = 4

Products = list[tuple[mpq, Form]]


def flatten(
    network: Network, hull: Box, *, float32: bool = False, tick: Callable[[], object] = lambda: None
) -> Graph:
    """The network on the hull. `tick` is called after each layer."""
    with collector_paused():
        flattener = _Flattener(network, Nodes(hull), float32)
        signals = np.array([flattener.number(Form.of(v)) for v in range(network.inputs)])
        for depth, layer in enumerate(network.layers):
            signals = flattener.layer(depth, layer, signals)
            check_time()
            tick()
        outputs = [flattener.forms[signal] for signal in signals]
        nodes, rewrites = flattener.nodes, flattener.rewrites
        del flattener
        return Graph.of(nodes, outputs, rewrites)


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


class _Pattern:
    """What all layers with one matrix share. Short rows are padded to one length."""

    def __init__(self, matrix: Matrix, one: int, doubles: Floats) -> None:
        self._matrix, self._doubles = matrix, doubles
        lengths = np.diff(matrix.indptr)
        self.is_short = lengths <= _SHORT_ROW
        offsets = np.arange(lengths[self.is_short].max(initial=1))
        places = np.where(offsets < lengths[:, None], matrix.indptr[:-1, None] + offsets, -1)
        self.columns = np.append(matrix.indices, np.int32(-1))[places]
        self.entries = np.append(matrix.entries, np.int32(0))[places]
        self.is_copy = (lengths == 1) & (self.entries[:, 0] == one)

    def keys(self, rows: Indices, signals: Codes, bias: Codes) -> list[object]:
        """Equal for rows with equal weights, sources and bias. A long row's key is its number."""
        sources = np.append(signals, 0)[self.columns[rows]]
        table = np.column_stack([sources, self.entries[rows], bias[rows]]).astype(np.int32)
        keys: list[object] = table.view(f"V{4 * table.shape[1]}").ravel().tolist()
        for place in np.flatnonzero(~self.is_short[rows]).tolist():
            keys[place] = place
        return keys

    @cached_property
    def signal_of(self) -> list[float]:
        """Equal for columns that are multiples of each other: the layer reads them as one."""
        matrix = self._matrix
        rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
        with np.errstate(all="ignore"):
            weights = self._doubles[matrix.entries]
            first, second = (
                np.bincount(matrix.indices, weights * np.sin(rate * (rows + 1)), matrix.columns)
                for rate in (1.0, 2.0**0.5)
            )
            return (first / second).astype(np.float32).tolist()  # type: ignore[no-any-return]


class _Sum(NamedTuple):
    """A row's sum is constant + scale·terms, and the terms have the lead 1."""

    columns: list[int]
    products: Products
    constant: mpq
    scale: mpq
    terms: Form


class _Flattener:
    def __init__(self, network: Network, nodes: Nodes, float32: bool) -> None:
        self.nodes, self._last = nodes, len(network.layers) - 1
        #: The neurons' forms, each once. A signal is a position here.
        self.forms = [NOTHING]
        #: For each layer, the rows that were rewritten, with their steps.
        self.rewrites: dict[int, list[tuple[int, list[Step]]]] = defaultdict(list)
        self._numbers: dict[object, int] = {NOTHING.key: 0}
        self._values = [ONE if value == ONE else value for value in network.values]
        self._rewriter = Rewriter(nodes)
        self._rounding = Rounding(nodes) if float32 else None
        self._known_rows: dict[object, int] = {}
        self._kept: dict[object, Form] = {}
        one = self._values.index(ONE) if ONE in self._values else -1
        doubles = np.array(list(map(nearest_float, self._values)))
        self._pattern = lru_cache(256)(lambda matrix: _Pattern(matrix, one, doubles))

    def number(self, form: Form) -> int:
        number = self._numbers.setdefault(form.key, len(self.forms))
        if number == len(self.forms):
            self.forms.append(form)
        return number

    def layer(self, depth: int, layer: Layer, signals: Codes) -> Codes:
        """Most neurons copy another or repeat an earlier row, and cost no step of their own."""
        pattern, is_hidden = self._pattern(layer.matrix), depth < self._last
        if len(self._known_rows) > _MOST_REMEMBERED or not is_hidden:
            self._known_rows.clear()
        results = signals[pattern.columns[:, 0]]
        rows = np.flatnonzero(~pattern.is_copy | (layer.bias != 0) | (depth in (0, self._last)))
        keys = pattern.keys(rows, signals, layer.bias)
        found = list(map(self._known_rows.get, keys))
        if None in found:
            new = [(k, keys[k], int(rows[k])) for k, known in enumerate(found) if known is None]
            sources = list(map(self.forms.__getitem__, signals.tolist()))
            distinct = {key: row for _, key, row in new}
            sums = {key: self._sum(layer, row, sources) for key, row in watched(distinct.items())}
            long = (s.terms.key for s in sums.values() if len(s.terms.weights) > SHORT_FORM)
            uses = Counter[object](long)
            for place, key, row in watched(new):
                if (signal := self._known_rows.get(key)) is None:
                    form, repeats = self._neuron(depth, layer, row, sums[key], uses)
                    signal = self.number(form)
                    if repeats and isinstance(key, bytes):
                        self._known_rows[key] = signal
                found[place] = signal
        results[rows] = np.array(found, dtype=np.int32)
        return results

    def _sum(self, layer: Layer, row: int, sources: list[Form]) -> _Sum:
        matrix, bias = layer.matrix, self._values[layer.bias.item(row)]
        span = slice(matrix.indptr.item(row), matrix.indptr.item(row + 1))
        columns = matrix.indices[span].tolist()
        weights = map(self._values.__getitem__, matrix.entries[span].tolist())
        products = list(zip(weights, map(sources.__getitem__, columns), strict=True))
        if len(products) == 1:
            total = products[0][1].scaled(products[0][0], bias)
        else:
            total = Form.combine(products, bias)
        scale = total.weights[-1] if total.weights else ONE
        terms = Form(ZERO, total.variables, total.weights)
        return _Sum(columns, products, total.constant, scale, terms.scaled(ONE / scale))

    def _neuron(
        self, depth: int, layer: Layer, row: int, total: _Sum, uses: Counter[object]
    ) -> tuple[Form, bool]:
        """Its form, and whether every neuron with this row gets the same one."""
        _, products, constant, scale, terms = total
        bias, is_hidden = self._values[layer.bias.item(row)], depth < self._last
        if depth and is_hidden and len(products) == 1 and not bias:
            weight = products[0][0]
            if weight is ONE or (weight > ZERO and self._rounding is None):
                return terms.scaled(scale, constant), True
        self.nodes.neuron = depth, row
        if len(terms.weights) > 1:
            terms = self._kept.get(terms.key) or self._rewritten(depth, layer, row, total, uses)
        form, repeats = terms.scaled(scale, constant), True
        if self._rounding is not None:
            form, repeats = self._rounding.perturbed(form, products, bias, is_hidden)
        return self.nodes.relu(form) if is_hidden else form, repeats

    def _rewritten(
        self, depth: int, layer: Layer, row: int, total: _Sum, uses: Counter[object]
    ) -> Form:
        def wants_name(form: Form) -> bool:
            """A ReLU that is the only reader of a sum is name enough."""
            if depth == self._last or uses[total.terms.key] > 1:
                return True
            return bool(self.nodes.interval(form.scaled(total.scale, total.constant))[0] >= ZERO)

        form, steps = self._rewriter.rewrite(total.terms, self._signals(layer, total), wants_name)
        if len(total.terms.weights) <= _LONGEST_KEPT:
            self._kept[total.terms.key] = form
            steps = steps and [*steps, ("keep",)]
        if steps:
            self.rewrites[depth].append((row, steps))
        return form

    def _signals(self, layer: Layer, total: _Sum) -> list[Form]:
        if len(total.columns) > _SHORT_ROW or self.nodes.relus.keys().isdisjoint(
            total.terms.variables
        ):
            return []
        signal_of, groups = self._pattern(layer.matrix).signal_of, defaultdict(list)
        for column, product in zip(total.columns, total.products, strict=True):
            groups[signal_of[column]].append(product)
        return [Form.combine(g) for g in groups.values() if 1 < len(g) <= _MOST_NEURONS_IN_A_SIGNAL]
