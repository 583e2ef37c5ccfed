"""Forms and ranges as arrays of floats."""

from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from relucert_check.exact import INF, End, Q, is_finite
from relucert_check.fast.kernels import LARGE, MAXIMUM, NO_NODE, SMALL, SUM, TINY, Forms
from relucert_check.forms import NOTHING, Form
from relucert_check.graph import Node
from relucert_check.parsing import Array

WIDE = 2.0**-500, 2.0**500


class Unfit(Exception):
    """The numbers do not suit this fast path."""


def _nearest(x: End) -> float:
    """Infinite if it is too large."""
    try:
        return int(x.numerator) / int(x.denominator)  # Before gmpy2 2.3, float() truncates.
    except (OverflowError, AttributeError):
        return np.inf if x > 0 else -np.inf


_nearest_end = lru_cache(maxsize=2**14)(_nearest)


def approximate(x: Q, small: float = SMALL, large: float = LARGE) -> float:
    """With a relative error of at most 2⁻⁵³."""
    near = _nearest(x)
    if x and not small < abs(near) < large:
        raise Unfit
    return near


def enclose(lower: Sequence[End], upper: Sequence[End]) -> Array:
    """A row of two floats around each range. An end that is very large becomes infinite."""
    lows, highs = (np.fromiter(map(_nearest_end, ends), float) for ends in (lower, upper))
    lows = np.where(lows > -LARGE, lows.clip(max=LARGE), -np.inf)
    highs = np.where(highs < LARGE, highs.clip(min=-LARGE), np.inf)
    # Not the floats next to 0: arithmetic on subnormals is slow.
    ends: Array = np.nextafter(np.add(np.array([lows, highs]).T, [-TINY, TINY]), [-np.inf, np.inf])
    return np.ascontiguousarray(ends)


def integer(x: End) -> float:
    if not is_finite(x):
        return np.inf if x is INF else -np.inf
    if abs(x) >= 2**53:
        raise Unfit
    return float(x)


def kinds_of(nodes: Iterable[Node | None]) -> Array:
    return np.array([NO_NODE if not n else SUM if n.is_sum else MAXIMUM for n in nodes], np.int8)


class Packer:
    """Collects forms, with each variable as its row."""

    def __init__(self, rows: dict[int, int]) -> None:
        self._rows = rows
        self._parts = array("q", [0]), array("i"), array("d"), array("d")

    def add_approximately(self, form: Form) -> None:
        self._add(form, list(map(approximate, form.weights)), approximate(form.constant))

    def add_or_blank(self, form: Form) -> None:
        """For `bound_ranges`, which multiplies two numbers only."""
        try:
            *weights, constant = (approximate(x, *WIDE) for x in (*form.weights, form.constant))
        except Unfit:
            form, weights, constant = NOTHING, [], np.nan
        self._add(form, weights, constant)

    def _add(self, form: Form, approximations: list[float], constant: float) -> None:
        starts, rows, weights, constants = self._parts
        rows.extend(map(self._rows.__getitem__, form.variables))
        weights.extend(approximations)
        starts.append(len(weights))
        constants.append(constant)

    def forms(self) -> Forms:
        starts, variables, weights, constants = map(np.asarray, self._parts)
        return starts, variables.view(np.uint32), weights, constants
