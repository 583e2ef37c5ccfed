"""Operators that move elements and compute nothing."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from relucert.formats.onnx.call import Call, Operator
from relucert.formats.onnx.circuit import Value
from relucert.formats.onnx.graph import Array, check_size
from relucert.model.errors import InputError

_TO_THE_END = (2**31 - 1, 2**63 - 1)


def _moved(call: Call, move: Callable[[Array], Array]) -> Value:
    return call.circuit.rearranged([call[0]], move)


def _dropout(call: Call) -> Value:
    for name in ("ratio", "seed"):  # They matter in training only.
        call.attribute(name)
    if call.has(2) and call.constant(2).any():
        raise InputError("it is in training mode, so it is random; export the model for inference")
    return call[0]


def _flatten(call: Call) -> Value:
    shape, axis = call[0].shape, call.attribute("axis", 1)
    if abs(axis) > len(shape):
        raise InputError(f"the shape {list(shape)} has no axis {axis}")
    return _moved(call, lambda a: a.reshape(math.prod(shape[:axis]), math.prod(shape[axis:])))


def _reshape(call: Call) -> Value:
    shape = call.required_integers(1)
    if not call.flag("allowzero"):
        shape = [size or call[0].shape[axis] for axis, size in enumerate(shape)]
    if min(shape, default=0) < -1:
        raise InputError(f"{shape} is not a shape")
    return _moved(call, lambda array: array.reshape(shape))


def _squeeze(call: Call) -> Value:
    axes = call.integers(1, "axes")
    return _moved(call, lambda array: array.squeeze(tuple(axes) if axes else None))


def _unsqueeze(call: Call) -> Value:
    return _moved(call, partial(np.expand_dims, axis=call.required_integers(1, "axes")))


def _range(size: int, start: int, end: int, step: int) -> slice:
    """ONNX clamps a backward slice's start to the first element, where Python would not."""
    if step > 0:
        return slice(start, end, step)
    if end in _TO_THE_END:
        raise InputError("runtimes disagree on a backward slice that ends at the largest integer")
    return slice(max(start, -size), end, step)


def _slice(call: Call) -> Value:
    shape = call[0].shape
    starts, ends = call.required_integers(1, "starts"), call.required_integers(2, "ends")
    axes = normalize_axis_tuple(call.integers(3, "axes") or list(range(len(starts))), len(shape))
    steps = call.integers(4) or [1] * len(starts)
    ranges = [slice(None)] * len(shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        ranges[axis] = _range(shape[axis], start, end, step)
    return _moved(call, lambda array: array[tuple(ranges)])


def _gather(call: Call) -> Value:
    shape, indices = call[0].shape, call.constant(1)
    axis = normalize_axis_index(call.attribute("axis", 0), len(shape))
    check_size([*shape[:axis], indices.size, *shape[axis + 1 :]])
    return _moved(call, lambda array: np.take(array, indices, axis))


def _gather_elements(call: Call) -> Value:
    indices = call.constant(1)
    if indices.ndim != call[0].ndim:
        raise InputError(f"the indices do not have the data's {call[0].ndim} axes")
    places: list[Array] = list(np.indices(indices.shape, sparse=True))
    places[call.attribute("axis", 0)] = indices
    return _moved(call, lambda array: array[tuple(places)])


def _gather_nd(call: Call) -> Value:
    indices = call.constant(1)
    batches = np.indices(indices.shape[:-1], sparse=True)[: call.attribute("batch_dims", 0)]
    places = (*batches, *np.moveaxis(indices, -1, 0))
    check_size([*indices.shape[:-1], *call[0].shape[len(places) :]])
    return _moved(call, lambda array: array[places])


def _depth_to_space(call: Call) -> Value:
    (n, _, height, width), b = call[0].shape, call.required("blocksize")
    is_dcr = call.choice("mode", "DCR", "CRD") == "DCR"
    depth, order = ((b, b, -1), (0, 3, 4, 1, 5, 2)) if is_dcr else ((-1, b, b), (0, 1, 4, 2, 5, 3))
    split, joined = (n, *depth, height, width), (n, -1, height * b, width * b)
    return _moved(call, lambda array: array.reshape(split).transpose(order).reshape(joined))


def _space_to_depth(call: Call) -> Value:
    (n, channels, height, width), b = call[0].shape, call.required("blocksize")
    order = (0, 3, 5, 1, 2, 4) if call.choice("mode", "DCR", "CRD") == "DCR" else (0, 1, 3, 5, 2, 4)
    split, joined = (n, channels, height // b, b, width // b, b), (n, -1, height // b, width // b)
    return _moved(call, lambda array: array.reshape(split).transpose(order).reshape(joined))


def _split(call: Call) -> list[Value]:
    axis, parts = call.attribute("axis", 0), len(call.node.outputs)
    size = call[0].shape[axis]
    share = -(-size // call.attribute("num_outputs", parts))
    sizes = call.integers(1, "split") or [*[share] * (parts - 1), size - share * (parts - 1)]
    if len(sizes) != parts or sum(sizes) != size or min(sizes) < 0:
        raise InputError(f"{size} elements cannot be split into {parts} parts of sizes {sizes}")
    return [
        _moved(call, partial(np.take, indices=np.arange(start, end), axis=axis))
        for start, end in pairwise(np.cumsum([0, *sizes]))
    ]


def _concat(call: Call) -> Value:
    axis = call.required("axis")
    check_size([sum(math.prod(value.shape) for value in call.values)])
    return call.circuit.rearranged(call.values, lambda *parts: np.concatenate(parts, axis))


def _expand(call: Call) -> Value:
    shape = np.broadcast_shapes(call[0].shape, tuple(call.required_integers(1)))
    check_size(shape)
    return _moved(call, partial(np.broadcast_to, shape=shape))


def _tile(call: Call) -> Value:
    repeats = call.required_integers(1)
    check_size([size * times for size, times in zip(call[0].shape, repeats, strict=True)])
    return _moved(call, lambda array: np.tile(array, repeats))


def _pad(call: Call) -> Value:
    shape, mode = call[0].shape, call.choice("mode", "constant", "reflect", "edge", "wrap")
    axes = normalize_axis_tuple(call.integers(3) or list(range(len(shape))), len(shape))
    pads = np.zeros((len(shape), 2), dtype=np.int64)
    pads[list(axes)] = np.reshape(call.required_integers(1, "pads"), (2, len(axes))).T
    added, cut = np.maximum(pads, 0), np.maximum(-pads, 0)
    if (cut.sum(axis=1) > shape).any() or (mode != "constant" and cut.any()):
        raise InputError(f"these negative pads are not supported with mode = {mode}")
    check_size(size + sum(more) for size, more in zip(shape, added.tolist(), strict=True))
    kept = tuple(slice(front, size - back) for size, (front, back) in zip(shape, cut, strict=True))
    fill = call.constant(2).reshape(()) if call.has(2) else call.scalar(2, "value")
    if mode != "constant":
        return _moved(call, lambda array: np.pad(array, added, mode))  # type: ignore[call-overload]

    def filled(array: Array, value: Array) -> Array:
        return np.pad(array[kept], added, constant_values=value)

    return call.circuit.rearranged([call[0], np.zeros(()) if fill is None else fill], filled)


# These keep the row-major order of the elements.
VIEWS: dict[str, Operator] = {
    "Identity": lambda call: call[0],
    "Dropout": _dropout,
    "Flatten": _flatten,
    "Reshape": _reshape,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
}

OPERATORS: dict[str, Operator] = {
    **VIEWS,
    "Transpose": lambda call: _moved(call, partial(np.transpose, axes=call.attribute("perm"))),
    "Slice": _slice,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "DepthToSpace": _depth_to_space,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Concat": _concat,
    "Expand": _expand,
    "Tile": _tile,
    "Pad": _pad,
}
