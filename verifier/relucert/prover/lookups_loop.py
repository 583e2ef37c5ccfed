"""The compiled search among the corners of many tables."""

from typing import Any

import numpy as np

from relucert.model.compiled import compiled, compiled_step
from relucert.model.values import Indices


@compiled_step
def _before(places: Any, start: int, stop: int, place: int) -> int:
    """The first corner between two whose kink's place is not lower."""
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if places[middle] < place else (start, middle)
    return start


@compiled
def corners_within(corners: Any, tables: Indices, spans: Indices) -> Indices:
    """Given a span of kinks for each table: its span of corners, and their least and top rank.

    An empty span has the rank of a corner beside it.
    """
    starts, places, ranks = corners
    found = np.empty((4, len(tables)), np.int64)
    for k, table in enumerate(tables):
        end = starts[table + 1]
        first = stop = _before(places, starts[table], end, spans[0, k])
        least = most = ranks[min(first, end - 1)]
        while stop < end and places[stop] < spans[1, k]:
            least, most, stop = min(least, ranks[stop]), max(most, ranks[stop]), stop + 1
        found[0, k], found[1, k], found[2, k], found[3, k] = first, stop, least, most
    return found
