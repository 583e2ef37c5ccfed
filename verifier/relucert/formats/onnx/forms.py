"""Sparse affine forms with exact coefficients, held in integer arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from gmpy2 import mpq

from relucert.formats.onnx.graph import Array, check_size
from relucert.formats.onnx.limbs import Factor, limb_product
from relucert.model.deadline import check_time, watched
from relucert.model.errors import InputError
from relucert.model.float_weights import distinct_values
from relucert.model.rationals import ONE, exact
from relucert.model.values import Codes, ValueTable

# The codes that every `Numbers` starts with, after 0 for zero.
PLUS, MINUS = 1, 2
_PRODUCTS_AT_ONCE = 250_000
# Limbs pay off once each stored number takes part in about this many products.
_DENSE_REUSE = 16


class Numbers(ValueTable):
    """Arithmetic on arrays of codes. A value that repeats is computed once."""

    def __init__(self) -> None:
        super().__init__()
        self.codes([ONE, -ONE])

    def codes(self, values: Iterable[mpq]) -> Codes:
        return super().codes(watched(values))

    def encode(self, array: Array) -> Array:
        values, places = (array.flat, ...) if array.dtype == object else distinct_values(array)
        is_checked = array.dtype != object and np.isfinite(array).all()
        return self.codes(values if is_checked else map(_weight, values))[places].reshape(
            array.shape
        )

    def decode(self, codes: Array) -> Array:
        values = map(self.values.__getitem__, codes.ravel().tolist())
        return np.fromiter(values, dtype=object, count=codes.size).reshape(codes.shape)

    def is_negative(self, codes: Array) -> Array:
        distinct, inverse = np.unique(codes, return_inverse=True)
        return (self.decode(distinct) < 0)[inverse]

    def products(self, left: Array, right: Array) -> Array:
        result = np.where(left == PLUS, right, left)
        hard = np.flatnonzero((left != PLUS) & (right != PLUS))
        base = len(self.values)
        pairs = left[hard].astype(np.int64) * base + right[hard]
        distinct, inverse = np.unique(pairs, return_inverse=True)
        values = self.decode(distinct // base) * self.decode(distinct % base)
        result[hard] = self.codes(values)[inverse]
        return result

    def sums_of_products(self, left: Array, right: Array, lengths: Array) -> Array:
        """Σ left·right over each run of the given lengths, none of which is 0."""
        result = np.zeros(len(lengths), dtype=np.int32)
        single = lengths == 1
        alone = np.repeat(single, lengths)
        result[single] = self.products(left[alone], right[alone])
        if not single.all():
            terms = self.decode(left[~alone]) * self.decode(right[~alone])
            result[~single] = self.codes(np.add.reduceat(terms, _offsets(lengths[~single])[:-1]))
        return result


def _weight(value: object) -> mpq:
    if not isinstance(value, mpq | int):
        raise InputError("a weight is NaN, infinite or text")
    return exact(value)


def _offsets(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


@dataclass(frozen=True, eq=False)
class Forms:
    """One affine form to a row. Column 0 is the constant, column k + 1 the layer's k-th value.

    Within a row the columns rise, and no code is zero.
    """

    lengths: Array
    columns: Array
    codes: Array

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def constants(cls, codes: Array) -> "Forms":
        nonzero = codes[codes != 0]
        return cls((codes != 0).astype(np.int64), np.zeros(len(nonzero), np.int64), nonzero)

    @classmethod
    def units(cls, first: int, count: int) -> "Forms":
        columns = np.arange(first + 1, first + 1 + count)
        return cls(np.ones(count, np.int64), columns, np.full(count, PLUS, np.int32))

    @classmethod
    def stack(cls, parts: Sequence["Forms"]) -> "Forms":
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.codes for part in parts]),
        )

    @property
    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def rows_with(self, marked_entries: Array) -> Array:
        return np.bincount(self.rows[marked_entries], minlength=len(self)) > 0

    @property
    def is_variable(self) -> Array:
        return self.rows_with(self.columns > 0)

    @property
    def bias(self) -> Array:
        bias = np.zeros(len(self), dtype=np.int32)
        bias[self.rows[self.columns == 0]] = self.codes[self.columns == 0]
        return bias

    def take(self, rows: Array) -> "Forms":
        if len(rows) == len(self) and (rows == np.arange(len(self))).all():
            return self
        lengths = self.lengths[rows]
        offsets = _offsets(lengths)
        check_size([offsets[-1]])
        shifts = _offsets(self.lengths)[rows] - offsets[:-1]
        entries = np.arange(offsets[-1]) + np.repeat(shifts, lengths)
        return Forms(lengths, self.columns[entries], self.codes[entries])

    def combine(self, numbers: Numbers, sources: Array, weights: Array) -> "Forms":
        """Row i is Σ_k weights[i, k] · self[sources[i, k]]. A source of −1 adds nothing."""
        present = (sources >= 0) & (weights != 0)
        work = _offsets((np.append(self.lengths, 0)[sources] * present).sum(axis=1))
        check_size([work[-1]])
        stored = len(self.codes) + np.count_nonzero(present)
        if work[-1] > max(_PRODUCTS_AT_ONCE, _DENSE_REUSE * stored):
            left = Factor(
                _offsets(present.sum(axis=1)), sources[present], weights[present], len(self)
            )
            width = int(self.columns.max()) + 1
            right = Factor(_offsets(self.lengths), self.columns, self.codes, width)
            if product := limb_product(left, right, numbers.values):
                return _from_cells(product[0], numbers.codes(product[1]), len(sources), width)
        cuts = np.flatnonzero(np.diff(work[:-1] // _PRODUCTS_AT_ONCE)) + 1
        parts = [
            self._combined(numbers, sources[a:b], weights[a:b], present[a:b])
            for a, b in pairwise([0, *cuts.tolist(), len(sources)])
        ]
        return Forms.stack(parts)

    def _combined(
        self, numbers: Numbers, sources: Array, weights: Array, present: Array
    ) -> "Forms":
        check_time()
        terms = self.take(sources[present])
        width = int(terms.columns.max(initial=0)) + 1
        cells = np.repeat(np.nonzero(present)[0], terms.lengths) * width + terms.columns
        order = np.argsort(cells, kind="stable")
        starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
        factors = np.repeat(weights[present], terms.lengths)[order].astype(np.int32)
        runs = np.diff(starts, append=len(cells))
        codes = numbers.sums_of_products(factors, terms.codes[order], runs)
        return _from_cells(cells[order[starts]], codes, len(sources), width)


def _from_cells(cells: Array, codes: Array, height: int, width: int) -> Forms:
    """From rising row-major positions in a matrix of this shape."""
    rows, columns = np.divmod(cells[codes != 0], width)
    return Forms(np.bincount(rows, minlength=height), columns, codes[codes != 0])
