"""Forms as rows of doubles, for the code that bounds many boxes at once."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from relucert.model.form import Form
from relucert.model.query import Box
from relucert.model.rationals import float_above, float_below, nearest_float
from relucert.model.values import Floats, Indices

#: Error allowed per term, relative to the magnitudes summed. The true error is below 2⁻⁵². The
#: rest is the room that docs/certificate.md leaves to a checker's own rounding.
ERROR_PER_TERM = 2.0**-46
#: Covers numbers and products that underflow.
TINY = 2.0**-500


class FloatRows(NamedTuple):
    """Compressed rows. Each number is the nearest double; `constant_sizes` is 0 only for 0."""

    indptr: Indices
    indices: Indices
    weights: Floats
    constants: Floats
    constant_sizes: Floats

    @classmethod
    def of(cls, forms: Sequence[Form], position: Mapping[int, int]) -> "FloatRows":
        indptr = np.cumsum([0, *(len(form.weights) for form in forms)], dtype=np.int64)
        variables = chain.from_iterable(form.variables for form in forms)
        weights = chain.from_iterable(form.weights for form in forms)
        constants = np.array([nearest_float(form.constant) for form in forms])
        is_nonzero = np.array([bool(form.constant) for form in forms])
        return cls(
            indptr,
            np.fromiter(map(position.__getitem__, variables), np.int64, indptr[-1]),
            np.fromiter(map(cache(nearest_float), weights), np.float64, indptr[-1]),
            constants,
            np.abs(constants) + TINY * is_nonzero,
        )


def outward(box: Box) -> tuple[Floats, Floats]:
    """Doubles that enclose the box."""
    lower, upper = map(cache(float_below), box.lower), map(cache(float_above), box.upper)
    return np.fromiter(lower, np.float64), np.fromiter(upper, np.float64)
