"""The compiled loop that bounds many forms on one box."""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled
from relucert.model.values import Floats, Indices
from relucert.presolve.enclosure_constants import ERROR

_UNDERFLOW = 1e-250


@compiled
def row_floors(
    rows: Any, chosen: Indices, factor: float, base: Any, low: Floats, high: Floats
) -> Floats:
    """The floor of base + factor·row is the base's, plus what each term of the row changes.

    A row ends with its constant. Any NaN or infinity reaches `size`, and makes the floor −∞.
    """
    (starts, slots, weights), (base_slots, base_weights) = rows, base
    by_slot, floors = np.zeros(len(low)), np.empty(len(chosen))
    own, own_size = base_weights[-1], abs(base_weights[-1])
    for k in range(len(base_slots) - 1):
        slot, weight = base_slots[k], base_weights[k]
        by_slot[slot] = weight
        own += min(weight * low[slot], weight * high[slot])
        own_size += abs(weight) * max(-low[slot], high[slot])
    for place, row in enumerate(chosen):
        last = starts[row + 1] - 1
        total, size = own + factor * weights[last], own_size + abs(factor * weights[last])
        for k in range(starts[row], last):
            least, most, old = low[slots[k]], high[slots[k]], by_slot[slots[k]]
            added = factor * weights[k]
            new = old + added
            total += min(new * least, new * most) - min(old * least, old * most)
            size += (abs(old) + abs(added)) * max(-least, most)
        terms = last - starts[row] + len(base_slots) + 8
        floor = total - 2 * terms * ERROR * size - _UNDERFLOW
        floors[place] = floor if abs(floor) < np.inf else -np.inf
    return floors
