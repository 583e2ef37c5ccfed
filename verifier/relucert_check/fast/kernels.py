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
from numba.extending import intrinsic, register_jitable

from relucert_check.parsing import Array

Forms = tuple[Array, Array, Array, Array]
Function = TypeVar("Function", bound=Callable[..., Any])

NO_NODE, SUM, MAXIMUM, RELU = range(4)  # In a pass, a RELU has its side B as its gap.
# What a pass learns of a node. A side is "above" if its range lies strictly above the other's.
UNDECIDED, A_WINS, B_WINS, A_ABOVE, B_ABOVE, LOOSE = range(6)
ULP, TINY, FAR = 2.0**-52, 2.0**-850, 2.0**400
# Within these, a product of three numbers neither overflows nor underflows.
SMALL, LARGE = 2.0**-200, 2.0**100
LONG = 2**61  # From here on, a word stands for an item of a list.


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


def inner(function: Function, inline: bool = False) -> Function:
    """Compiled into the `uncounted` functions that call it."""
    options = {"_nrt": False, "error_model": "numpy", "forceinline": inline}
    return cast(Function, register_jitable(**options)(function))


def inlined(function: Function) -> Function:
    """As `inner`, for a step that is too short to be worth a call."""
    return inner(function, True)


@intrinsic  # type: ignore[untyped-decorator]
def call_item(typing: Any, address: Any, item: Any, a: Any, b: Any, slot: Any) -> Any:
    """Calls an item of the list whose `id` is the address, on two words that are not negative.

    The result goes to a slot of the list, or for the slot 0 is returned. An exception passes on.
    """

    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        api, (address, item, *words, slot) = context.get_python_api(builder), given
        items, zero, long = builder.inttoptr(address, api.pyobj), slot.type(0), slot.type(LONG)

        def checked(result: Any) -> Any:
            with builder.if_then(builder.icmp_unsigned("==", result, result.type(None)), False):
                context.call_conv.return_exc(builder)
            return result

        integers, operands = [checked(api.long_from_longlong(word)) for word in words], []
        for word, integer in zip(words, integers, strict=True):
            listed = builder.icmp_signed(">=", word, long)
            x = api.list_getitem(items, builder.select(listed, builder.sub(word, long), zero))
            operands.append(builder.select(listed, checked(x), integer))
        result = checked(api.call_function_objargs(api.list_getitem(items, item), operands))
        has_slot = builder.icmp_signed("!=", slot, zero)
        returned = api.long_as_longlong(builder.select(has_slot, integers[0], result))
        with builder.if_then(has_slot):
            api.incref(result)
            api.list_setitem(items, slot, result)
        for x in (*integers, result):
            api.decref(x)
        return returned

    return numba.int64(*[numba.int64] * 5), emit


@compiled
def end_of_chain(copies: Array, states: Array, z: int, stop: int, least: int) -> int:
    """Follows winners that are just one older variable, to no row below `stop`."""
    while least <= states[z] < LOOSE and copies[z, (states[z] - 1) % 2] >= stop:
        z = copies[z, (states[z] - 1) % 2]
    return z


@compiled
def vanishing(forms: Forms, has_constant: Array, states: Array, found: Array) -> None:
    """Of the rows that are marked, leaves those whose winners lead only to the form 0."""
    starts, variables, _, _ = forms
    for z in range(len(states)):
        side = (states[z] - 1) % 2 if states[z] != LOOSE else 0
        t, stop = starts[3 * z + side], starts[3 * z + side + 1]
        found[z] &= states[z] != UNDECIDED and not has_constant[z, side]
        while found[z] and t < stop:
            found[z], t = found[variables[t]], t + 1


@compiled
def enclosures(
    variables: Array,
    places: Array,
    scales: Array,
    ramps: Array,
    factor: float,
    exact: Array,
    ends: Array,
) -> Array:
    """The variables' ends in one lane of a pass, without their scales."""
    found = np.empty((len(variables), 2))
    for i in range(len(variables)):
        row, scale = places[variables[i]], scales[variables[i]] * factor
        for side in range(2):
            sign, r = 2 * side - 1, row - len(ends)
            if r < 0:
                found[i, side] = ends[row, side] / scale if row >= 0 else sign * np.inf
                continue
            x = ramps[r, 1] * ends[int(ramps[r, 0]), side ^ int(ramps[r, 1] < 0)]
            c = ramps[r, 2] * factor
            error = 0.0 if exact[row] else 4 * ULP * (abs(max(x, -FAR)) + abs(c)) + TINY
            found[i, side] = max(x + c + sign * error, 0.0) / scale
    return found


@compiled
def doubtful_leaves(
    leaves: Forms, read: Array, c: float, constant: float, own: Array, terms: Array, ends: Array
) -> Array:
    """The leaves for which constant + Σ terms·own + c·leaf may fail to be positive.

    The leaves' columns are the variables `read`. Both those and `own` rise, and `ends` has a row
    for each of the first and then of the second.
    """
    starts, columns, weights, constants = leaves
    rest, alone, reach = np.zeros(len(read)), np.zeros(len(read)), np.empty(len(ends))
    for v in range(len(ends)):
        reach[v] = max(abs(ends[v, 0]), abs(ends[v, 1]))
        reach[v] = reach[v] if reach[v] < LARGE else np.inf
    base, size, column = constant, abs(constant), 0
    for i in range(len(own)):
        least = min(terms[i] * ends[len(read) + i, 0], terms[i] * ends[len(read) + i, 1])
        base, size = base + least, size + abs(terms[i]) * reach[len(read) + i]
        while column < len(read) and read[column] <= own[i]:
            if read[column] == own[i]:
                rest[column], alone[column] = terms[i], least
            column += 1
    doubtful, count = np.empty(len(constants), np.int64), 0
    for f in range(len(constants)):
        total, magnitude = base + c * constants[f], size + abs(c * constants[f])
        for t in range(np.uint64(starts[f]), np.uint64(starts[f + 1])):
            v, w = columns[t], c * weights[t]
            total += min((w + rest[v]) * ends[v, 0], (w + rest[v]) * ends[v, 1]) - alone[v]
            magnitude += abs(w) * reach[v]
        doubtful[count] = f
        count += not total > (len(ends) + 8) * 8 * ULP * magnitude + TINY
    return doubtful[:count]


@compiled
def relative_ends(
    sides: Forms, lines: Forms, factors: Array, r: Array, r_constant: float, ends: Array
) -> Array:
    """The ends of each maximum of two sides, and then those of each line + factor·R.

    R has a weight for each of the lines' columns, as `ends` has a row.
    """
    starts, columns, weights, constants = lines
    first = len(sides[3]) // 2
    found, sizes = np.empty((first + len(factors), 2)), np.empty(2 * first)
    least, most, size = r_constant, r_constant, abs(r_constant)
    for v in range(len(r)):
        a, b = r[v] * ends[v, 0], r[v] * ends[v, 1]
        least, most, size = least + min(a, b), most + max(a, b), size + abs(a) + abs(b)
    for f, k in enumerate(factors):
        low, high = constants[f] + min(k * least, k * most), constants[f] + max(k * least, k * most)
        magnitude = abs(constants[f]) + abs(k) * size
        for t in range(starts[f], starts[f + 1]):
            x, y, old = ends[columns[t], 0], ends[columns[t], 1], k * r[columns[t]]
            new = old + weights[t]
            low += min(new * x, new * y) - min(old * x, old * y)
            high += max(new * x, new * y) - max(old * x, old * y)
            magnitude += abs(weights[t]) * (abs(x) + abs(y))
        error = (len(r) + 8) * 8 * ULP * magnitude + TINY
        is_sound = error < FAR
        found[first + f] = (low - error, high + error) if is_sound else (-np.inf, np.inf)
    for z in range(first):
        low_a, high_a = _interval(sides, 2 * z, found, sizes)
        low_b, high_b = _interval(sides, 2 * z + 1, found, sizes)
        is_sound = sizes[2 * z] + sizes[2 * z + 1] < FAR
        found[z] = (max(low_a, low_b), max(high_a, high_b)) if is_sound else (-np.inf, np.inf)
    return found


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
