"""The compiled loops that turn a packed graph into a program.

A form with the denominator 0 is *rough*: it holds the bits of the floats nearest to its numbers,
or of the least float of that sign. So does a hull range with the scale 0.
"""

import numpy as np

from relucert_check.fast.arithmetic import INFINITE, gcd
from relucert_check.fast.builder import (
    CONSTANT,
    DENOMINATOR,
    GAP,
    LOW,
    NOTHING,
    SCALE,
    SIZE,
    TERMS,
    A,
    B,
    stop,
    weight_of,
)
from relucert_check.fast.kernels import LARGE, LONG, ULP, Forms, inner, uncounted
from relucert_check.parsing import Array

# An inline variable is a ramp that only sums with a level read.
UNREAD, INLINE, STORED = range(3)
EXACT = 2**51  # Three numbers of this size add up exactly in floats.
WIDE = 2.0**500  # Within this and its inverse, `bound_ranges` can multiply two numbers.


@inner
def _form(nodes: Array, z: int, k: int) -> int:
    """A sum has only its first."""
    return NOTHING if nodes[z, A] == 0 or (k > A and nodes[z, A] == nodes[z, B]) else nodes[z, k]


@inner
def _end(x: int) -> float:
    return float(x) if abs(x) < INFINITE else x * np.inf


@inner
def hull_end(nodes: Array, z: int, side: int) -> float:
    """An end, within a few roundings or TINY. If it is rough and large, it may be far wider."""
    if nodes[z, SCALE]:
        return float(_end(nodes[z, LOW + side]) / nodes[z, SCALE])
    outward = (2 * side - 1) * float(np.int64(nodes[z, LOW + side]).view(np.float64))
    return (2 * side - 1) * (max(outward, -LARGE) if outward < LARGE else np.inf)


@inner
def real_at(pool: Array, f: int, t: int) -> float:
    """The number at a place of f."""
    denominator = pool[f + DENOMINATOR]
    return float(pool[t] / denominator if denominator else np.int64(pool[t]).view(np.float64))


@inner
def _is_wild(pool: Array, f: int) -> bool:
    for t in range(f + CONSTANT, 0 if pool[f + DENOMINATOR] else stop(pool, f), 2):
        if pool[t] and not 1 / WIDE < abs(real_at(pool, f, t)) < WIDE:
            return True
    return False


@inner
def _ratio(word: int, ratios: Array) -> tuple[int, int]:
    if not LONG <= abs(word) < INFINITE:
        return word, 1
    return ratios[abs(word) - LONG, 0] * (1 if word > 0 else -1), ratios[abs(word) - LONG, 1]


@inner
def _shorten(words: Array, ratios: Array, floats: Array, short: Array) -> int:
    """Writes the words' numerators and returns their common denominator, or else is rough."""
    common = 1
    for i in range(len(words)):
        d = _ratio(words[i], ratios)[1]
        d = d // gcd(common, d) if common else 0
        common = common * d if float(common) * d < LONG else 0
    for i in range(len(words)):
        n, d = _ratio(words[i], ratios)
        k = 1 if abs(n) == INFINITE or not common else common // d
        short[i], common = n * k, common if k == 1 or abs(float(n)) * k < LONG else 0
    for i in range(0 if common else len(words)):
        n = abs(words[i])
        x = max(floats[n - LONG], 5e-324) if LONG <= n < INFINITE else _end(n)
        short[i] = np.float64(-x if words[i] < 0 else x).view(np.int64)
    return common


@uncounted
def shorten(
    words: Array, table: Array, ratios: Array, floats: Array, pool: Array, nodes: Array
) -> None:
    """Puts integers, or else floats, into copies of a pool and of nodes that have words."""
    for z in range(len(nodes)):
        nodes[z, SCALE] = _shorten(table[z, LOW:SCALE], ratios, floats, nodes[z, LOW:SCALE])
        for k in range(3 if nodes[z, A] else 0):
            f = nodes[z, k]
            first, end = f + CONSTANT, stop(pool, f)
            pool[f + DENOMINATOR] = _shorten(words[first:end:2], ratios, floats, pool[first:end:2])


@inner
def _beyond(pool: Array, nodes: Array, f: int, sign: int) -> float:
    """Above hi(sign·f) on the hull, with room for a few more roundings."""
    if not pool[f + DENOMINATOR]:
        return np.inf
    total = float(sign * pool[f + CONSTANT])
    size = abs(total)
    for t in range(f + TERMS, stop(pool, f), 2):
        v, w = pool[t], sign * pool[t + 1]
        term = w * hull_end(nodes, v, int(w > 0))
        total, size = total + term, size + abs(term)
    return float((total + (pool[f + SIZE] + 256) * ULP * size) / pool[f + DENOMINATOR])


@inner
def _is_ramp(pool: Array, nodes: Array, z: int, inputs: int) -> bool:
    """Whether z is the ReLU of a function of one input, and may be 0."""
    b = nodes[z, B]
    is_relu = nodes[z, A] == NOTHING and nodes[z, GAP] == b and nodes[z, LOW] == 0
    is_short = nodes[z, SCALE] and pool[b + DENOMINATOR]
    return bool(is_relu and is_short and pool[b + SIZE] == 1 and pool[b + TERMS] < inputs)


@uncounted
def survey(pool: Array, nodes: Array, inputs: int, roles: Array, levels: Array) -> None:
    """Passes `roles` down from the outputs, and raises each finite level as its readers need.

    Above its level, a sum puts each side that reads it strictly below the other.
    """
    for z in range(len(nodes) - 1, inputs - 1, -1):
        if roles[z] == UNREAD or _is_ramp(pool, nodes, z, inputs):
            continue
        roles[z] = STORED
        for k in range(3):
            f, lead = _form(nodes, z, k), np.nan
            for t in range(f + TERMS, stop(pool, f), 2):
                v, w = pool[t], pool[t + 1]
                roles[v] = max(roles[v], INLINE if levels[z] < np.inf else STORED)
                if levels[v] == np.inf:
                    continue
                if k == GAP:
                    if weight_of(pool, nodes[z, A], v) == weight_of(pool, nodes[z, B], v):
                        levels[v] = np.inf
                elif w > 0 or not pool[f + DENOMINATOR] or weight_of(pool, nodes[z, 1 - k], v):
                    levels[v] = np.inf
                else:
                    if np.isnan(lead):  # How far this side may lie above the other.
                        lead = _beyond(pool, nodes, f, 1) + _beyond(
                            pool, nodes, nodes[z, 1 - k], -1
                        )
                    least = nodes[v, LOW] / nodes[v, SCALE]
                    level = least + 2.0**-44 * abs(least) + lead / -real_at(pool, f, t + 1)
                    levels[v] = max(levels[v], level)


@inner
def _product(a: int, b: int) -> int:
    """Or 0 if it is too large for a scale."""
    return a * b if float(a) * float(b) < EXACT else 0


@inner
def _lcm(a: int, b: int) -> int:
    return a if a == b else _product(a // gcd(a, b), b)


@inner
def _denominator(pool: Array, f: int, scales: Array) -> int:
    """Of f as a form in the scaled variables, or 0."""
    common, w, scale = 1, 0, 1
    for t in range(f + TERMS, stop(pool, f), 2):
        if scales[pool[t]] != scale or abs(pool[t + 1]) != w:
            w, scale = abs(pool[t + 1]), scales[pool[t]]
            common = _lcm(common, scale // gcd(w, scale))
    return _product(common, pool[f + DENOMINATOR])


@uncounted
def fill(
    pool: Array,
    nodes: Array,
    places: Array,
    scales: Array,
    sizes: Array,
    hull: Array,
    forms: Forms,
    ramps: Array,
    copies: Array,
) -> float:
    """Fills the arrays after `places`. Returns the largest Σ|weight| of a form's unbounded terms.

    A row's size bounds each sum in it and in the rows that it reaches, if an unbounded variable
    counts as 1 or as its finite end. It is infinite unless all their numbers are integers.
    """
    starts, rows, weights, constants = forms
    growth, stored, n = 0.0, len(copies), 0
    for z in range(len(nodes)):
        row, own = places[z], _product(nodes[z, SCALE], 1)
        if row < 0:
            continue
        for k in range(2):
            own = _lcm(own, _denominator(pool, _form(nodes, z, k), scales))
        scales[z] = max(own, 1)
        size = 0.0 if own else np.inf
        for k in range(2):
            end, scale = _end(nodes[z, LOW + k]), nodes[z, SCALE]
            hull[row, k] = end * (own // scale) if own else hull_end(nodes, z, k)
            size = max(size, abs(hull[row, k]) if abs(end) < np.inf else 0.0)
        for k in range(3):
            f = NOTHING if k == GAP and nodes[z, GAP] == nodes[z, B] else _form(nodes, z, k)
            denominator, is_wild = pool[f + DENOMINATOR], _is_wild(pool, f)
            factor = (_denominator(pool, f, scales) if k == GAP else own) // max(denominator, 1)
            c = float(pool[f + CONSTANT]) * factor if factor else real_at(pool, f, f + CONSTANT)
            total, unbounded = abs(c) if factor else np.inf, 0.0
            scale, divisor, multiple = 1, 1, factor
            for t in range(f + TERMS, stop(pool, f), 2):
                v, place = pool[t], places[pool[t]]
                if scales[v] != scale:
                    scale, common = scales[v], gcd(factor, scales[v])
                    divisor, multiple = scale // common, factor // common
                w = float(pool[t + 1] // divisor) * multiple
                w = w if factor else 1.0 if is_wild else real_at(pool, f, t + 1) / scale
                low, high = abs(hull[place, 0]), abs(hull[place, 1])
                reach = max(low if low < np.inf else 0.0, high if high < np.inf else 0.0, 1.0)
                if low + high == np.inf:  # The pass measures only the rows that it stores.
                    reach = reach if place < stored else sizes[place]
                    unbounded += abs(w) * (1.0 if place < stored else reach)
                total, size = total + abs(w) * reach, max(size, sizes[place])
                if row >= stored:
                    ramps[row - stored, 0], ramps[row - stored, 1], ramps[row - stored, 2] = v, w, c
                else:
                    rows[n], weights[n] = place, w
                    n += 1
            size = sizes[row] = max(size, total)
            growth = max(growth, unbounded if size < EXACT else 0.0)
            if row >= stored:
                continue
            starts[3 * row + k + 1], constants[3 * row + k] = n, np.nan if is_wild else c
            if pool[f + SIZE] == 1 and k < GAP and pool[f + CONSTANT] == 0:
                v, other = pool[f + TERMS], _form(nodes, z, 1 - k)
                if pool[f + TERMS + 1] == denominator and not weight_of(pool, other, v):
                    copies[row, k] = places[v]
    return growth
