"""A table of distinct rationals, so that arrays can hold small integers in their place."""

from collections.abc import Iterable

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.rationals import ZERO

Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class ValueTable:
    """Gives each distinct rational a code. Zero has code 0, and `start` keeps its places."""

    def __init__(self, start: Iterable[mpq] = (ZERO,)) -> None:
        self.values: list[mpq] = list(start)
        self._codes = {value: code for code, value in enumerate(self.values)}

    def code(self, value: mpq) -> int:
        code = self._codes.get(value)
        if code is None:
            code = self._codes[value] = len(self.values)
            self.values.append(value)
        return code

    def codes(self, values: Iterable[mpq]) -> Codes:
        return np.fromiter(map(self.code, values), dtype=np.int32)
