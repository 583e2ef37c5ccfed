"""Numbers rows of integers, so that equal rows get the same number."""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled, compiled_step
from relucert.model.values import Indices
from relucert.presolve.bulk.arrays import grown

_DIGEST = 2**31 - 1


class Interner:
    """Zeros after a row's first place are padding."""

    def __init__(self) -> None:
        self.count = 0
        self.starts, self.words = np.zeros(1, np.int64), np.zeros(1, np.int64)
        #: A digest and a number, in the two halves.
        self._slots = np.full(2, -1, np.int64)

    def numbers(self, rows: Any, *, adds: bool = True) -> Indices:
        """Unless it adds, −1 for a row that is new."""
        most = self.count + len(rows)
        self.starts = grown(self.starts, most + 1, 0)
        self.words = grown(self.words, self.starts.item(self.count) + rows.size, 0)
        if 2 * most > len(self._slots):
            old, self._slots = self._slots, np.full(2 << most.bit_length(), -1, np.int64)
            _link(old, self._slots)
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
def _mixed(digest: int, word: int) -> int:
    digest = (digest ^ word) * 0x2545F4914F6CDD1D
    return digest ^ digest >> 29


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
def _link(old: Any, slots: Any) -> None:
    for entry in old:
        if entry >= 0:
            slot = (entry >> 32) & (len(slots) - 1)
            while slots[slot] >= 0:
                slot = (slot + 1) & (len(slots) - 1)
            slots[slot] = entry


@compiled
def _find(slots: Any, starts: Any, words: Any, count: int, rows: Any, adds: bool, into: Any) -> int:
    for row in range(len(rows)):
        into[row] = _mixed(1, rows[row, 0])
        for place in range(1, rows.shape[1]):
            if rows[row, place]:
                into[row] = _mixed(into[row], rows[row, place])
        into[row] &= _DIGEST
    for row in range(len(rows)):
        end = starts[count]
        for place in range(rows.shape[1]):
            if rows[row, place] or not place:
                words[end] = rows[row, place]
                end += 1
        slot = into[row] & (len(slots) - 1)
        while slots[slot] >= 0 and not (
            slots[slot] >> 32 == into[row]
            and _holds(starts, words, slots[slot] & _DIGEST, starts[count], end)
        ):
            slot = (slot + 1) & (len(slots) - 1)
        if adds and slots[slot] < 0:
            slots[slot] = into[row] << 32 | count
            count += 1
            starts[count] = end
        into[row] = slots[slot] & _DIGEST if slots[slot] >= 0 else -1
    return count


@compiled
def _copy(starts: Any, words: Any, numbers: Any, into: Any) -> None:
    for row in range(len(numbers)):
        start = starts[numbers[row]]
        for at in range(start, starts[numbers[row] + 1]):
            into[row, at - start] = words[at]
