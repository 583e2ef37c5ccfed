"""Numbers rows of integers, so that equal rows get the same number."""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled, compiled_step
from relucert.model.values import Indices
from relucert.presolve.bulk.arrays import grown


class Interner:
    """Zeros after a row's first place are padding."""

    def __init__(self) -> None:
        self.count = 0
        self.starts, self.words = np.zeros(1, np.int64), np.zeros(1, np.int64)
        self._slots = np.full(2, -1, np.int32)

    def numbers(self, rows: Any, *, adds: bool = True) -> Indices:
        """Unless it adds, −1 for a row that is new."""
        most = self.count + len(rows)
        self.starts = grown(self.starts, most + 1)
        self.words = grown(self.words, self.starts.item(self.count) + rows.size)
        if 2 * most > len(self._slots):
            self._slots = np.full(2 << most.bit_length(), -1, np.int32)
            _link(self._slots, self.starts, self.words, self.count)
        found, rows = np.empty(len(rows), np.int64), np.ascontiguousarray(rows, np.int64)
        self.count = _find(self._slots, self.starts, self.words, self.count, rows, adds, found)
        return found

    def lengths(self, numbers: Any) -> Any:
        return self.starts[numbers + 1] - self.starts[numbers]

    def rows(self, numbers: Any) -> Any:
        rows = np.zeros((len(numbers), self.lengths(numbers).max(initial=1)), np.int64)
        _copy(self.starts, self.words, np.ascontiguousarray(numbers, np.int64), rows)
        return rows


@compiled_step
def _slot(slots: Any, starts: Any, words: Any, start: int, end: int) -> int:
    """That of the row with these words, or else the free one for it."""
    digest = 0
    for at in range(start, end):
        digest = (digest ^ words[at]) * 0x2545F4914F6CDD1D
        digest ^= digest >> 29
    slot = digest & (len(slots) - 1)
    while slots[slot] >= 0 and not _holds(starts, words, slots[slot], start, end):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@compiled_step
def _holds(starts: Any, words: Any, number: int, start: int, end: int) -> bool:
    own = starts[number]
    if starts[number + 1] - own != end - start:
        return False
    differences = 0
    for k in range(end - start):
        differences |= words[own + k] ^ words[start + k]
    return differences == 0


@compiled
def _link(slots: Any, starts: Any, words: Any, count: int) -> None:
    for number in range(count):
        slots[_slot(slots, starts, words, starts[number], starts[number + 1])] = number


@compiled
def _find(slots: Any, starts: Any, words: Any, count: int, rows: Any, adds: bool, into: Any) -> int:
    for row in range(len(rows)):
        end = starts[count]
        for place in range(rows.shape[1]):
            if rows[row, place] or not place:
                words[end], end = rows[row, place], end + 1
        slot = _slot(slots, starts, words, starts[count], end)
        if adds and slots[slot] < 0:
            slots[slot], starts[count + 1], count = count, end, count + 1
        into[row] = slots[slot]
    return count


@compiled
def _copy(starts: Any, words: Any, numbers: Any, into: Any) -> None:
    for row in range(len(numbers)):
        start = starts[numbers[row]]
        for at in range(start, starts[numbers[row] + 1]):
            into[row, at - start] = words[at]
