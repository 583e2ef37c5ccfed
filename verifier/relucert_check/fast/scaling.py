"""The compiled loops that turn a packed graph into a program."""

import numpy as np

from relucert_check.fast.builder import (
    CONSTANT,
    DENOMINATOR,
    GAP,
    INFINITE,
    LOW,
    NOTHING,
    SCALE,
    SIZE,
    TERMS,
    A,
    B,
    bounds,
    gcd,
    lcm,
    product,
    stop,
)
from relucert_check.fast.kernels import Forms, inner, uncounted
from relucert_check.parsing import Array

# An inline variable is a ramp that only sums with a level read.
UNREAD, INLINE, STORED = range(3)


@inner
def _form(nodes: Array, z: int, k: int) -> int:
    """A sum has only its first."""
    return NOTHING if nodes[z, A] == 0 or (k > A and nodes[z, A] == nodes[z, B]) else nodes[z, k]


@inner
def _weight(pool: Array, f: int, v: int) -> int:
    low, high = 0, pool[f + SIZE]
    while low < high:
        middle = (low + high) // 2
        if pool[f + TERMS + 2 * middle] == v:
            return int(pool[f + TERMS + 2 * middle + 1])
        low, high = (middle + 1, high) if pool[f + TERMS + 2 * middle] < v else (low, middle)
    return 0


@inner
def _end(x: int) -> float:
    return float(x) if abs(x) < INFINITE else x * np.inf


@inner
def _is_ramp(pool: Array, nodes: Array, z: int, inputs: int) -> bool:
    """Whether z is the ReLU of a function of one input, and may be 0."""
    b = nodes[z, B]
    is_relu = nodes[z, A] == NOTHING and nodes[z, GAP] == b and nodes[z, LOW] == 0
    return bool(is_relu and pool[b + SIZE] == 1 and pool[b + TERMS] < inputs)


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
                    if _weight(pool, nodes[z, A], v) == _weight(pool, nodes[z, B], v):
                        levels[v] = np.inf
                elif w > 0 or _weight(pool, nodes[z, 1 - k], v):
                    levels[v] = np.inf
                else:
                    if np.isnan(lead):  # How far this side may lie above the other.
                        _, high, scale = bounds(pool, nodes, f)
                        low, _, other = bounds(pool, nodes, nodes[z, 1 - k])
                        top, bottom = _end(high) / scale, _end(low) / other
                        lead = top - bottom + 2.0**-44 * (abs(top) + abs(bottom))
                    least = nodes[v, LOW] / nodes[v, SCALE]
                    level = least + 2.0**-44 * abs(least) + lead * pool[f + DENOMINATOR] / -w
                    levels[v] = max(levels[v], level)


@inner
def _denominator(pool: Array, f: int, scales: Array) -> int:
    """Of f as a form in the scaled variables."""
    common, w, scale = 1, 0, 1
    for t in range(f + TERMS, stop(pool, f), 2):
        if scales[pool[t]] != scale or abs(pool[t + 1]) != w:
            w, scale = abs(pool[t + 1]), scales[pool[t]]
            common = lcm(common, scale // gcd(w, scale))
    return product(common, pool[f + DENOMINATOR])


@uncounted
def fill(
    pool: Array,
    nodes: Array,
    places: Array,
    exact: bool,
    scales: Array,
    hull: Array,
    forms: Forms,
    ramps: Array,
    copies: Array,
) -> tuple[float, float]:
    """Fills the arrays after `exact`. Returns the largest Σ|weight| and |constant| of a form."""
    starts, rows, weights, constants = forms
    growth, largest, stored, n = 1.0, 0.0, len(copies), 0
    for z in range(len(nodes)):
        row, own = places[z], nodes[z, SCALE]
        if row < 0:
            continue
        if exact:
            for k in range(2):
                own = lcm(own, _denominator(pool, _form(nodes, z, k), scales))
            scales[z] = own
        for k in range(2):
            end, scale = _end(nodes[z, LOW + k]), nodes[z, SCALE]
            hull[row, k] = end * (own // scale) if exact else end / scale
        for k in range(3):
            f, total = _form(nodes, z, k), 0.0
            denominator = pool[f + DENOMINATOR]
            factor = (_denominator(pool, f, scales) if k == GAP else own) // denominator
            c = float(pool[f + CONSTANT]) * factor if exact else pool[f + CONSTANT] / denominator
            scale, divisor, multiple = 1, 1, factor
            for t in range(f + TERMS, stop(pool, f), 2):
                v = pool[t]
                if scales[v] != scale:
                    scale, common = scales[v], gcd(factor, scales[v])
                    divisor, multiple = scale // common, factor // common
                w = product(pool[t + 1] // divisor, multiple) if exact else 0
                total += abs(w)
                if row >= stored:
                    ramps[row - stored, 0], ramps[row - stored, 1], ramps[row - stored, 2] = v, w, c
                else:
                    rows[n], weights[n] = places[v], w if exact else pool[t + 1] / denominator
                    n += 1
            growth, largest = max(growth, total), max(largest, abs(c))
            if row >= stored:
                if k == B:
                    break
                continue
            starts[3 * row + k + 1], constants[3 * row + k] = n, c
            if pool[f + SIZE] == 1 and k < GAP and pool[f + CONSTANT] == 0:
                v, other = pool[f + TERMS], _form(nodes, z, 1 - k)
                if pool[f + TERMS + 1] == denominator and not _weight(pool, other, v):
                    copies[row, k] = places[v]
    return growth, largest
