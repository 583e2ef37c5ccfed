"""Rational rows and bounds as doubles: scaled where that makes them exact, else loosened.

A network repeats a few numbers very often, within a ball and between balls. Hence the caches.
"""

import math
from collections.abc import Mapping
from functools import lru_cache, reduce
from typing import NamedTuple

from gmpy2 import f_div, gcd, lcm, mpq, mpz

from relucert.model.errors import InputError
from relucert.model.form import Form, Interval
from relucert.model.rationals import float_below, nearest_float

# HiGHS drops coefficients up to the first of these, and refuses them from the second on.
_DROPPED, REFUSED = 1e-9, mpq(10**15)
_WIDEST_ROW = 1e9
# A big-M may be loosened, so it is cut to this many bits and then fits into a row of doubles.
_BIG_M_BITS = 12
# The columns' bounds often prove the optimum. Looser ones leave a gap that no solver can close.
_BOUND_BITS = 30
# Rows of integers up to this size stay integers, which are easier to read.
_SMALL = 2**16
_CACHED = 2**15
# Longer rows rarely repeat, and would fill the memory.
_LONGEST_CACHED_ROW = 16


class Row(NamedTuple):
    """`form ≤ 0`, in doubles. A row that is not exact admits all that the true one does."""

    form: Form
    is_exact: bool
    is_badly_scaled: bool


def in_doubles(row: Form, bounds: Mapping[int, Interval]) -> Row:
    scale = _cached_scaled if len(row.weights) <= _LONGEST_CACHED_ROW else _scaled
    numbers, is_exact, is_badly_scaled = scale(row.constant, row.weights)
    form = Form(numbers.constant, row.variables, numbers.weights)
    return Row(form if is_exact else _loosened(form, bounds), is_exact, is_badly_scaled)


@lru_cache(maxsize=_CACHED)
def widened(low: mpq, high: mpq) -> Interval:
    low, high = _below(low, _BOUND_BITS), -_below(-high, _BOUND_BITS)
    return _finite(nearest_float(low)), _finite(nearest_float(high))


def short_above(value: mpq) -> mpq:
    is_short = max(abs(value.numerator), value.denominator) <= 2**_BIG_M_BITS
    return value if is_short else -_below(-value, _BIG_M_BITS)


def _below(value: mpq, bits: int) -> mpq:
    """A double of few bits, at most the value. It is never tiny, or solvers would drop it."""
    step = mpq(2) ** (max(_exponent(value), 0) - bits)
    steps = value / step
    return f_div(steps.numerator, steps.denominator) * step


def _exponent(value: mpq) -> int:
    return int(value.numerator.bit_length() - value.denominator.bit_length())


def _scaled(constant: mpq, weights: tuple[mpq, ...]) -> Row:
    """The row in coprime integers, times a power of two that centres large ones around 1."""
    numbers = {constant, *weights}
    factor = mpq(
        reduce(lcm, (x.denominator for x in numbers), mpz(1)),
        reduce(gcd, (x.numerator for x in numbers), mpz(0)),
    )
    if max(map(abs, numbers)) * factor > _SMALL:
        exponents = [_exponent(weight * factor) for weight in set(weights)]
        factor /= mpq(2) ** ((min(exponents) + max(exponents)) // 2)
    row = Form(constant, range(len(weights)), weights).scaled(factor)
    is_exact = all(nearest_float(x) == x for x in {row.constant, *row.weights})
    return Row(row, is_exact, _is_badly_scaled(row))


_cached_scaled = lru_cache(maxsize=_CACHED)(_scaled)


def _loosened(row: Form, bounds: Mapping[int, Interval]) -> Form:
    """The nearest doubles as weights, and a constant that makes up for the difference."""
    weights = {v: _finite(nearest_float(weight)) for v, weight in row.terms()}
    error = sum(abs(w - weights[v]) * max(map(abs, bounds[v])) for v, w in row.terms())
    return Form.from_terms(_finite(float_below(row.constant - error)), weights)


def _finite(value: float) -> mpq:
    if not math.isfinite(value):
        raise InputError(
            "the model has a number past the range of doubles; use --format smt2, or more presolve"
        )
    return mpq(value)


def _is_badly_scaled(row: Form) -> bool:
    sizes = list(map(abs, row.weights))
    least, most = min(sizes), max(sizes)
    too_large = max(most, abs(row.constant)) >= REFUSED
    return bool(least <= _DROPPED or too_large or most >= _WIDEST_ROW * least)
