"""The compiled loops. None uses fast-math, so each operation is rounded to nearest.

None calls a reduction or a search of NumPy: loading those imports SciPy.

Forms are `(starts, variables, weights, constants)`. The node in row z has the forms 3z, 3z + 1 and
3z + 2, which are its sides and its gap.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from relucert_check.parsing import Array

Forms = tuple[Array, Array, Array, Array]
Function = TypeVar("Function", bound=Callable[..., Any])

NO_NODE, SUM, MAXIMUM = 0, 1, 2
# What a pass learns of a node. A side is "above" if its range lies strictly above the other's.
UNDECIDED, A_WINS, B_WINS, A_ABOVE, B_ABOVE, LOOSE = range(6)
ULP, TINY, FAR = 2.0**-52, 2.0**-850, 2.0**400


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads compiled code without first importing the compiler, which takes 0.3 s."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except (AttributeError, OSError):
            return super().load_overload(sig, target_context)


def compiled(function: Function, **options: bool) -> Function:
    dispatcher = numba.njit(error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # There is no folder to cache in.
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def uncounted(function: Function) -> Function:
    """For code that makes no array. Counting references would take most of its time."""
    return compiled(function, _nrt=False)


def inner(function: Function) -> Function:
    """Compiled into the `uncounted` functions that call it."""
    return cast(Function, register_jitable(_nrt=False, error_model="numpy")(function))


@compiled
def _bound_long_sum(
    forms: Forms, z: int, hull: Array, level: float, ramps: Array, scale: Array, ends: Array
) -> bool:
    """Fills `ends[z]`, and says whether it stopped early, with every lane above the level."""
    starts, variables, weights, constants = forms
    lanes, stored, first, stop = len(scale), len(ends), starts[3 * z], starts[3 * z + 1]
    for upper in range(2):
        # The terms that are left count with their hull ends, and those sum to `rest`.
        rest, total = constants[3 * z] if upper else hull[z, 0], ends[z, upper]
        total[:] = 0.0
        for t in range(first, stop):
            v, w = variables[t], weights[t]
            side = upper ^ int(w < 0)
            if not upper and (side or v < stored):
                rest -= w * hull[v, side]
            if v < stored:
                for i in range(lanes):
                    total[i] += w * ends[v, side, i]
            else:
                r = np.uint64(v - stored)
                j, slope, c = np.uint64(ramps[r, 0]), ramps[r, 1], ramps[r, 2]
                end = np.uint64(side ^ int(slope < 0))
                for i in range(lanes):
                    total[i] += w * max(slope * ends[j, end, i] + c * scale[i], 0.0)
            if not upper and (t - first) % 4 == 3:
                short = 0
                for i in range(lanes):
                    short += total[i] + rest * scale[i] <= level * scale[i]
                if not short:
                    for i in range(lanes):
                        total[i] += rest * scale[i]
                        ends[z, 1, i] = hull[z, 1] * scale[i]
                    return True
        for i in range(lanes):
            total[i] += rest * scale[i]
    return False


@compiled
def bound_ranges(
    forms: Forms,
    kinds: Array,
    hull: Array,
    levels: Array,
    ramps: Array,
    scale: Array,
    exact: bool,
    ends: Array,
    states: Array,
) -> Array:
    """Fills `ends[row, end, lane]` for the nodes. Returns each lane's largest finite end.

    If `exact`, all numbers are integers, with constants in units of the lane's `scale`, and the
    caller makes sure that no sum passed 2⁵³. Otherwise each bound is widened by its error,
    and out to infinity beyond FAR. A form with the constant NaN has no bounds.
    A sum with a level stops once it is above it. It alone reads the rows past `kinds`, which are
    `ramps`: max(0, w·input + c) as (input, w, c), with the lower hull end 0.
    """
    starts, variables, weights, constants = forms
    lanes = len(scale)  # Loops of a constant length would be unrolled, and not vectorised.
    bounds, sizes, largest = np.empty((3, 2, lanes)), np.empty((2, lanes)), np.zeros(lanes)
    for z in range(len(kinds)):
        if levels[z] < np.inf:
            past = _bound_long_sum(forms, z, hull, levels[z], ramps, scale, ends)
            states[z] = LOOSE if past else A_ABOVE
        for k in range(0 if levels[z] < np.inf else 3 if kinds[z] == MAXIMUM else kinds[z]):
            f = 3 * z + k
            for i in range(lanes):
                bounds[k, 0, i] = bounds[k, 1, i] = constants[f] * scale[i]
            for t in range(starts[f], starts[f + 1]):
                v, w = variables[t], weights[t]
                side = int(w < 0)
                for i in range(lanes):
                    bounds[k, 0, i] += w * ends[v, side, i]
                for i in range(lanes):
                    bounds[k, 1, i] += w * ends[v, 1 - side, i]
            if not exact:
                sizes[:] = abs(constants[f])
                for t in range(starts[f], starts[f + 1]):
                    v, w = variables[t], weights[t]
                    side = int(w < 0)
                    for i in range(lanes):
                        sizes[0, i] += abs(w * ends[v, side, i])
                        sizes[1, i] += abs(w * ends[v, 1 - side, i])
                error = (starts[f + 1] - starts[f] + 4) * ULP
                for i in range(lanes):
                    low = bounds[k, 0, i] - (error * sizes[0, i] + TINY)
                    high = bounds[k, 1, i] + (error * sizes[1, i] + TINY)
                    bounds[k, 0, i] = min(low, FAR) if low > -FAR else -np.inf
                    bounds[k, 1, i] = max(high, -FAR) if high < FAR else np.inf
        if kinds[z] == SUM and levels[z] == np.inf:
            for i in range(lanes):
                ends[z, 0, i] = max(bounds[0, 0, i], hull[z, 0] * scale[i])
                ends[z, 1, i] = min(bounds[0, 1, i], hull[z, 1] * scale[i])
                states[z, i] = A_ABOVE
        elif kinds[z] == MAXIMUM:
            for i in range(lanes):
                lo_a, hi_a, lo_b, hi_b = (
                    bounds[0, 0, i],
                    bounds[0, 1, i],
                    bounds[1, 0, i],
                    bounds[1, 1, i],
                )
                a_wins, b_wins = bounds[2, 1, i] <= 0, bounds[2, 0, i] >= 0
                high = min(hi_a if a_wins else np.inf, hi_b if b_wins else np.inf)
                ends[z, 0, i] = max(max(lo_a, lo_b), hull[z, 0] * scale[i])
                ends[z, 1, i] = min(min(high, max(hi_a, hi_b)), hull[z, 1] * scale[i])
                # Widened bounds hold strictly, so they never give B a tie that belongs to A.
                state = B_WINS if b_wins | (hi_a <= lo_b) else UNDECIDED
                state = A_WINS if a_wins | (hi_b <= lo_a) else state
                state = B_ABOVE if hi_a < lo_b else state
                states[z, i] = A_ABOVE if hi_b < lo_a else state
        for side in range(2):
            for i in range(lanes):
                size = abs(ends[z, side, i])
                largest[i] = max(largest[i], size if size < np.inf else 0.0)
    return largest


@compiled
def end_of_chain(copies: Array, states: Array, z: int, stop: int, least: int) -> int:
    """Follows winners that are just one older variable, to no row below `stop`."""
    while least <= states[z] < LOOSE and copies[z, (states[z] - 1) % 2] >= stop:
        z = copies[z, (states[z] - 1) % 2]
    return z


@compiled
def doubtful_leaves(leaves: Forms, c: float, rest: Array, constant: float, ends: Array) -> Array:
    """Whether constant + rest + c·leaf may fail to be positive. `rest` is dense."""
    starts, columns, weights, constants = leaves
    base, size, alone = constant, abs(constant), np.empty(len(rest))
    reach = np.maximum(np.abs(ends[:, 0]), np.abs(ends[:, 1]))
    for v in range(len(rest)):
        alone[v] = min(rest[v] * ends[v, 0], rest[v] * ends[v, 1])
        base += alone[v]
        size += abs(rest[v]) * reach[v]
    doubtful = np.empty(len(constants), np.bool_)
    for f in range(len(constants)):
        total, own = base + c * constants[f], size + abs(c * constants[f])
        for t in range(starts[f], starts[f + 1]):
            v, w = columns[t], c * weights[t]
            total += min((w + rest[v]) * ends[v, 0], (w + rest[v]) * ends[v, 1]) - alone[v]
            own += abs(w) * reach[v]
        doubtful[f] = not total > (len(rest) + 8) * 8 * ULP * own + TINY
    return doubtful


@compiled
def _interval(forms: Forms, f: int, ends: Array, sizes: Array) -> tuple[float, float]:
    starts, variables, weights, constants = forms
    low = high = constants[f]
    size = abs(low)
    for t in range(starts[f], starts[f + 1]):
        a, b = weights[t] * ends[variables[t], 0], weights[t] * ends[variables[t], 1]
        low, high, size = low + min(a, b), high + max(a, b), size + max(abs(a), abs(b))
    sizes[f] = size
    error = (starts[f + 1] - starts[f] + 4) * ULP * size + TINY
    return low - error, high + error


@compiled
def _substitute(
    forms: Forms,
    first: int,
    ends: Array,
    gaps: Array,
    sizes: Array,
    slopes: Array,
    c: Array,
    size: Array,
) -> Array:
    """A lower bound for each column of `c`, which has a weight for each row, and then a constant.

    The weights that are computed are taken as they are. What they miss of the true ones is a
    small share of the magnitudes of all terms substituted, which `size` adds up.
    """
    starts, variables, weights, constants = forms
    count = c.shape[1]
    total: Array = c[-1].copy()
    scaled = np.empty((2, count))
    for z in range(len(c) - 2, first - 1, -1):
        low, high = gaps[z]
        s_below = s_above = 0.0 if high <= 0 else 1.0
        lift = 0.0
        if low < 0 < high:
            s_below, s_above = slopes[z], high / (high - low)
            lift = max(-s_above * low, (1 - s_above) * high)
        used = 0
        for i in range(count):
            weight = c[z, i]
            s, t = (s_below, 0.0) if weight > 0 else (s_above, lift)
            scaled[0, i], scaled[1, i] = weight, weight * s
            total[i] += weight * (constants[3 * z] + s * constants[3 * z + 2] + t)
            size[i] += abs(weight) * (sizes[3 * z] + s * sizes[3 * z + 2] + t)
            used += weight != 0
        for k in range(0 if not used else 1 if high <= 0 else 2):
            for p in range(starts[3 * z + 2 * k], starts[3 * z + 2 * k + 1]):
                v, w = variables[p], weights[p]
                for i in range(count):
                    c[v, i] += w * scaled[k, i]
    for v in range(first):
        for i in range(count):
            a, b = c[v, i] * ends[v, 0], c[v, i] * ends[v, 1]
            total[i] += min(a, b)
            size[i] += max(abs(a), abs(b))
    total -= (2 * len(c) + 16) * ULP * size + TINY
    for i in range(count):
        if not (size[i] < 2.0**200 and math.isfinite(total[i])):
            total[i] = -np.inf
    return total


@compiled
def relax_gaps(
    forms: Forms, kinds: Array, groups: Array, theta: float, ends: Array
) -> tuple[Array, Array, Array]:
    """Gaps, form magnitudes and default slopes. A node's third form is D. `ends` is narrowed.

    Rows are sorted by depth, and `groups` cuts the nodes into runs of one depth.
    """
    starts, variables, weights, constants = forms
    gaps, sizes, slopes = np.zeros((len(kinds), 2)), np.zeros(3 * len(kinds)), np.zeros(len(kinds))
    for g in range(len(groups) - 1):
        begin, stop = groups[g], groups[g + 1]
        for z in range(begin, stop):
            if kinds[z] == MAXIMUM:
                gaps[z, 0], gaps[z, 1] = _interval(forms, 3 * z + 2, ends, sizes)
        # A gap that is below 0 already gives the same line and range, however it is narrowed.
        live, count = np.empty(stop - begin, np.int64), 0
        for z in range(begin, stop):
            live[count] = z
            count += gaps[z, 1] > 0
        live = live[:count]
        if len(live):
            c, size = np.zeros((begin + 1, 2 * len(live))), np.empty(2 * len(live))
            for i, z in enumerate(live):
                f = 3 * z + 2
                for t in range(starts[f], starts[f + 1]):
                    c[variables[t], 2 * i], c[variables[t], 2 * i + 1] = weights[t], -weights[t]
                c[-1, 2 * i], c[-1, 2 * i + 1] = constants[f], -constants[f]
                size[2 * i] = size[2 * i + 1] = sizes[f]
            found = _substitute(forms, groups[0], ends, gaps, sizes, slopes, c, size)
            for i, z in enumerate(live):
                gaps[z, 0] = max(gaps[z, 0], found[2 * i])
                gaps[z, 1] = min(gaps[z, 1], -found[2 * i + 1])
        for z in range(begin, stop):
            low, high = lo_a, hi_a = _interval(forms, 3 * z, ends, sizes)
            if kinds[z] == MAXIMUM:
                lo_b, hi_b = _interval(forms, 3 * z + 1, ends, sizes)
                low = max(lo_b, np.nextafter(lo_a + max(gaps[z, 0], 0.0), -np.inf))
                high = min(max(hi_a, hi_b), np.nextafter(hi_a + max(gaps[z, 1], 0.0), np.inf))
            ends[z, 0], ends[z, 1] = max(ends[z, 0], low), min(ends[z, 1], high)
            slopes[z] = gaps[z, 1] > -theta * gaps[z, 0]
    return gaps, sizes, slopes


@compiled
def relax_bound(
    forms: Forms, first: int, ends: Array, gaps: Array, sizes: Array, slopes: Array, form: Array
) -> float:
    size = abs(form[-1])
    for v in range(len(ends)):
        size += abs(form[v]) * max(abs(ends[v, 0]), abs(ends[v, 1]))
    c = form.copy().reshape(-1, 1)
    return float(_substitute(forms, first, ends, gaps, sizes, slopes, c, np.full(1, size))[0])


@compiled
def near_pair(
    codes: Array, targets: Array, least: Array, spans: Array, rows: Array
) -> tuple[int, int]:
    """As `find_pair`, for i in `rows`. Arrays are [block, sample, 32], and differences wrap."""
    for k in range(rows[0], len(targets)):
        for i in rows:
            if targets[i] != targets[k]:
                for block in range(len(codes)):
                    far = False
                    for j in range(32):
                        offset = codes.dtype.type(codes[block, k, j] - least[block, i, j])
                        far |= offset > spans[block, i, j]
                    if far:
                        break
                else:
                    return min(i, k), max(i, k)
    return -1, -1


@compiled
def replay_integers(
    layers: Array,
    rows: Array,
    columns: Array,
    weights: Array,
    values: Array,
    bias: Array,
    unit: int,
    room: int,
    x: Array,
    d: int,
) -> tuple[Array, int]:
    """The outputs at x/d and their denominator, which is 0 if a number passes `room`.

    Weights and values are multiples of 1/unit, and `bias` has codes.
    A layer is its height and its span of weights.
    """
    neuron = 0
    for depth in range(len(layers)):
        for value in x:
            if max(d, abs(value)) > room:
                return x, 0
        height, start, stop = layers[depth]
        total = values[bias[neuron : neuron + height]] * d
        for t in range(start, stop):
            total[rows[t]] += weights[t] * x[columns[t]]
        x = np.maximum(total, 0) if depth + 1 < len(layers) else total
        neuron += height
        common = d = d * unit
        for value in x:
            if value and value % common:
                common = math.gcd(common, value)
        x, d = x // common, d // common
    return x, d
