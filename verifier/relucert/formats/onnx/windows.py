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


def _declared_padding(call: Call, rank: int) -> tuple[str, list[tuple[int, int]]]:
    mode = call.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    pads = _sizes(call, "pads", 2 * rank, 0)
    if mode != "NOTSET" and any(pads):
        raise InputError("it has both 'pads' and 'auto_pad'")
    return mode, list(zip(pads[:rank], pads[rank:], strict=True))


def _halves(totals: list[int], mode: str) -> list[tuple[int, int]]:
    fronts = (total // 2 if mode == "SAME_UPPER" else total - total // 2 for total in totals)
    return [(front, total - front) for front, total in zip(fronts, totals, strict=True)]


def _padding(call: Call, spans: list[int], strides: list[int]) -> list[tuple[int, int]]:
    rank = len(spans)
    mode, pads = _declared_padding(call, rank)
    if "SAME" not in mode:
        return pads
    axes = zip(call[0].shape[2:], spans, strides, strict=True)
    totals = [span - ((size - 1) % stride + 1) for size, span, stride in axes]
    if min(totals) < 0 or max(_sizes(call, "dilations", rank, 1)) > 1:
        raise InputError(
            f"runtimes disagree on auto_pad = {mode} with dilations or with strides that skip "
            "cells; export with explicit 'pads'"
        )
    return _halves(totals, mode)


def _overhang(size: int, pad: tuple[int, int], span: int, stride: int) -> int:
    """The cells that ceil_mode adds. A window may not start past the last element."""
    room = size + sum(pad) - span
    extra = -room % stride
    return extra if room + extra < pad[0] + size else 0


def _steps(call: Call, kernel: Sequence[int]) -> tuple[list[int], list[int], list[int]]:
    """The strides, the dilations, and the cells from one end of a window to the other."""
    shape, rank = call[0].shape, len(kernel)
    if rank < 1 or len(shape) != rank + 2 or min(kernel) < 1:
        raise InputError(f"the kernel {list(kernel)} does not fit the shape {list(shape)}")
    if call.attribute("kernel_shape", kernel) != kernel:
        raise InputError(f"'kernel_shape' is not the weights' shape {kernel}")
    strides, dilations = (_sizes(call, name, rank, 1) for name in ("strides", "dilations"))
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    return strides, dilations, spans


def _windows(call: Call, kernel: Sequence[int], ceil: bool = False) -> Array:
    """The input's positions, by batch, channel, output place and then cell of the window."""
    shape, (strides, dilations, spans) = call[0].shape, _steps(call, kernel)
    pads = _padding(call, spans, strides)
    axes = list(zip(shape[2:], pads, spans, strides, strict=True))
    extras = [(0, _overhang(*axis) if ceil else 0) for axis in axes]
    check_size([*shape[:2], *(size + sum(pad) + ceil * stride for size, pad, _, stride in axes)])
    cells = np.pad(positions(call[0]), [(0, 0), (0, 0), *pads], constant_values=PADDING)
    cells = np.pad(cells, [(0, 0), (0, 0), *extras], constant_values=OVERHANG)
    return _slid(cells, spans, strides, dilations)


def _transposed_windows(call: Call, kernel: Sequence[int]) -> Array:
    """Likewise, over the input spread out by the strides, with padding in the gaps."""
    shape, rank = call[0].shape, len(kernel)
    strides, dilations, spans = _steps(call, kernel)
    extras = np.array(_sizes(call, "output_padding", rank, 0), object)
    sizes, steps, reach = (np.array(a, object) for a in (shape[2:], strides, spans))
    full = (sizes - 1) * steps + reach + extras
    check_size([*shape[:2], *(full + reach)])
    mode, pads = _declared_padding(call, rank)
    if (asked := call.attribute("output_shape")) or "SAME" in mode:
        totals = (
            full - (_sizes(call, "output_shape", rank, 1) if asked else sizes * steps)
        ).tolist()
        # All runtimes put one more cell at the end when the shape asks for it.
        if min(totals) < (-1 if mode == "NOTSET" else 0):
            raise InputError("runtimes disagree on an output this large; export with 'pads'")
        pads = _halves(totals, mode)
    cells = np.full([*shape[:2], *(full + reach)], PADDING)
    spread = map(slice, reach - 1, reach + (sizes - 1) * steps, steps)
    cells[:, :, *spread] = positions(call[0])
    ends = zip(pads, full + reach - 1, strict=True)
    kept = [slice(front, max(end - back, 0)) for (front, back), end in ends]
    return _slid(cells[:, :, *kept], spans, [1] * rank, dilations)


def _slid(cells: Array, spans: list[int], strides: list[int], dilations: list[int]) -> Array:
    rank = len(spans)
    view = sliding_window_view(cells, spans, axis=tuple(range(2, rank + 2)))
    view = view[tuple(slice(None, None, step) for step in (1, 1, *strides, *dilations))]
    check_size(view.shape)
    windows: Array = view.reshape(*view.shape[: rank + 2], -1)
    return windows


def _convolution(call: Call) -> Value:
    weights = call.constant(1)
    return _filtered(call, _windows(call, list(weights.shape[2:])), weights)


def _transposed_convolution(call: Call) -> Value:
    """A convolution of the spread input, with each kernel mirrored and its channels swapped."""
    weights, groups = call.constant(1), call.attribute("group", 1)
    channels, filters, *kernel = weights.shape
    swapped = weights.reshape(groups, channels // groups, filters, -1).swapaxes(1, 2)
    mirrored = swapped[..., ::-1].reshape(groups * filters, -1, *kernel)
    return _filtered(call, _transposed_windows(call, kernel), mirrored)


def _filtered(call: Call, windows: Array, weights: Array) -> Value:
    circuit, groups = call.circuit, call.attribute("group", 1)
    filters, channels = weights.shape[:2]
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
    "ConvTranspose": _transposed_convolution,
    "MaxPool": _max_pool,
    "AveragePool": _average_pool,
}
