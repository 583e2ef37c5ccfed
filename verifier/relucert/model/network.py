"""An exact, sparse ReLU network, held in arrays."""

import hashlib
import json
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.decision import Decision
from relucert.model.display import Brief
from relucert.model.errors import InputError
from relucert.model.float_mode import default_float_mode
from relucert.model.float_network import NO_LABEL, FloatNetwork
from relucert.model.query import Point
from relucert.model.rationals import ONE, ZERO, doubles, exact
from relucert.model.values import Codes, Rationals, ValueTable

if TYPE_CHECKING:
    from relucert.model.integer_replay import IntegerReplay

# With fewer parameters, a replay in rationals takes less time than loading the compiled loop.
_WORTH_COMPILING = 300_000
# The same, once numba itself is loaded.
_WORTH_CALLING = 5_000


@dataclass(frozen=True, eq=False)
class Matrix(Brief):
    """Compressed sparse rows. `entries` are codes into the network's `values`.

    Within a row the columns rise, and no entry is zero. Layers share equal matrices.
    """

    columns: int
    indptr: Codes
    indices: Codes
    entries: Codes

    @property
    def rows(self) -> int:
        return len(self.indptr) - 1

    @classmethod
    def from_triples(
        cls, shape: tuple[int, int], rows: Any, columns: Any, entries: Any
    ) -> "Matrix":
        """From parallel integer arrays in any order. Zero entries are left out."""
        rows, columns, entries = (np.asarray(a, dtype=np.int64) for a in (rows, columns, entries))
        if ((rows < 0) | (rows >= shape[0]) | (columns < 0) | (columns >= shape[1])).any():
            raise InputError(f"a weight lies outside the layer's {shape[0]}×{shape[1]} matrix")
        order = np.lexsort((columns, rows))
        twice = order[1:][(np.diff(rows[order]) == 0) & (np.diff(columns[order]) == 0)]
        if len(twice):
            raise InputError(f"the weight [{rows[twice[0]]}, {columns[twice[0]]}] is given twice")
        order = order[entries[order] != 0]
        indptr = np.searchsorted(rows[order], np.arange(shape[0] + 1))
        return cls(
            shape[1], *(a.astype(np.int32) for a in (indptr, columns[order], entries[order]))
        )

    @cached_property
    def digest(self) -> bytes:
        content = hashlib.sha256(f"{self.rows},{self.columns}".encode())
        for part in (self.indptr, self.indices, self.entries):
            content.update(part.astype("<i4").tobytes())
        return content.digest()


@dataclass(frozen=True, eq=False)
class Layer(Brief):
    """`names` are runs of (name, neurons) for messages to people. The verifier ignores them."""

    matrix: Matrix
    bias: Codes
    names: tuple[tuple[str, int], ...] = ()

    def neuron_name(self, neuron: int) -> str:
        position = neuron
        for name, count in self.names:
            if position < count:
                return name if count == 1 else f"{name}[{position}]"
            position -= count
        return f"neuron {neuron}"


@dataclass(frozen=True)
class Size:
    """Affine layers, neurons in the widest hidden layer, and nonzero weights and biases."""

    depth: int
    width: int
    parameters: int


@dataclass(frozen=True, eq=False)
class Network(Brief):
    """ReLU follows every layer but the last. `values[0]` is zero, and no other value is.

    A network without a decision rule is a plain function, and has no labels.
    """

    values: tuple[mpq, ...]
    layers: tuple[Layer, ...]
    decision: Decision | None = None
    labels: tuple[str, ...] = ()
    #: How these weights differ from those of their file, where those are irrational.
    rounding: str | None = None

    def __post_init__(self) -> None:
        # Arithmetic on a rational and a float would round silently.
        object.__setattr__(self, "values", Rationals(map(exact, self.values)))
        self._check_layers()
        if self.decision is not None:
            object.__setattr__(self, "decision", Decision(self.decision))
            self._check_labels(self.decision)

    def _check_layers(self) -> None:
        if not self.layers or self.inputs < 1 or self.outputs < 1:
            raise InputError("a network needs at least one input, one layer and one output")
        if not self.values or self.values[0] != 0 or not all(self.values[1:]):
            raise InputError("a network's first value must be zero, and no other")
        width = self.inputs
        for number, layer in enumerate(self.layers):
            if layer.matrix.columns != width or len(layer.bias) != layer.matrix.rows:
                raise InputError(
                    f"layer {number} has a {layer.matrix.rows}×{layer.matrix.columns} matrix and "
                    f"{len(layer.bias)} biases, but receives {width} values"
                )
            width = layer.matrix.rows
            if not width:
                raise InputError(f"layer {number} has no neurons")

    def _check_labels(self, decision: Decision) -> None:
        count = len(self.labels)
        if count < 2 or len(set(self.labels)) != count:
            raise InputError("a classifier needs two or more labels, all different")
        if count != 2 and decision in (Decision.SIGN, Decision.POSITIVE):
            raise InputError(f"the rule '{decision}' takes two labels, not {count}")
        outputs = count if decision is Decision.ARGMAX else 1
        if self.outputs != outputs:
            raise InputError(
                f"the rule '{decision}' with {count} labels needs {outputs} outputs, "
                f"but the network has {self.outputs}"
            )

    @classmethod
    @default_float_mode()
    def from_dense(
        cls,
        layers: Iterable[tuple[Any, Any]],
        decision: Decision | str | None = None,
        labels: Iterable[object] = (),
    ) -> "Network":
        """From (W, b) pairs, y = Wx + b, as NumPy arrays or nested lists of numbers or text."""
        table = ValueTable()
        built: list[Layer] = []
        for weights, bias in layers:
            dense = np.asarray(weights, dtype=object)
            if dense.ndim != 2:
                raise InputError(f"layer {len(built)}: the weights are not a matrix")
            rows, columns = np.indices(dense.shape).reshape(2, -1)
            entries = table.codes(map(exact, dense.flat))
            matrix = Matrix.from_triples((len(dense), dense.shape[1]), rows, columns, entries)
            built.append(Layer(matrix, table.codes(map(exact, bias))))
        rule = None if decision is None else Decision(decision)
        return cls(tuple(table.values), tuple(built), rule, tuple(map(str, labels)))

    def _facts(self) -> dict[str, object]:
        ends = {"inputs": self.inputs, "outputs": self.outputs}
        return ends | vars(self.size) | {"decision": self.decision, "labels": self.labels or None}

    @property
    def inputs(self) -> int:
        return self.layers[0].matrix.columns

    @property
    def outputs(self) -> int:
        return self.layers[-1].matrix.rows

    @property
    def relus(self) -> int:
        return sum(layer.matrix.rows for layer in self.layers[:-1])

    @cached_property
    def size(self) -> Size:
        return Size(
            depth=len(self.layers),
            width=max((layer.matrix.rows for layer in self.layers[:-1]), default=0),
            parameters=sum(
                len(layer.matrix.entries) + int(np.count_nonzero(layer.bias))
                for layer in self.layers
            ),
        )

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the arrays. Networks with the same digest are the same function."""
        header = [self.decision, self.labels, list(map(str, self.values))]
        content = hashlib.sha256(json.dumps(header).encode())
        for layer in self.layers:
            content.update(layer.matrix.digest + layer.bias.astype("<i4").tobytes())
        return content.hexdigest()

    @cached_property
    def _value_array(self) -> NDArray[np.object_]:
        return np.array(self.values, dtype=object)

    @cached_property
    def _integer_replay(self) -> "IntegerReplay":
        from relucert.model.integer_replay import IntegerReplay

        return IntegerReplay(self.values, self.layers)

    def activations(self, point: Sequence[object]) -> Iterator[NDArray[np.object_]]:
        """Each layer's exact values at the point, after its ReLU."""
        if len(point) != self.inputs:
            raise InputError(f"the network takes {self.inputs} inputs, not {len(point)}")
        values = self._value_array
        is_one = values == ONE
        signal = np.array([exact(x) for x in point], dtype=object)
        is_live = signal != ZERO
        for depth, layer in enumerate(self.layers, start=1):
            # Most signals are 0 or copied, and cost no arithmetic.
            matrix = layer.matrix
            terms = np.flatnonzero(is_live.take(matrix.indices))
            entries, starts = matrix.entries.take(terms), np.searchsorted(terms, matrix.indptr)
            products = signal.take(matrix.indices.take(terms))
            scaled = np.flatnonzero(~is_one.take(entries))
            products[scaled] *= values.take(entries.take(scaled))
            is_live = starts[1:] != starts[:-1]
            signal = values.take(layer.bias)
            signal[is_live] = np.add.reduceat(products, starts[:-1][is_live])
            shifted = np.flatnonzero(is_live & (layer.bias != 0))
            signal[shifted] += values.take(layer.bias.take(shifted))
            if depth < len(self.layers):
                is_live |= layer.bias != 0
                is_live[is_live] = signal[is_live] > ZERO
                signal[~is_live] = ZERO
            yield signal

    @default_float_mode()
    def evaluate(self, point: Sequence[object]) -> Point:
        """The exact outputs at the point."""
        least = _WORTH_CALLING if "numba" in sys.modules else _WORTH_COMPILING
        if self.size.parameters >= least and len(point) == self.inputs:
            outputs = self._integer_replay.outputs(tuple(map(exact, point)))
            if outputs is not None:
                return outputs
        return tuple(deque(self.activations(point), maxlen=1)[0])

    def classify(self, point: Sequence[object]) -> str | None:
        """The label at the point. None for a tie, or for an output that codes no label."""
        if self.decision is None:
            raise InputError("this network has no decision rule, so it gives no labels")
        position = self.decision.label(self.evaluate(point), len(self.labels))
        return None if position is None else self.labels[position]

    @default_float_mode()
    def classify_all(self, points: Any) -> list[str | None]:
        """`classify` for each row of an array, a data frame or a list of points, as exactly.

        Floats with a rigorous bound on their error settle the clear points at once.
        """
        if self.decision is None:
            raise InputError("this network has no decision rule, so it gives no labels")
        # Left to itself, NumPy would round a large integer that stands beside a float.
        is_array = isinstance(points, np.ndarray) and points.dtype.kind in "iuf"
        table = points.astype(object) if hasattr(points, "iloc") else points
        rows = np.asarray(table, dtype=None if is_array else object)
        if rows.shape[1:] != (self.inputs,) and rows.shape != (0,):
            raise InputError(f"each point must be a row of {self.inputs} numbers")
        near = rows.astype(float) if is_array else doubles(list(map(exact, rows.flat)))
        near = near.reshape(-1, self.inputs)
        sure = FloatNetwork(self).sure_labels(near)
        sure[~np.isfinite(near).all(axis=1)] = NO_LABEL
        pairs = zip(rows, sure, strict=True)
        return [self.classify(row) if k == NO_LABEL else self.labels[k] for row, k in pairs]
