import pickle
import random
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from gmpy2 import mpq
from scipy.spatial.distance import cdist

from relucert.model import separation
from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.separation import EqualPointsError, Separation, find_separation

TINY = mpq(1, 10**30)
NUMBERS = {
    "ties": lambda r: mpq(r.randrange(9)),
    "near ties": lambda r: r.randrange(4) + TINY * r.randrange(4),
    "fractions": lambda r: mpq(r.randrange(-99, 99), r.randrange(1, 99)),
    "past the floats": lambda r: r.randrange(-3, 4) * mpq(10) ** r.choice([-900, -400, 0, 400]),
}


@pytest.fixture(params=["numpy", "compiled"])
def _each_scan(request, monkeypatch):
    monkeypatch.setattr(separation, "COMPILE_ABOVE", 0 if request.param == "compiled" else 10**18)


def found(values, codes, targets):
    try:
        result = find_separation(values, codes, targets)
    except EqualPointsError as error:
        return 0, error.pair
    return result.distance, result.pair


@pytest.mark.usefixtures("_each_scan")
@pytest.mark.parametrize("kind", NUMBERS)
def test_agrees_with_all_pairs_in_rationals(kind):
    r = random.Random(kind)
    for _ in range(40):
        size, features = r.randrange(2, 25), r.randrange(1, 7)
        points = [[NUMBERS[kind](r) for _ in range(features)] for _ in range(size)]
        labels = r.sample([0, 1] + [r.randrange(3) for _ in range(size - 2)], size)
        expected = min(
            (max(abs(a - b) for a, b in zip(points[i], points[j], strict=True)), (i, j))
            for i, j in combinations(range(size), 2)
            if labels[i] != labels[j]
        )
        data = DataSet.from_points(points, labels)
        assert found(data.values, data.codes, data.targets) == expected


@pytest.mark.usefixtures("_each_scan")
@pytest.mark.parametrize(("distinct", "features"), [(3, 14), (256, 20), (257, 3), (70_000, 2)])
def test_agrees_with_scipy_over_several_tiles_and_code_widths(distinct, features):
    rng = np.random.default_rng(distinct)
    codes = rng.integers(distinct, size=(2300, features), dtype=np.int32)
    targets = rng.integers(3, size=len(codes), dtype=np.int32)
    distances = cdist(codes, codes, "chebyshev")
    distances[targets[:, None] == targets] = np.inf
    expected = distances.min(), divmod(int(distances.argmin()), len(codes))
    assert found([mpq(k) for k in range(distinct)], codes, targets) == expected


@pytest.mark.usefixtures("_each_scan")
@pytest.mark.parametrize("pair", [(0, 2099), (1023, 1024), (1024, 1025), (2098, 2099)])
def test_finds_a_pair_at_the_edge_of_a_tile(pair):
    codes = 3 * np.arange(2100, dtype=np.int32)[:, None]
    targets = np.arange(2100, dtype=np.int32) % 2
    codes[pair[1]] = codes[pair[0]] + 1
    assert find_separation([mpq(k) for k in range(6300)], codes, targets) == Separation(1, pair)


def test_one_class_is_refused():
    with pytest.raises(InputError, match="one class only"):
        _ = DataSet.from_points([[0], [1]], "aa").separation


def test_equal_points_are_named_also_across_processes():
    with pytest.raises(EqualPointsError, match="sample 0 and sample 2") as caught:
        _ = DataSet.from_points([[0], [1], [0]], "aab").separation
    assert pickle.loads(pickle.dumps(caught.value)).pair == (0, 2)


def test_digits_needs_no_heavy_library():
    script = (
        "import sys; from relucert.formats.data.loading import load_data; load_data('digits');"
        "print({'numba', 'sklearn', 'clevercsv'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
