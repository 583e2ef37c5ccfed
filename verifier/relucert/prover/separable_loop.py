"""The compiled loops that find curves, and bound many sides of one shape input by input."""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled, lesser
from relucert.model.values import Codes, Floats, Indices


@compiled
def base_slots(forms: Codes, table: Any) -> Codes:
    """A node has the base of all that its sides read, if they agree. Any other is its own."""
    starts, variables, slots, _, _, _, _ = table
    bases = np.empty(len(forms), np.int32)
    for slot in range(len(forms)):
        base = -1
        for side in range(2 if forms[slot, 0] >= 0 else 0):
            for k in range(starts[forms[slot, side]], starts[forms[slot, side] + 1]):
                own = bases[slots[variables[k]]]
                base = own if base < 0 or base == own else slot
                if base == slot:
                    break
        bases[slot] = base if base >= 0 else slot
    return bases


@compiled
def cut_to(lines: Any, ends: Floats, rest: Floats) -> tuple[Indices, Floats]:
    """Where each input's points start, and their two coordinates. They lie between its `ends`.

    An input with no line has 0 at both ends. One more is always 1, and has the values `rest`.
    """
    starts, xs, ys, slopes = lines
    inputs = ends.shape[1]
    places, points = np.zeros(inputs + 2, np.int64), np.zeros((2, len(xs) + 2 * inputs + 2))
    for j in range(inputs):
        # A corner that rounds to an end is kept, since it may lie inside.
        own, at = xs[starts[j] : starts[j + 1]], places[j]
        first = starts[j] + np.searchsorted(own, ends[0, j], side="left")
        count = starts[j] + np.searchsorted(own, ends[1, j], side="right") - first
        for p in range(count + 2):
            corner = max(first + min(p - 1, count - 1), starts[j])
            x = points[0, at + p] = xs[corner] if 0 < p <= count else ends[min(p, 1), j]
            if len(own):
                points[1, at + p] = ys[corner] + slopes[corner] * (x - xs[corner])
        places[j + 1] = at + count + 2
    for p in range(2):
        points[0, places[inputs] + p], points[1, places[inputs] + p] = 1, rest[p]
    places[-1] = places[inputs] + 2
    return places, points


@compiled
def summed_extremes(places: Indices, points: Floats, columns: Floats) -> Floats:
    """For each column, Σⱼ of the least and of the greatest slopeⱼ·x + factor·y over j's points.

    A column is the slopes and then the factor. The caller must allow for rounding, and for NaN.
    """
    factors, count = columns[-1], columns.shape[1]
    totals, least, most = np.zeros((2, count)), np.empty(count), np.empty(count)
    for j in range(len(places) - 1):
        least[:], most[:], slopes = np.inf, -np.inf, columns[j]
        for p in range(places[j], places[j + 1]):
            x, y = points[0, p], points[1, p]
            for r in range(count):
                value = x * slopes[r] + y * factors[r]
                least[r], most[r] = lesser(least[r], value), -lesser(-most[r], -value)
        for r in range(count):
            totals[0, r], totals[1, r] = totals[0, r] + least[r], totals[1, r] + most[r]
    return totals
