"""Which balls reach past some limits on the inputs. It compares ranks, so it is exact."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.values import Codes

#: Each limit packs a slot and a count: slot j excludes that many of the lowest values as the
#: centre's coordinate j, and slot n + j that many of the highest.
Limits = tuple[int, ...]

_COUNT_BITS = 32
_SAMPLE = 48
_FIRST_COLUMNS = 24


@dataclass(frozen=True)
class Balls:
    """The closed balls of one radius around the points `values[codes[i]]`. Values rise."""

    values: Sequence[mpq]
    codes: Codes
    radius: mpq


class BallIndex:
    def __init__(self, balls: Balls) -> None:
        self._values, self._radius = balls.values, balls.radius
        self._rows = balls.codes.astype(np.min_scalar_type(len(balls.values) - 1))
        self._columns = np.ascontiguousarray(self._rows.T)
        self._sample = self._rows[:: max(1, len(self._rows) // _SAMPLE)].copy()
        self.nowhere: Limits = (len(balls.values),)

    def beyond(self, variable: int, above: bool, level: mpq) -> Limits:
        """The ball holds a point whose input is strictly above, or strictly below, the level."""
        if above:
            return (variable << _COUNT_BITS | bisect_right(self._values, level - self._radius),)
        excluded = len(self._values) - bisect_left(self._values, level + self._radius)
        return ((len(self._columns) + variable) << _COUNT_BITS | excluded,)

    def within(self, limits: Limits) -> NDArray[np.intp]:
        """The balls that meet all limits. The most telling inputs go first, and leave few."""
        packed = np.array(limits, dtype=np.int64)
        excluded = np.zeros(2 * len(self._columns), dtype=np.int64)
        np.maximum.at(excluded, packed >> _COUNT_BITS, packed & (1 << _COUNT_BITS) - 1)
        low, cut = np.split(excluded, 2)
        width = len(self._values) - 1 - cut - low
        if (width < 0).any():
            return np.empty(0, dtype=np.intp)
        low, width = low.astype(self._rows.dtype), width.astype(self._rows.dtype)
        # Unsigned differences wrap around, so one comparison tests both ends.
        first = np.argsort((self._sample - low <= width).sum(axis=0))[:_FIRST_COLUMNS]
        passes = self._columns[first] - low[first, None] <= width[first, None]
        balls = np.flatnonzero(passes.all(axis=0))
        return balls[(self._rows[balls] - low <= width).all(axis=1)]  # type: ignore[no-any-return]
