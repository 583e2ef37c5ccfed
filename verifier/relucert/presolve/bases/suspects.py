"""Finds the layers that may carry a mix. It works in arrays and floats, since most carry none."""

from functools import lru_cache
from typing import Any

import numpy as np

from relucert.model.network import Layer, Matrix, Network
from relucert.model.rationals import ZERO, doubles

_MATRICES_HELD = 256
_CANCELLED = 1e-9


class Suspects:
    def __init__(self, network: Network) -> None:
        self._is_negative = np.array(network.values, object) < ZERO
        self._doubles = doubles(network.values)
        self.pairs = lru_cache(_MATRICES_HELD)(self._pairs)
        self._has_any = lru_cache(_MATRICES_HELD)(self._find_any)

    def are_in(self, layer: Layer, reader: Matrix) -> bool:
        """Whether a linear row has no column of its own, other than for being a plain repeat."""
        # Layers share matrices but not biases, and a negative bias only leaves fewer linear rows.
        if not self._has_any(layer.matrix, b"\0", reader):
            return False
        return self._has_any(layer.matrix, self._is_negative[layer.bias].tobytes(), reader)

    def _find_any(self, matrix: Matrix, bias_signs: bytes, reader: Matrix) -> bool:
        rows = _rows(matrix)
        is_linear = ~np.frombuffer(bias_signs, bool) & (np.diff(matrix.indptr) > 0)
        is_linear[rows[self._is_negative[matrix.entries]]] = False
        is_read = np.zeros(matrix.columns, bool)
        is_read[matrix.indices[is_linear[rows]]] = True
        is_covered = np.bincount(rows, ~is_read[matrix.indices], matrix.rows) == 0
        if (is_covered > is_linear).any():
            pairs = self.pairs(matrix, reader)[0]
            is_linear[pairs[is_covered[pairs]]] = True
        if not _lack_a_column(matrix, rows, is_linear).any():
            return False
        first, second = self._samples(matrix, rows, matrix.indices, matrix.rows)
        linear = np.flatnonzero(is_linear)
        with np.errstate(all="ignore"):
            directions = (first / second)[linear].astype(np.float32)
        _, firsts, alike = np.unique(directions, return_index=True, return_inverse=True)
        is_linear[:], classes = False, np.full(matrix.rows, -1)
        is_linear[linear[firsts]], classes[linear] = True, alike
        is_mixed = _lack_a_column(matrix, rows, is_linear).any()
        return bool(is_mixed or self._cancels(reader, classes, first))

    @np.errstate(all="ignore")
    def _cancels(self, reader: Matrix, classes: Any, sizes: Any) -> bool:
        """Whether a row takes one repeat from another. A mix with a constant is read so."""
        chosen = np.flatnonzero(classes[reader.indices] >= 0)
        columns = reader.indices[chosen]
        effects = self._doubles[reader.entries[chosen]] * sizes[columns]
        _, sums = np.unique(_rows(reader)[chosen] << 32 | classes[columns], return_inverse=True)
        totals, sizes = np.bincount(sums, effects), np.bincount(sums, abs(effects))
        return bool((abs(totals) < _CANCELLED * sizes).any())

    @np.errstate(all="ignore")
    def _pairs(self, matrix: Matrix, reader: Matrix) -> tuple[Any, Any]:
        """The rows that seem to be read only as relu(L) − relu(−L), which is L."""
        own = self._samples(matrix, _rows(matrix), matrix.indices, matrix.rows)
        read = self._samples(reader, reader.indices, _rows(reader), matrix.rows)
        # Both halves add the same multiple of L where they are on.
        effects = np.column_stack([own[0] * read[0], own[1] * read[1]]).astype(np.float32)
        keys = np.where(np.isfinite(effects).all(axis=1), effects.view(np.int64).ravel(), 0)
        rising, falling = (np.flatnonzero((keys != 0) & (sign * own[0] > 0)) for sign in (1, -1))
        if not (len(rising) and len(falling)):
            return rising[:0], falling[:0]
        _, firsts, seconds = np.intersect1d(keys[rising], keys[falling], return_indices=True)
        return rising[firsts], falling[seconds]

    @np.errstate(all="ignore")
    def _samples(self, matrix: Matrix, lines: Any, places: Any, count: int) -> list[Any]:
        """The products of each row or column with two vectors that have no pattern."""
        weights, steps = self._doubles[matrix.entries], np.arange(1, places.max(initial=0) + 2)
        vectors = (np.sin(rate * steps * steps) for rate in (1.0, 2.0**0.5))
        return [np.bincount(lines, weights * vector[places], count) for vector in vectors]


def _rows(matrix: Matrix) -> Any:
    """For each entry."""
    return np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))


def _lack_a_column(matrix: Matrix, rows: Any, is_chosen: Any) -> Any:
    """For each row, whether it is chosen and shares all its columns with other chosen rows."""
    readers = np.bincount(matrix.indices[is_chosen[rows]], minlength=matrix.columns)
    has_own = np.bincount(rows, readers[matrix.indices] == 1, matrix.rows) > 0
    return is_chosen > has_own
