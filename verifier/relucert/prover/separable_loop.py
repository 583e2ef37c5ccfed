"""The compiled loops that find curves, and bound many sides of one shape input by input."""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled, lesser
from relucert.model.values import Codes, Floats


@compiled
def base_slots(forms: Codes, table: Any) -> Codes:
    """A node has the base of all that its sides read, if they agree. Any other is its own."""
    starts, variables, slots, _, _, _, _ = table
    bases = np.empty(len(forms), np.int32)
    for slot in range(len(forms)):
        base = -1
        for side in range(2 if forms[slot, 0] >= 0 else 0):
            for k in range(starts[forms[slot, side]], starts[forms[slot, side] + 1]):
                own = bases[slots[variables[k]]]
                base = own if base < 0 or base == own else slot
                if base == slot:
                    break
        bases[slot] = base if base >= 0 else slot
    return bases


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
