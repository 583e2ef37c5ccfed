"""A layer's rows as arrays, so that a row which was seen before costs no step of Python."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from relucert.model.network import Matrix
from relucert.model.values import Codes, Floats, Indices

#: Rows up to this length are looked up.
SHORT_ROW = 16
UNKNOWN = -1
_MOST_NEURONS_IN_A_SIGNAL = 4
_MOST_REMEMBERED = 2_000_000
_NUMBERS_IN_A_TABLE = 2**24
_ROWS_WORTH_A_TABLE = 256
_MIXERS = np.random.default_rng(0).integers(1, 2**62, 2 * SHORT_ROW + 1) | 1


class Pattern:
    """What all layers with one matrix share. Short rows are padded to one length."""

    def __init__(self, matrix: Matrix, one: int, doubles: Floats) -> None:
        self._matrix, self._doubles = matrix, doubles
        lengths = np.diff(matrix.indptr)
        self.is_short = lengths <= SHORT_ROW
        offsets = np.arange(lengths[self.is_short].max(initial=1))
        places = np.where(offsets < lengths[:, None], matrix.indptr[:-1, None] + offsets, -1)
        self.columns = np.append(matrix.indices, np.int32(-1))[places]
        self.entries = np.append(matrix.entries, np.int32(0))[places]
        self.is_single = lengths == 1
        self.is_copy = self.is_single & (self.entries[:, 0] == one)

    def keys(self, rows: Indices, signals: Codes, bias: Codes) -> Codes:
        """Equal for short rows with equal sources, weights and bias. No two long ones are equal."""
        sources = np.append(signals, 0)[self.columns.take(rows, axis=0)]
        last = np.where(self.is_short[rows], bias[rows], -1 - rows)
        return np.column_stack([sources, self.entries.take(rows, axis=0), last]).astype(np.int32)

    def groups(self, row: int) -> list[Callable[[Any], Any]]:
        """Each picks a few places of a short row, whose columns the layer reads as one."""
        start, end = self._matrix.indptr[row : row + 2].tolist()
        marks = self._marks[start:end].tolist()
        return _groups(tuple(map(marks.index, marks)))

    @cached_property
    def _marks(self) -> Floats:
        """For each entry. Equal in columns that are multiples of each other."""
        matrix = self._matrix
        rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
        with np.errstate(all="ignore"):
            weights = self._doubles[matrix.entries]
            first, second = (
                np.bincount(matrix.indices, weights * np.sin(rate * (rows + 1)), matrix.columns)
                for rate in (1.0, 2.0**0.5)
            )
            return (first / second).astype(np.float32)[matrix.indices]  # type: ignore[no-any-return]


@lru_cache(256)
def _groups(marks: tuple[int, ...]) -> list[Callable[[Any], Any]]:
    groups = ([at for at, own in enumerate(marks) if own == mark] for mark in sorted(set(marks)))
    return [itemgetter(*group) for group in groups if 1 < len(group) <= _MOST_NEURONS_IN_A_SIGNAL]


class RowMemory:
    """The signal of each key. A table with one place for each hash stands before the dictionary."""

    def __init__(self) -> None:
        self.signals: dict[bytes, int] = {}
        self._tables: dict[int, Codes] = {}

    def recall(self, keys: Codes) -> Codes:
        """UNKNOWN for a key that is new."""
        if len(self.signals) > _MOST_REMEMBERED:
            self.signals.clear()
        if len(keys) < _ROWS_WORTH_A_TABLE:
            return self._looked_up(keys)
        width = keys.shape[1]
        if width not in self._tables:
            self._tables[width] = np.zeros(
                (_NUMBERS_IN_A_TABLE // (width + 1), width + 1), np.int32
            )
        table = self._tables[width]
        places = (keys @ _MIXERS[:width] >> 20) % len(table)
        stored = table.take(places, axis=0)
        # A signal is stored plus one, so that an empty place says UNKNOWN.
        found = stored[:, width] - 1
        missed = np.flatnonzero((found == UNKNOWN) | (stored[:, :width] != keys).any(axis=1))
        found[missed] = self._looked_up(keys[missed])
        known = missed[found[missed] != UNKNOWN]
        table[places[known]] = np.column_stack([keys[known], found[known] + 1])
        return found

    def _looked_up(self, keys: Codes) -> Codes:
        return np.array([self.signals.get(key, UNKNOWN) for key in as_bytes(keys)], dtype=np.int32)


def as_bytes(keys: Codes) -> list[bytes]:
    return keys.view(f"V{4 * keys.shape[1]}").ravel().tolist()  # type: ignore[no-any-return]
