"""The plain case: one dense product and one Relu after another, taken over one to one.

Nothing is composed or simplified here, so the layers are the file's own sums and products, and
tens of thousands of them are read quickly. Any other graph is left to `lowering`.
"""

import math
from dataclasses import dataclass

import numpy as np

from relucert.formats.onnx.call import Call
from relucert.formats.onnx.circuit import Circuit
from relucert.formats.onnx.graph import FLOAT_TYPES, Array, Graph, Node, Shape, SparseArray
from relucert.formats.onnx.layout import VIEWS
from relucert.formats.onnx.lowering import MALFORMED
from relucert.model.deadline import check_time
from relucert.model.float_weights import distinct_values, ranks, recoded
from relucert.model.network import Layer, Matrix, Network


class _NotPlainError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _NotPlainError


@dataclass
class _Step:
    matrix: Matrix
    bias: Array | None = None


def read_chain(graph: Graph) -> tuple[Network, Shape] | None:
    """The network and the shape of its output, or None if the graph is not a plain chain."""
    chain = _Chain(graph)
    try:
        _require(len(graph.inputs) == 1)
        for node in graph.nodes:
            check_time()
            chain.follow(node)
        _require(graph.outputs == (chain.tensor,) and not chain.awaits_product)
    except _NotPlainError:
        return None
    return chain.network(), chain.shape


class _Chain:
    """Until `network` finds the distinct values, each stored number has a code of its own."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        first = graph.inputs[0]
        self.tensor, self.shape, self.dtype = first.name, first.shape, first.dtype
        self.awaits_product = True
        self.steps: list[_Step] = []
        self.numbers: list[Array] = [np.zeros(1, self.dtype)]
        self.count = 1
        self.matrices: dict[tuple[str, bool], Matrix] = {}

    def follow(self, node: Node) -> None:
        operands, attributes = node.inputs, node.attributes
        if node.operator == "Add" and operands[1] == self.tensor:
            operands = operands[::-1]
        _require(operands[:1] == (self.tensor,))
        _require(all(name in self.graph.constants for name in operands[1:] if name))
        match node.operator:
            case "Relu":
                _require(not self.awaits_product)
                self.awaits_product = True
            case "Gemm":
                _require(len(self.shape) == 2 and not attributes.get("transA"))
                _require(attributes.get("alpha", 1) == 1 and attributes.get("beta", 1) == 1)
                self._multiply(operands[1], by_rows=bool(attributes.get("transB")))
                if any(operands[2:]):
                    self._add(operands[2])
            case "MatMul":
                self._multiply(operands[1], by_rows=False)
            case "Add":
                self._add(operands[1])
            case "Cast":
                _require(FLOAT_TYPES.get(attributes.get("to", 0)) is self.dtype)
            case _:
                self._view(node)
        self.tensor = node.outputs[0]

    def _view(self, node: Node) -> None:
        _require(node.operator in VIEWS)
        try:
            rest = [self.graph.constant(name) if name else None for name in node.inputs[1:]]
            call = Call(Circuit(), node, self.graph.opset, [np.empty(self.shape, np.bool_), *rest])
            result = VIEWS[node.operator](call)
            call.check_all_read()
        except MALFORMED:
            raise _NotPlainError from None
        assert not isinstance(result, list)
        self.shape = result.shape

    def _codes(self, values: Array) -> Array:
        _require(values.dtype == self.dtype and np.isfinite(values).all())
        self.numbers.append(values)
        self.count += len(values)
        return np.arange(self.count - len(values), self.count, dtype=np.int32)

    def _multiply(self, name: str, by_rows: bool) -> None:
        _require(name and self.awaits_product and math.prod(self.shape[:-1]) == 1)
        if (name, by_rows) not in self.matrices:
            self.matrices[name, by_rows] = self._matrix(self.graph.constants[name], by_rows)
        matrix = self.matrices[name, by_rows]
        _require(self.shape[-1:] == (matrix.columns,))
        self.steps.append(_Step(matrix))
        self.shape, self.awaits_product = (*self.shape[:-1], matrix.rows), False

    def _matrix(self, stored: Array | SparseArray, by_rows: bool) -> Matrix:
        _require(len(stored.shape) == 2 and 0 < min(stored.shape) <= max(stored.shape) < 2**26)
        _require(stored.dtype == self.dtype)
        if isinstance(stored, SparseArray):
            places, values = stored.positions, stored.values
        else:
            places = np.flatnonzero(ranks(stored))
            values = stored.ravel()[places]
        height, width = stored.shape
        rows, columns = np.divmod(places, width)
        if by_rows:
            return Matrix.from_triples((height, width), rows, columns, self._codes(values))
        return Matrix.from_triples((width, height), columns, rows, self._codes(values))

    def _add(self, name: str) -> None:
        _require(name and not self.awaits_product and self.steps[-1].bias is None)
        bias, rows = self.graph.constant(name), self.steps[-1].matrix.rows
        assert bias is not None
        _require(self.shape[-1:] == (rows,) and bias.ndim <= len(self.shape))
        _require(bias.size == 1 or (bias.size == rows and bias.shape[-1] == rows))
        codes = self._codes(bias.ravel())
        self.steps[-1].bias = codes if bias.size == rows else codes.repeat(rows)

    def network(self) -> Network:
        values, places = distinct_values(np.concatenate(self.numbers))
        zero = places[0]  # It moves to the front.
        codes = np.where(places == zero, 0, places + (places < zero)).astype(np.int32)
        layers = tuple(
            Layer(s.matrix, np.zeros(s.matrix.rows, np.int32) if s.bias is None else s.bias)
            for s in self.steps
        )
        return Network((values.pop(zero), *values), recoded(layers, codes))
