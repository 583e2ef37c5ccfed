"""From layers to a graph: stable and pass-through neurons vanish, and maxima are lifted."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

import gc
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import accumulate, islice
from operator import mul
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from gmpy2 import is_finite, mpq

from relucert.formats.proof import Rewrites
from relucert.model.deadline import check_time
from relucert.model.form import NOTHING, Form
from relucert.model.memory import MemoryWatch, release_free_memory
from relucert.model.network import Layer, Network
from relucert.model.outcome import Step
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO, nearest_float, ratios
from relucert.model.values import Codes, Indices
from relucert.presolve.drafts import SHORT_FORM
from relucert.presolve.graph import Graph
from relucert.presolve.nodes import Nodes
from relucert.presolve.rewriting import LONGEST_MIX, Rewriter, Row, Signal
from relucert.presolve.rounding import Rounding
from relucert.presolve.rows import SHORT_ROW, UNKNOWN, Pattern, RowMemory, as_bytes
from relucert.presolve.scales import Scales
from relucert.presolve.signals import Signals

if TYPE_CHECKING:
    from relucert.presolve.bulk.wide_layers import WideLayers

_LONGEST_KEPT = 2 * SHORT_ROW * SHORT_FORM
_LONG_ROW, _ROWS_WORTH_BOUNDING, _ROWS_WORTH_ARRAYS = 100, 16, 1000
# A wider layer is quicker in arrays, where scales cost little.
_MOST_SUMS_TO_UNSCALE = 4000

T = TypeVar("T")


def flatten(
    network: Network, hull: Box, *, float32: bool = False, tick: Callable[[], object] = lambda: None
) -> Graph:
    """The network on the hull. `tick` is called after each layer."""
    with collector_paused():
        try:
            graph = _flattened(network, _Flattener(network, Nodes(hull), float32, True), tick)
        except _ScaleMatteredError:
            graph = _flattened(network, _Flattener(network, Nodes(hull), float32, False), tick)
    release_free_memory()
    return graph


class _ScaleMatteredError(Exception):
    """A ReLU of a sum keeps a long lead, so its row's scale must not be taken out."""


def _flattened(network: Network, flattener: "_Flattener", tick: Callable[[], object]) -> Graph:
    signals = np.array([flattener.signals.number(Form.of(v)) for v in range(network.inputs)])
    # Layers may narrow, as in a tournament, and their count says little of what is left to do.
    rows = list(accumulate(layer.matrix.rows for layer in network.layers))
    for depth, layer in enumerate(network.layers):
        signals = flattener.layer(depth, layer, signals)
        check_time()
        flattener.memory.look(rows[depth] / rows[-1])
        tick()
    outputs, nodes = [flattener.signals.forms[signal] for signal in signals], flattener.nodes
    rewrites: Rewrites = {**flattener.rewrites, **flattener.spelled}
    # The collector is off, and the flattener, the store and the nodes refer to each other.
    vars(flattener.signals).clear()
    vars(flattener).clear()
    graph = Graph.of(nodes, outputs, rewrites)
    nodes.store = None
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
        if scale == ONE or len(total.weights) > SHORT_FORM:
            terms = Form(ZERO, total.variables, total.weights).scaled(ONE / scale)
        else:
            terms = Form(ZERO, total.variables, ratios(total.weights))
        return cls(total.constant, scale, terms, weights, neurons)


#: A row's sum is factor·line + bias.
_Sum = tuple[mpq, _Line, mpq]


def _hinge(total: _Sum) -> tuple[mpq, bool]:
    """Rows with the same terms and the same hinge are multiples of one neuron."""
    factor, line, bias = total
    return (line.constant + bias / factor) / line.scale, factor * line.scale > ZERO


class _Flattener:
    def __init__(self, network: Network, nodes: Nodes, float32: bool, unscales_sums: bool) -> None:
        self._unscales_sums = unscales_sums
        self.nodes, self._last = nodes, len(network.layers) - 1
        self.signals = Signals([ONE if value == ONE else value for value in network.values])
        #: For each layer, the rows that were rewritten, with their steps.
        self.rewrites: dict[int, list[tuple[int, list[Step]]]] = defaultdict(list)
        #: The same as JSON, for the layers that were flattened in arrays.
        self.spelled: dict[int, str] = {}
        self._wide: WideLayers | None = None
        self._may_use_arrays = not float32 and all(map(is_finite, (*nodes.lower, *nodes.upper)))
        self._values = self.signals.table.values
        self._rewriter, self._scales = Rewriter(nodes), Scales(self.signals)
        self._rounding = Rounding(nodes) if float32 else None
        self.memory, self._rows = MemoryWatch("flattening this network"), RowMemory()
        self._kept: dict[Any, Form] = {}
        #: How many of this layer's new neurons read each long sum.
        self._uses = Counter[Any]()
        #: The sums that this layer reads with both signs, as it must to carry a signed value.
        self._signed: set[Form] = set()
        #: The lines of this layer's short rows.
        self._lines: dict[Signal, _Line] = {}
        self._objects = np.array(self._values, dtype=object)
        self._is_positive = (self._objects > ZERO).astype(np.int8)
        is_one = np.array([value is ONE for value in self._values])
        doubles = np.array(list(map(nearest_float, self._values)))
        self._pattern = lru_cache(256)(lambda matrix: Pattern(matrix, is_one, doubles))

    def layer(self, depth: int, layer: Layer, signals: Codes) -> Codes:
        """Most neurons copy another or repeat an earlier row, and cost no step of their own."""
        pattern = self._pattern(layer.matrix)
        if depth == self._last:
            self._rows = RowMemory()
        results: Codes = signals.take(pattern.columns[0])
        rows = np.flatnonzero(~pattern.is_copy | (layer.bias != 0) | (depth in (0, self._last)))
        keys, sizes, takes_sums = pattern.keys(rows, signals, layer.bias), list[int](), False
        if pattern.has_scales and self._rounding is None and depth < self._last:
            takes_sums = len(rows) <= _MOST_SUMS_TO_UNSCALE and self._is_scale_free
            has_one_term = np.frombuffer(self.signals.has_one_term, np.bool_).take(keys[0])
            chosen = keys[-1] >= 0 if takes_sums else pattern.is_single[rows] & has_one_term
            sizes, keys[:, chosen] = self._scales.removed(keys[:, chosen])
        found = self._rows.recall(keys)
        if len(new := np.flatnonzero(found == UNKNOWN)):
            found[new] = self._new_rows(depth, layer, signals, rows[new], keys.take(new, axis=1))
        if sizes:
            found[chosen] = self._scales.restored(found[chosen], sizes)
        if takes_sums and not self._is_scale_free:
            raise _ScaleMatteredError
        results[rows] = found
        return results

    @property
    def _is_scale_free(self) -> bool:
        return self._unscales_sums and not (self.nodes.has_long_lead or self._scales.has_long_lead)

    def _new_rows(
        self, depth: int, layer: Layer, signals: Codes, rows: Indices, keys: Codes
    ) -> list[int]:
        texts, is_exact = as_bytes(keys), self._rounding is None
        firsts = dict(zip(reversed(texts), range(len(texts) - 1, -1, -1)))
        # In float32, equal rows may round differently.
        new = sorted(firsts.values()) if is_exact else list(range(len(texts)))
        if (made := self._in_arrays(depth, layer, rows[new], keys[:, new])) is not None:
            known = dict(zip(map(texts.__getitem__, new), made))
            self._rows.signals.update(known)
            return list(map(known.__getitem__, texts))
        each = list(zip(new, rows[new].tolist(), keys.T[new].tolist()))
        may_die = is_exact and depth < self._last
        dead = self._dead_rows(layer, signals, rows[keys[-1] < 0]) if may_die else set()
        sums = {
            row: self._sum(layer, row, key, signals)
            for _, row, key in self._watched(each)
            if row not in dead and not self._is_plain(depth, key)
        }
        self._start_layer(sums.values(), len(dead))
        known, found = self._rows.signals, {}
        for at, row, key in self._watched(each):
            if is_exact or (signal := known.get(texts[at])) is None:
                self.nodes.neuron, repeats = (depth, row), key[-1] >= 0
                if row in sums:
                    form, is_alike = self._neuron(layer, signals, *sums[row])
                    repeats &= is_alike
                elif row in dead:
                    # An item without steps sets aside what may be kept for the row's terms.
                    self.rewrites[depth].append((row, []))
                    form = NOTHING
                else:
                    form = self._plain_neuron(depth, key)
                signal = self.signals.number(form)
                if repeats:
                    known[texts[at]] = signal
            found[at] = signal
        return list(map(found.__getitem__, map(firsts.__getitem__, texts) if is_exact else new))

    def _in_arrays(self, depth: int, layer: Layer, rows: Indices, keys: Codes) -> list[int] | None:
        """The signals of a wide hidden layer of short rows, if few kinds of step serve them all."""
        is_wide = len(rows) >= _ROWS_WORTH_ARRAYS and depth < self._last and keys[-1].min() >= 0
        if not (is_wide and self._may_use_arrays) or self._rewriter.knows_mixtures:
            return None
        from relucert.presolve.bulk.wide_layers import WideLayers

        self._wide = self._wide or WideLayers(self.nodes, self.signals, self._kept, self._look)
        found = self._wide.signals(depth, self._pattern(layer.matrix), rows, keys)
        if found and found[1]:
            self.spelled[depth] = f"[{found[1]}]"
        return found[0] if found else None

    def _look(self) -> None:
        check_time()
        self.memory.look()

    def _is_plain(self, depth: int, key: list[int]) -> bool:
        """Whether it is a hidden row with one weight, and nothing to rewrite or to round."""
        width = len(key) // 2
        if depth == self._last or key[-1] < 0 or (width > 1 and key[width + 1]) or not key[width]:
            return False
        weight, may_scale = self._values[key[width]], depth > 0 and not key[-1]
        if self._rounding is not None:
            return may_scale and weight is ONE
        return len(self.signals.forms[key[0]].weights) == 1 or (may_scale and weight > ZERO)

    def _plain_neuron(self, depth: int, key: list[int]) -> Form:
        source, weight = self.signals.forms[key[0]], self._values[key[len(key) // 2]]
        if depth and not key[-1] and weight > ZERO:
            return source.scaled(weight)
        return self.nodes.relu(source, weight, self._values[key[-1]])

    def _watched(self, items: Iterable[T]) -> Iterator[T]:
        """With a look at the time and the memory every so often."""
        rest = iter(items)
        while batch := list(islice(rest, 64)):
            self._look()
            yield from batch

    def _dead_rows(self, layer: Layer, signals: Codes, rows: Indices) -> set[int]:
        """Those that their sources' ends show to be off. That is far cheaper than their forms."""
        if len(rows) < _ROWS_WORTH_BOUNDING:
            return set()
        distinct, places = np.unique(signals, return_inverse=True)
        ends, is_known = np.empty((len(distinct), 2), object), np.zeros(len(distinct), bool)

        def is_dead(row: int) -> bool:
            entries, sources = _read(layer, row, places)
            if len(new := sources[~is_known[sources]]):
                forms = map(self.signals.forms.__getitem__, distinct[new].tolist())
                ends[new], is_known[new] = list(map(self.nodes.interval, forms)), True
            highs = ends[sources, self._is_positive[entries]].tolist()
            bias = self._values[layer.bias.item(row)]
            return bool(sum(map(mul, self._objects[entries].tolist(), highs), bias) <= ZERO)

        if not any(map(is_dead, rows[:: len(rows) // _ROWS_WORTH_BOUNDING].tolist())):
            return set()
        return set(filter(is_dead, self._watched(rows.tolist())))

    def _start_layer(self, sums: Collection[_Sum], dead: int) -> None:
        rising = {line.terms for factor, line, _ in sums if factor > ZERO}
        self._signed = rising.intersection(line.terms for factor, line, _ in sums if factor < ZERO)
        long = [each for each in sums if len(each[1].terms.weights) > SHORT_FORM]
        keys = [line.terms.key for _, line, _ in long]
        self._uses = Counter(keys) if len(long) > 1 else Counter()
        if 0 < len(self._uses) < len(keys):
            self._uses = Counter(key for key, _ in set(zip(keys, map(_hinge, long))))
        mixing = self._uses or keys
        mixing_rows = dead + sum(len(key[1]) >= 2 * SHORT_FORM for key in mixing)
        short = {line.terms.variables for line in self._lines.values()}
        self._rewriter.start_layer(mixing_rows, short)
        self._lines.clear()

    def _sum(self, layer: Layer, row: int, key: list[int], signals: Codes) -> _Sum:
        """Short rows that are multiples of each other, but for the bias, share their line."""
        value = self._values.__getitem__
        if key[-1] < 0:
            total = self._long_sum(*_read(layer, row, signals))
            return ONE, _Line.of(total, (), ()), value(layer.bias.item(row))
        weights = tuple(map(value, filter(None, key[len(key) // 2 : -1])))
        spelling = ratios(weights), tuple(map(self.signals.forms.__getitem__, key[: len(weights)]))
        if (line := self._lines.get(spelling)) is None:
            line = self._lines[spelling] = _Line.of(Form.combine(zip(*spelling)), *spelling)
        return weights[-1] if weights else ONE, line, value(key[-1])

    def _long_sum(self, entries: Codes, sources: Codes) -> Form:
        """Sources that are multiples of distinct variables need no addition."""
        if len(entries) <= _LONG_ROW:
            return Form.combine(self._products(entries[sources != 0], sources[sources != 0]))
        variables = np.frombuffer(self.signals.variables, np.int32).take(sources)
        order = np.sort(variables.astype(np.int64) << 32 | np.arange(len(sources)))
        first = (order & 0xFFFFFFFF)[np.diff(order >> 32, prepend=-1) > 0]
        weights, rest = self._objects.take(entries.take(first)), sources != 0
        scaled = np.flatnonzero(~np.frombuffer(self.signals.is_bare, bool).take(sources[first]))
        leads = map(self.signals.leads.__getitem__, sources[first[scaled]].tolist())
        weights[scaled] = list(map(mul, weights[scaled].tolist(), leads))
        rest[first] = False
        others = Form.combine(self._products(entries[rest], sources[rest]))
        return Form.packed(ZERO, variables.take(first), tuple(weights.tolist())) + others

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
            kept = self._kept.get(terms.key) or (self._wide and self._wide.kept(terms))
            terms = kept or self._rewritten(layer, signals, line, scale, shift)
        is_hidden, repeats = depth < self._last, True
        if self._rounding is not None:
            products = self._products(*_read(layer, row, signals))
            total = terms.scaled(scale, shift)
            terms, repeats = self._rounding.perturbed(total, products, bias, is_hidden)
            scale, shift = ONE, ZERO
        form = self.nodes.relu(terms, scale, shift) if is_hidden else terms.scaled(scale, shift)
        return form, repeats

    def _rewritten(self, layer: Layer, signals: Codes, line: _Line, scale: mpq, shift: mpq) -> Form:
        def is_on(form: Form) -> bool:
            ends = self.nodes.interval(form)
            return depth < self._last and all(scale * end + shift >= ZERO for end in ends)

        (depth, row), terms = self.nodes.neuron, line.terms
        is_shared = depth == self._last or self._uses.get(terms.key, 0) > 1
        is_mixed = depth and terms not in self._signed and self._pattern(layer.matrix).is_mixed[row]
        longest_mix = LONGEST_MIX // (1 if line.neurons else 2) if is_mixed else 0
        known = Row(self._parts(layer, row, signals, line), longest_mix, is_shared, is_on)
        form, steps = self._rewriter.rewrite(terms, known)
        if len(line.terms.weights) <= _LONGEST_KEPT:
            self._kept[line.terms.key] = form
            steps = steps and [*steps, ("keep",)]
        if steps:
            self.rewrites[depth].append((row, steps))
        return form

    def _parts(self, layer: Layer, row: int, signals: Codes, line: _Line) -> list[Signal]:
        """The groups of a row's neurons that the layer only ever reads together."""
        variables, weights, neurons = line.terms.variables, line.weights, line.neurons
        is_short = bool(weights) or len(variables) <= SHORT_ROW
        if not is_short or self.nodes.relus.isdisjoint(variables):
            return []
        if not weights:
            # Split and repeated neurons make a row longer than its sum.
            entries, sources = _read(layer, row, signals)
            if len(entries) > 4 * SHORT_ROW:
                return []
            weights, neurons = zip(*self._products(entries, sources))
        groups = self._pattern(layer.matrix).groups(row)
        return [(pick(weights), pick(neurons)) for pick in groups]


def _read(layer: Layer, row: int, signals: Codes | Indices) -> tuple[Codes, Any]:
    """The row's entries, and the signals that they weigh."""
    matrix = layer.matrix
    span = slice(matrix.indptr.item(row), matrix.indptr.item(row + 1))
    return matrix.entries[span], signals[matrix.indices[span]]
