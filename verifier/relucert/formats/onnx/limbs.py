"""Exact products of dense matrices at machine speed.

Over a common denominator the entries are integers. Cut into short limbs, they multiply in int64.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from gmpy2 import lcm, mpq, mpz

from relucert.formats.onnx.graph import MAX_ELEMENTS, Array
from relucert.model.deadline import check_time, watched

# No sum has more than MAX_ELEMENTS terms, each a product of two limbs, so none overflows.
_LIMB_BITS = (63 - MAX_ELEMENTS.bit_length()) // 2
_MAX_LIMBS = 16


@dataclass(frozen=True)
class Factor:
    """Compressed sparse rows, whose entries are codes."""

    indptr: Array
    columns: Array
    codes: Array
    width: int

    def holding(self, integers: Array) -> Any:
        from scipy.sparse import csr_array

        shape = len(self.indptr) - 1, self.width
        return csr_array((integers, self.columns, self.indptr), shape=shape, copy=True)


def _limbs(factor: Factor, values: Sequence[mpq]) -> tuple[list[Any], mpz] | None:
    """Matrices M_k and d with factor = Σ M_k · 2^(k·bits) / d. None if that takes too many."""
    distinct, inverse = np.unique(factor.codes, return_inverse=True)
    numbers = [values[code] for code in distinct.tolist()]
    denominator = mpz(1)
    for number in watched(numbers):
        denominator = lcm(denominator, number.denominator)
        if denominator.bit_length() > _LIMB_BITS * _MAX_LIMBS:
            return None
    integers = np.array([int(number * denominator) for number in watched(numbers)], dtype=object)
    signs = np.where(integers < 0, -1, 1)
    sizes: Array = np.abs(integers)
    shifts = range(0, sizes.max().bit_length(), _LIMB_BITS)
    if len(shifts) > _MAX_LIMBS:
        return None
    digits = (((sizes >> shift) % 2**_LIMB_BITS).astype(np.int64) for shift in shifts)
    return [factor.holding((signs * digit)[inverse]) for digit in digits], denominator


def _cells(matrix: Any) -> Array:
    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int64), np.diff(matrix.indptr))
    cells: Array = rows * matrix.shape[1] + matrix.indices
    return cells


def limb_product(
    left: Factor, right: Factor, values: Sequence[mpq]
) -> tuple[Array, Iterator[mpq]] | None:
    """The product's rising row-major positions and their rationals. None if numbers are long."""
    a, b = _limbs(left, values), _limbs(right, values)
    if a is None or b is None:
        return None
    left_ones, right_ones = (f.holding(np.ones(len(f.codes), np.int64)) for f in (left, right))
    cells = np.sort(_cells(left_ones @ right_ones))
    totals = np.zeros(len(cells), dtype=object)
    for i, left_limb in enumerate(a[0]):
        for j, right_limb in enumerate(b[0]):
            check_time()
            part = left_limb @ right_limb
            shifted = part.data.astype(object) << (i + j) * _LIMB_BITS
            totals[np.searchsorted(cells, _cells(part))] += shifted
    return cells, map(mpq, totals, repeat(a[1] * b[1]))
