"""Rationals of any length as words of 64 bits, for the compiled builder.

A word below LONG in magnitude is that integer. ±(LONG + i) is ± item i of a list, which is
positive. So words are negated and compared with 0 as their numbers are. The list has the
operations, then *passing* results, which are soon overwritten, and then the *lasting* numbers.
Two numbers are equal just if their lasting words are.
"""

import operator
from itertools import chain, starmap
from typing import Any

import numpy as np

from relucert_check.exact import Q
from relucert_check.fast.kernels import LONG
from relucert_check.fast.memory import require_room
from relucert_check.fast.tables import Unfit, quotient
from relucert_check.graph import is_long
from relucert_check.parsing import Array

# From ABOVE on, an operation gives an integer and not a rational.
PLUS, MINUS, TIMES, OVER, RATIO, ABOVE, IS_LONG, LAST, CONFIRM, OPERATIONS = range(10)
PASSING = 2**16  # Where the lasting numbers begin, unless a row is long. A power of two.
MAX_BITS = 2**17  # Longer numbers are left to the plain rules, which have the real limit.


class Words:
    def __init__(self, longest_row: int) -> None:
        """A row's partial sums are passing results, and half of the slots may be in use."""
        self.passing = PASSING * (4 if 4 * longest_row > PASSING else 1)
        self.items: list[Any] = [operator.add, operator.sub, operator.mul, operator.truediv, Q]
        self.items += operator.gt, lambda x, _: int(is_long(x)), lambda x, _: self.word(x)
        self.items += [None] * (self.passing - CONFIRM)
        self._words: dict[tuple[int, int], int] = {}  # Integers hash far faster than rationals.

    def word(self, x: Q) -> int:
        """The lasting one."""
        n, d = int(x.numerator), int(x.denominator)
        if d == 1 and -LONG < n < LONG:
            return n
        if not (word := self._words.get(key := (abs(n), d))):
            if n.bit_length() + d.bit_length() > MAX_BITS:
                raise Unfit
            if len(self._words) % 4096 == 4095:
                require_room()
            word = self._words[key] = LONG + len(self.items)
            self.items.append(x if n > 0 else -x)
        return word if n > 0 else -word

    def number(self, word: int) -> Q:
        x = Q(abs(word)) if abs(word) < LONG else self.items[abs(word) - LONG]
        return x if word > 0 else -x

    def tables(self) -> tuple[Array, Array]:
        """By item: the numerator and the denominator, or two 0 if one is long, and the float."""
        ratios, floats = np.zeros((len(self.items), 2), np.int64), np.zeros(len(self.items))
        short = (key if key[0] < LONG > key[1] else (0, 0) for key in self._words)
        ratios[self.passing :] = np.fromiter(chain.from_iterable(short), np.int64).reshape(-1, 2)
        floats[self.passing :] = [*starmap(quotient, self._words)]
        return ratios, floats
