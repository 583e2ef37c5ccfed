"""Runs a graph's nodes on symbolic tensors, which leaves plain layers."""

from dataclasses import replace
from typing import Any

import numpy as np

from relucert.formats.onnx import arithmetic, folding, layout, resizing, windows
from relucert.formats.onnx.call import Call
from relucert.formats.onnx.circuit import Circuit, Signal, Value
from relucert.formats.onnx.graph import Graph, Node, Shape
from relucert.model.deadline import check_time
from relucert.model.errors import InputError
from relucert.model.network import Network

# How NumPy reports shapes, axes and indices that do not fit. InputError is a ValueError.
MALFORMED = (ValueError, IndexError, TypeError, ArithmeticError)

_COMPUTING = {**arithmetic.OPERATORS, **windows.OPERATORS, **resizing.OPERATORS}
_MOVING = {**layout.OPERATORS, **folding.OPERATORS}
OPERATORS = frozenset({*_COMPUTING, *_MOVING, "Cast", "CastLike", "Constant", "Equal"})
#: Nodes that can only be cut off the end of a graph.
ENDINGS = ("Softmax", "LogSoftmax", "Sigmoid", "ArgMax")
_NOT_LAST = "it is not piecewise linear; export the scores that go into it"
_UNSUPPORTED = "this operator cannot be read exactly; docs/onnx.md lists those that can"


def lower(graph: Graph) -> tuple[Network, Shape]:
    """The network, and the shape of the graph's first output."""
    state = _State(graph)
    for node in graph.nodes:
        check_time()
        try:
            state.run(node)
        except MALFORMED as error:
            raise node.refusal(error) from error
    outputs = [state.value(name) for name in graph.outputs]
    network = state.circuit.network(state.circuit.joined(outputs)[0])
    if state.circuit.rounded:
        rounding = (
            "the network is the file's with each irrational factor scale/√(var + ε) rounded to the "
            f"nearest float64, in BatchNormalization {', '.join(map(repr, state.circuit.rounded))}"
        )
        network = replace(network, rounding=rounding)
    return network, outputs[0].shape


class _State:
    """The tensors so far. `types` has the file's float type for those that we hold as rationals."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.circuit = Circuit()
        self.values: dict[str, Value] = {x.name: self.circuit.add_input(x) for x in graph.inputs}
        self.types = {tensor.name: tensor.dtype for tensor in graph.inputs}

    def value(self, name: str) -> Value:
        value = self.values[name] if name in self.values else self.graph.constant(name)
        if value is None:
            raise InputError(f"'{name}' is a mask or a list of indices, which is not supported")
        return value

    def type_of(self, name: str) -> np.dtype[Any]:
        return self.types[name] if name in self.types else self.graph.constants[name].dtype

    def run(self, node: Node) -> None:
        call = Call(
            self.circuit,
            node,
            self.graph.opset,
            [self.value(n) if n else None for n in node.inputs],
        )
        if node.operator == "Cast":
            dtype = folding.cast_type(call)
            results = [folding.cast(call, self.type_of(node.inputs[0]), dtype)]
        elif node.operator == "CastLike":
            dtype = self.type_of(node.inputs[1])
            results = [folding.cast(call, self.type_of(node.inputs[0]), dtype)]
        else:
            results = self._apply(call)
            dtype = self.type_of(node.inputs[node.operator == "Where"])
        call.check_all_read()
        for name, result in zip(node.outputs, results, strict=False):
            self.values[name] = result
            if isinstance(result, Signal) or result.dtype == object:
                self.types[name] = dtype
            else:
                self.types[name] = result.dtype

    def _apply(self, call: Call) -> list[Value]:
        name = call.node.operator
        is_integer = call.has(0) and self.type_of(call.node.inputs[0]).kind in "iub"
        if name in _MOVING:
            result = _MOVING[name](call)
        elif is_integer and name in folding.INTEGER_OPERATORS:
            result = folding.INTEGER_OPERATORS[name](call)
        elif name in _COMPUTING and not is_integer:
            result = _COMPUTING[name](call)
            is_constant = not any(isinstance(value, Signal) for value in call.operands)
            if is_constant and isinstance(result, Signal):
                result = self.circuit.constant(result)
        elif name in _COMPUTING:
            raise InputError("it is not supported on integers")
        else:
            raise InputError(_NOT_LAST if name in ENDINGS else _UNSUPPORTED)
        return result if isinstance(result, list) else [result]
