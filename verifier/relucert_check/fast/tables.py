"""Forms and ranges as arrays of floats."""

from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from relucert_check.exact import INF, End, Q, is_finite
from relucert_check.fast.kernels import LARGE, MAXIMUM, NO_NODE, SMALL, SUM, TINY, Forms
from relucert_check.forms import Form
from relucert_check.graph import Node
from relucert_check.parsing import Array


class Unfit(Exception):
    """The numbers do not suit this fast path."""


def quotient(n: int, d: int) -> float:
    """The nearest float, for d > 0. It is infinite if that is too large."""
    try:
        return n / d
    except OverflowError:
        return np.inf if n > 0 else -np.inf


def nearest(x: End) -> float:
    if not is_finite(x):
        return np.inf if x is INF else -np.inf
    return quotient(int(x.numerator), int(x.denominator))  # Before gmpy2 2.3, float() truncates.


_nearest_end = lru_cache(maxsize=2**14)(nearest)


def approximate(x: Q) -> float:
    """With a relative error of at most 2⁻⁵³."""
    near = nearest(x)
    if x and not SMALL < abs(near) < LARGE:
        raise Unfit
    return near


_approximate_weight = lru_cache(maxsize=2**12)(approximate)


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
        self._last: tuple[Form | None, list[float]] = None, []

    def add_approximately(self, form: Form) -> None:
        starts, rows, weights, constants = self._parts
        rows.extend(map(self._rows.__getitem__, form.variables))
        if form is not self._last[0]:  # A node's forms are often one object.
            self._last = form, [*map(_approximate_weight, form.weights)]
        weights.extend(self._last[1])
        starts.append(len(weights))
        constants.append(approximate(form.constant))

    def forms(self) -> Forms:
        starts, variables, weights, constants = map(np.asarray, self._parts)
        return starts, variables.view(np.uint32), weights, constants
