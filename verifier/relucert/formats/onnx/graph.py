"""An ONNX graph as plain values, free of protobuf."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert.model.errors import InputError

MAX_ELEMENTS = 50_000_000

Array = NDArray[Any]
Shape = tuple[int, ...]

# By their numbers in onnx.TensorProto.
FLOAT_TYPES: Mapping[int, np.dtype[Any]] = {
    1: np.dtype("float32"),
    10: np.dtype("float16"),
    11: np.dtype("float64"),
}
INTEGER_TYPES: Mapping[int, np.dtype[Any]] = {
    6: np.dtype("int32"),
    7: np.dtype("int64"),
    9: np.dtype("bool"),
}


def one_line(message: object) -> str:
    return " ".join(str(message).split())


def check_size(shape: Iterable[int]) -> None:
    """Refuse an array before it is allocated."""
    count = math.prod(max(int(size), 1) for size in shape)
    if count > MAX_ELEMENTS:
        raise InputError(
            f"it needs {count:,} values or products, past the limit of {MAX_ELEMENTS:,}"
        )


@dataclass(frozen=True, eq=False)
class SparseArray:
    """`positions` are row-major and rise strictly."""

    shape: Shape
    positions: Array
    values: Array

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def dense(self) -> Array:
        check_size(self.shape)
        array = np.zeros(self.shape, dtype=self.dtype)
        array.flat[self.positions] = self.values
        return array


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape
    dtype: np.dtype[Any]


@dataclass(frozen=True, eq=False)
class Node:
    """`operator` has its domain in front, unless that is the standard one."""

    name: str
    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]

    def refusal(self, cause: object) -> InputError:
        return InputError(one_line(f"node '{self.name}' ({self.operator}): {cause}"))


@dataclass(frozen=True)
class Graph:
    """`constants` holds the initializers and the values of Constant nodes."""

    opset: int
    inputs: tuple[Input, ...]
    outputs: tuple[str, ...]
    nodes: tuple[Node, ...]
    constants: Mapping[str, Array | SparseArray]
    metadata: Mapping[str, str]

    def constant(self, name: str) -> Array | None:
        value = self.constants.get(name)
        return value.dense() if isinstance(value, SparseArray) else value
