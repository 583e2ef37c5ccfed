"""The compiled pass that bounds every row of a program, on one box in each lane."""

from typing import Any

import numpy as np

from relucert_check.fast.kernels import (
    A_ABOVE,
    A_WINS,
    B_ABOVE,
    B_WINS,
    FAR,
    LOOSE,
    MAXIMUM,
    NO_NODE,
    SUM,
    TINY,
    ULP,
    UNDECIDED,
    Forms,
    inlined,
    uncounted,
)
from relucert_check.fast.lanes import Lanes, everywhere, greater, lesser, load, store, where
from relucert_check.parsing import Array


@inlined
def _end(
    v: Any, side: int, exact: bool, ramps: Array, is_sum: bool, scale: Lanes, ends: Array
) -> Lanes:
    """Only a sum reads inline ramps."""
    if not is_sum or v < len(ends):
        return load(ends, 2 * v + side)
    r = np.uint64(v - len(ends))
    x = ramps[r, 1] * load(ends, 2 * np.int64(ramps[r, 0]) + (side ^ int(ramps[r, 1] < 0)))
    c = ramps[r, 2] * scale
    if exact:
        return greater(x + c, 0.0)
    # At −∞ the error does not count, and would give NaN.
    error = (4 * ULP) * (abs(greater(x, -FAR)) + abs(c)) + TINY
    return greater(x + c + (2.0 * side - 1.0) * error, 0.0)


@inlined
def _bounds(
    forms: Forms, f: int, exact: bool, ramps: Array, is_sum: bool, scale: Lanes, ends: Array
) -> tuple[Lanes, Lanes]:
    starts, variables, weights, constants = forms
    low = high = constants[f] * scale
    low_size = high_size = abs(low)
    for t in range(np.uint64(starts[f]), np.uint64(starts[f + 1])):
        v, w = np.int64(variables[t]), weights[t]
        least = w * _end(v, int(w < 0), exact, ramps, is_sum, scale, ends)
        most = w * _end(v, 1 - int(w < 0), exact, ramps, is_sum, scale, ends)
        low, high = low + least, high + most
        if not exact:
            low_size, high_size = low_size + abs(least), high_size + abs(most)
    if exact or (starts[f] == starts[f + 1] and constants[f] == 0):
        return low, high
    error = (starts[f + 1] - starts[f] + 6) * ULP
    low, high = low - (error * low_size + TINY), high + (error * high_size + TINY)
    return (
        where(-FAR < low, lesser(low, FAR), -np.inf),  # noqa: SIM300
        where(high < FAR, greater(high, -FAR), np.inf),
    )


@inlined
def _maximum(
    forms: Forms,
    z: int,
    kind: int,
    exact: bool,
    ramps: Array,
    scale: Lanes,
    ends: Array,
    states: Array,
) -> tuple[Lanes, Lanes]:
    """Stores the row's state, and returns its ends before the cut by the hull range."""
    low, high = _bounds(forms, 3 * z, exact, ramps, False, scale, ends)
    lo_b, hi_b = lo_gap, hi_gap = _bounds(forms, 3 * z + 1, exact, ramps, False, scale, ends)
    if kind == MAXIMUM:
        lo_gap, hi_gap = _bounds(forms, 3 * z + 2, exact, ramps, False, scale, ends)
    # The sign of a difference is exact, and one comparison is quicker than two.
    a_short, b_lead = hi_b - low, lo_b - high
    # Widened bounds hold strictly, so they never give B a tie that belongs to A.
    state = where(0.0 <= greater(lo_gap, b_lead), float(B_WINS), float(UNDECIDED))  # noqa: SIM300
    state = where(lesser(hi_gap, a_short) <= 0.0, float(A_WINS), state)
    state = where(0.0 < b_lead, float(B_ABOVE), state)  # noqa: SIM300
    store(states, z, where(a_short < 0.0, float(A_ABOVE), state))
    top = where(hi_gap <= 0.0, high, greater(high, hi_b))
    return greater(low, lo_b), where(0.0 <= lo_gap, lesser(top, hi_b), top)  # noqa: SIM300


@inlined
def _stops_early(
    forms: Forms, z: int, hull: Array, level: float, ramps: Array, scale: Lanes, ends: Array
) -> bool:
    """Whether some terms put a sum above its level in every lane. If so, it has loose ends."""
    starts, variables, weights, _ = forms
    # The terms that are left count with their hull ends, and those sum to `rest`.
    rest, total = hull[z, 0], 0.0 * scale
    for t in range(np.uint64(starts[3 * z]), np.uint64(starts[3 * z + 1])):
        v, w = np.int64(variables[t]), weights[t]
        if w < 0 or v < len(ends):
            rest -= w * hull[np.uint64(v), int(w < 0)]
        total = total + w * _end(v, int(w < 0), True, ramps, True, scale, ends)
        if np.int64(t) & 3 == 3 and everywhere(level * scale < total + rest * scale):
            store(ends, 2 * z, total + rest * scale)
            store(ends, 2 * z + 1, hull[z, 1] * scale)
            return True
    return False


@uncounted
def bound_ranges(
    forms: Forms,
    kinds: Array,
    hull: Array,
    levels: Array,
    ramps: Array,
    inputs: int,
    factors: Array,
    exact: Array,
    ends: Array,
    states: Array,
    largest: Array,
) -> None:
    """Fills `ends[row, end, lane]` and `states[row, lane]` from the rows of the inputs.

    Constants and hull ends count times the lane's factor. In a row that is `exact` all numbers are
    integers, and the caller makes sure that no sum passed 2⁵³. For that, `largest` is raised to
    each finite end of such a row whose hull range is infinite. Any other bound, but for those of
    the form 0, is widened by its error, and out to infinity beyond FAR. A form with the constant
    NaN has no bounds.
    An exact sum with a level stops once it is above it. Only sums with a level read the rows past
    `kinds`, which are `ramps`: max(0, w·input + c) as (input, w, c), with the lower hull end 0.
    """
    scale = load(factors, 0)
    for z in range(len(kinds)):
        kind, is_exact, bottom, top = kinds[z], exact[z], hull[z, 0], hull[z, 1]
        if kind >= MAXIMUM and is_exact:  # Each kind gets its own code, with no branch in a loop.
            low, high = _maximum(forms, z, kind, True, ramps, scale, ends, states)
        elif kind >= MAXIMUM:
            low, high = _maximum(forms, z, kind, False, ramps, scale, ends, states)
        else:
            state, may_stop = A_ABOVE if kind == SUM else UNDECIDED, is_exact and levels[z] < np.inf
            if may_stop and _stops_early(forms, z, hull, levels[z], ramps, scale, ends):
                state = LOOSE
            if z < inputs or state == LOOSE:
                low, high = load(ends, 2 * z), load(ends, 2 * z + 1)
            elif kind == NO_NODE:
                low, high = -np.inf * scale, np.inf * scale
            else:
                low, high = _bounds(forms, 3 * z, is_exact, ramps, True, scale, ends)
            store(states, z, 0.0 * scale + float(state))
        if not is_exact:
            bottom, top = bottom - (4 * ULP * abs(bottom) + TINY), top + (4 * ULP * abs(top) + TINY)
        low, high = greater(low, bottom * scale), lesser(high, top * scale)
        store(ends, 2 * z, low)
        store(ends, 2 * z + 1, high)
        if is_exact and top - bottom == np.inf:
            low, high = abs(low), abs(high)
            size = greater(where(low < np.inf, low, 0.0), where(high < np.inf, high, 0.0))
            store(largest, 0, greater(load(largest, 0), size))
