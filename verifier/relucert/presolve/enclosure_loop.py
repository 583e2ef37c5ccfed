"""The compiled pass that encloses every node's range on many boxes side by side.

No nonzero weight or stored end is below TINY in magnitude, so no product underflows, and its error
term covers whatever the processor does with a subnormal sum. A weight that doubles cannot hold is
NaN, which gives an infinite bound.
"""

from typing import Any

import numpy as np

from relucert.model.compiled import at, compiled, compiled_step
from relucert.presolve.enclosure_constants import CLOSE_CALL, ERROR, FIRST, OPEN, SECOND, TINY
from relucert.presolve.lanes import greatest, in_all, in_any, least, load, size, store, where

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
    """`both` has a row for each lower end, then for each upper end. An alias is ±(slot + 1).

    A dormant hinge keeps its hull range until a sum needs it. `awake` marks those that were needed.
    """
    forms, hull, enough, readers, table, hinges, probes = graph
    starts, variables, slots, _, _, _, _ = table
    low, high = both[: len(forms)], both[len(forms) :]
    fetched, probed = np.empty(_TERMS_BETWEEN_LOOKS, _PROBE), 0
    queue = np.empty(len(forms), np.int32)
    # np.flatnonzero would make each process load a seventh of a second of numba.
    for slot in np.arange(len(awake))[awake]:
        low[slot], high[slot], states[slot], aliases[slot] = hull[slot, 0], hull[slot, 1], OPEN, 0
        awake[slot] = False
    for reader in readers:
        side, level, is_far, away = forms[reader, 1], enough[reader], False, in_all(0)
        if level:
            is_far, away = _saturates(probes[probed], level, low, high, away)
            probed += 1
        if level and not is_far:
            # Anew and with all terms. New variables are the rare ones, and go first.
            away = in_all(0)
            for last in range(starts[side + 1] - starts[side], 0, -_TERMS_BETWEEN_LOOKS):
                for k in range(_TERMS_BETWEEN_LOOKS):
                    _fetch(table, hinges, hull, side, level, last - 1 - k, fetched[k])
                is_far, away = _saturates(fetched, level, low, high, away)
                if is_far:
                    break
        count = 0
        for k in range(starts[side], starts[side + 1] if level and not is_far else 0):
            source = slots[variables[k]]
            if hinges[source].input >= 0 and not awake[source]:
                awake[source], queue[count], count = True, source, count + 1
        queue[count] = reader
        for k in range(count + 1):
            slot = np.uint32(at(queue, k))
            first, second, gap = forms[slot, 0], forms[slot, 1], forms[slot, 2]
            bottom, top = hull[slot, 0], hull[slot, 1]
            if not is_far:
                ends = _bound(table, second, both)
            elif level > 0:
                ends = bottom + away - ERROR * (abs(bottom) + away), in_all(top)
            else:
                ends = in_all(-np.inf), top - away + ERROR * (abs(top) + away)
            state = in_all(FIRST)
            if first != second:
                gaps = in_all(-np.inf), in_all(np.inf)
                if gap >= 0:
                    gaps = _bound(table, gap, both)
                state, ends = _compare(_bound(table, first, both), ends, gaps)
            store(low, slot, greatest(_snapped(ends[0], -1.0), bottom))
            store(high, slot, least(_snapped(ends[1], 1.0), top))
            store(states, slot, state)
            alias = _alias(table, first, state == FIRST, low, high, aliases)
            if first != second:
                alias = alias + _alias(table, second, state == SECOND, low, high, aliases)
            store(aliases, slot, alias)


@compiled_step
def _compare(first: Any, second: Any, gap: Any) -> tuple[Any, Any]:
    """A node's state and its ends, from the ends of its sides and of its gap."""
    # The sign of a difference of doubles is exact.
    below, above = greatest(gap[0], second[0] - first[1]), least(gap[1], second[1] - first[0])
    state = where(least(0 - below, above) >= _PLAINLY * (above - below), OPEN, CLOSE_CALL)
    state = where(above <= 0, FIRST, where(below >= 0, SECOND, state))
    top = where(above <= 0, first[1], where(below >= 0, second[1], greatest(first[1], second[1])))
    return state, (greatest(first[0], second[0]), top)


@compiled_step
def _snapped(end: Any, outward: float) -> Any:
    """0, or at least TINY in magnitude. `outward` is −1 for a lower end, and else 1."""
    is_inward = end <= 0 if outward > 0 else end >= 0
    return where(size(end) < TINY, where(is_inward, 0, outward * TINY), end)


@compiled_step
def _bound(table: Any, form: int, both: Any) -> tuple[Any, Any]:
    starts, variables, slots, weight_starts, weights, constants, links = table
    constant, start, first = at(constants, form), at(starts, form), at(weight_starts, form)
    count, tops = at(starts, form + 1) - start, len(both) >> 1
    error = 0.0 if count == 1 and at(links, form) else (count + 2) * ERROR
    floor, ceiling = (
        in_all(constant - error * abs(constant)),
        in_all(constant + error * abs(constant)),
    )
    for k in range(count):
        weight, source = at(weights, first + k), at(slots, at(variables, start + k))
        turn = tops * (weight < 0)
        a, b = weight * load(both, source + turn), weight * load(both, source + tops - turn)
        floor, ceiling = floor + (a - error * size(a)), ceiling + (b + error * size(b))
    # An overflow gives NaN, or the wrong infinity.
    return where(floor < np.inf, floor, -np.inf), where(ceiling > -np.inf, ceiling, np.inf)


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
def _saturates(probes: Any, enough: float, low: Any, high: Any, away: Any) -> tuple[bool, Any]:
    """Whether these terms take a form |enough| from its hull's lower end, or upper if < 0.

    They add to the distance `away`.
    """
    for k in range(len(probes)):
        weight, far, source = probes[k].weight, probes[k].far, probes[k].source
        end = where(in_all(probes[k].rises) > 0, load(low, source), 0 - load(high, source))
        gain = weight * (end - far)
        away = away + where((gain > TINY) & (gain < 1 / TINY), gain, 0)
        if k % _TERMS_BETWEEN_LOOKS == _TERMS_BETWEEN_LOOKS - 1 and not in_any(away <= abs(enough)):
            return True, away
    return False, away


@compiled_step
def _alias(table: Any, form: int, wins: Any, low: Any, high: Any, aliases: Any) -> Any:
    """Where this side wins and is ± one variable plus zeros, that one's own alias. Elsewhere 0."""
    starts, variables, slots, weight_starts, weights, _, links = table
    alias = live = in_all(0)
    start, units = at(starts, form), at(links, form)
    if not (units and in_any(wins)):
        return alias
    for k in range(at(starts, form + 1) - start):
        source = at(slots, at(variables, start + k))
        is_zero, own = (load(low, source) == 0) & (load(high, source) == 0), load(aliases, source)
        sign = 1 if at(weights, at(weight_starts, form) + k) > 0 else -1
        alias = where(is_zero, alias, sign * where(own == 0, source + 1, own))
        live = live + where(is_zero, 0, 1 if units >> k & 1 else 2)
    return where(wins & (live == 1), alias, 0)
