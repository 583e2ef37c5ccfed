"""Whether names that are too long for the store cancel, for all rows at once and in floats."""

from collections.abc import Sequence

import numpy as np

from relucert.model.form import Form
from relucert.model.rationals import doubles
from relucert.model.values import Floats, Indices

_MOST_VARIABLES, _ROWS_AT_ONCE = 64, 4096
_SURELY = 1e-9


@np.errstate(all="ignore")
def terms_left(sides: Sequence[Form], places: Indices, weights: Floats) -> Indices:
    """For each row, at most the number of terms in its weighted sum of the sides at its places."""
    read = np.unique(np.concatenate([side.variables for side in sides]))
    read = read[:: -(-len(read) // _MOST_VARIABLES)]
    matrix = doubles([side.weight(v) for side in sides for v in read.tolist()])
    matrix, counts = matrix.reshape(len(sides), -1), np.empty(len(places), np.int64)
    for start in range(0, len(places), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        first, *others = (
            w[:, None] * matrix[k] for w, k in zip(weights[rows].T, places[rows].T, strict=True)
        )
        size = sum(map(np.abs, others), np.abs(first))
        counts[rows] = np.count_nonzero(np.abs(sum(others, first)) > _SURELY * size, axis=1)
    return counts
