"""Takes the network's neurons, layer by layer, into the graph."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert_check.errors import require
from relucert_check.network import Matrix, Network
from relucert_check.parsing import Array, require_moderate
from relucert_check.version1.forms import NOTHING, ONE, ZERO, Box, Form, combine, variable
from relucert_check.version1.graph import Graph

ROUNDOFF, LEAST_FLOAT32 = mpq(1, 2**24), mpq(1, 2**149)
FEW = 4  # a row with at most this many weights is worked out once for the same sources


class _Rows(NamedTuple):
    """A matrix's short rows, padded with the column and the code −1."""

    starts: list[int]
    columns: Array
    codes: Array


def flatten(network: Network, hull: Box, float32: bool) -> tuple[Graph, list[Form]]:
    """The graph and the outputs' forms."""
    flattener = _Flattener(network.values, Graph(hull), float32)
    signal = [flattener.number(variable(j)) for j in range(network.inputs)]
    rows_of = lru_cache(maxsize=256)(_short_rows)
    for matrix, bias, hidden in network.layers():
        signal = flattener.layer(matrix, rows_of(matrix), bias, signal, hidden)
    return flattener.graph, [flattener.forms[n] for n in signal]


def _short_rows(matrix: Matrix) -> _Rows:
    starts = np.searchsorted(matrix.rows, np.arange(matrix.height + 1))
    short = np.flatnonzero(np.diff(starts)[matrix.rows] <= FEW)
    rows = matrix.rows[short]
    columns, codes = np.full((2, matrix.height, FEW), -1, np.int32)
    columns[rows, short - starts[rows]] = matrix.columns[short]
    codes[rows, short - starts[rows]] = matrix.codes[short]
    codes[np.diff(starts) > FEW] = -2  # no remembered row has this code
    return _Rows(starts.tolist(), columns, codes)


class _Flattener:
    """Equal forms have one number, and a layer's signal is a list of such numbers."""

    def __init__(self, values: list[mpq], graph: Graph, float32: bool) -> None:
        self.values, self.graph, self.float32 = values, graph, float32
        self.forms: list[Form] = []
        self._numbers: dict[Form, int] = {}
        self._remembered: dict[bytes, int] = {}
        self._shared_errors: dict[Form, int] = {}
        self._intervals: dict[int, tuple[mpq, mpq]] = {}

    def number(self, form: Form) -> int:
        n = self._numbers.setdefault(form, len(self.forms))
        if n == len(self.forms):
            for value in (form.constant, *form.weights):
                require_moderate(value)
            self.forms.append(form)
        return n

    def layer(
        self, matrix: Matrix, rows: _Rows, bias: Array, signal: list[int], hidden: bool
    ) -> list[int]:
        sources = np.array([*signal, -1], np.int32)
        table = np.column_stack([sources[rows.columns], rows.codes, bias.astype(np.int32)])
        keys = table.view(f"V{table[0].nbytes}").ravel().tolist()
        remembered = self._remembered if hidden else {}
        result: list[int] = [remembered.get(key, -1) for key in keys]
        for row in [row for row, n in enumerate(result) if n < 0]:
            if keys[row] in remembered:
                result[row] = remembered[keys[row]]
                continue
            part = slice(rows.starts[row], rows.starts[row + 1])
            weights = [self.values[code] for code in matrix.codes[part].tolist()]
            inputs = sources[matrix.columns[part]].tolist()
            form, repeatable = self._neuron(self.values[bias[row]], weights, inputs, hidden)
            result[row] = self.number(form)
            if repeatable and len(weights) <= FEW:
                remembered[keys[row]] = result[row]
        return result

    def _neuron(
        self, bias: mpq, weights: list[mpq], inputs: list[int], hidden: bool
    ) -> tuple[Form, bool]:
        graph, repeatable = self.graph, True
        p = combine(bias, zip(weights, map(self.forms.__getitem__, inputs), strict=True))
        if len(weights) != 1:
            p = graph.lift(graph.twins(p))
        if self.float32:
            pairs = zip(weights, inputs, strict=True)
            products = [(w, n) for w, n in pairs if self.forms[n] != NOTHING]
            error, repeatable = self._rounding_error(p, bias, products, hidden)
            p = p.plus(error)
        return graph.name(graph.relu(p) if hidden else p), repeatable

    def _rounding_error(
        self, p: Form, bias: mpq, products: list[tuple[mpq, int]], hidden: bool
    ) -> tuple[Form, bool]:
        """The error of one float32 neuron, and whether an equal row has the very same error."""
        operands = [(bias, bias)] if bias else []
        for w, n in products:
            if n not in self._intervals:
                self._intervals[n] = self.graph.interval(self.forms[n])
            operands.append((w * self._intervals[n][0], w * self._intervals[n][1]))
        k, total = len(operands), sum((max(abs(a), abs(b)) for a, b in operands), ZERO)
        require(total <= 2**126 and k <= 2**22, "a neuron may overflow float32")
        if k <= 2 and all(abs(w) == 1 for w, _ in products):
            return (self._shared_error(p) if k == 2 else NOTHING), True
        if hidden:
            # Where the negative operands weigh more than this allows, ReLU gives 0 either way.
            total = min(total, 2 * sum(max(ZERO, a, b) for a, b in operands))
        gamma = k * ROUNDOFF / (1 - k * ROUNDOFF)
        return variable(self._error((gamma * total + k * LEAST_FLOAT32) / (1 - gamma))), False

    def _shared_error(self, p: Form) -> Form:
        """One addition of exact operands rounds p itself, and rounding is an odd function."""
        sign = -ONE if (p.weights[-1] if p.weights else p.constant) < 0 else ONE
        key = p.times(sign)
        if key not in self._shared_errors:
            lo, hi = self.graph.interval(p)
            self._shared_errors[key] = self._error(ROUNDOFF * max(-lo, hi) + LEAST_FLOAT32)
        return variable(self._shared_errors[key], sign)

    def _error(self, bound: mpq) -> int:
        power = mpq(2) ** (bound.numerator.bit_length() - bound.denominator.bit_length())
        if power < bound:
            power *= 2
        return self.graph.new_variable(-power, power)
