"""Exact rationals, and the two infinite ends of a range. No float takes part in arithmetic."""

import sys
from functools import total_ordering
from typing import Any

try:
    from gmpy2 import mpq as Q
except ImportError:
    from fractions import Fraction as Q

    sys.set_int_max_str_digits(0)  # The formats set their own limit, which is higher.

__all__ = ["HALF", "INF", "ONE", "ZERO", "End", "Q", "Range", "is_finite"]


@total_ordering
class _Infinite:
    """Lower ends meet only lower ends, and weights are nonzero: ∞ − ∞ and 0·∞ are faults."""

    def __neg__(self) -> "_Infinite":
        return _MINUS_INF if self is INF else INF

    def __add__(self, other: object) -> "_Infinite":
        if other is -self:
            raise ArithmeticError("∞ − ∞")
        return self

    def __mul__(self, weight: Q) -> "_Infinite":
        if not weight:
            raise ArithmeticError("0·∞")
        return self if weight > 0 else -self

    def __lt__(self, other: object) -> bool:
        return self is not INF and other is not self

    def __repr__(self) -> str:
        return "inf" if self is INF else "-inf"

    __radd__, __rmul__ = __add__, __mul__


End = Any  # A Q, INF or -INF.
Range = tuple[End, End]
INF, _MINUS_INF = _Infinite(), _Infinite()
ZERO, HALF, ONE = Q(0), Q(1, 2), Q(1)


def is_finite(end: End) -> bool:
    return not isinstance(end, _Infinite)
