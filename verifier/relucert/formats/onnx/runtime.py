"""Runs an ONNX model in onnxruntime, to see what its users would get at a point."""

import gzip
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from gmpy2 import mpq

from relucert.model.errors import InputError, UndecidedError
from relucert.model.float_weights import nearest_of_type
from relucert.model.query import Point

if TYPE_CHECKING:
    from onnx import ModelProto

_FLOAT_TYPES = {
    "tensor(float16)": "float16",
    "tensor(float)": "float32",
    "tensor(double)": "float64",
}
_FATAL_MESSAGES_ONLY = 4


class Runtime:
    """A CPU session on one thread that fuses nodes as by default, like the competition's scorer.

    `dtype` is the NumPy type of the inputs. Tensors are row-major, in the graph's order.
    """

    def __init__(self, model: "str | os.PathLike[str] | ModelProto") -> None:
        self._session = _open_session(model)
        inputs = self._session.get_inputs()
        for tensor in (*inputs, *self._session.get_outputs()):
            if tensor.type not in _FLOAT_TYPES:
                raise UndecidedError(f"'{tensor.name}' is a {tensor.type}, not a float tensor")
        if len({tensor.type for tensor in inputs}) != 1:
            raise UndecidedError("the model's inputs do not have one float type")
        self.dtype = np.dtype(_FLOAT_TYPES[inputs[0].type])
        self._shapes = {
            tensor.name: [
                size if isinstance(size, int) and size > 0 else 1 for size in tensor.shape
            ]
            for tensor in inputs
        }

    def rounded(self, point: Sequence[mpq]) -> Point | None:
        """What is fed for the point. None if it is too large for `dtype`."""
        try:
            return tuple(nearest_of_type(mpq(x), self.dtype.name) for x in point)
        except InputError:
            return None

    def run(self, point: Sequence[mpq]) -> Point | None:
        """The outputs at the nearest point of type `dtype`. None if a value is not finite."""
        sizes = [math.prod(shape) for shape in self._shapes.values()]
        if len(point) != sum(sizes):
            raise InputError(f"the model takes {sum(sizes)} inputs, not {len(point)}")
        if (rounded := self.rounded(point)) is None:
            return None
        parts = np.split(np.array(list(map(float, rounded)), self.dtype), np.cumsum(sizes)[:-1])
        feed = {
            name: part.reshape(shape)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }
        try:
            outputs = np.concatenate([y.ravel() for y in self._session.run(None, feed)])
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise UndecidedError(f"onnxruntime cannot run the model: {_line(error)}") from error
        return tuple(map(mpq, outputs.tolist())) if np.isfinite(outputs).all() else None


def self_contained(path: str | os.PathLike[str]) -> bytes:
    """The file with its external data inside, which then runs on any machine."""
    import onnx

    if Path(path).suffix.lower() == ".gz":
        return gzip.decompress(Path(path).read_bytes())
    return bytes(onnx.load(path, format="protobuf").SerializeToString())


def _open_session(model: "str | os.PathLike[str] | ModelProto") -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_MESSAGES_ONLY
    source = os.fspath(model) if isinstance(model, str | os.PathLike) else model.SerializeToString()
    try:
        return onnxruntime.InferenceSession(
            source, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )
    except Exception as error:
        raise UndecidedError(f"onnxruntime cannot load the model: {_line(error)}") from error


def _line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
