"""A layer's rewrites as the compiled builder's integers, read straight from their text.

It takes only JSON without spaces, whose steps have the right shape. Anything else raises Unfit,
and is left to the plain reader and the plain rules.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from relucert_check import lattices
from relucert_check.errors import CheckError
from relucert_check.exact import Q
from relucert_check.fast.builder import (
    DONE,
    END,
    FACTOR,
    FORM,
    LATTICE,
    LENGTH,
    LIFT,
    MIDDLE,
    NAME,
    OPEN,
    RAISE,
    RECALL,
)
from relucert_check.fast.kernels import LONG, inlined, inner, uncounted
from relucert_check.fast.tables import Unfit
from relucert_check.graph import MAX_NESTING
from relucert_check.parsing import Array, number, parse_json

MAX_DIGITS = 18
FEW, _LONG_DIGITS = 16, re.compile(rb"[1-9][0-9]{19}")
# Up to 8 characters as an integer, the first one lowest.
COMMA, QUOTE, PLUS, MINUS, SLASH, EXPONENT, LEFT, RIGHT, ZERO = b',"+-/e[]0'
NEXT_LIST, STEP, LIFTS, RAISES, NAMES, OPENS, KEEPS, LATTICES, RECALLS = (
    int.from_bytes(text, "little")
    for text in (
        b",[",
        b'["',
        b'lift",',
        b'raise",',
        b'name",[',
        b'open",',
        b'keep"]]',
        b'lattice"',
        b'recall"',
    )
)

# Each function takes a place in the text, and returns the place after what it read. The text ends
# with a character that none of them takes.


@inlined
def _after(text: Array, i: int, characters: int) -> int:
    """0 if they are not there."""
    while characters:
        if text[i] != characters & 255:
            return 0
        i, characters = i + 1, characters >> 8
    return i


@inlined
def _past(text: Array, i: int, characters: int) -> int:
    i = _after(text, i, characters)
    if not i:
        raise Unfit
    return i


@inlined
def _digits(text: Array, first: int) -> tuple[int, int]:
    i, value = first, 0
    while ZERO <= text[i] <= ZERO + 9 and i < first + MAX_DIGITS:
        i, value = i + 1, 10 * value + (text[i] - ZERO)
    return i, value


@inner
def _index(text: Array, i: int) -> tuple[int, int]:
    if not ZERO <= text[i] <= ZERO + 9:
        raise Unfit
    return (i + 1, 0) if text[i] == ZERO else _digits(text, i)


@inner
def _number(text: Array, i: int, code: Array, n: int) -> int:
    """Writes a short fraction's numerator and denominator, or else where the number's text lies."""
    first = end = _past(text, i, QUOTE)
    while PLUS <= text[end] <= ZERO + 9 or text[end] | 32 == EXPONENT:
        end += 1
    start = first + (text[first] == MINUS)
    i, numerator = _digits(text, start)
    stop, denominator = _digits(text, i + 1) if text[i] == SLASH else (i, 1)
    if i > start and denominator and stop == end:
        code[n], code[n + 1] = numerator if start == first else -numerator, denominator
    else:
        code[n], code[n + 1] = LONG + first, end
    return _past(text, end, QUOTE)


@inner
def _form(text: Array, i: int, code: Array, step: int) -> tuple[int, int]:
    """Ends a step's words with a form. Also returns where they stop."""
    i, n = _number(text, _past(text, i, NEXT_LIST), code, step + FORM), step + FORM + 2
    while text[i] == COMMA:
        i, code[n] = _index(text, i + 1)
        i, n = _number(text, _past(text, i, COMMA), code, n + 1), n + 3
    code[step + LENGTH] = n - step
    return _past(text, i, RIGHT), n


@inner
def _listed(text: Array, i: int, code: Array, step: int) -> tuple[int, int]:
    """From inside a step's list of variables. Also returns where their words stop."""
    n = step + 2
    while text[i] != RIGHT:
        i, code[n] = _index(text, _past(text, i, COMMA) if n > step + 2 else i)
        n += 1
    code[step + 1] = n - step - 2
    return i + 1, n


@inner
def _lattice(text: Array, i: int, code: Array, step: int) -> tuple[int, int]:
    i, n = _listed(text, _past(text, i, NEXT_LIST), code, step)
    i, code[n] = _index(text, _past(text, i, COMMA))
    i, code[n + 1] = _index(text, _past(text, i, COMMA))
    i, n, planes = _past(text, i, NEXT_LIST), n + 2, 0
    while not planes or text[i] == COMMA:
        i, group, n = _past(text, i, NEXT_LIST if planes else LEFT), n, n + 2
        code[group], code[group + 1] = 0, 1
        while not code[group] or text[i] == COMMA:
            i = _past(text, i, NEXT_LIST if code[group] else LEFT)
            for k in range(3):
                i = _past(text, _number(text, i, code, n + 2 * k), COMMA if k < 2 else RIGHT)
            n, planes, code[group] = n + 6, planes + 1, code[group] + 1
        i = _past(text, i, RIGHT)
    if planes > lattices.MAX_PLANES or not 1 <= code[step + 1] <= lattices.MAX_LISTED:
        raise Unfit
    code[step], code[n] = LATTICE, 0
    return _past(text, i, RIGHT), n + 1


@inner
def _steps(text: Array, i: int, code: Array, n: int) -> tuple[int, int, bool]:
    """From inside the list. Also returns where their words stop, and whether they end in `keep`."""
    depth, seconds = 0, 0  # A bit for each open lift, which is set in its second list.
    while depth or text[i] != RIGHT:
        if text[i] == RIGHT:
            is_second = seconds >> depth & 1
            i = _past(text, i + 1, RIGHT if is_second else NEXT_LIST)
            code[n], n = END if is_second else MIDDLE, n + 1
            seconds, depth = seconds ^ 1 << depth, depth - is_second
            continue
        i, step = _past(text, i if text[i - 1] == LEFT else _past(text, i, COMMA), STEP), n
        if depth == MAX_NESTING:
            raise Unfit
        if _after(text, i, LIFTS):
            i, code[step + 1] = _index(text, _after(text, i, LIFTS))
            i, n = _form(text, i, code, step)
            i = _past(text, _number(text, _past(text, i, COMMA), code, step + FACTOR), NEXT_LIST)
            code[step], depth = LIFT, depth + 1
            continue
        if _after(text, i, RAISES):
            i, code[step + 1] = _index(text, _after(text, i, RAISES))
            i, code[step + FACTOR] = _index(text, _past(text, i, COMMA))
            i, n = _form(text, i, code, step)
            code[step], code[step + FACTOR + 1] = RAISE, 1
        elif _after(text, i, NAMES):
            i, n = _listed(text, _after(text, i, NAMES), code, step)
            code[step] = NAME
        elif _after(text, i, LATTICES) and depth < lattices.MAX_NESTING:
            i, n = _lattice(text, _after(text, i, LATTICES), code, step)
        elif _after(text, i, RECALLS):
            i, n = _form(text, _after(text, i, RECALLS), code, step)
            i = _number(text, _past(text, i, COMMA), code, step + FACTOR)
            code[step], code[step + 1] = RECALL, 0
        elif _after(text, i, OPENS):
            i, code[step + 1] = _index(text, _after(text, i, OPENS))
            code[step], n = OPEN, step + 2
        elif depth:
            raise Unfit
        else:
            return _past(text, i, KEEPS), n, True
        i = _past(text, i, RIGHT)
    return i + 1, n, False


@uncounted
def _items(text: Array, code: Array) -> int:
    """Returns the number of words. No part of the text gives more than it has characters."""
    i, n, last = _past(text, 0, LEFT), 0, -1
    while text[i] != RIGHT:
        i, row = _index(text, _past(text, i, NEXT_LIST if n else LEFT))
        if row <= last:
            raise Unfit
        i, stop, keeps = _steps(text, _past(text, i, NEXT_LIST), code, n + 2)
        code[n], code[n + 1], code[stop] = row, keeps, DONE
        i, n, last = _past(text, i, RIGHT), stop + 1, row
    if i + 2 != len(text):
        raise Unfit
    code[n] = code[n + 1] = -1
    return n + 2


class Coded(Mapping[int, Any]):
    """The steps by row. They become objects only if the plain rules need them."""

    def __init__(self, text: bytes) -> None:
        self.text, self.words = text + b"\n", np.empty(len(text) + FORM + 8, np.int64)
        self.words.resize(_items(np.frombuffer(self.text, np.uint8), self.words), refcheck=False)

    @classmethod
    def of(cls, rows: Mapping[int, Any]) -> "Coded":
        if isinstance(rows, Coded):
            return rows
        try:
            return cls(json.dumps([*rows.items()], separators=(",", ":")).encode())
        except (TypeError, ValueError, RecursionError):
            raise Unfit from None

    def has_long_text(self) -> bool:
        """Whether one of the longest numbers is unlikely to fit in integers."""
        places = np.flatnonzero(self.words >= LONG)
        firsts, stops = self.words[places] - LONG, self.words[places + 1]
        longest = np.argsort(firsts - stops)[:FEW]
        return any(_LONG_DIGITS.search(self.text, firsts[i], stops[i]) for i in longest)

    def completed(self, ratio: Callable[[Q], list[int]]) -> Array:
        """The words, with the numbers that were left as text."""
        if not len(places := np.flatnonzero(self.words >= LONG)):
            return self.words
        code, read = self.words.copy(), cache(lambda text: ratio(number(text.decode())))
        spans = zip((code[places] - LONG).tolist(), code[places + 1].tolist(), strict=True)
        try:
            code[places], code[places + 1] = np.array([read(self.text[i:j]) for i, j in spans]).T
        except CheckError:
            raise Unfit from None
        return code

    @cached_property
    def _rows(self) -> dict[int, Any]:
        return dict(parse_json(self.text))

    def __getitem__(self, row: int) -> Any:
        return self._rows[row]

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
