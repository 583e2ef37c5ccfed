"""The compiled loops that find curves, and bound many sides of one shape input by input."""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled
from relucert.model.values import Codes, Floats, Indices
from relucert.presolve.enclosure_constants import LANES
from relucert.presolve.lanes import greatest, in_all, least, load, store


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
def summed_extremes(
    places: Indices, points: Floats, rows: Floats, chosen: Indices
) -> tuple[Floats, Floats]:
    """For each chosen row, Σⱼ of the least and the greatest slopeⱼ·x + factor·y over j's points.

    A row is the slopes and then the factor. The caller must allow for rounding, and for NaN.
    """
    blocks, width = -(-len(chosen) // LANES), rows.shape[1]
    lows, highs, columns = (
        np.empty((blocks, LANES)),
        np.empty((blocks, LANES)),
        np.zeros((width, LANES)),
    )
    for block in range(blocks):
        for lane, row in enumerate(chosen[block * LANES : (block + 1) * LANES]):
            for j in range(width):
                columns[j, lane] = rows[row, j]
        factors, low, high = load(columns, width - 1), in_all(0), in_all(0)
        for j in range(len(places) - 1):
            bottom, top, slopes = in_all(np.inf), in_all(-np.inf), load(columns, j)
            for p in range(places[j], places[j + 1]):
                value = points[0, p] * slopes + points[1, p] * factors
                bottom, top = least(bottom, value), greatest(top, value)
            low, high = low + bottom, high + top
        store(lows, block, low)
        store(highs, block, high)
    return lows.ravel()[: len(chosen)], highs.ravel()[: len(chosen)]
