"""The compiled loops of the step `leader`. They round outward, and NaN gives no bound.

The lanes hold a few leaders, each with all pieces of a stage. The drifts are doubles near the told
ones, and any drifts are sound.
"""

from typing import Any

import numpy as np

from relucert.model.compiled import at, compiled, compiled_step
from relucert.model.values import Codes, Floats, Indices
from relucert.presolve.enclosure_constants import ERROR, LANES, UNDERFLOW
from relucert.presolve.lanes import greatest, in_all, least, load, size, store

PIECES = 4
#: A node that moves: its sides' forms, and the row that holds its lag.
NODE = np.dtype(
    [
        ("drift", np.float64),
        *((name, np.uint32) for name in ("first", "second", "row")),
        ("needs_joining", np.bool_),
    ],
    align=True,
)


@compiled
def find_drifts(forms: Codes, table: Any, drifts: Floats, moves: Any) -> Indices:
    """Both come filled in for scores and states. Gives each slot's last reader that moves, or 0."""
    starts, variables, slots, weight_starts, weights, _, _ = table
    last_readers = np.zeros(len(forms), np.int64)
    for slot in range(len(forms)):
        sides = forms[slot, : 2 * (forms[slot, 0] >= 0)]
        for side in range(0 if moves[slot] else len(sides)):
            form = sides[side]
            for k in range(starts[form + 1] - starts[form]):
                source = slots[variables[starts[form] + k]]
                if moves[source]:
                    moves[slot] = True
                    if side == 0:
                        drifts[slot] += weights[weight_starts[form] + k] * drifts[source]
        for form in sides:
            for k in range(starts[form], starts[form + 1] if moves[slot] else 0):
                last_readers[slots[variables[k]]] = slot
    return last_readers


@compiled
def floors_under(
    graph: Any, scores: Any, box: Any, low: Floats, high: Floats, goals: Any
) -> Floats:
    """Of each goal in each lane, where that lane's leader is the largest score."""
    sides, drifts, nodes, (starts, states, cuts) = graph
    _start(scores, box, drifts, low, high)
    for stage in range(len(states)):
        state = states[stage]
        for lane in range(LANES):
            piece, bottom, top = lane % PIECES, low[state, lane], high[state, lane]
            low[state, lane] = min(max(cuts[stage, piece], bottom), top)
            high[state, lane] = min(max(cuts[stage, piece + 1], bottom), top)
        for node in nodes[starts[stage] : starts[stage + 1]]:
            below, above = _beside(sides, node.second, node.drift, drifts, low, high)
            if node.first != node.second:
                other = _beside(sides, node.first, node.drift, drifts, low, high)
                below, above = greatest(below, other[0]), greatest(above, other[1])
            store(low, node.row, below)
            store(high, node.row, above)
            drifts[node.row] = node.drift
        for node in nodes[starts[stage] : starts[stage + 1]]:
            if node.needs_joining:
                _join(low[node.row], high[node.row])
        _join(low[state], high[state])
    floors = np.empty((len(goals[-1]), LANES))
    for goal in range(len(floors)):
        store(floors, goal, _beside(goals, goal, 0.0, drifts, low, high)[0])
    return floors


@compiled_step
def _start(scores: Any, box: Any, drifts: Floats, low: Floats, high: Floats) -> None:
    """The lags of the scores' variables, and last the leaders' ranges."""
    (rows, weights, constants), (leads, leaders, bottoms, tops) = scores, box
    reach = 0.0
    for lane in range(LANES):
        weight, constant = weights[leaders[lane]], constants[leaders[lane]]
        a, b = weight * bottoms[lane], weight * tops[lane]
        own = abs(constant) + abs(a) + abs(b)
        reach, error = reach + own / PIECES, 2 * ERROR * own + UNDERFLOW
        _put(low[-1], high[-1], lane, constant + min(a, b) - error, constant + max(a, b) + error)
    for score in range(len(rows)):
        row = rows[score]
        below, above = _lag(min(leads[score], 0.0), constants[score], drifts[row], reach)
        rises, falls = weights[score] > 0, weights[score] < 0
        store(low, row, greatest(below if falls else -np.inf, -np.inf))
        store(high, row, least(above if rises else np.inf, np.inf))
    for lane in range(LANES):
        row = rows[leaders[lane]]
        below, above = _lag(0.0, constants[leaders[lane]], drifts[row], reach)
        _put(low[row], high[row], lane, below, above)


@compiled_step
def _lag(lead: float, constant: float, drift: float, reach: float) -> tuple[float, float]:
    """Of the variable of a score that has this lead. The drift is off by a rounding."""
    error = 4 * ERROR * (abs(lead) + abs(constant) + reach) * abs(drift) + UNDERFLOW
    return (lead - constant) * drift - error, (lead - constant) * drift + error


@compiled_step
def _beside(table: Any, form: int, drift: float, drifts: Floats, low: Floats, high: Floats) -> Any:
    starts, variables, rows, weight_starts, weights, constants = table
    first, constant = at(starts, form), at(constants, form)
    count, weight_start = at(starts, form + 1) - first, at(weight_starts, form)
    sums = in_all(constant), in_all(constant), in_all(abs(constant)), in_all(abs(constant))
    if not count and constant == 0 and drift == 0:
        return sums[:2]
    excess, spread = -drift, abs(drift)
    for k in range(count):
        source, weight = at(rows, at(variables, first + k)), at(weights, weight_start + k)
        sums = _added(sums, weight, source, low, high)
        if at(drifts, source) != 0:
            excess += weight * at(drifts, source)
            spread += abs(weight * at(drifts, source)) + UNDERFLOW
    reach, leader = in_all(0), len(drifts)
    if spread != 0:
        sums = _added(sums, excess, leader, low, high)
        reach = spread * (size(load(low, leader)) + size(load(high, leader)))
    # Each end has its own error, since the other may be far larger.
    (below, above, size_below, size_above), share = sums, (count + 4) * ERROR
    below = below - (share * (size_below + reach) + UNDERFLOW)
    above = above + (share * (size_above + reach) + UNDERFLOW)
    return greatest(below, -np.inf), least(above, np.inf)


@compiled_step
def _added(sums: Any, weight: float, row: int, low: Floats, high: Floats) -> Any:
    if weight > 0:
        below, above = weight * load(low, row), weight * load(high, row)
    else:
        below, above = weight * load(high, row), weight * load(low, row)
    return sums[0] + below, sums[1] + above, sums[2] + size(below), sums[3] + size(above)


@compiled_step
def _join(low: Floats, high: Floats) -> None:
    for first in range(0, LANES, PIECES):
        below, above = low[first], high[first]
        for lane in range(first, first + PIECES):
            below, above = min(below, low[lane]), max(above, high[lane])
        for lane in range(first, first + PIECES):
            low[lane], high[lane] = below, above


@compiled_step
def _put(low: Floats, high: Floats, lane: int, below: float, above: float) -> None:
    low[lane] = below if below > -np.inf else -np.inf
    high[lane] = above if above < np.inf else np.inf
