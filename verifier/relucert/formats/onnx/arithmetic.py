"""Affine and piecewise-linear operators."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from gmpy2 import mpq
from numpy.lib.array_utils import normalize_axis_tuple

from relucert.formats.onnx.call import Call, Operator
from relucert.formats.onnx.circuit import Circuit, Signal, Value, positions
from relucert.formats.onnx.graph import Array, check_size
from relucert.model.errors import InputError

_NOT_LINEAR = "both factors depend on the network's input, so the product is not piecewise linear"


def _scaled(circuit: Circuit, value: Value, factor: Array) -> Signal:
    return circuit.weighted_sum(value, positions(value)[..., None], factor[..., None])


def _multiply(call: Call) -> Value:
    a, b = call.values
    if isinstance(b, Signal):
        a, b = b, a
    if isinstance(b, Signal):
        raise InputError(_NOT_LINEAR)
    return _scaled(call.circuit, a, b)


def _divide(call: Call) -> Value:
    divisor = call.circuit.constant(call.circuit.signal(call.constant(1)))
    if (divisor == 0).any():
        raise InputError("it divides by zero")
    return _scaled(call.circuit, call[0], np.asarray(1 / divisor, dtype=object))


def _product(circuit: Circuit, a: Value, b: Value) -> Signal:
    """numpy.matmul, with a constant on one side."""
    left, right = (positions(value) if isinstance(value, Signal) else value for value in (a, b))
    if isinstance(b, Signal) and isinstance(a, Signal):
        raise InputError(_NOT_LINEAR)
    if not isinstance(b, Signal):
        left = positions(a)
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise InputError(f"the shapes {list(a.shape)} and {list(b.shape)} do not fit")
    if b.ndim > 1:
        right = np.swapaxes(right, -1, -2)
        if a.ndim > 1:
            left, right = left[..., :, None, :], right[..., None, :, :]
    if isinstance(b, Signal):
        return circuit.weighted_sum(b, right, left)
    return circuit.weighted_sum(a, left, right)


def _gemm(call: Call) -> Value:
    circuit, a, b = call.circuit, call[0], call[1]
    if a.ndim != 2 or b.ndim != 2:
        raise InputError(f"it takes two matrices, not shapes {list(a.shape)} and {list(b.shape)}")
    if call.attribute("transA"):
        a = circuit.rearranged([a], np.transpose)
    if call.attribute("transB"):
        b = circuit.rearranged([b], np.transpose)
    product = _product(circuit, a, b)
    alpha, beta = call.attribute("alpha", 1), call.attribute("beta", 1)
    if not call.has(2):
        return circuit.linear((alpha, product))
    return circuit.linear((alpha, product), (beta, _fitted(circuit, call[2], product)))


def _fitted(circuit: Circuit, value: Value, target: Value) -> Value:
    """Broadcasting one way only."""
    return circuit.rearranged([value], lambda array: np.broadcast_to(array, target.shape))


def _two_slopes(circuit: Circuit, value: Value, left_slope: object) -> Signal:
    """relu(v) − left_slope · relu(−v)."""
    above, below = circuit.relu(value), circuit.relu(circuit.linear((-1, value)))
    return circuit.linear((1, above), (-np.asarray(left_slope), below))


def _leaky_relu(call: Call) -> Value:
    # Attributes are float32, their defaults too.
    return _two_slopes(call.circuit, call[0], call.attribute("alpha", float(np.float32(0.01))))


def _prelu(call: Call) -> Value:
    return _two_slopes(call.circuit, call[0], np.broadcast_to(call.constant(1), call[0].shape))


def _clip(call: Call) -> Value:
    circuit, value = call.circuit, call[0]
    low, high = call.scalar(1, "min"), call.scalar(2, "max")
    if low is not None and low.item() == -math.inf:
        low = None
    if high is not None and high.item() == math.inf:
        high = None
    if low is not None and high is not None and low.item() <= high.item():
        above = [circuit.relu(circuit.linear((1, value), (-1, edge))) for edge in (low, high)]
        return circuit.linear((1, low), (1, above[0]), (-1, above[1]))
    if low is not None:
        value = circuit.maximum(low, value)
    return value if high is None else circuit.minimum(high, value)


def _extreme(call: Call, largest: bool) -> Value:
    circuit, values = call.circuit, call.values
    pick = circuit.maximum if largest else circuit.minimum
    while len(values) > 1:
        pairs = [values[start : start + 2] for start in range(0, len(values), 2)]
        values = [pick(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return values[0]


def _scaler(call: Call) -> Value:
    offset, scale = (np.array(call.required(name)) for name in ("offset", "scale"))
    centred = call.circuit.linear((1, call[0]), (-1, np.broadcast_to(offset, call[0].shape)))
    return _scaled(call.circuit, centred, np.broadcast_to(scale, call[0].shape))


Reduction = Callable[[Circuit, Value, Array], Signal]

_REDUCTIONS: dict[str, Reduction] = {
    "Sum": lambda circuit, value, cells: circuit.weighted_sum(value, cells, np.ones(1)),
    "Mean": lambda circuit, value, cells: circuit.weighted_sum(
        value, cells, np.array([mpq(1, cells.shape[-1])])
    ),
    "Max": lambda circuit, value, cells: circuit.tournament(value, cells, circuit.maximum),
    "Min": lambda circuit, value, cells: circuit.tournament(value, cells, circuit.minimum),
}


def _reduced(call: Call, kind: str, axes: tuple[int, ...], keep: bool) -> Value:
    value = call[0]
    check_size(value.shape)
    kept = [1 if axis in axes else size for axis, size in enumerate(value.shape)]
    shape = kept if keep else [size for axis, size in enumerate(kept) if axis not in axes]
    cells = np.moveaxis(positions(value), axes, range(-len(axes), 0)).reshape([*shape, -1])
    return _REDUCTIONS[kind](call.circuit, value, cells)


def _reduce(call: Call, kind: str) -> Value:
    axes, keep = call.integers(1, "axes"), call.flag("keepdims", default=True)
    if call.flag("noop_with_empty_axes") and not axes:
        return call[0]
    rank = call[0].ndim
    return _reduced(call, kind, normalize_axis_tuple(axes or list(range(rank)), rank), keep)


def _global_pool(call: Call, kind: str) -> Value:
    return _reduced(call, kind, tuple(range(2, call[0].ndim)), keep=True)


OPERATORS: dict[str, Operator] = {
    "Add": lambda call: call.circuit.linear((1, call[0]), (1, call[1])),
    "Sub": lambda call: call.circuit.linear((1, call[0]), (-1, call[1])),
    "Neg": lambda call: call.circuit.linear((-1, call[0])),
    "Sum": lambda call: call.circuit.linear(*((1, value) for value in call.values)),
    "Mean": lambda call: call.circuit.linear(
        *((mpq(1, len(call.values)), value) for value in call.values)
    ),
    "Mul": _multiply,
    "Div": _divide,
    "MatMul": lambda call: _product(call.circuit, call[0], call[1]),
    "Gemm": _gemm,
    "Relu": lambda call: call.circuit.relu(call[0]),
    "LeakyRelu": _leaky_relu,
    "PRelu": _prelu,
    "Abs": lambda call: _two_slopes(call.circuit, call[0], -1),
    "Clip": _clip,
    "Max": partial(_extreme, largest=True),
    "Min": partial(_extreme, largest=False),
    "GlobalAveragePool": partial(_global_pool, kind="Mean"),
    "GlobalMaxPool": partial(_global_pool, kind="Max"),
    "ai.onnx.ml.Scaler": _scaler,
    **{f"Reduce{kind}": partial(_reduce, kind=kind) for kind in _REDUCTIONS},
}
