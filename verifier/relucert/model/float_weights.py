"""Between rationals and IEEE formats, and networks with weights rounded to one.

Importing some libraries makes a whole process read and write subnormals as zero. So arrays of
floats are compared and converted by their bits.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from gmpy2 import c_div, f_div, is_square, isqrt, mpq, mpz
from numpy.typing import NDArray

from relucert.model.deadline import check_time, watched
from relucert.model.errors import InputError
from relucert.model.network import Layer, Matrix, Network
from relucert.model.query import Box
from relucert.model.rationals import HALF, ZERO
from relucert.model.values import Codes, Indices

FloatType = Literal["float32", "float64"]

# Bits after the leading one, the exponent of the least subnormal, and the largest finite value.
_FORMATS = {
    "float16": (10, -24, mpq(2**16 - 2**5)),
    "float32": (23, -149, mpq(2**128 - 2**104)),
    "float64": (52, -1074, mpq(2**1024 - 2**971)),
}


def _half_even(numerator: mpz, denominator: mpz) -> mpz:
    quotient, rest = divmod(2 * numerator + denominator, 2 * denominator)
    return quotient - 1 if rest == 0 and quotient % 2 else quotient


def _rounded(value: mpq, dtype: str, divide: Callable[[mpz, mpz], mpz]) -> mpq:
    if isinstance(value, float) and math.isinf(value):  # The open end of a box.
        return value
    fraction_bits, least, largest = _FORMATS[dtype]
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    if abs(value) < mpq(2) ** exponent:
        exponent -= 1
    spacing = mpq(2) ** max(exponent - fraction_bits, least)
    steps = value / spacing
    result = divide(steps.numerator, steps.denominator) * spacing
    if abs(result) > largest:
        raise InputError(
            f"a number of about 2^{exponent} is too large for {dtype}; "
            "rescale the data or use a wider type"
        )
    return result


def nearest_of_type(value: mpq, dtype: str) -> mpq:
    """The nearest float16, float32 or float64, ties to even. Overflow is an InputError."""
    return _rounded(value, dtype, _half_even)


def nearest_float32(value: mpq) -> mpq:
    """The nearest float32, ties to even. Overflow is an InputError."""
    return nearest_of_type(value, "float32")


def square_root(value: mpq) -> mpq:
    """Exact if it is rational, and otherwise the nearest float64."""
    if is_square(value.numerator * value.denominator):
        return mpq(isqrt(value.numerator), isqrt(value.denominator))
    # The root lies strictly between two neighbours on a grid that holds every tie of rounding.
    scale = mpz(2) ** (value.denominator.bit_length() + 64)
    below = isqrt(value.numerator * scale**2 // value.denominator)
    return nearest_of_type((below + HALF) / scale, "float64")


def ranks(floats: NDArray[Any]) -> NDArray[Any]:
    """Integers in the order of the floats, with 0 for either zero."""
    bits = floats.view(f"i{floats.itemsize}")
    return np.where(bits < 0, -(bits & np.iinfo(bits.dtype).max), bits)


def distinct_values(numbers: NDArray[Any]) -> tuple[list[Any], Indices]:
    """The exact values that occur, rising, and each number's place among them.

    An infinity or a NaN stays a float.
    """
    if numbers.dtype.kind in "iub":
        distinct, places = np.unique(numbers.ravel(), return_inverse=True)
        return list(map(mpq, distinct.tolist())), places
    if numbers.dtype.name not in _FORMATS:
        raise InputError(f"numbers of type {numbers.dtype} are not supported")
    fraction_bits, least, _ = _FORMATS[numbers.dtype.name]
    distinct, places = np.unique(ranks(numbers.ravel()), return_inverse=True)
    sizes = np.abs(distinct).view(numbers.dtype)
    floats = np.where(distinct < 0, -sizes, sizes).tolist()
    # Through the ratio, this takes less than half the time of mpq(x).
    values = [mpq(*x.as_integer_ratio()) if math.isfinite(x) else x for x in watched(floats)]
    for at in np.flatnonzero(np.abs(distinct) < 2**fraction_bits):
        values[at] = mpq(int(distinct[at]), 2**-least)
    return values, places


def exact_array(numbers: object) -> NDArray[np.object_]:
    """A number or an array of any type, as rationals."""
    array = np.asarray(numbers)
    if array.dtype == object:
        return array
    values, places = distinct_values(array)
    return np.fromiter(values, object, len(values))[places].reshape(array.shape)


def float_array(values: Sequence[mpq], dtype: str) -> NDArray[Any]:
    """Rationals that the type holds exactly, as floats of that type."""
    fraction_bits, least, _ = _FORMATS[dtype]
    floats = np.array(list(map(float, values)), dtype=dtype)
    bits = floats.view(f"u{floats.itemsize}")
    for at in np.flatnonzero(np.abs(ranks(floats)) < 2**fraction_bits).tolist():
        sign = int(values[at] < 0) << (8 * floats.itemsize - 1)
        bits[at] = sign | int(abs(values[at]) * 2**-least)
    return floats


def float32_below(value: mpq) -> mpq:
    """The largest float32 that is at most `value`. InputError if no finite one is."""
    return _rounded(min(value, _FORMATS["float32"][2]), "float32", f_div)


def float32_above(value: mpq) -> mpq:
    """The least float32 that is at least `value`. InputError if no finite one is."""
    return _rounded(max(value, -_FORMATS["float32"][2]), "float32", c_div)


def holds_a_float32_point(box: Box) -> bool:
    return all(map(_holds_a_float32, box.lower, box.upper))


@lru_cache(maxsize=2**16)
def _holds_a_float32(low: mpq, high: mpq) -> bool:
    return bool(low <= _FORMATS["float32"][2] and float32_above(low) <= high)


def round_weights(network: Network, dtype: FloatType) -> Network:
    """The network with each weight and bias rounded to the nearest value of the type."""
    if dtype not in ("float32", "float64"):
        raise InputError(f"weights can be rounded to float32 or float64, not to {dtype!r}")
    used = used_codes(network.layers)
    rounded = [nearest_of_type(network.values[code], dtype) for code in watched(used.tolist())]
    # Zero first and then rising, as the ONNX reader lists them, so that digests agree.
    values = (ZERO, *sorted(set(rounded) - {ZERO}))
    position = {value: code for code, value in enumerate(values)}
    codes = np.zeros(len(network.values), dtype=np.int32)
    codes[used] = [position[value] for value in rounded]
    return replace(network, values=values, layers=recoded(network.layers, codes))


def _distinct_matrices(layers: tuple[Layer, ...]) -> list[Matrix]:
    return list(dict.fromkeys(layer.matrix for layer in layers))


def used_codes(layers: tuple[Layer, ...]) -> Codes:
    """The codes that the layers hold, rising, with 0 always among them."""
    parts = [matrix.entries for matrix in _distinct_matrices(layers)]
    parts += [layer.bias for layer in layers]
    return np.flatnonzero(np.bincount(np.concatenate([[0], *parts]))).astype(np.int32)


def recoded(layers: tuple[Layer, ...], codes: Codes) -> tuple[Layer, ...]:
    """The layers with each code c replaced by codes[c]. Equal matrices come out as one object."""
    by_digest: dict[bytes, Matrix] = {}
    matrices = {}
    for old in _distinct_matrices(layers):
        check_time()
        entries = codes[old.entries]
        kept = np.flatnonzero(entries)
        indptr = np.searchsorted(kept, old.indptr).astype(np.int32)
        new = Matrix(old.columns, indptr, old.indices[kept], entries[kept])
        matrices[old] = by_digest.setdefault(new.digest, new)
    return tuple(Layer(matrices[layer.matrix], codes[layer.bias], layer.names) for layer in layers)
