"""A layer's rows as arrays, so that a row which was seen before costs no step of Python."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert.model.network import Matrix
from relucert.model.values import Codes, Floats, Indices

#: Rows up to this length are looked up.
SHORT_ROW = 16
UNKNOWN = -1
_MOST_NEURONS_IN_A_SIGNAL = 16
_MOST_REMEMBERED = 2_000_000
_NUMBERS_IN_A_TABLE = 2**24
_ROWS_WORTH_A_TABLE, _ROWS_WORTH_UNSCALING = 256, 16
Flags = NDArray[np.bool_]
_MIXERS = np.random.default_rng(0).integers(1, 2**62, 2 * SHORT_ROW + 1) | 1


class Pattern:
    """What all layers with one matrix share. Short rows are padded to one length."""

    def __init__(self, matrix: Matrix, is_one: Flags, doubles: Floats) -> None:
        self._matrix, self._doubles = matrix, doubles
        lengths = np.diff(matrix.indptr)
        self.is_short = lengths <= SHORT_ROW
        offsets = np.arange(lengths[self.is_short].max(initial=1))
        places = np.where(offsets[:, None] < lengths, offsets[:, None] + matrix.indptr[:-1], -1)
        #: By place and row. Whole rows of these arrays are quick to work on.
        self.columns = np.append(matrix.indices, np.int32(-1))[places]
        self.entries = np.append(matrix.entries, np.int32(0))[places]
        self.is_single = lengths == 1
        self.is_copy = self.is_single & is_one[self.entries[0]]
        scaling = np.count_nonzero(self.is_single & (np.abs(doubles[self.entries[0]]) != 1))
        self.has_scales = scaling >= _ROWS_WORTH_UNSCALING

    def keys(self, rows: Indices, signals: Codes, bias: Codes) -> Codes:
        """For each row, a column of its sources, weights and bias. A long row ends in −1 − row."""
        width = len(self.columns)
        keys = np.empty((2 * width + 1, len(rows)), np.int32)
        keys[:width] = np.append(signals, 0).take(self.columns.take(rows, axis=1))
        keys[width:-1] = self.entries.take(rows, axis=1)
        keys[-1] = np.where(self.is_short.take(rows), bias.take(rows), -1 - rows)
        return keys

    def groups(self, row: int) -> list[Callable[[Any], Any]]:
        """Each picks a few places of a short row, whose columns the layer reads as one."""
        starts = self._matrix.indptr
        marks = self._marks[starts.item(row) : starts.item(row + 1)].tolist()
        return pickers(tuple(map(marks.index, marks)))

    def groups_of(self, row: int, is_chosen: Flags) -> list[Flags]:
        """The same for a row of any length, but only those with a chosen place."""
        marks = self._marks[slice(*self._matrix.indptr[row : row + 2])]
        groups = (marks == mark for mark in np.unique(marks[is_chosen]))
        return [own for own in groups if 1 < own.sum() <= _MOST_NEURONS_IN_A_SIGNAL]

    def first_alike(self, rows: Indices) -> Any:
        """For each place of these short rows, the first one that the layer reads as one with it."""
        offsets, starts = np.arange(len(self.columns)), self._matrix.indptr[rows, None]
        marks = self._marks.take(starts + offsets, mode="clip")
        marks[self.columns[:, rows].T < 0] = np.nan
        return ((marks[:, None] == marks[:, :, None]) | (offsets == offsets[:, None])).argmax(2)

    @cached_property
    def _marks(self) -> NDArray[np.float32]:
        """For each entry. Equal in columns that are multiples of each other."""
        matrix = self._matrix
        rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
        with np.errstate(all="ignore"):
            weights = self._doubles[matrix.entries]
            first, second = (
                np.bincount(matrix.indices, weights * np.sin(rate * (rows + 1)), matrix.columns)
                for rate in (1.0, 2.0**0.5)
            )
            return (first / second).astype(np.float32)[matrix.indices]


@lru_cache(256)
def pickers(marks: tuple[int, ...]) -> list[Callable[[Any], Any]]:
    """One for each few places with the same mark."""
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
        width, count = keys.shape
        if count < _ROWS_WORTH_A_TABLE:
            return self._looked_up(keys)
        if width not in self._tables:
            self._tables[width] = np.zeros(
                (_NUMBERS_IN_A_TABLE // (width + 1), width + 1), np.int32
            )
        table = self._tables[width]
        places = (np.einsum("i,ij", _MIXERS[:width], keys) >> 20) % len(table)
        stored = table.take(places, axis=0).T.copy()
        # A signal is stored plus one, so that an empty place says UNKNOWN.
        found: Codes = stored[width] - 1
        missed = np.flatnonzero((found == UNKNOWN) | (stored[:width] != keys).any(axis=0))
        found[missed] = self._looked_up(keys.take(missed, axis=1))
        known = missed[found[missed] != UNKNOWN]
        table[places[known]] = np.vstack([keys.take(known, axis=1), found[known] + 1]).T
        return found

    def _looked_up(self, keys: Codes) -> Codes:
        return np.fromiter(map(self.signals.get, as_bytes(keys), repeat(UNKNOWN)), np.int32)


def as_bytes(keys: Codes) -> list[bytes]:
    return keys.T.copy().view(f"V{4 * len(keys)}").ravel().tolist()  # type: ignore[no-any-return]
