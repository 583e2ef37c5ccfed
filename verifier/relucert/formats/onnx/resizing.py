"""Resize and Upsample: along each axis in turn, an element is a weighted sum of its neighbours."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.lib.array_utils import normalize_axis_tuple

from relucert.formats.onnx.call import Call, Operator
from relucert.formats.onnx.circuit import Value
from relucert.formats.onnx.graph import check_size
from relucert.model.deadline import watched
from relucert.model.errors import InputError
from relucert.model.float_weights import exact_array
from relucert.model.rationals import HALF, ONE, ZERO

_DISAGREE = "runtimes disagree on {}, as they round; resize by a whole factor"
_SLACK = mpq(1, 1000)

# Where place i of m lies among n places, at scale s. These run on rationals and on float32.
_ORIGINS: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "half_pixel": lambda i, m, n, s: ((2 * i + 1) / s - 1) / 2,
    "half_pixel_symmetric": lambda i, m, n, s: (n - m / s + (2 * i + 1) / s - 1) / 2,
    "pytorch_half_pixel": lambda i, m, n, s: ((2 * i + 1) / s - 1) / 2 if m > 1 else 0,
    "tf_half_pixel_for_nn": lambda i, m, n, s: (2 * i + 1) / s / 2,
    "align_corners": lambda i, m, n, s: i * (n - 1) / (m - 1) if m > 1 else 0,
    "asymmetric": lambda i, m, n, s: i / s,
}
_NEAREST: dict[str, Callable[[Any], Any]] = {
    "round_prefer_floor": lambda x: math.ceil(2 * x) // 2,
    "round_prefer_ceil": lambda x: (math.floor(2 * x) + 1) // 2,
    "floor": math.floor,
    "ceil": math.ceil,
}


def _cubic(a: mpq, d: mpq) -> mpq:
    """Keys' kernel at the distance d."""
    if d <= 1:
        return ((a + 2) * d - (a + 3)) * d * d + 1
    return a * (d - 1) * (d - 2) ** 2 if d < 2 else ZERO


def _targets(call: Call) -> list[tuple[int, int, mpq]]:
    """Each axis with its new size and its scale."""
    shape = call[0].shape
    axes = normalize_axis_tuple(call.attribute("axes", range(len(shape))), len(shape))
    old = [shape[axis] for axis in axes]
    policy = call.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    if sizes := call.integers(3):
        scales = [mpq(m, n) for m, n in zip(sizes, old, strict=True)]
        if policy != "stretch":
            scales = [(min if policy == "not_larger" else max)(scales)] * len(axes)
            sizes = [math.floor(scales[0] * n + HALF) for n in old]
    else:
        given = call.attribute("scales")
        scales = exact_array(
            call.constant(1 + (call.opset > 10)) if given is None else given
        ).tolist()
        sizes = [math.floor(s * n) for s, n in zip(scales, old, strict=True)]
        if sizes != [int(np.float32(s) * np.float32(n)) for s, n in zip(scales, old, strict=True)]:
            raise InputError(_DISAGREE.format("the new size"))
    if min(sizes) < 1:
        raise InputError("an axis would be left empty")
    check_size(sizes)
    return list(zip(axes, map(int, sizes), scales, strict=True))


def _resize(call: Call) -> Value:
    call.attribute("extrapolation_value")  # It concerns only tf_crop_and_resize, which is refused.
    mode, is_old = call.choice("mode", "nearest", "linear", "cubic"), call.opset < 11
    origin = _ORIGINS[
        "asymmetric" if is_old else call.choice("coordinate_transformation_mode", *_ORIGINS)
    ]
    nearest = _NEAREST["floor" if is_old else call.choice("nearest_mode", *_NEAREST)]
    cubic = partial(_cubic, exact_array(call.attribute("cubic_coeff_a", -0.75)).item())
    kernel, reach = (cubic, 2) if mode == "cubic" else (lambda d: max(1 - d, ZERO), 1)
    smooths, excludes = call.flag("antialias"), call.flag("exclude_outside")
    value = call[0]
    for axis, size, scale in _targets(call):
        old = value.shape[axis]
        if size == old and scale == 1 and origin is not _ORIGINS["tf_half_pixel_for_nn"]:
            continue
        places = [mpq(origin(mpq(i), size, old, scale)) for i in watched(range(size))]
        if mode == "nearest":
            sources = np.array([[int(nearest(x))] for x in places])
            weights = np.ones_like(sources)
            singles = [np.float32(number) for number in (size, old, scale)]
            rounded = [[nearest(origin(np.float32(i), *singles))] for i in watched(range(size))]
            # Runtimes order the symmetric formula's sums differently, and each may miss a tie.
            is_close = origin is _ORIGINS["half_pixel_symmetric"] and any(
                nearest(x - _SLACK) != nearest(x + _SLACK) for x in places
            )
            if (sources != rounded).any() or is_close or (is_old and scale < 1):
                raise InputError(_DISAGREE.format("the nearest element"))
        else:
            stretch = min(scale, ONE) if smooths else ONE
            half = int(math.ceil(reach / stretch))  # noqa: RUF046
            sources = np.add.outer([int(math.floor(x)) for x in places], range(1 - half, 1 + half))  # noqa: RUF046
            distances = abs(exact_array(sources) - np.array(places)[:, None]) * stretch
            weights = np.frompyfunc(kernel, 1, 1)(distances)
            weights[excludes & ((sources < 0) | (sources >= old))] = ZERO
            weights /= weights.sum(axis=1, keepdims=True)
        if size == old and (sources[weights != 0].tolist() != list(range(size))):
            raise InputError(_DISAGREE.format("an axis that keeps its size"))
        value = call.circuit.along(value, axis, sources.clip(0, old - 1), weights)
    return value


OPERATORS: dict[str, Operator] = {"Resize": _resize, "Upsample": _resize}
