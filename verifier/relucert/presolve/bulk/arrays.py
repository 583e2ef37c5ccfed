"""Grouping and growing arrays of integers."""

from typing import Any

import numpy as np

from relucert.model.values import Indices


def distinct(codes: Any, size: int) -> tuple[Indices, Indices]:
    """Of codes from 0 to below `size`: those that occur, and each one's place among them."""
    if size > 8 * codes.size + 1024:
        used, places = np.unique(codes, return_inverse=True)
        return used, places.reshape(codes.shape)
    occurs, places = np.zeros(size, bool), np.empty(size, np.int64)
    occurs[codes] = True
    used = np.flatnonzero(occurs)
    places[used] = np.arange(len(used))
    return used, places[codes]


def labels(*columns: Any) -> Indices:
    """Small numbers, which are equal where all columns are."""
    label, count = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        own = column.astype(np.int64) - (low := int(column.min()))
        if (size := int(column.max()) - low + 1) > 1:
            used, label = distinct(label * size + own, count * size)
            count = len(used)
    return label


def groups(*columns: Any) -> list[Indices]:
    """The rising places that agree in all columns, by their first."""
    if not len(columns[0]):
        return []
    label = labels(*columns)
    order = np.argsort(label.astype(np.min_scalar_type(label.max())), kind="stable")
    return sorted(np.split(order, np.cumsum(np.bincount(label))[:-1]), key=lambda rows: rows[0])


def firsts(codes: Any) -> Indices:
    """The rising places at which a code occurs for the first time."""
    return np.sort(np.unique(codes, return_index=True)[1])


def grown(array: Any, size: int, fill: int = -1) -> Any:
    """With at least so many items."""
    if size <= len(array):
        return array
    # Zeros take no memory until they are written.
    longer = np.full(2 * size, fill, array.dtype) if fill else np.zeros(2 * size, array.dtype)
    longer[: len(array)].view(np.uint8)[:] = array.view(np.uint8)
    return longer


def spans(starts: Any, lengths: Any) -> Indices:
    """The places of these spans, one after the other."""
    ends = np.cumsum(lengths, dtype=np.int64)
    places: Indices = np.repeat(starts - ends + lengths, lengths) + np.arange(np.sum(lengths))
    return places
