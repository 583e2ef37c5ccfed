"""Arrays of rationals. Arithmetic is done once for each distinct pair of operands."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.rationals import ONE, ZERO
from relucert.model.values import Codes, Indices, ValueTable
from relucert.presolve.bulk.arrays import distinct

# A hash takes as long as ten products, so equal results are only looked for among few.
_ITEMS_FOR_A_HASH = 64
_NEUTRAL: dict[object, mpq] = {np.add: ZERO, np.subtract: ZERO, np.multiply: ONE, np.divide: ONE}


def _objects(values: Any, count: int) -> NDArray[np.object_]:
    return np.fromiter(values, object, count)


class Numbers:
    """The array `values[index]`. Each of the values is in use."""

    __slots__ = ("index", "values")

    def __init__(self, values: NDArray[np.object_], index: Indices) -> None:
        self.values, self.index = values, index

    @classmethod
    def among(cls, values: Sequence[mpq] | NDArray[np.object_], index: Any) -> "Numbers":
        used, places = distinct(index, len(values))
        if isinstance(values, np.ndarray):
            return cls(values[used], places)
        return cls(_objects(map(values.__getitem__, used.tolist()), len(used)), places)

    @classmethod
    def joined(cls, parts: Sequence[tuple[Indices, "Numbers"]]) -> "Numbers":
        """From parts that each have their own places."""
        index, count = np.empty(sum(len(places) for places, _ in parts), np.int64), 0
        for places, part in parts:
            index[places], count = part.index + count, count + len(part.values)
        return cls._tidy(np.concatenate([part.values for _, part in parts]), index)

    @classmethod
    def _tidy(cls, values: NDArray[np.object_], index: Indices) -> "Numbers":
        if 1 < len(values) <= index.size // _ITEMS_FOR_A_HASH:
            table = ValueTable(())
            index = table.codes(values).astype(np.int64)[index]
            values = _objects(table.values, len(table.values))
        return cls(values, index)

    def __getitem__(self, key: Any) -> "Numbers":
        return self.among(self.values, self.index[key])

    def reshaped(self, *shape: int) -> "Numbers":
        return Numbers(self.values, self.index.reshape(shape))

    def codes(self, table: ValueTable) -> Codes:
        return table.codes(self.values)[self.index]

    @property
    def items(self) -> NDArray[np.object_]:
        return self.values[self.index]

    @property
    def signs(self) -> NDArray[np.int8]:
        signs: NDArray[np.int8] = (self.values > ZERO).astype(np.int8) - (self.values < ZERO)
        return signs[self.index]

    def each(self, function: Callable[[mpq], Any], kind: Any) -> Any:
        """An array of the function's results."""
        return np.fromiter(map(function, self.values), kind, len(self.values))[self.index]

    def mapped(self, function: Callable[[mpq], mpq]) -> "Numbers":
        return self._tidy(_objects(map(function, self.values), len(self.values)), self.index)

    def replaced(self, where: Any, value: mpq) -> "Numbers":
        values = np.concatenate([self.values, _objects([value], 1)])
        return self.among(values, np.where(where, len(self.values), self.index))

    def paired(self, other: "Numbers | mpq") -> tuple[Any, Any, Indices]:
        """The left and the right value of each distinct pair, and each item's pair."""
        if not isinstance(other, Numbers):
            return self.values, _objects([other], 1), self.index
        size = len(other.values)
        pairs, index = distinct(self.index * size + other.index, len(self.values) * size)
        return self.values[pairs // size], other.values[pairs % size], index

    def combined(self, operation: Callable[[Any, Any], Any], other: "Numbers | mpq") -> "Numbers":
        if other is _NEUTRAL.get(operation):
            return self
        left, right, index = self.paired(other)
        return self._tidy(operation(left, right), index)

    def __add__(self, other: "Numbers | mpq") -> "Numbers":
        return self.combined(np.add, other)

    def __mul__(self, other: "Numbers | mpq") -> "Numbers":
        return self.combined(np.multiply, other)

    def __truediv__(self, other: "Numbers | mpq") -> "Numbers":
        return self.combined(np.divide, other)

    def plus_rows(self, matrix: "Numbers") -> "Numbers":
        """Each number plus all of its row."""
        return sum((matrix[:, j] for j in range(matrix.index.shape[1])), self)
