"""The compiled loop that bounds many sides of one shape, input by input."""

import numpy as np

from relucert.model.compiled import compiled, lesser
from relucert.model.values import Floats


@compiled
def summed_extremes(xs: Floats, ys: Floats, rows: Floats) -> Floats:
    """For each row, Σⱼ of the least and of the greatest slopeⱼ·x + factor·y over j's points.

    A row is the slopes and then the factor. The caller must allow for rounding, and for NaN.
    """
    points, inputs = xs.shape
    totals, least, most = np.empty((2, len(rows))), np.empty(inputs), np.empty(inputs)
    for r in range(len(rows)):
        least[:], most[:] = np.inf, -np.inf
        for p in range(points):
            for j in range(inputs):
                value = xs[p, j] * rows[r, j] + ys[p, j] * rows[r, inputs]
                least[j], most[j] = lesser(least[j], value), -lesser(-most[j], -value)
        totals[0, r], totals[1, r] = least.sum(), most.sum()
    return totals
