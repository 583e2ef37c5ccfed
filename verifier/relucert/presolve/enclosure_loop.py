"""The compiled pass that encloses every node's range on many boxes side by side.

No nonzero number here is below TINY in magnitude, so nothing underflows, whatever the processor
does with subnormals. A weight that doubles cannot hold is NaN, which gives an infinite bound.
Loops over lanes take their length from an array: a constant one is unrolled, and not vectorised.
"""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled, compiled_step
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
_TERMS_BETWEEN_LOOKS = 8
_FIRST_TERMS = 2 * _TERMS_BETWEEN_LOOKS
#: A term lies at least weight·(x − far) from its hull's end, where x is the source's lower end if
#: it rises, and else minus its upper end.
_PROBE = np.dtype(
    [("weight", np.float64), ("far", np.float64), ("source", np.int32), ("rises", np.bool_)],
    align=True,
)


@compiled
def enclose(graph: Any, both: Any, states: Any, aliases: Any, awake: Any) -> None:
    """`both` is 2 × slots × LANES, and holds the inputs' ends. An alias is ±(slot + 1).

    A dormant hinge keeps its hull range until a sum needs it. `awake` marks those that were needed.
    """
    forms, hull, enough, readers, table, hinges, probes = graph
    starts, variables, slots, _, _, _, _ = table
    low, high = both[0], both[1]
    fetched, probed = np.empty(_TERMS_BETWEEN_LOOKS, _PROBE), 0
    ends, queue = np.empty((6, LANES)), np.empty(len(forms), np.int32)
    # np.flatnonzero would make each process load a seventh of a second of numba.
    for slot in np.arange(len(awake))[awake]:
        low[slot], high[slot], states[slot], aliases[slot] = hull[slot, 0], hull[slot, 1], OPEN, 0
        awake[slot] = False
    for reader in readers:
        side, level, is_far = forms[reader, 1], enough[reader], False
        if level:
            ends[2] = 0.0
            is_far, probed = _saturates(probes[probed], level, both, ends), probed + 1
        if level and not is_far:
            # Anew and with all terms. New variables are the rare ones, and go first.
            ends[2] = 0.0
            for last in range(starts[side + 1] - starts[side], 0, -_TERMS_BETWEEN_LOOKS):
                for k in range(_TERMS_BETWEEN_LOOKS):
                    _fetch(table, hinges, hull, side, level, last - 1 - k, fetched[k])
                is_far = _saturates(fetched, level, both, ends)
                if is_far:
                    break
        count = 0
        for k in range(starts[side], starts[side + 1] if level and not is_far else 0):
            source = slots[variables[k]]
            if hinges[source].input >= 0 and not awake[source]:
                awake[source], queue[count], count = True, source, count + 1
        queue[count] = reader
        for k in range(count + 1):
            slot = queue[k]
            first, second, gap = forms[slot, 0], forms[slot, 1], forms[slot, 2]
            least, most = hull[slot, 0], hull[slot, 1]
            if not is_far:
                _bound(table, second, low, high, ends, 2)
            for lane in range(LANES if is_far else 0):
                away = ends[2, lane]
                floor = least + away - ERROR * (abs(least) + away)
                ceiling = most - away + ERROR * (abs(most) + away)
                ends[2, lane], ends[3, lane] = (floor, most) if level > 0 else (-np.inf, ceiling)
            if first == second:
                for lane in range(ends.shape[1]):
                    low[slot, lane] = max(least, _snapped(ends[2, lane]))
                    high[slot, lane] = min(most, -_snapped(-ends[3, lane]))
                    states[slot, lane] = FIRST
            else:
                _bound(table, first, low, high, ends, 0)
                if gap >= 0:
                    _bound(table, gap, low, high, ends, 4)
                _compare(ends, gap >= 0, least, most, slot, low, high, states)
            for lane in range(ends.shape[1]):
                aliases[slot, lane] = 0
            _alias(table, first, FIRST, slot, low, high, states, aliases)
            if first != second:
                _alias(table, second, SECOND, slot, low, high, states, aliases)


@compiled_step
def _compare(
    ends: Any, has_gap: bool, least: float, most: float, slot: int, low: Any, high: Any, states: Any
) -> None:
    """The rows of `ends` are the two ends of the first side, of the second, and of the gap."""
    for lane in range(ends.shape[1]):
        # The sign of a difference of doubles is exact.
        below = max(ends[4, lane] if has_gap else -np.inf, ends[2, lane] - ends[1, lane])
        above = min(ends[5, lane] if has_gap else np.inf, ends[3, lane] - ends[0, lane])
        is_plain = min(-below, above) >= _PLAINLY * (above - below)
        state = OPEN if is_plain else CLOSE_CALL
        top = max(ends[1, lane], ends[3, lane])
        state, top = (SECOND, ends[3, lane]) if below >= 0 else (state, top)
        state, top = (FIRST, ends[1, lane]) if above <= 0 else (state, top)
        low[slot, lane] = max(least, ends[0, lane], ends[2, lane])
        high[slot, lane] = min(most, -_snapped(-top))
        states[slot, lane] = state


@compiled_step
def _snapped(low: float) -> float:
    """A lower end that is 0, or at least TINY in magnitude. NaN and +∞ come from overflow."""
    small = 0.0 if low >= 0 else -TINY
    return (low if abs(low) >= TINY else small) if low < np.inf else -np.inf


@compiled_step
def _bound(table: Any, form: int, low: Any, high: Any, ends: Any, row: int) -> None:
    starts, variables, slots, weight_starts, weights, constants, links = table
    constant, start, count = constants[form], starts[form], starts[form + 1] - starts[form]
    error = 0.0 if links[form] and count == 1 else (count + 2) * ERROR
    if count <= 1:
        weight = weights[weight_starts[form]] if count else 0.0
        source = slots[variables[start]] if count else 0
        lows, highs = (low, high) if weight > 0 else (high, low)
        for lane in range(ends.shape[1]):
            a = weight * lows[source, lane] if count else 0.0
            b = weight * highs[source, lane] if count else 0.0
            ends[row, lane] = _snapped(constant + a - error * (abs(constant) + abs(a)))
            ends[row + 1, lane] = -_snapped(-(constant + b) - error * (abs(constant) + abs(b)))
        return
    for lane in range(ends.shape[1]):
        ends[row, lane] = constant - error * abs(constant)
        ends[row + 1, lane] = constant + error * abs(constant)
    for k in range(count):
        weight, source = weights[weight_starts[form] + k], slots[variables[start + k]]
        lows, highs = (low, high) if weight > 0 else (high, low)
        for lane in range(ends.shape[1]):
            a, b = weight * lows[source, lane], weight * highs[source, lane]
            ends[row, lane] += a - error * abs(a)
            ends[row + 1, lane] += b + error * abs(b)
    for lane in range(ends.shape[1]):
        ends[row, lane] = _snapped(ends[row, lane])
        ends[row + 1, lane] = -_snapped(-ends[row + 1, lane])


@compiled
def rarest_terms(forms: Any, hull: Any, enough: Any, table: Any, hinges: Any, reads: Any) -> Any:
    """The terms of each short cut that the fewest forms read. They tell boxes apart soonest."""
    starts, variables, _, _, _, _, _ = table
    readers = np.arange(len(enough))[enough != 0]
    probes = np.empty((len(readers), _FIRST_TERMS), _PROBE)
    places, counts = np.empty((2, _FIRST_TERMS), np.int64)
    for number, reader in enumerate(readers):
        form, most = forms[reader, 1], len(variables) + 1
        places[:], counts[:] = -1, most
        for place in range(starts[form + 1] - starts[form] - 1, -1, -1):
            count, k = reads[variables[starts[form] + place]], _FIRST_TERMS - 1
            if count < counts[k]:
                while k and count < counts[k - 1]:
                    places[k], counts[k], k = places[k - 1], counts[k - 1], k - 1
                places[k], counts[k] = place, count
        for k in range(_FIRST_TERMS):
            _fetch(table, hinges, hull, form, enough[reader], places[k], probes[number, k])
    return probes


@compiled_step
def _fetch(
    table: Any, hinges: Any, hull: Any, form: int, enough: float, place: int, probe: Any
) -> None:
    """A place below 0 gives a probe that adds nothing."""
    starts, variables, slots, weight_starts, weights, _, _ = table
    source = slots[variables[starts[form] + max(place, 0)]]
    weight, hinge = weights[weight_starts[form] + max(place, 0)], hinges[source]
    rises = (weight > 0) == (enough > 0)
    if hinge.input >= 0:
        # relu(±x − t) lies at least ±x − t above 0. It is not asked how far below its top.
        source, rises, far = hinge.input, hinge.rises, hinge.kink if rises else np.inf
    else:
        far = hull[source, 0] if rises else -hull[source, 1]
        # The hull's float end lies outside the exact one, and this one inside.
        far = far + 4 * ERROR * abs(far) + 8 * TINY if far < 0.5 / TINY else np.inf
    probe.weight = abs(weight) * (1 - (starts[form + 1] - starts[form] + 4) * ERROR)
    probe.far, probe.source, probe.rises = far if place >= 0 else np.inf, source, rises


@compiled_step
def _saturates(probes: Any, enough: float, both: Any, ends: Any) -> bool:
    """Whether these terms take a form |enough| from its hull's lower end, or upper if < 0.

    They add to the distance in ends[2].
    """
    for k in range(len(probes)):
        weight, far, source = probes[k].weight, probes[k].far, probes[k].source
        sign, side = 2.0 * probes[k].rises - 1.0, 1 - np.int64(probes[k].rises)
        for lane in range(ends.shape[1]):
            gain = weight * (sign * both[side, source, lane] - far)
            ends[2, lane] += gain if (gain > TINY) & (gain < 1 / TINY) else 0.0
        if k % _TERMS_BETWEEN_LOOKS == _TERMS_BETWEEN_LOOKS - 1:
            short = 0
            for lane in range(ends.shape[1]):
                short += ends[2, lane] <= abs(enough)
            if not short:
                return True
    return False


@compiled_step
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
