"""From layers to a graph: stable and pass-through neurons vanish, and maxima are lifted."""

import gc
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import compress, islice
from typing import NamedTuple, TypeVar

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import check_time
from relucert.model.form import Form
from relucert.model.memory import MemoryWatch, release_free_memory
from relucert.model.network import Layer, Network
from relucert.model.outcome import Step
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO, nearest_float
from relucert.model.values import Codes, Indices
from relucert.presolve.graph import Graph
from relucert.presolve.nodes import Nodes
from relucert.presolve.rewriting import SHORT_FORM, Rewriter, Signal, ratios
from relucert.presolve.rounding import Rounding
from relucert.presolve.rows import SHORT_ROW, UNKNOWN, Pattern, RowMemory, as_bytes
from relucert.presolve.signals import Signals

_LONGEST_KEPT = 2 * SHORT_ROW * SHORT_FORM
_LONG_ROW = 100

T = TypeVar("T")


def flatten(
    network: Network, hull: Box, *, float32: bool = False, tick: Callable[[], object] = lambda: None
) -> Graph:
    """The network on the hull. `tick` is called after each layer."""
    with collector_paused():
        flattener = _Flattener(network, Nodes(hull), float32)
        signals = np.array([flattener.signals.number(Form.of(v)) for v in range(network.inputs)])
        for depth, layer in enumerate(network.layers):
            signals = flattener.layer(depth, layer, signals)
            check_time()
            flattener.memory.look((depth + 1) / len(network.layers))
            tick()
        outputs = [flattener.signals.forms[signal] for signal in signals]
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


class _Line(NamedTuple):
    """A weighted sum of signals is constant + scale·terms, and the terms have the lead 1."""

    constant: mpq
    scale: mpq
    terms: Form
    #: The sum as a short row spells it. Empty for a long one.
    weights: tuple[mpq, ...]
    neurons: tuple[Form, ...]

    @classmethod
    def of(cls, total: Form, weights: tuple[mpq, ...], neurons: tuple[Form, ...]) -> "_Line":
        scale = total.weights[-1] if total.weights else ONE
        terms = Form(ZERO, total.variables, total.weights).scaled(ONE / scale)
        return cls(total.constant, scale, terms, weights, neurons)


#: A row's sum is factor·line + bias.
_Sum = tuple[mpq, _Line, mpq]


class _Flattener:
    def __init__(self, network: Network, nodes: Nodes, float32: bool) -> None:
        self.nodes, self._last = nodes, len(network.layers) - 1
        self.signals = Signals(nodes)
        #: For each layer, the rows that were rewritten, with their steps.
        self.rewrites: dict[int, list[tuple[int, list[Step]]]] = defaultdict(list)
        self._values = [ONE if value == ONE else value for value in network.values]
        self._rewriter = Rewriter(nodes)
        self._rounding = Rounding(nodes) if float32 else None
        self.memory, self._rows = MemoryWatch("flattening this network"), RowMemory()
        self._kept: dict[object, Form] = {}
        #: How many of this layer's new rows read each long sum.
        self._uses = Counter[object]()
        one = self._values.index(ONE) if ONE in self._values else -1
        doubles = np.array(list(map(nearest_float, self._values)))
        self._is_positive = np.array([value > ZERO for value in self._values])
        self._is_one = np.array([value is ONE for value in self._values])
        self._pattern = lru_cache(256)(lambda matrix: Pattern(matrix, one, doubles))

    def layer(self, depth: int, layer: Layer, signals: Codes) -> Codes:
        """Most neurons copy another or repeat an earlier row, and cost no step of their own."""
        pattern = self._pattern(layer.matrix)
        if depth == self._last:
            self._rows = RowMemory()
        results = signals[pattern.columns[:, 0]]
        rows = np.flatnonzero(~pattern.is_copy | (layer.bias != 0) | (depth in (0, self._last)))
        keys = pattern.keys(rows, signals, layer.bias)
        results[rows] = found = self._rows.recall(keys)
        if len(new := np.flatnonzero(found == UNKNOWN)):
            results[rows[new]] = self._new_rows(depth, layer, signals, rows[new], keys[new])
        return results

    def _new_rows(
        self, depth: int, layer: Layer, signals: Codes, rows: Indices, keys: Codes
    ) -> list[int]:
        known, values, width, found = self._rows.signals, self._values, keys.shape[1] // 2, []
        # Rows with one weight need no rewrite if they only scale, or read one variable.
        is_simple = self._pattern(layer.matrix).is_single[rows] & (depth < self._last)
        is_scaling = is_simple & (keys[:, -1] == 0) & (depth > 0)
        if self._rounding is None:
            is_scaling &= self._is_positive[keys[:, width]]
            is_simple &= is_scaling | (self.signals.lengths(keys[:, 0]) == 1)
        else:
            is_simple = is_scaling = is_scaling & self._is_one[keys[:, width]]
        texts = as_bytes(keys)
        others = dict(compress(zip(texts, rows.tolist(), strict=True), (~is_simple).tolist()))
        sums = self._sums(layer, signals, others, width)
        parts = (part.tolist() for part in (rows, is_scaling, *keys.T[[0, width, -1]]))
        for key, row, scales, source, entry, bias in self._watched(zip(texts, *parts, strict=True)):
            if (signal := known.get(key)) is None:
                self.nodes.neuron, repeats = (depth, row), True
                if scales:
                    signal = self.signals.scaled(source, values[entry])
                elif key not in sums:
                    signal = self.signals.hinge(source, values[entry], values[bias])
                else:
                    form, repeats = self._neuron(layer, signals, *sums[key])
                    signal = self.signals.number(form)
                if repeats and bias >= 0:
                    known[key] = signal
            found.append(signal)
        return found

    def _watched(self, items: Iterable[T]) -> Iterator[T]:
        """With a look at the time and the memory every so often."""
        rest = iter(items)
        while batch := list(islice(rest, 64)):
            check_time()
            self.memory.look()
            yield from batch

    def _sums(
        self, layer: Layer, signals: Codes, rows: dict[bytes, int], width: int
    ) -> dict[bytes, _Sum]:
        """Short rows that are multiples of each other, but for the bias, share their line."""
        sums: dict[bytes, _Sum] = {}
        lines: dict[Signal, _Line] = {}
        value, form = self._values.__getitem__, self.signals.forms.__getitem__
        unpack = struct.Struct(f"{2 * width + 1}i").unpack
        for key, row in self._watched(rows.items()):
            codes = unpack(key)
            if codes[-1] < 0:
                line = _Line.of(self._long_sum(layer, row, signals), (), ())
                sums[key] = ONE, line, value(layer.bias.item(row))
                continue
            weights = tuple(map(value, filter(None, codes[width:-1])))
            spelling = ratios(weights), tuple(map(form, codes[: len(weights)]))
            if (shared := lines.get(spelling)) is None:
                shared = _Line.of(Form.combine(zip(*spelling, strict=True)), *spelling)
                lines[spelling] = shared
            sums[key] = weights[-1] if weights else ONE, shared, value(codes[-1])
        terms = [line.terms for _, line, _ in sums.values() if len(line.terms.weights) > SHORT_FORM]
        self._uses = Counter(each.key for each in terms)
        self._rewriter.start_layer(terms)
        return sums

    def _long_sum(self, layer: Layer, row: int, signals: Codes) -> Form:
        """Sources that are distinct variables need no arithmetic."""
        entries, sources = _read(layer, row, signals)
        if len(entries) <= _LONG_ROW:
            return Form.combine(self._products(entries, sources))
        distinct, first = np.unique(self.signals.variables(sources), return_index=True)
        distinct, first = distinct[distinct >= 0], first[distinct >= 0]
        weights = tuple(map(self._values.__getitem__, entries[first].tolist()))
        rest = sources != 0
        rest[first] = False
        others = Form.combine(self._products(entries[rest], sources[rest]))
        return Form.packed(ZERO, distinct, weights) + others

    def _products(self, entries: Codes, sources: Codes) -> list[tuple[mpq, Form]]:
        values, forms = self._values, self.signals.forms
        pairs = zip(entries.tolist(), sources.tolist(), strict=True)
        return [(values[entry], forms[source]) for entry, source in pairs]

    def _neuron(
        self, layer: Layer, signals: Codes, factor: mpq, line: _Line, bias: mpq
    ) -> tuple[Form, bool]:
        """Its form, and whether every neuron with this row gets the same one."""
        (depth, row), terms = self.nodes.neuron, line.terms
        scale, shift = factor * line.scale, factor * line.constant + bias
        if len(terms.weights) > 1:
            terms = self._kept.get(terms.key) or self._rewritten(layer, line, scale, shift)
        is_hidden, repeats = depth < self._last, True
        if self._rounding is not None:
            products = self._products(*_read(layer, row, signals))
            total = terms.scaled(scale, shift)
            terms, repeats = self._rounding.perturbed(total, products, bias, is_hidden)
            scale, shift = ONE, ZERO
        form = self.nodes.relu(terms, scale, shift) if is_hidden else terms.scaled(scale, shift)
        return form, repeats

    def _rewritten(self, layer: Layer, line: _Line, scale: mpq, shift: mpq) -> Form:
        def wants_name(form: Form) -> bool:
            """A ReLU that is the only reader of a sum is name enough."""
            if depth == self._last or self._uses[line.terms.key] > 1:
                return True
            return all(scale * end + shift >= ZERO for end in self.nodes.recent_interval(form))

        depth, row = self.nodes.neuron
        form, steps = self._rewriter.rewrite(line.terms, self._parts(layer, row, line), wants_name)
        if len(line.terms.weights) <= _LONGEST_KEPT:
            self._kept[line.terms.key] = form
            steps = steps and [*steps, ("keep",)]
        if steps:
            self.rewrites[depth].append((row, steps))
        return form

    def _parts(self, layer: Layer, row: int, line: _Line) -> list[Signal]:
        """The groups of a short row's neurons that the layer only ever reads together."""
        if not line.weights or self.nodes.relus.keys().isdisjoint(line.terms.variables):
            return []
        groups = self._pattern(layer.matrix).groups(row)
        return [(pick(line.weights), pick(line.neurons)) for pick in groups]


def _read(layer: Layer, row: int, signals: Codes) -> tuple[Codes, Codes]:
    """The row's entries, and the signals that they weigh."""
    matrix = layer.matrix
    span = slice(matrix.indptr.item(row), matrix.indptr.item(row + 1))
    return matrix.entries[span], signals[matrix.indices[span]]
