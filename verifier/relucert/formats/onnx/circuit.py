"""Builds plain ReLU layers from tensor operations, exactly."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relucert.formats.onnx.forms import MINUS, PLUS, Forms, Numbers
from relucert.formats.onnx.graph import Array, Input, Shape, check_size
from relucert.model.deadline import check_time
from relucert.model.errors import InputError
from relucert.model.float_weights import exact_array, recoded, used_codes
from relucert.model.network import Layer, Matrix, Network

MAX_NEURONS = 20_000_000


@dataclass(frozen=True, eq=False)
class Signal:
    """A tensor whose elements are affine in the values of one layer. Depth 0 is the input."""

    shape: Shape
    depth: int
    forms: Forms

    @property
    def ndim(self) -> int:
        return len(self.shape)


# A constant is a NumPy array: as stored in the file, or of exact rationals once computed.
Value = Signal | Array


def positions(value: Value) -> Array:
    return np.arange(math.prod(value.shape)).reshape(value.shape)


class Circuit:
    """The hidden layers so far. Each is a list of blocks of neurons, and only ever grows."""

    def __init__(self) -> None:
        self.numbers = Numbers()
        self._blocks: list[list[Forms]] = []
        self._widths = [0]
        self._carried: dict[tuple[Forms, int], Forms] = {}
        #: The names of the nodes in which an irrational factor was rounded.
        self.rounded: list[str] = []

    def add_input(self, tensor: Input) -> Signal:
        forms = Forms.units(self._widths[0], math.prod(tensor.shape))
        self._widths[0] += len(forms)
        return Signal(tensor.shape, 0, forms)

    def signal(self, value: Value) -> Signal:
        if isinstance(value, Signal):
            return value
        return Signal(value.shape, 0, Forms.constants(self.numbers.encode(value).ravel()))

    def constant(self, signal: Signal) -> Array:
        """The exact values of a signal that was computed from constants alone."""
        return self.numbers.decode(signal.forms.bias).reshape(signal.shape)

    def joined(self, values: Sequence[Value]) -> tuple[Signal, list[Array]]:
        """All elements in one vector at one depth, and where each value's elements are in it."""
        signals = [self.signal(value) for value in values]
        depth = max(signal.depth for signal in signals)
        forms = Forms.stack([self._at_depth(signal, depth) for signal in signals])
        starts = np.cumsum([0, *(len(signal.forms) for signal in signals)])
        places = [np.asarray(positions(s) + at) for s, at in zip(signals, starts, strict=False)]
        return Signal((len(forms),), depth, forms), places

    def rearranged(self, values: Sequence[Value], move: Callable[..., Any]) -> Value:
        """Applies a NumPy function that only moves, repeats or drops elements."""
        if not any(isinstance(value, Signal) for value in values):
            is_mixed = any(value.dtype == object for value in values)  # type: ignore[union-attr]
            return np.asarray(move(*(map(exact_array, values) if is_mixed else values)))
        whole, places = self.joined(values)
        chosen = np.asarray(move(*places))
        return Signal(chosen.shape, whole.depth, whole.forms.take(chosen.ravel()))

    def weighted_sum(self, value: Value, sources: Array, weights: Array) -> Signal:
        """Σ weights · value.flat[sources] over the last axis, after broadcasting the two."""
        signal = self.signal(value)
        full = np.broadcast_shapes(sources.shape, weights.shape)
        check_size(full)
        table = (math.prod(full[:-1]), full[-1])
        sources = np.broadcast_to(sources, full).reshape(table)
        codes = np.broadcast_to(self.numbers.encode(weights), full).reshape(table)
        return Signal(full[:-1], signal.depth, signal.forms.combine(self.numbers, sources, codes))

    def along(self, value: Value, axis: int, sources: Array, weights: Array) -> Signal:
        """Element i on this axis becomes Σ_k weights[i, k] · the element sources[i, k] on it."""
        check_size([*value.shape[:axis], sources.size, *value.shape[axis + 1 :]])
        cells = np.moveaxis(np.take(positions(value), sources, axis), axis + 1, -1)
        return self.weighted_sum(
            value, cells, np.expand_dims(weights, tuple(range(1, value.ndim - axis)))
        )

    def linear(self, *terms: tuple[object, Value]) -> Signal:
        """Σ factor · value, element by element, with broadcasting."""
        factors = [exact_array(factor) for factor, _ in terms]
        values = [value for _, value in terms]
        check_size([len(terms), *np.broadcast_shapes(*(part.shape for part in values))])
        whole, places = self.joined(values)
        sources = np.stack(np.broadcast_arrays(*places), axis=-1)
        return self.weighted_sum(whole, sources, np.stack(np.broadcast_arrays(*factors), axis=-1))

    def relu(self, value: Value) -> Signal:
        signal = self.signal(value)
        forms, variable = signal.forms, signal.forms.is_variable
        fixed = np.where(variable | self.numbers.is_negative(forms.bias), 0, forms.bias)
        neurons = self._add_neurons(signal.depth, forms.take(np.flatnonzero(variable)))
        rows = np.where(variable, len(forms) + np.cumsum(variable) - 1, np.arange(len(forms)))
        result = Forms.stack([Forms.constants(fixed), neurons]).take(rows)
        return Signal(signal.shape, signal.depth + bool(len(neurons)), result)

    def maximum(self, a: Value, b: Value) -> Signal:
        """max(a, b) = a + relu(b − a). A constant takes the place of a, as it needs no neuron."""
        if not isinstance(b, Signal):
            a, b = b, a
        return self.linear((1, a), (1, self.relu(self.linear((1, b), (-1, a)))))

    def minimum(self, a: Value, b: Value) -> Signal:
        """min(a, b) = a − relu(a − b)."""
        if not isinstance(b, Signal):
            a, b = b, a
        return self.linear((1, a), (-1, self.relu(self.linear((1, a), (-1, b)))))

    def tournament(
        self, value: Value, sources: Array, pick: Callable[[Value, Value], Signal]
    ) -> Signal:
        """`pick` over the last axis of value.flat[sources], as a balanced tree. −1 is no entry."""
        shape = sources.shape[:-1]
        entries = -np.sort(-sources.reshape(math.prod(shape), -1), axis=1)
        if not entries.size or (entries[:, 0] < 0).any():
            raise InputError("it takes the largest or least of no values")
        signal = self.signal(value)
        while entries.shape[1] > 1:
            entries = np.pad(entries, ((0, 0), (0, entries.shape[1] % 2)), constant_values=-1)
            first, second = entries[:, 0::2], entries[:, 1::2]
            present = first >= 0
            # An entry without a partner meets itself, which costs no neuron beyond its carry.
            pairs = first[present], np.where(second < 0, first, second)[present]
            a, b = (Signal(p.shape, signal.depth, signal.forms.take(p)) for p in pairs)
            signal = pick(a, b)
            entries = np.where(present, np.cumsum(present).reshape(present.shape) - 1, -1)
        return Signal(shape, signal.depth, signal.forms.take(entries[:, 0]))

    def _add_neurons(self, depth: int, forms: Forms) -> Forms:
        """New neurons relu(forms), where the forms are over the layer at this depth."""
        if not len(forms):
            return forms
        if depth == len(self._blocks):
            self._blocks.append([])
            self._widths.append(0)
        self._blocks[depth].append(forms)
        self._widths[depth + 1] += len(forms)
        if sum(self._widths) > MAX_NEURONS:
            raise InputError(f"the network needs more than the limit of {MAX_NEURONS:,} neurons")
        return Forms.units(self._widths[depth + 1] - len(forms), len(forms))

    def _at_depth(self, signal: Signal, depth: int) -> Forms:
        forms = signal.forms
        if not forms.columns.any():
            return forms
        for level in range(signal.depth, depth):
            if (forms, level) not in self._carried:
                self._carried[forms, level] = self._carry(forms, level)
            forms = self._carried[forms, level]
        return forms

    def _carry(self, forms: Forms, depth: int) -> Forms:
        """The same values one layer on: v = relu(v) − relu(−v), or relu(v) where v ≥ 0."""
        variable = forms.is_variable
        signed = variable
        if depth > 0:  # Neurons are ≥ 0, so a form of them without a negative term is too.
            signed = variable & forms.rows_with(self.numbers.is_negative(forms.codes))
        rows, is_minus = np.nonzero(np.stack([variable, signed], axis=1))
        signs = np.array([PLUS, MINUS])
        halves = forms.combine(self.numbers, rows[:, None], signs[is_minus, None])
        pool = Forms.stack([forms, self._add_neurons(depth, halves)])
        sources = np.stack([np.arange(len(forms)), np.full(len(forms), -1)], axis=1)
        sources[rows, is_minus] = len(forms) + np.arange(len(rows))
        return pool.combine(self.numbers, sources, np.broadcast_to(signs, sources.shape))

    def network(self, output: Signal) -> Network:
        """The layers that lead to this signal, without the neurons that it does not need."""
        forms, layers = output.forms, []
        for blocks in reversed(self._blocks[: output.depth]):
            needed = np.flatnonzero(np.bincount(forms.columns)[1:]) + 1
            if len(needed):
                renumbered = np.searchsorted(needed, forms.columns, side="right")
                layers.append(_layer(replace(forms, columns=renumbered), len(needed)))
                forms = Forms.stack(blocks).take(needed - 1)
        coded = (_layer(forms, self._widths[0]), *reversed(layers))
        used = used_codes(coded)
        codes = np.zeros(len(self.numbers.values), dtype=np.int32)
        codes[used] = np.arange(len(used))
        return Network(tuple(self.numbers.decode(used)), recoded(coded, codes))


def _layer(forms: Forms, inputs: int) -> Layer:
    check_time()
    weights = forms.columns > 0
    indptr = np.searchsorted(forms.rows[weights], np.arange(len(forms) + 1))
    parts = indptr, forms.columns[weights] - 1, forms.codes[weights]
    return Layer(Matrix(inputs, *(part.astype(np.int32) for part in parts)), forms.bias)
