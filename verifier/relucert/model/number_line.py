"""Where a shifted value falls among rising rationals."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.rationals import float_above, float_below, nearest_float


class NumberLine:
    """`below` and `above` are floats that enclose the `values`, past the float range too."""

    def __init__(self, values: Sequence[mpq]) -> None:
        self.values = np.fromiter(values, dtype=object, count=len(values))
        near = np.fromiter(map(nearest_float, values), dtype=np.float64, count=len(values))
        with np.errstate(over="ignore", under="ignore"):
            self.below, self.above = np.nextafter(near, -np.inf), np.nextafter(near, np.inf)

    def rank(
        self, codes: NDArray[Any], shift: mpq, side: Literal["left", "right"]
    ) -> NDArray[np.intp]:
        """Exactly `np.searchsorted(values, values[codes] + shift, side)`, but quicker.

        The enclosures give a least and a greatest rank. Rationals decide where those differ.
        """
        with np.errstate(over="ignore", under="ignore"):
            low = np.nextafter(self.below[codes] + float_below(shift), -np.inf)
            high = np.nextafter(self.above[codes] + float_above(shift), np.inf)
        ranks = np.searchsorted(self.above, low, "left")
        in_doubt = ranks != np.searchsorted(self.below, high, "right")
        ranks[in_doubt] = np.searchsorted(self.values, self.values[codes[in_doubt]] + shift, side)
        return np.asarray(ranks)
