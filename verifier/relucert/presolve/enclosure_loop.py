"""The compiled pass that encloses every node's range on many boxes side by side.

No nonzero number here is below TINY in magnitude, so nothing underflows, whatever the processor
does with subnormals. A weight that doubles cannot hold is NaN, which gives an infinite bound.
"""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled
from relucert.presolve.enclosure_constants import (
    CLOSE_CALL,
    ERROR,
    FIRST,
    LANES,
    OPEN,
    SECOND,
    TINY,
)

_PLAINLY = 1e-6
_TERMS_BETWEEN_LOOKS = 4


@compiled
def enclose(graph: Any, low: Any, high: Any, states: Any, aliases: Any) -> None:
    """`low` and `high` are slots × LANES, and hold the inputs' ends. An alias is ±(slot + 1)."""
    forms, hull, enough, inputs, table = graph
    ends = np.empty((6, LANES))
    for slot in range(inputs, len(forms)):
        first, second, gap = forms[slot, 0], forms[slot, 1], forms[slot, 2]
        least, most = hull[slot, 0], hull[slot, 1]
        if first < 0:
            low[slot], high[slot], states[slot], aliases[slot] = least, most, OPEN, 0
            continue
        if not enough[slot] or not _saturates(table, second, enough[slot], hull, low, high, ends):
            _bound(table, second, low, high, ends, 2)
        elif enough[slot] > 0:
            ends[2], ends[3] = least + ends[2] - ERROR * (abs(least) + ends[2]), most
        else:
            ends[2], ends[3] = -np.inf, most - ends[2] + ERROR * (abs(most) + ends[2])
        if first == second:
            for lane in range(LANES):
                low[slot, lane] = max(least, _snapped(ends[2, lane]))
                high[slot, lane] = min(most, -_snapped(-ends[3, lane]))
                states[slot, lane] = FIRST
        else:
            _bound(table, first, low, high, ends, 0)
            if gap >= 0:
                _bound(table, gap, low, high, ends, 4)
            else:
                for lane in range(LANES):
                    ends[4, lane], ends[5, lane] = -np.inf, np.inf
            for lane in range(LANES):
                # The sign of a difference of doubles is exact.
                below = max(ends[4, lane], ends[2, lane] - ends[1, lane])
                above = min(ends[5, lane], ends[3, lane] - ends[0, lane])
                is_plain = min(-below, above) >= _PLAINLY * (above - below)
                state = OPEN if is_plain else CLOSE_CALL
                top = max(ends[1, lane], ends[3, lane])
                state, top = (SECOND, ends[3, lane]) if below >= 0 else (state, top)
                state, top = (FIRST, ends[1, lane]) if above <= 0 else (state, top)
                low[slot, lane] = max(least, ends[0, lane], ends[2, lane])
                high[slot, lane] = min(most, -_snapped(-top))
                states[slot, lane] = state
        for lane in range(LANES):
            aliases[slot, lane] = 0
        _alias(table, first, FIRST, slot, low, high, states, aliases)
        if first != second:
            _alias(table, second, SECOND, slot, low, high, states, aliases)


@compiled
def _snapped(low: float) -> float:
    """A lower end that is 0, or at least TINY in magnitude. NaN and +∞ come from overflow."""
    small = 0.0 if low >= 0 else -TINY
    return (low if abs(low) >= TINY else small) if low < np.inf else -np.inf


@compiled
def _bound(table: Any, form: int, low: Any, high: Any, ends: Any, row: int) -> None:
    starts, variables, slots, weight_starts, weights, constants, links = table
    constant, start, count = constants[form], starts[form], starts[form + 1] - starts[form]
    error = 0.0 if links[form] and count == 1 else (count + 2) * ERROR
    if count <= 1:
        weight = weights[weight_starts[form]] if count else 0.0
        source = slots[variables[start]] if count else 0
        lows, highs = (low, high) if weight > 0 else (high, low)
        for lane in range(LANES):
            a = weight * lows[source, lane] if count else 0.0
            b = weight * highs[source, lane] if count else 0.0
            ends[row, lane] = _snapped(constant + a - error * (abs(constant) + abs(a)))
            ends[row + 1, lane] = -_snapped(-(constant + b) - error * (abs(constant) + abs(b)))
        return
    for lane in range(LANES):
        ends[row, lane] = constant - error * abs(constant)
        ends[row + 1, lane] = constant + error * abs(constant)
    for k in range(count):
        weight, source = weights[weight_starts[form] + k], slots[variables[start + k]]
        lows, highs = (low, high) if weight > 0 else (high, low)
        for lane in range(LANES):
            a, b = weight * lows[source, lane], weight * highs[source, lane]
            ends[row, lane] += a - error * abs(a)
            ends[row + 1, lane] += b + error * abs(b)
    for lane in range(LANES):
        ends[row, lane] = _snapped(ends[row, lane])
        ends[row + 1, lane] = -_snapped(-ends[row + 1, lane])


@compiled
def _saturates(
    table: Any, form: int, enough: float, hull: Any, low: Any, high: Any, ends: Any
) -> bool:
    """Whether a few terms keep the form |enough| from its hull's lower end, or upper if < 0.

    That distance is left in ends[2]. New variables are the rare ones, and tell boxes apart soonest.
    """
    starts, variables, slots, weight_starts, weights, _, _ = table
    start, count = starts[form], starts[form + 1] - starts[form]
    ends[2] = 0.0
    for k in range(count - 1, -1, -1):
        weight, source = weights[weight_starts[form] + k], slots[variables[start + k]]
        sign = 1.0 if (weight > 0) == (enough > 0) else -1.0
        own, far = (low, hull[source, 0]) if sign > 0 else (high, -hull[source, 1])
        # The hull's float end lies outside the exact one, and this one inside.
        far = far + 4 * ERROR * abs(far) + 8 * TINY if far < 0.5 / TINY else np.inf
        weight = abs(weight) * (1 - (count + 4) * ERROR)
        for lane in range(LANES):
            gain = weight * (sign * own[source, lane] - far)
            ends[2, lane] += gain if TINY < gain < 1 / TINY else 0.0
        if k % _TERMS_BETWEEN_LOOKS == 0:
            short = 0
            for lane in range(LANES):
                short += ends[2, lane] <= abs(enough)
            if not short:
                return True
    return False


@compiled
def _alias(
    table: Any, form: int, state: int, slot: int, low: Any, high: Any, states: Any, aliases: Any
) -> None:
    """Where this side wins and is ± one variable plus zeros, point to that one's own alias."""
    starts, variables, slots, weight_starts, weights, _, links = table
    for lane in range(LANES if links[form] else 0):
        if states[slot, lane] != state:
            continue
        alias, live = 0, 0
        for k in range(starts[form + 1] - starts[form]):
            source = slots[variables[starts[form] + k]]
            if low[source, lane] != 0 or high[source, lane] != 0:
                live += 1 if links[form] >> k & 1 else 2
                alias = aliases[source, lane] or source + 1
                alias = alias if weights[weight_starts[form] + k] > 0 else -alias
        aliases[slot, lane] = alias if live == 1 else 0
