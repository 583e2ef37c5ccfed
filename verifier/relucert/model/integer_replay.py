"""A large network's exact outputs in machine integers, where its numbers allow that."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.compiled import compiled
from relucert.model.query import Point
from relucert.model.values import Codes

if TYPE_CHECKING:
    from relucert.model.network import Layer

Integers = NDArray[np.int64]

# A quarter of the range of int64, which leaves room for the doubles that measure magnitudes.
_LIMIT = 2**61


class IntegerReplay:
    """Every signal is held as a multiple of 1/scale. No step rounds: it is exact, or gives up."""

    def __init__(self, values: Sequence[mpq], layers: Sequence["Layer"]) -> None:
        self._layers = layers
        self._denominator = _common_denominator(values)
        fits = self._denominator and all(abs(value.numerator) < _LIMIT for value in values)
        self._fractions = None
        if fits:
            pairs = [(int(value.numerator), int(value.denominator)) for value in values]
            self._fractions = np.array(pairs, dtype=np.int64)

    def outputs(self, point: Point) -> Point | None:
        """None if a number overflows, or is no multiple of 1/scale."""
        # The second factor leaves room for a weight's denominator.
        scale = math.lcm(_common_denominator(point), self._denominator) * self._denominator
        if self._fractions is None or not 0 < scale * max(1, *map(abs, point)) < _LIMIT:
            return None
        signal = np.array([int(x * scale) for x in point], dtype=np.int64)
        for depth, layer in enumerate(self._layers, start=1):
            matrix, sums = layer.matrix, np.empty(len(layer.bias), dtype=np.int64)
            parts = matrix.indptr, matrix.indices, matrix.entries, layer.bias, self._fractions
            if not _layer(*parts, scale, signal, depth < len(self._layers), sums):
                return None
            signal = sums
        return tuple(mpq(total, scale) for total in signal.tolist())


def _common_denominator(numbers: Sequence[mpq]) -> int:
    """0 if it is too large."""
    common = 1
    for number in numbers:
        common = math.lcm(common, int(number.denominator))
        if common >= _LIMIT:
            return 0
    return common


@compiled
def _layer(
    indptr: Codes,
    indices: Codes,
    entries: Codes,
    bias: Codes,
    fractions: Integers,
    scale: int,
    signal: Integers,
    is_hidden: bool,
    sums: Integers,
) -> bool:
    for row in range(len(bias)):
        total, magnitude = 0, 0.0
        # The last operand is the bias, as a weight on the constant 1.
        for term in range(indptr[row], indptr[row + 1] + 1):
            is_bias = term == indptr[row + 1]
            code = bias[row] if is_bias else entries[term]
            source = scale if is_bias else signal[indices[term]]
            numerator, denominator = fractions[code, 0], fractions[code, 1]
            if denominator != 1:
                if source % denominator:
                    return False
                source //= denominator
            magnitude += abs(float(source) * float(numerator))
            if magnitude > _LIMIT:
                return False
            total += source * numerator
        sums[row] = max(total, 0) if is_hidden else total
    return True
