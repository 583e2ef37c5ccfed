"""A large network's exact outputs in ratios of machine integers, where its numbers allow that."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.compiled import compiled
from relucert.model.query import Point

if TYPE_CHECKING:
    from relucert.model.network import Layer

#: A numerator and a positive denominator in each row.
Ratios = NDArray[np.int64]

# A quarter of the range of int64, which leaves room for the doubles that measure magnitudes.
_LIMIT = 2**61
# A shorter denominator is not worth a division.
_WORTH_REDUCING = 2**16


class IntegerReplay:
    """No step rounds: it is exact, or gives up."""

    def __init__(self, values: Sequence[mpq], layers: Sequence["Layer"]) -> None:
        self._layers, self._values = layers, _ratios(values)

    def outputs(self, point: Point) -> Point | None:
        """None if a number overflows."""
        if self._values is None or (signal := _ratios(point)) is None:
            return None
        for depth, layer in enumerate(self._layers, start=1):
            matrix, sums = layer.matrix, np.empty((len(layer.bias), 2), dtype=np.int64)
            rows = matrix.indptr, matrix.indices, matrix.entries, layer.bias
            if not _layer(rows, self._values, signal, depth < len(self._layers), sums):
                return None
            signal = sums
        return tuple(mpq(*ratio) for ratio in signal.tolist())


def _ratios(numbers: Sequence[mpq]) -> Ratios | None:
    if any(max(abs(number.numerator), number.denominator) >= _LIMIT for number in numbers):
        return None
    return np.array([(int(x.numerator), int(x.denominator)) for x in numbers], dtype=np.int64)


@compiled
def _layer(rows: Any, values: Ratios, signal: Ratios, is_hidden: bool, sums: Ratios) -> bool:
    indptr, indices, entries, bias = rows
    for row in range(len(bias)):
        total, common = values[bias[row], 0], values[bias[row], 1]
        for term in range(indptr[row], indptr[row + 1]):
            source, weight = indices[term], entries[term]
            if not signal[source, 0]:
                continue
            if float(signal[source, 1]) * values[weight, 1] > _LIMIT:
                return False
            denominator, own, others = signal[source, 1] * values[weight, 1], 1, 1
            if not total:
                common = denominator
            elif denominator != common:
                shared = math.gcd(denominator, common)
                own, others = common // shared, denominator // shared
            size = abs(float(signal[source, 0]) * values[weight, 0] * own)
            if max(size + abs(float(total) * others), float(common) * others) > _LIMIT:
                return False
            total = total * others + signal[source, 0] * values[weight, 0] * own
            common *= others
        if is_hidden and total <= 0:
            total, common = 0, 1
        elif common >= _WORTH_REDUCING:
            shared = math.gcd(total, common)
            total, common = total // shared, common // shared
        sums[row, 0], sums[row, 1] = total, common
    return True
