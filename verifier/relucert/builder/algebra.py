"""Exact arithmetic on coded numbers and sparse linear maps, for the layer builder.

A construction repeats a few operations on a few distinct numbers millions of times. So each result
is computed once in rationals, and is looked up by its operands' codes from then on.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert.model.rationals import ONE, ZERO, exact
from relucert.model.values import Codes, ValueTable

Indices = NDArray[np.int32]
_SLOT_BITS = 16
_SHIFT = np.uint64(64 - _SLOT_BITS)
_ROW_LENGTH = 1 << 14
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


class CodeFunction:
    """A function of two codes, applied to whole arrays through caches of fixed size."""

    def __init__(self, function: Callable[[int, int], int]) -> None:
        self.one = lru_cache(_ROW_LENGTH)(function)
        self._row = lru_cache(64)(lambda second: np.full(_ROW_LENGTH, -1, dtype=np.int32))
        self._keys = np.full(1 << _SLOT_BITS, -1, dtype=np.int64)
        self._results = np.zeros(1 << _SLOT_BITS, dtype=np.int32)

    def __call__(self, first: Codes | int, second: Codes | int) -> Codes:
        if not isinstance(second, int):
            return self._hashed(first, second)
        # With one fixed operand, the other is an index. Codes past the row's end read its last -1.
        row = self._row(second)
        results: Codes = row.take(first, mode="clip")
        if results.size and results[results.argmin()] < 0:
            results = self._hashed(first, second)
            row.put(first, results, mode="clip")
            row[-1] = -1
        return results

    def _hashed(self, first: Codes | int, second: Codes | int) -> Codes:
        keys = (np.asarray(first, dtype=np.int64) << 32) | second
        slots = self._slots(keys)
        results: Codes = self._results.take(slots)
        missed = self._keys.take(slots) != keys
        if np.count_nonzero(missed):
            new, positions = np.unique(keys[missed], return_inverse=True)
            found = np.array([self.one(*divmod(key, 1 << 32)) for key in new.tolist()], np.int32)
            results[missed] = found[positions]
            # One writer to a slot, so that a key never stands beside another key's result.
            free, writers = np.unique(self._slots(new), return_index=True)
            self._keys[free], self._results[free] = new[writers], found[writers]
        return results

    @staticmethod
    def _slots(keys: NDArray[np.int64]) -> NDArray[np.int64]:
        return ((keys ^ (keys >> 19)).view(np.uint64) * _GOLDEN_RATIO >> _SHIFT).view(np.int64)


@dataclass(frozen=True, eq=False)
class Linear:
    """A sparse linear map with `size` rows, as triples sorted by row. No entry is zero."""

    size: int
    rows: Indices
    columns: Indices
    entries: Codes


class Algebra:
    """Equal operations on the same maps return the same object, so identity is a cheap key."""

    def __init__(self) -> None:
        self.table = table = ValueTable()
        values = table.values
        self.plus = CodeFunction(lambda a, b: table.code(values[a] + values[b]))
        self.times = CodeFunction(lambda a, b: table.code(values[a] * values[b]))
        self.one, self.minus_one = table.code(ONE), table.code(-ONE)
        self.zero = cache(self._zero)
        self.neurons = cache(self._neurons)
        self.add = cache(self._add)
        self.scale = cache(self._scale)
        self.weigh = cache(self._weigh)
        self.matrix = cache(self._matrix)
        self.compose = cache(self._compose)
        self.is_positive = cache(self._is_positive)
        self.take = cache(self._take)
        self.total = cache(self._total)
        self.stack = cache(self._stack)

    def codes(self, numbers: Any) -> Codes:
        """For a list or an array of any shape."""
        if isinstance(numbers, np.ndarray) and numbers.dtype.kind in "iuf":
            # In order of appearance, which the order of a network's values follows.
            _, first, positions = np.unique(numbers, return_index=True, return_inverse=True)
            self.table.codes(map(exact, numbers.flat[np.sort(first)]))
            return self.table.codes(map(exact, numbers.flat[first]))[positions]
        array = np.asarray(numbers, dtype=object)
        return self.table.codes(map(exact, array.flat)).reshape(array.shape)

    def sums(self, terms: Codes, rows: Indices, size: int) -> Codes:
        """For each row, the sum of the terms that belong to it."""
        sums = np.full(size, ZERO, dtype=object)
        np.add.at(sums, rows, np.fromiter(map(self.table.values.__getitem__, terms), object))
        return self.table.codes(sums)

    def _zero(self, size: int) -> Linear:
        return _linear(size, (), (), ())

    def _neurons(self, start: int, size: int) -> Linear:
        rows = np.arange(size)
        return _linear(size, rows, start + rows, np.full(size, self.one))

    def _add(self, first: Linear, second: Linear) -> Linear:
        if not len(first.entries) or not len(second.entries):
            return first if len(first.entries) else second
        return self._merged(
            first.size,
            np.concatenate([first.rows, second.rows]),
            np.concatenate([first.columns, second.columns]),
            np.concatenate([first.entries, second.entries]),
        )

    def _scale(self, linear: Linear, factor: int) -> Linear:
        if factor == 0 or not len(linear.entries):
            return self.zero(linear.size)
        return Linear(linear.size, linear.rows, linear.columns, self.times(linear.entries, factor))

    def _weigh(self, linear: Linear, packed_factors: bytes) -> Linear:
        """Each row times its own factor, from int32 bytes."""
        entries = self.times(linear.entries, np.frombuffer(packed_factors, np.int32)[linear.rows])
        kept = entries != 0
        return _linear(linear.size, linear.rows[kept], linear.columns[kept], entries[kept])

    def _matrix(self, size: int, packed_triples: bytes) -> Linear:
        """Rows, columns and entries, from int32 bytes. Entries in one place add up."""
        return self._merged(size, *np.frombuffer(packed_triples, np.int32).reshape(3, -1))

    def _compose(self, outer: Linear, inner: Linear) -> Linear:
        terms = self._take(inner, outer.columns.tobytes())
        entries = self.times(terms.entries, outer.entries[terms.rows])
        return self._merged(outer.size, outer.rows[terms.rows], terms.columns, entries)

    def _is_positive(self, linear: Linear) -> bool:
        return all(self.table.values[code] > 0 for code in np.unique(linear.entries))

    def _take(self, linear: Linear, packed_rows: bytes) -> Linear:
        """The rows that the int32 bytes list. A row past the end is zero."""
        wanted = np.frombuffer(packed_rows, dtype=np.int32)
        starts = np.searchsorted(linear.rows, wanted)
        lengths = np.searchsorted(linear.rows, wanted, side="right") - starts
        rows = np.repeat(np.arange(len(wanted)), lengths)
        picked = np.arange(len(rows)) + (starts - np.cumsum(lengths) + lengths)[rows]
        return _linear(len(wanted), rows, linear.columns[picked], linear.entries[picked])

    def _total(self, linear: Linear, sizes: tuple[int, ...]) -> Linear:
        """One row for each run of rows: their sum."""
        run_of_row = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        return self._merged(len(sizes), run_of_row[linear.rows], linear.columns, linear.entries)

    def _stack(self, parts: tuple[Linear, ...]) -> Linear:
        starts = np.cumsum([0, *(part.size for part in parts)]).tolist()
        return _linear(
            starts[-1],
            np.concatenate([part.rows + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.entries for part in parts]),
        )

    def _merged(self, size: int, rows: Indices, columns: Indices, entries: Codes) -> Linear:
        """Sort the triples, and add up those in the same place."""
        places = (rows.astype(np.int64) << 32) | columns
        order = np.argsort(places, kind="stable")
        starts = np.flatnonzero(np.diff(places[order], prepend=-1))
        counts = np.diff(starts, append=len(order))
        sums = entries[order[starts]]
        for term in range(1, counts.max(initial=0)):
            longer = counts > term
            sums[longer] = self.plus(sums[longer], entries[order[starts[longer] + term]])
        kept = order[starts[sums != 0]]
        return _linear(size, rows[kept], columns[kept], sums[sums != 0])


def _linear(size: int, *triples: Any) -> Linear:
    return Linear(size, *(np.asarray(part, dtype=np.int32) for part in triples))
