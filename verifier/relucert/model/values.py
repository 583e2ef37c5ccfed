"""A table of distinct rationals, so that arrays can hold small integers in their place."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gmpy2 import from_binary, mpq, to_binary
from numpy.typing import NDArray

from relucert.model.rationals import ZERO, exact

Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class Rationals(tuple[mpq, ...]):
    """A tuple that is pickled several times as fast."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_keys, (list(map(_key, self)),)


def _from_keys(keys: list[object]) -> Rationals:
    return Rationals([from_binary(key) if type(key) is bytes else key for key in keys])


def _key(value: mpq) -> object:
    """A rational's own hash takes five times as long as that of its bytes."""
    if type(value) is mpq:
        return to_binary(value)
    return value if abs(value) == np.inf else to_binary(exact(value))


class ValueTable:
    """Gives each distinct rational a code. Zero has code 0, and `start` keeps its places."""

    def __init__(self, start: Iterable[mpq] = (ZERO,)) -> None:
        self.values: list[mpq] = list(start)
        self._codes = {_key(value): code for code, value in enumerate(self.values)}

    def __len__(self) -> int:
        """How many differ."""
        return len(self._codes)

    def code(self, value: mpq) -> int:
        code = self._codes.get(key := _key(value))
        if code is None:
            code = self._codes[key] = len(self.values)
            self.values.append(value)
        return code

    def codes(self, values: Iterable[mpq]) -> Codes:
        return np.fromiter(map(self.code, values), dtype=np.int32)
