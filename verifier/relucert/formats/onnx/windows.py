"""Convolution and pooling, in any number of spatial dimensions."""

import math
from collections.abc import Sequence

import numpy as np
from gmpy2 import mpq
from numpy.lib.stride_tricks import sliding_window_view

from relucert.formats.onnx.call import Call, Operator
from relucert.formats.onnx.circuit import Value, positions
from relucert.formats.onnx.graph import Array, check_size
from relucert.model.errors import InputError

# Cells of a window that hold no element: declared padding, and what ceil_mode adds past it.
PADDING, OVERHANG = -1, -2


def _sizes(call: Call, name: str, count: int, least: int) -> list[int]:
    sizes: list[int] = call.attribute(name, [least] * count)
    if len(sizes) != count or min(sizes) < least:
        raise InputError(f"'{name}' must be {count} numbers of at least {least}, not {sizes}")
    return sizes


def _padding(call: Call, spans: list[int], strides: list[int]) -> list[tuple[int, int]]:
    rank, mode = len(spans), call.attribute("auto_pad", "NOTSET")
    pads = _sizes(call, "pads", 2 * rank, 0)
    if mode != "NOTSET" and any(pads):
        raise InputError("it has both 'pads' and 'auto_pad'")
    if mode in ("NOTSET", "VALID"):
        return list(zip(pads[:rank], pads[rank:], strict=True))
    if mode not in ("SAME_UPPER", "SAME_LOWER"):
        raise InputError(f"auto_pad = {mode} is not supported")
    axes = zip(call[0].shape[2:], spans, strides, strict=True)
    totals = [span - ((size - 1) % stride + 1) for size, span, stride in axes]
    if min(totals) < 0 or max(_sizes(call, "dilations", rank, 1)) > 1:
        raise InputError(
            f"runtimes disagree on auto_pad = {mode} with dilations or with strides that skip "
            "cells; export with explicit 'pads'"
        )
    halves = [(total // 2, total - total // 2) for total in totals]
    return halves if mode == "SAME_UPPER" else [(more, less) for less, more in halves]


def _overhang(size: int, pad: tuple[int, int], span: int, stride: int) -> int:
    """The cells that ceil_mode adds. A window may not start past the last element."""
    room = size + sum(pad) - span
    extra = -room % stride
    return extra if room + extra < pad[0] + size else 0


def _windows(call: Call, kernel: Sequence[int], ceil: bool = False) -> Array:
    """The input's positions, by batch, channel, output place and then cell of the window."""
    shape, rank = call[0].shape, len(kernel)
    if rank < 1 or len(shape) != rank + 2 or min(kernel) < 1:
        raise InputError(f"the kernel {list(kernel)} does not fit the shape {list(shape)}")
    strides, dilations = (_sizes(call, name, rank, 1) for name in ("strides", "dilations"))
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    pads = _padding(call, spans, strides)
    axes = list(zip(shape[2:], pads, spans, strides, strict=True))
    extras = [(0, _overhang(*axis) if ceil else 0) for axis in axes]
    check_size([*shape[:2], *(size + sum(pad) + ceil * stride for size, pad, _, stride in axes)])
    cells = np.pad(positions(call[0]), [(0, 0), (0, 0), *pads], constant_values=PADDING)
    cells = np.pad(cells, [(0, 0), (0, 0), *extras], constant_values=OVERHANG)
    view = sliding_window_view(cells, spans, axis=tuple(range(2, rank + 2)))
    view = view[tuple(slice(None, None, step) for step in (1, 1, *strides, *dilations))]
    check_size(view.shape)
    windows: Array = view.reshape(*view.shape[: rank + 2], -1)
    return windows


def _convolution(call: Call) -> Value:
    circuit, weights, groups = call.circuit, call.constant(1), call.attribute("group", 1)
    filters, channels, *kernel = weights.shape
    if call.attribute("kernel_shape", kernel) != kernel:
        raise InputError(f"'kernel_shape' is not the weights' shape {kernel}")
    windows = _windows(call, kernel)
    batch, given, *places, cells = windows.shape
    if groups < 1 or filters % groups or given != channels * groups:
        raise InputError(f"weights {list(weights.shape)} do not fit {given} channels")
    by_group = windows.reshape(batch, groups, 1, channels, math.prod(places), cells)
    sources = by_group.swapaxes(3, 4).reshape(batch, groups, 1, -1, channels * cells)
    sums = circuit.weighted_sum(call[0], sources, weights.reshape(groups, -1, 1, channels * cells))
    result = circuit.rearranged([sums], lambda array: array.reshape(batch, filters, *places))
    if not call.has(2):
        return result
    bias = call.constant(2).reshape(filters, *[1] * len(places))
    return circuit.linear((1, result), (1, bias))


def _pool_windows(call: Call) -> Array:
    kernel, ceil = call.required("kernel_shape"), call.flag("ceil_mode")
    if ceil and call.attribute("auto_pad") == "VALID":
        raise InputError("runtimes disagree on ceil_mode with auto_pad = VALID; leave one out")
    windows = _windows(call, kernel, ceil)
    if (windows.max(axis=-1) < 0).any():
        raise InputError("a window holds nothing but padding")
    return windows


def _max_pool(call: Call) -> Value:
    call.attribute("storage_order")  # It concerns only the second output, which we never supply.
    return call.circuit.tournament(call[0], _pool_windows(call), call.circuit.maximum)


def _average_pool(call: Call) -> Value:
    windows = _pool_windows(call)
    counted = windows[:1, :1] >= (PADDING if call.flag("count_include_pad") else 0)
    shares = mpq(1) / counted.sum(axis=-1, keepdims=True).astype(object)
    return call.circuit.weighted_sum(call[0], windows, shares)


OPERATORS: dict[str, Operator] = {
    "Conv": _convolution,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
}
