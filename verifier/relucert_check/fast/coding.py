"""A layer's rewrites as the compiled builder's integers, read straight from their text.

It takes only JSON without spaces, whose steps have the right shape and numbers of few digits.
Anything else raises Unfit, and is left to the plain reader and the plain rules.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from relucert_check.fast.builder import (
    DONE,
    END,
    FACTOR,
    FORM,
    LENGTH,
    LIFT,
    MIDDLE,
    NAME,
    OPEN,
    RAISE,
)
from relucert_check.fast.kernels import inlined, inner, uncounted
from relucert_check.fast.tables import Unfit
from relucert_check.graph import MAX_NESTING
from relucert_check.parsing import Array, parse_json

MAX_DIGITS = 18
# Up to 8 characters as an integer, the first one lowest.
COMMA, QUOTE, MINUS, SLASH, POINT, LEFT, RIGHT, ZERO = b',"-/.[]0'
NEXT_LIST, STEP, LIFTS, RAISES, NAMES, OPENS, KEEPS = (
    int.from_bytes(text, "little")
    for text in (b",[", b'["', b'lift",', b'raise",', b'name",[', b'open",', b'keep"]]')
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
    if i == first:
        raise Unfit
    return i, value


@inner
def _index(text: Array, i: int) -> tuple[int, int]:
    return (i + 1, 0) if text[i] == ZERO else _digits(text, i)


@inner
def _number(text: Array, i: int, code: Array, n: int) -> int:
    """Writes its numerator and denominator."""
    i = _past(text, i, QUOTE)
    first, sign, denominator = i + (text[i] == MINUS), -1 if text[i] == MINUS else 1, 1
    i, numerator = _digits(text, first)
    if text[i] == SLASH:
        i, denominator = _digits(text, i + 1)
    elif text[i] == POINT:
        point, (i, decimals) = i, _digits(text, i + 1)
        for _ in range(point + 1, i):
            denominator *= 10
        numerator = numerator * denominator + decimals
        if i - first > MAX_DIGITS:
            raise Unfit
    if not denominator:
        raise Unfit
    code[n], code[n + 1] = sign * numerator, denominator
    return _past(text, i, QUOTE)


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
            i, n = _after(text, i, NAMES), step + 2
            while text[i] != RIGHT:
                i, code[n] = _index(text, _past(text, i, COMMA) if n > step + 2 else i)
                n += 1
            i, code[step], code[step + 1] = i + 1, NAME, n - step - 2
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
    """The steps by row. They become objects only if rationals need them."""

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

    @cached_property
    def _rows(self) -> dict[int, Any]:
        return dict(parse_json(self.text))

    def __getitem__(self, row: int) -> Any:
        return self._rows[row]

    def __iter__(self) -> Iterator[int]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
