"""Rationals rounded once to IEEE formats, and networks with such weights."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np
from gmpy2 import c_div, f_div, mpq, mpz

from relucert.model.errors import InputError
from relucert.model.network import Layer, Matrix, Network
from relucert.model.query import Box
from relucert.model.rationals import ZERO
from relucert.model.values import Codes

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
    rounded = [nearest_of_type(network.values[code], dtype) for code in used.tolist()]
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
        entries = codes[old.entries]
        kept = np.flatnonzero(entries)
        indptr = np.searchsorted(kept, old.indptr).astype(np.int32)
        new = Matrix(old.columns, indptr, old.indices[kept], entries[kept])
        matrices[old] = by_digest.setdefault(new.digest, new)
    return tuple(Layer(matrices[layer.matrix], codes[layer.bias], layer.names) for layer in layers)
