"""The integer arithmetic with which exporters compute shapes, done while reading."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from relucert.formats.onnx.call import Call, Operator
from relucert.formats.onnx.circuit import Signal, Value
from relucert.formats.onnx.graph import FLOAT_TYPES, INTEGER_TYPES, Array, check_size
from relucert.model.errors import InputError
from relucert.model.float_weights import exact_array


def _quotient(a: Array, b: Array) -> Any:
    """Integer division in ONNX rounds towards zero."""
    if not b.all():
        raise InputError("it divides by zero")
    return (a - np.fmod(a, b)) // b


def _elementwise(function: Callable[..., Any]) -> Operator:
    def fold(call: Call) -> Value:
        arrays = [call.constant(position) for position in range(len(call.operands))]
        check_size(np.broadcast_shapes(*(array.shape for array in arrays)))
        return np.asarray(function(*arrays))

    return fold


def _shape(call: Call) -> Value:
    part = slice(call.attribute("start"), call.attribute("end"))
    return np.array(call[0].shape[part], dtype=np.int64)


def _constant_of_shape(call: Call) -> Value:
    shape = call.required_integers(0)
    check_size(shape)
    return np.full(shape, call.attribute("value", np.zeros(1, np.float32)).reshape(()))


def _where(call: Call) -> Value:
    condition = call.constant(0)
    check_size(np.broadcast_shapes(*(value.shape for value in call.values)))
    return call.circuit.rearranged(call.values[1:], lambda a, b: np.where(condition, a, b))


def cast_type(call: Call) -> np.dtype[Any]:
    for name in ("saturate", "round_mode"):  # They concern 8-bit floats only.
        call.attribute(name)
    target = {**FLOAT_TYPES, **INTEGER_TYPES}.get(call.required("to"))
    if target is None:
        raise InputError(f"a cast to the element type {call.required('to')} is not supported")
    return target


def cast(call: Call, source: np.dtype[Any], target: np.dtype[Any]) -> Value:
    """A cast that changes no value."""
    value = call[0]
    rounds = InputError(f"the cast from {source} to {target} may round; export in one float type")
    if source == target:
        return value
    if source.kind == target.kind == "f" and target.itemsize > source.itemsize:
        return value if isinstance(value, Signal) else exact_array(value)
    if isinstance(value, Signal):
        raise rounds
    with np.errstate(all="ignore"):
        result = value.astype(target)
    if (exact_array(result) != exact_array(value)).any():
        raise rounds
    return result


# For operands that are all integers.
INTEGER_OPERATORS: dict[str, Operator] = {
    "Add": _elementwise(np.add),
    "Sub": _elementwise(np.subtract),
    "Mul": _elementwise(np.multiply),
    "Div": _elementwise(_quotient),
    "Neg": _elementwise(np.negative),
    "Abs": _elementwise(np.abs),
    "Max": _elementwise(lambda *arrays: reduce(np.maximum, arrays)),
    "Min": _elementwise(lambda *arrays: reduce(np.minimum, arrays)),
    "Equal": _elementwise(np.equal),
}

OPERATORS: dict[str, Operator] = {
    "Shape": _shape,
    "Size": lambda call: np.array(np.prod(call[0].shape), dtype=np.int64),
    "ConstantOfShape": _constant_of_shape,
    "Where": _where,
}
