"""The compiled loops that bound many forms on one box."""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled, lesser
from relucert.model.values import Floats, Indices
from relucert.presolve.enclosure_constants import ERROR, UNDERFLOW


@compiled
def row_floors(
    rows: Any, chosen: Indices, factor: float, base: Any, low: Floats, high: Floats
) -> Floats:
    """The floor of base + factor·row is the base's, plus what each term of the row changes.

    Any NaN or infinity reaches `size`, and makes the floor −∞.
    """
    (starts, slots, weights, constants), (base_slots, base_weights, own) = rows, base
    by_slot, floors = np.zeros(len(low)), np.empty(len(chosen))
    own_size = abs(own)
    for k in range(len(base_slots)):
        slot, weight = base_slots[k], base_weights[k]
        by_slot[slot] = weight
        own += lesser(weight * low[slot], weight * high[slot])
        own_size += abs(weight) * -lesser(low[slot], -high[slot])
    for place, row in enumerate(chosen):
        last = starts[row + 1]
        total, size = own + factor * constants[row], own_size + abs(factor * constants[row])
        # An unsigned index needs no test for counting from the end.
        for k in range(np.uint64(starts[row]), np.uint64(last)):
            slot = np.uint32(slots[k])
            least, most, old = low[slot], high[slot], by_slot[slot]
            added = factor * weights[k]
            new = old + added
            total += lesser(new * least, new * most) - lesser(old * least, old * most)
            size += (abs(old) + abs(added)) * -lesser(least, -most)
        terms = last - starts[row] + len(base_slots) + 9
        floor = total - 2 * terms * ERROR * size - UNDERFLOW
        floors[place] = floor if abs(floor) < np.inf else -np.inf
    return floors


@compiled
def pooled_ends(sides: Any, ends: Floats) -> Any:
    """Fills the first rows of `ends`, each a maximum of two forms. Gives the higher sides."""
    starts, places, weights, constants = sides
    higher = np.zeros(len(constants) // 2, np.int8)
    for form in range(len(constants)):
        low = high = constants[form]
        size = abs(low)
        for k in range(starts[form], starts[form + 1]):
            a, b = weights[k] * ends[places[k], 0], weights[k] * ends[places[k], 1]
            low, high, size = low + lesser(a, b), high - lesser(-a, -b), size + abs(a) + abs(b)
        error = 4 * (starts[form + 1] - starts[form] + 9) * ERROR * size + UNDERFLOW
        low, high = (low - error, high + error) if error < np.inf else (-np.inf, np.inf)
        node = form // 2
        if form % 2:
            higher[node] = high > ends[node, 1]
            low, high = -lesser(-low, -ends[node, 0]), -lesser(-high, -ends[node, 1])
        ends[node, 0], ends[node, 1] = low, high
    return higher
