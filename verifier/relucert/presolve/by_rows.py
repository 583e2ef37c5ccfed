"""Flattens a layer's new rows one by one. docs/certificate.md, "The graph", has the rules."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, lru_cache, partial
from itertools import islice
from operator import itemgetter, mul
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gmpy2 import mpq

from relucert.formats.proof import Rewritten
from relucert.model.form import NOTHING, Form
from relucert.model.network import Layer
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO, nearest_float, ratios
from relucert.model.values import Codes, Indices
from relucert.presolve.drafts import SHORT_FORM
from relucert.presolve.lookups import tabled_variables
from relucert.presolve.node_view import KeptSum
from relucert.presolve.nodes import Nodes
from relucert.presolve.rewriting.groups import Signal
from relucert.presolve.rewriting.rewriter import Rewriter
from relucert.presolve.rewriting.row import Row
from relucert.presolve.rewriting.siblings import drops
from relucert.presolve.rounding import Rounding
from relucert.presolve.rounds import LEAST_VALUES, Rounds
from relucert.presolve.rows import SHORT_ROW, Pattern
from relucert.presolve.signals import Signals
from relucert.presolve.totals import Totals

_LONGEST_KEPT, _FEW_RELUS = 256, 4
_LONG_ROW, _ROWS_WORTH_BOUNDING = 100, 16

T = TypeVar("T")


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


class RowByRow:
    def __init__(
        self,
        nodes: Nodes,
        signals: Signals,
        last: int,
        float32: bool,
        look: Callable[[], None],
        rounds: Rounds,
    ) -> None:
        self.nodes, self.signals, self._last, self._look = nodes, signals, last, look
        #: For each layer, the rows that were rewritten, with their steps.
        self.rewrites: dict[int, list[Rewritten]] = defaultdict(list)
        self.rewriter, self._rounding = Rewriter(nodes), Rounding(nodes) if float32 else None
        #: What is kept for a sum's terms, and what layers in arrays have kept.
        self.kept: dict[Any, Form] = {}
        self.kept_elsewhere: Callable[[Form], Form | None] = lambda _: None
        #: How many of this layer's new neurons read each long sum.
        self._uses = Counter[Any]()
        #: The key of each sum's terms, with whether the sum rises with them.
        self._directions: Callable[[], Collection[object]] = set
        self._totals, self._rounds = Totals(nodes, []), rounds
        #: Whether a row's steps may depend on its bias. Its copies must then go to `tell_again`.
        self.may_tell_again = False
        #: By layer and row, such steps.
        self._unkept: dict[tuple[int, int], list[Step]] = {}
        #: The variables that belong in the outputs' lookup sums.
        self._tabled: Indices = np.zeros(0, np.int64)
        #: The lines of this layer's short rows.
        self._lines: dict[Signal, _Line] = {}
        self._values = signals.table.values
        self._objects = np.array(self._values, dtype=object)
        self._is_positive = (self._objects > ZERO).astype(np.int8)
        is_one = np.array([value is ONE for value in self._values])
        doubles = np.array(list(map(nearest_float, self._values)))
        self.pattern = lru_cache(256)(lambda matrix: Pattern(matrix, is_one, doubles))

    def signals_of(
        self,
        depth: int,
        layer: Layer,
        signals: Codes,
        rows: Indices,
        keys: Codes,
        texts: list[bytes],
        known: dict[bytes, int],
    ) -> list[int]:
        """`known` gains the signals that every row with the same text would get."""
        each, is_exact = list(zip(texts, rows.tolist(), keys.T.tolist())), self._rounding is None
        may_die = is_exact and depth < self._last
        dead = self._dead_rows(layer, signals, rows[keys[-1] < 0]) if may_die else set()
        sums = {
            row: self._sum(layer, row, key, signals)
            for _, row, key in self._watched(each)
            if row not in dead and not self._is_plain(depth, key)
        }
        self._start_layer(sums.values(), len(dead))
        # After a `drop`, the checker has no quick way with tables.
        if depth == self._last and not any(map(drops, self._unkept.values())):
            self._tabled = tabled_variables(self.nodes, [each[1].terms for each in sums.values()])
        found = []
        for text, row, key in self._watched(each):
            if is_exact or (signal := known.get(text)) is None:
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
                    known[text] = signal
            found.append(signal)
        return found

    def is_a_round(self, layer: Layer, signals: Codes, rows: Indices, keys: Codes) -> bool:
        """Or makes a loop's values, as a few of these rows show."""
        short = np.flatnonzero(keys[-1] >= 0)
        some = short[:: max(len(short) // (4 * LEAST_VALUES), 1)].tolist()
        sums = [self._sum(layer, rows.item(k), keys[:, k].tolist(), signals) for k in some]
        self._lines.clear()
        terms = [line.terms for _, line, _ in sums]
        return self._rounds.start_layer(terms) or any(map(self._rounds.is_a_value, terms))

    def tell_again(self, depth: int, copies: Iterable[tuple[int, int]]) -> None:
        """Given rows with the first that is like each. Steps that depend on a bias are not kept."""
        found = ((row, self._unkept.get((depth, first))) for row, first in copies)
        if self._unkept and (items := [(row, steps) for row, steps in found if steps]):
            self.rewrites[depth] = sorted([*self.rewrites[depth], *items], key=itemgetter(0))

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
        long = [each for each in sums if self._may_have_a_name(each[1].terms)]
        keys = [line.terms.key for _, line, _ in long]
        self._totals = Totals(self.nodes, [line.terms for _, line, _ in sums])
        self._directions = cache(lambda: {(each[1].terms.key, _hinge(each)[1]) for each in sums})
        self._uses = Counter(keys) if len(long) > 1 else Counter()
        if 0 < len(self._uses) < len(keys):
            self._uses = Counter(key for key, _ in set(zip(keys, map(_hinge, long))))
        mixing = self._uses or keys
        mixing_rows = dead + sum(len(key[1]) >= 2 * SHORT_FORM for key in mixing)
        short = {line.terms.variables for line in self._lines.values()}
        self.rewriter.start_layer(mixing_rows, short)
        self._rounds.start_layer(line.terms for line in self._lines.values())
        self._lines.clear()

    def _may_have_a_name(self, terms: Form) -> bool:
        """Twins may carry one."""
        return len(terms.weights) > SHORT_FORM or self.nodes.are_twins(terms.variables)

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
        weights[scaled] = _shared_products(weights[scaled].tolist(), list(leads))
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
        kept_sum = None
        if len(terms.weights) > 1:
            if kept := self.kept.get(terms.key) or self.kept_elsewhere(terms):
                terms = kept
            else:
                terms, kept_sum = self._rewritten(layer, signals, line, scale, shift)
        is_hidden, repeats = depth < self._last, (depth, row) not in self._unkept
        if self._rounding is not None:
            products = self._products(*_read(layer, row, signals))
            total = terms.scaled(scale, shift)
            terms, repeats = self._rounding.perturbed(total, products, bias, is_hidden)
            scale, shift = ONE, ZERO
        form = self.nodes.relu(terms, scale, shift) if is_hidden else terms.scaled(scale, shift)
        if kept_sum and is_hidden and self._rounding is None:
            self.nodes.add_spelling(kept_sum, form)
        return form, repeats

    def _rewritten(
        self, layer: Layer, signals: Codes, line: _Line, scale: mpq, shift: mpq
    ) -> tuple[Form, KeptSum | None]:
        def is_on(form: Form) -> bool:
            ends = self.nodes.interval(form)
            return depth < self._last and all(scale * end + shift >= ZERO for end in ends)

        def is_mirrored() -> bool:
            return (terms.key, scale < ZERO) in self._directions()

        def may_drop(weight: mpq, form: Form) -> bool:
            if not (self.may_tell_again and depth < self._last and weight * scale > ZERO):
                return False
            return all(scale * end + shift <= ZERO for end in self.nodes.interval(form))

        (depth, row), terms = self.nodes.neuron, line.terms
        is_shared = depth == self._last or self._uses.get(terms.key, 0) > 1
        compares = partial(self._totals.compare, terms, line.neurons)
        state = self._rounds.state_terms(terms)
        own = shift / scale if self.may_tell_again and self._rounds.is_a_value(terms) else None
        beside = self._beside_tables(terms) if len(self._tabled) else None
        parts = [] if state or beside is not None else self._parts(layer, row, signals, line)
        known = Row(parts, is_shared, is_on, compares, is_mirrored, may_drop, state, own, beside)
        form, steps, kept_sum = self.rewriter.rewrite(terms, known)
        if drops(steps) or own is not None:
            self._unkept[depth, row] = steps
        elif line.neurons or len(terms.weights) <= _LONGEST_KEPT or kept_sum:
            # A short row may repeat with no steps of its own, so the checker must keep these.
            self.kept[line.terms.key] = form
            steps = steps and [*steps, ("keep",)]
        if steps:
            self.rewrites[depth].append((row, steps))
        return form, kept_sum

    def _beside_tables(self, terms: Form) -> list[int] | None:
        others = np.flatnonzero(~np.isin(terms.variables, self._tabled))
        return others.tolist() if len(others) + 1 < len(terms.weights) else None

    def _parts(self, layer: Layer, row: int, signals: Codes, line: _Line) -> list[Signal]:
        """The groups of a row's neurons that the layer only ever reads together."""
        variables, weights, neurons = line.terms.variables, line.weights, line.neurons
        if self.nodes.relus.isdisjoint(variables):
            return []
        if not weights:
            entries, sources = _read(layer, row, signals)
            # Split and repeated neurons make a row longer than its sum.
            if len(variables) > SHORT_ROW or len(entries) > 4 * SHORT_ROW:
                return self._running_parts(layer, row, signals, line.terms)
            weights, neurons = zip(*self._products(entries, sources))
        groups = self.pattern(layer.matrix).groups(row)
        return [(pick(weights), pick(neurons)) for pick in groups]

    def _running_parts(self, layer: Layer, row: int, signals: Codes, terms: Form) -> list[Signal]:
        """In a long row, just the groups of a few ReLUs that stand out, as a running maximum's."""
        if not 0 < len(relus := self.nodes.wide_relus(terms)) <= _FEW_RELUS:
            return []
        entries, sources = _read(layer, row, signals)
        variables = np.frombuffer(self.signals.variables, np.int32).take(sources)
        groups = self.pattern(layer.matrix).groups_of(row, np.isin(variables, relus))
        return [tuple(zip(*self._products(entries[own], sources[own]))) for own in groups]


def _shared_products(factors: list[mpq], others: list[mpq]) -> list[mpq]:
    """The same two objects give the same object, which keeps its hash."""
    keys = list(zip(map(id, factors), map(id, others)))
    products = {key: a * b for key, (a, b) in dict(zip(keys, zip(factors, others))).items()}
    return list(map(products.__getitem__, keys))


def _read(layer: Layer, row: int, signals: Codes | Indices) -> tuple[Codes, Any]:
    """The row's entries, and the signals that they weigh."""
    matrix = layer.matrix
    span = slice(matrix.indptr.item(row), matrix.indptr.item(row + 1))
    return matrix.entries[span], signals[matrix.indices[span]]
