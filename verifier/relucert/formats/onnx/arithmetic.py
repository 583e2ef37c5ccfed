"""Affine and piecewise-linear operators."""

import math
from collections.abc import Callable
from functools import partial, reduce
from string import ascii_letters

import numpy as np
from gmpy2 import mpq
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from relucert.formats.onnx.call import Call, Operator
from relucert.formats.onnx.circuit import Circuit, Signal, Value, positions
from relucert.formats.onnx.graph import Array, check_size
from relucert.model.errors import InputError
from relucert.model.float_weights import exact_array, square_root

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


def _subscripts(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """Each operand's letters and the result's, with new letters in place of the dots."""
    given, arrow, result = equation.replace(" ", "").partition("->")
    if not arrow:
        result = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    terms = given.split(",")
    hidden = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    dots = "".join(letter for letter in ascii_letters if letter not in equation)[: max(hidden)]
    spelt = [t.replace("...", dots[len(dots) - n :]) for t, n in zip(terms, hidden, strict=True)]
    return spelt, result.replace("...", dots)


def _einsum(call: Call) -> Value:
    terms, kept = _subscripts(call.required("equation"), [value.ndim for value in call.values])
    letters = kept + "".join(sorted(set("".join(terms)) - set(kept)))
    if len(letters) != len(set("".join(terms))):
        raise InputError("the result has a letter twice, or one that no operand has")

    def aligned(term: str, array: Array) -> Array:
        """With an axis for every letter."""
        own = np.einsum(f"{term}->{''.join(c for c in letters if c in term)}", array)
        return np.expand_dims(own, [axis for axis, c in enumerate(letters) if c not in term])

    operands = zip(terms, call.values, strict=True)
    (term, value), *rest = sorted(operands, key=lambda pair: not isinstance(pair[1], Signal))
    if any(isinstance(factor, Signal) for _, factor in rest):
        raise InputError(_NOT_LINEAR)
    cells, factors = aligned(term, positions(value)), [aligned(t, exact_array(f)) for t, f in rest]
    shape = np.broadcast_shapes(cells.shape, *(factor.shape for factor in factors))
    check_size(shape)
    weights = np.asarray(reduce(np.multiply, factors, np.ones([1] * len(shape), object)))
    tables = (np.broadcast_to(a, shape).reshape(*shape[: len(kept)], -1) for a in (cells, weights))
    return call.circuit.weighted_sum(value, *tables)


def _linear_regressor(call: Call) -> Value:
    call.choice("post_transform", "NONE")
    rows = call.circuit.rearranged([call[0]], np.atleast_2d)
    weights = call.required("coefficients").reshape(call.attribute("targets", 1), -1)
    offsets = np.broadcast_to(call.attribute("intercepts", 0), len(weights))
    return call.circuit.linear((1, _product(call.circuit, rows, weights.T)), (1, offsets))


def _batch_normalization(call: Call) -> Value:
    call.attribute("momentum")  # It matters in training only.
    if call.flag("training_mode") or any(call.node.outputs[1:]):
        raise InputError("it is in training mode; export the model for inference")
    if not call.flag("spatial", default=True):
        raise InputError("spatial = 0 is not supported")
    circuit, channels = call.circuit, (*call[0].shape, 1)[1]
    shape = channels, *[1] * (call[0].ndim - 2)
    given = [call.constant(k).reshape(shape) for k in range(1, 5)]
    scale, bias, mean, variance, epsilon = (
        circuit.constant(circuit.signal(np.asarray(array)))
        for array in (*given, call.attribute("epsilon", np.float32(1e-5)))
    )
    if (variance + epsilon <= 0).any():
        raise InputError("a variance plus epsilon is not positive")
    squares = scale**2 / (variance + epsilon)
    roots = np.frompyfunc(square_root, 1, 1)(squares)
    if (roots**2 != squares).any():
        circuit.rounded.append(call.node.name)
    factor = np.where(scale < 0, -roots, roots)
    return circuit.linear((factor, call[0]), (1, bias - factor * mean))


def _cumulative_sum(call: Call) -> Value:
    (axis,) = call.required_integers(1)
    axis = normalize_axis_index(axis, call[0].ndim)
    size = call[0].shape[axis]
    check_size([size, size])
    counted = np.tri(size, k=-call.flag("exclusive"), dtype=np.int8)
    sources = np.broadcast_to(np.arange(size), counted.shape)
    return call.circuit.along(
        call[0], axis, sources, counted.T if call.flag("reverse") else counted
    )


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
    return circuit.linear((1, above), (-exact_array(left_slope), below))


def _leaky_relu(call: Call) -> Value:
    # Attributes are float32, their defaults too.
    return _two_slopes(call.circuit, call[0], call.attribute("alpha", np.float32(0.01)))


def _prelu(call: Call) -> Value:
    return _two_slopes(call.circuit, call[0], np.broadcast_to(call.constant(1), call[0].shape))


def _between(circuit: Circuit, value: Value, low: Array, high: Array) -> Signal:
    """low + relu(v − low) − relu(v − high), for low ≤ high."""
    above = [circuit.relu(circuit.linear((1, value), (-1, edge))) for edge in (low, high)]
    return circuit.linear((1, low), (1, above[0]), (-1, above[1]))


def _hard_sigmoid(call: Call) -> Value:
    alpha, beta = call.attribute("alpha", np.float32(0.2)), call.attribute("beta", 0.5)
    line = call.circuit.linear((alpha, call[0]), (1, np.asarray(beta)))
    return _between(call.circuit, line, np.array(0), np.array(1))


def _clip(call: Call) -> Value:
    circuit, value = call.circuit, call[0]
    low, high = call.scalar(1, "min"), call.scalar(2, "max")
    if low is not None and low.item() == -math.inf:
        low = None
    if high is not None and high.item() == math.inf:
        high = None
    if low is not None and high is not None and low.item() <= high.item():
        return _between(circuit, value, low, high)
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
    "L1": lambda circuit, value, cells: circuit.weighted_sum(
        _two_slopes(circuit, value, -1), cells, np.ones(1)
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
    rank = call[0].ndim
    default = [] if call.flag("noop_with_empty_axes") else list(range(rank))
    return _reduced(call, kind, normalize_axis_tuple(axes or default, rank), keep)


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
    "Einsum": _einsum,
    "CumSum": _cumulative_sum,
    "BatchNormalization": _batch_normalization,
    "HardSigmoid": _hard_sigmoid,
    "Relu": lambda call: call.circuit.relu(call[0]),
    "LeakyRelu": _leaky_relu,
    "PRelu": _prelu,
    "Abs": lambda call: _two_slopes(call.circuit, call[0], -1),
    "Clip": _clip,
    "Max": partial(_extreme, largest=True),
    "Min": partial(_extreme, largest=False),
    "GlobalAveragePool": partial(_global_pool, kind="Mean"),
    "GlobalMaxPool": partial(_global_pool, kind="Max"),
    "ai.onnx.ml.LinearRegressor": _linear_regressor,
    "ai.onnx.ml.Scaler": _scaler,
    **{f"Reduce{kind}": partial(_reduce, kind=kind) for kind in _REDUCTIONS},
}
