"""A table of distinct rationals, so that arrays can hold small integers in their place."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, count
from typing import Any

import numpy as np
from gmpy2 import from_binary, mpq, to_binary
from numpy.typing import NDArray

from relucert.model.rationals import ZERO, exact

Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
_MANY = 64


class Rationals(tuple[mpq, ...]):
    """A tuple that is pickled several times as fast."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_keys, (_keys(self),)


def _from_keys(keys: list[object]) -> Rationals:
    return Rationals([from_binary(key) if type(key) is bytes else key for key in keys])


def _key(value: mpq) -> object:
    """A rational's own hash takes five times as long as that of its bytes."""
    if type(value) is mpq:
        return to_binary(value)
    return value if abs(value) == np.inf else to_binary(exact(value))


def _keys(values: Sequence[mpq]) -> list[object]:
    return list(map(to_binary if set(map(type, values)) == {mpq} else _key, values))


class ValueTable:
    """Gives each distinct rational a code. Zero has code 0, and `start` keeps its places."""

    def __init__(self, start: Iterable[mpq] = (ZERO,)) -> None:
        self.values: list[mpq] = list(start)
        self._codes = defaultdict[object, int](None, zip(_keys(self.values), count()))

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
        """Many take no step of Python each."""
        if len(listed := list(values)) < _MANY:
            return np.fromiter(map(self.code, listed), np.int32, len(listed))
        start = len(self.values)
        self._codes.default_factory = count(start).__next__
        found = np.fromiter(map(self._codes.__getitem__, _keys(listed)), np.int32, len(listed))
        self._codes.default_factory = None
        # Each new code is above all before it.
        highest = np.maximum.accumulate(found.clip(start - 1))
        self.values += compress(listed, np.diff(highest, prepend=start - 1).tolist())
        return found
