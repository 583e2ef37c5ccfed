"""From layers to a graph: stable and pass-through neurons vanish, and maxima are lifted."""

import gc
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import check_time, watched
from relucert.model.form import NOTHING, Form
from relucert.model.memory import MemoryWatch, release_free_memory
from relucert.model.network import Layer, Network
from relucert.model.outcome import Step
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO, nearest_float
from relucert.model.values import Codes
from relucert.presolve.graph import Graph
from relucert.presolve.nodes import Nodes
from relucert.presolve.rewriting import SHORT_FORM, Products, Rewriter
from relucert.presolve.rounding import Rounding
from relucert.presolve.rows import SHORT_ROW, UNKNOWN, Pattern, RowMemory, as_bytes

_LONGEST_KEPT = 2 * SHORT_ROW * SHORT_FORM
_MOST_NEURONS_IN_A_SIGNAL = 4
_LONG_ROW = 100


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
            flattener.memory.look((depth + 1) / len(network.layers))
            tick()
        outputs = [flattener.forms[signal] for signal in signals]
        nodes, rewrites = flattener.nodes, flattener.rewrites
        del flattener
        graph = Graph.of(nodes, outputs, rewrites)
        del nodes
    release_free_memory()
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


class _Sum(NamedTuple):
    """A row's sum is constant + scale·terms, and the terms have the lead 1."""

    columns: list[int]
    #: Left out for a long row, unless its rounding is to be bounded.
    products: Products
    constant: mpq
    scale: mpq
    terms: Form


class _Flattener:
    def __init__(self, network: Network, nodes: Nodes, float32: bool) -> None:
        self.nodes, self._last = nodes, len(network.layers) - 1
        #: The neurons' forms, each once. A signal is a position here.
        self.forms = [NOTHING]
        #: For each form, the variable that it is, or −1.
        self._variables = array("i", [-1])
        #: For each layer, the rows that were rewritten, with their steps.
        self.rewrites: dict[int, list[tuple[int, list[Step]]]] = defaultdict(list)
        self._numbers: dict[object, int] = {NOTHING.key: 0}
        self._values = [ONE if value == ONE else value for value in network.values]
        self._rewriter = Rewriter(nodes)
        self._rounding = Rounding(nodes) if float32 else None
        self.memory, self._rows = MemoryWatch("flattening this network"), RowMemory()
        self._kept: dict[object, Form] = {}
        one = self._values.index(ONE) if ONE in self._values else -1
        doubles = np.array(list(map(nearest_float, self._values)))
        self._pattern = lru_cache(256)(lambda matrix: Pattern(matrix, one, doubles))

    def number(self, form: Form) -> int:
        number = self._numbers.setdefault(form.key, len(self.forms))
        if number == len(self.forms):
            self.forms.append(form)
            is_variable = form.weights == (ONE,) and not form.constant
            self._variables.append(form.variables[0] if is_variable else -1)
        return number

    def layer(self, depth: int, layer: Layer, signals: Codes) -> Codes:
        """Most neurons copy another or repeat an earlier row, and cost no step of their own."""
        pattern, is_hidden = self._pattern(layer.matrix), depth < self._last
        if not is_hidden:
            self._rows = RowMemory()
        results = signals[pattern.columns[:, 0]]
        rows = np.flatnonzero(~pattern.is_copy | (layer.bias != 0) | (depth in (0, self._last)))
        keys = pattern.keys(rows, signals, layer.bias)
        results[rows] = found = self._rows.recall(keys)
        if len(new := np.flatnonzero(found == UNKNOWN)):
            is_hinge = pattern.is_single[rows[new]] & is_hidden & (self._rounding is None)
            is_hinge &= keys[new, -1] != 0
            is_hinge &= [len(self.forms[source].weights) == 1 for source in keys[new, 0].tolist()]
            each = zip(as_bytes(keys[new]), rows[new].tolist(), is_hinge.tolist(), strict=True)
            results[rows[new]] = self._new_rows(depth, layer, signals, list(each))
        return results

    def _new_rows(
        self, depth: int, layer: Layer, signals: Codes, new: list[tuple[bytes, int, bool]]
    ) -> list[int]:
        known, found = self._rows.signals, []
        distinct = {key: row for key, row, is_hinge in new if not is_hinge}
        sums = {key: self._sum(layer, row, signals) for key, row in watched(distinct.items())}
        long = (s.terms.key for s in sums.values() if len(s.terms.weights) > SHORT_FORM)
        uses = Counter[object](long)
        self._rewriter.start_layer(s.terms for s in sums.values())
        for key, row, is_hinge in watched(new):
            if (signal := known.get(key)) is None:
                self.nodes.neuron = depth, row
                self.memory.look()
                if is_hinge:
                    signal = known[key] = self.number(self._hinge(memoryview(key).cast("i")))
                else:
                    form, repeats = self._neuron(depth, layer, row, sums[key], uses)
                    signal = self.number(form)
                    if repeats and len(sums[key].columns) <= SHORT_ROW:
                        known[key] = signal
            found.append(signal)
        return found

    def _hinge(self, key: Sequence[int]) -> Form:
        """relu(w·v + b), the commonest new row by far."""
        weight, bias = self._values[key[len(key) // 2]], self._values[key[-1]]
        return self.nodes.relu(self.forms[key[0]].scaled(weight, bias))

    def _sum(self, layer: Layer, row: int, signals: Codes) -> _Sum:
        matrix, bias = layer.matrix, self._values[layer.bias.item(row)]
        span = slice(matrix.indptr.item(row), matrix.indptr.item(row + 1))
        columns, entries = matrix.indices[span], matrix.entries[span]
        products: Products = []
        if len(columns) > _LONG_ROW and self._rounding is None:
            total = self._long_sum(entries, signals[columns], bias)
        else:
            total = Form.combine(products := self._products(entries, signals[columns]), bias)
        scale = total.weights[-1] if total.weights else ONE
        terms = Form(ZERO, total.variables, total.weights).scaled(ONE / scale)
        return _Sum(columns.tolist(), products, total.constant, scale, terms)

    def _long_sum(self, entries: Codes, sources: Codes, bias: mpq) -> Form:
        """Sources that are distinct variables need no arithmetic."""
        variables = np.frombuffer(self._variables, np.int32)[sources]
        distinct, first = np.unique(variables, return_index=True)
        distinct, first = distinct[distinct >= 0], first[distinct >= 0]
        weights = tuple(map(self._values.__getitem__, entries[first].tolist()))
        rest = sources != 0
        rest[first] = False
        others = Form.combine(self._products(entries[rest], sources[rest]), bias)
        return Form.packed(ZERO, distinct, weights) + others

    def _products(self, entries: Codes, sources: Codes) -> Products:
        values, forms = self._values, self.forms
        pairs = zip(entries.tolist(), sources.tolist(), strict=True)
        return [(values[entry], forms[source]) for entry, source in pairs]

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
        if len(terms.weights) > 1:
            terms = self._kept.get(terms.key) or self._rewritten(depth, layer, row, total, uses)
        if is_hidden and self._rounding is None and len(terms.weights) > SHORT_FORM:
            return self.nodes.scaled_relu(terms, scale, constant), True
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
            return bool(self.nodes.scaled_interval(form, total.scale, total.constant)[0] >= ZERO)

        form, steps = self._rewriter.rewrite(total.terms, self._signals(layer, total), wants_name)
        if len(total.terms.weights) <= _LONGEST_KEPT:
            self._kept[total.terms.key] = form
            steps = steps and [*steps, ("keep",)]
        if steps:
            self.rewrites[depth].append((row, steps))
        return form

    def _signals(self, layer: Layer, total: _Sum) -> list[Products]:
        if len(total.columns) > SHORT_ROW or self.nodes.relus.keys().isdisjoint(
            total.terms.variables
        ):
            return []
        signal_of, groups = self._pattern(layer.matrix).signal_of, defaultdict(list)
        for column, product in zip(total.columns, total.products, strict=True):
            groups[signal_of[column]].append(product)
        return [g for g in groups.values() if 1 < len(g) <= _MOST_NEURONS_IN_A_SIGNAL]
