"""Exact numbers from text and from floats, and floats that enclose exact numbers."""

import math
import numbers
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.errors import InputError

MAX_DIGITS = 2000
MAX_EXPONENT = 1000

ZERO = mpq(0)
ONE = mpq(1)
MINUS_ONE = mpq(-1)
HALF = mpq(1, 2)

_FRACTION = re.compile(r"(?:\+(?!-))?(-?[0-9]+(?:/0*[1-9][0-9]*)?)")
_DECIMAL = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+))?")


def parse_rational(text: str) -> mpq:
    """Read `5.1`, `-1e-3` or `1/3` exactly."""
    text = text.strip()
    if len(text) > MAX_DIGITS:
        raise InputError(f"a number of {len(text)} characters is past the limit of {MAX_DIGITS}")
    if match := _FRACTION.fullmatch(text):
        return mpq(match[1])
    if not (match := _DECIMAL.fullmatch(text)):
        raise InputError(f"{text[:40]!r} is not a finite number")
    sign, whole, decimals, exponent = match.groups("")
    if abs(power := int(exponent or 0)) > MAX_EXPONENT:
        raise InputError(f"the exponent of {text[:40]!r} is past the limit of ±{MAX_EXPONENT}")
    digits, power = int(sign + whole + decimals), power - len(decimals)
    return mpq(digits * 10**power) if power >= 0 else mpq(digits, 10**-power)


def exact(value: object) -> mpq:
    """The exact value of a number: text as written, a float as its binary value."""
    if isinstance(value, mpq):
        return value
    if isinstance(value, str | Decimal):
        return parse_rational(str(value))
    if isinstance(value, numbers.Rational):
        return mpq(int(value.numerator), int(value.denominator))
    if isinstance(value, float | np.floating) and np.isfinite(value):
        return from_double(value)
    raise InputError(f"{value!r} is not a finite number")


def from_double(value: "float | np.floating[Any]") -> mpq:
    """For a finite one. `mpq(value)` takes four times as long."""
    return mpq(*value.as_integer_ratio())


def _shared(value: mpq) -> mpq:
    """±1 as the shared objects. Hashing a new rational takes as long as ten products."""
    # Comparing a number that varies between rows would split them.
    if type(value) is not mpq:
        return value
    return ONE if value == ONE else MINUS_ONE if value == MINUS_ONE else value


def negated(value: mpq) -> mpq:
    return _shared(-value)


@lru_cache(4096)
def ratios(weights: tuple[mpq, ...]) -> tuple[mpq, ...]:
    """The weights over the last. The same few recur, and a rational that is kept keeps its hash."""
    return tuple(_shared(weight / weights[-1]) for weight in weights)


def nearest_float(value: mpq) -> float:
    """The nearest double, or an infinity past the largest."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def doubles(values: Sequence[mpq]) -> NDArray[np.float64]:
    try:
        return np.fromiter(map(float, values), dtype=np.float64, count=len(values))
    except OverflowError:
        return np.fromiter(map(nearest_float, values), dtype=np.float64, count=len(values))


def float_below(value: mpq) -> float:
    """The largest double that is at most `value`."""
    near = nearest_float(value)
    if math.isinf(near):
        return min(near, sys.float_info.max)
    return near if from_double(near) <= value else math.nextafter(near, -math.inf)


def float_above(value: mpq) -> float:
    """The least double that is at least `value`."""
    return -float_below(-value)


def readable(value: mpq) -> str:
    """Exact text for people: a decimal where a short one exists, else a fraction."""
    for places in range(31):
        scaled = abs(value) * 10**places
        if scaled.denominator == 1:
            digits = str(scaled.numerator).rjust(places + 1, "0")
            point = len(digits) - places
            return ("-" if value < 0 else "") + f"{digits[:point]}.{digits[point:]}".rstrip(".")
    return str(value)
