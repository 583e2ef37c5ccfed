"""Boxes of codes around some samples, and the search for other classes' points in them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert.model.values import Codes

_CACHE_ENTRIES = 2**19


@dataclass(frozen=True, eq=False)
class Windows:
    """In feature f, sample `rows[k]` admits the codes from `low[k, f]` to that plus `span[k, f]`.

    Codes are unsigned. One below the window wraps round, so `code - low <= span` tests both ends.
    """

    rows: NDArray[np.intp]
    low: NDArray[Any]
    span: NDArray[Any]

    def hold(self, columns: NDArray[Any]) -> NDArray[np.bool_]:
        """Which points of this features × points table lie in the first sample's box."""
        return np.asarray((columns - self.low[0, :, None] <= self.span[0, :, None]).all(axis=0))


# Gives the rows whose box holds a later sample of another class.
Scan = Callable[[Windows], NDArray[np.intp]]


def scan_in_numpy(columns: NDArray[Any], targets: Codes, windows: Windows) -> NDArray[np.intp]:
    rows = windows.rows[:, None]
    inside = (targets != targets[rows]) & (np.arange(len(targets)) > rows)
    step = max(1, _CACHE_ENTRIES // inside.size)
    for start in range(0, len(columns), step):
        part = slice(start, start + step)
        offsets = columns[part] - windows.low[:, part, None]
        inside &= (offsets <= windows.span[:, part, None]).all(axis=1)
        if not inside.any():
            break
    return windows.rows[np.flatnonzero(inside.any(axis=1))]
