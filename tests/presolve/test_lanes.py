"""Each lane computes the same number as NumPy, or NaN where it does."""

import numba
import numpy as np
import pytest

from relucert.presolve.enclosure_constants import LANES
from relucert.presolve.lanes import greatest, in_all, in_any, least, load, size, store, where

NUMBERS = [0.0, -0.0, 1.0, -3.0, 0.1, 1 / 3, 1e308, -1e308, 1e-300, np.inf, -np.inf, np.nan]


@numba.njit
def compute(given, doubles, small):
    a, b = load(given, 0), load(given, 1)
    store(doubles, 0, a * b + 0.1 * a - size(b))
    store(doubles, 1, least(a, b))
    store(doubles, 2, greatest(a, b))
    store(doubles, 3, where((a <= b) & (a >= 0), a, in_all(7)))
    store(small, 1, where(a == b, -2, where(a < b, load(small, 0), 5)))
    return in_any(a > b)


@pytest.mark.parametrize("seed", range(20))
@np.errstate(all="ignore")
def test_lanes_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    a, b = given = random.choice(NUMBERS, (2, LANES))
    if seed % 2:
        b[:-1] = np.fmax(a, b)[:-1]
    doubles, small = np.empty((4, LANES)), random.integers(-99, 99, (3, LANES), np.int8)
    before = small.copy()
    assert compute(given, doubles, small) == (a > b).any()
    choices = [(a < b, b), (a > b, b), ((a <= b) & (a >= 0), 7)]
    expected = [a * b + 0.1 * a - abs(b), *(np.where(when, a, other) for when, other in choices)]
    np.testing.assert_array_equal(doubles, expected)
    before[1] = np.where(a == b, -2, np.where(a < b, before[0], 5))
    np.testing.assert_array_equal(small, before)
