import math
import random
from itertools import combinations

import pytest
from gmpy2 import mpq

from relucert import DataSet, InputError
from relucert.model.balls import Space
from relucert.tasks.space import checked_space

DATA = DataSet.from_points([[-1, 7, 0], [3, 7, 10], [1, 7, 1]], "abb")


@pytest.mark.parametrize(
    ("clip", "ends"),
    [
        ("-1:10", (-1, 10)),
        (("-3/2", 10.5), (-1.5, 10.5)),
        ("-1:", (-1, math.inf)),
        ((-math.inf, 10), (-math.inf, 10)),
        ((None, None), None),
    ],
)
def test_spellings_of_a_clip(clip, ends):
    assert checked_space(DATA, clip).clip == ends


@pytest.mark.parametrize(
    ("scale", "units"),
    [("range", (4, 0, 10)), ("2", (2, 2, 2)), ("1/2,0,3", (0.5, 0, 3)), ([1, 2, 3], (1, 2, 3))],
)
def test_spellings_of_a_scale(scale, units):
    assert checked_space(DATA, scale=scale).units == units


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"clip": "5"}, "two ends"),
        ({"clip": 5}, "two ends"),
        ({"clip": "10:-1"}, "lower end first"),
        ({"clip": "inf:3"}, "not a finite number"),
        ({"clip": "0:10"}, "sample 0 of data has feature 0 = -1"),
        ({"clip": ":9"}, "sample 1 of data has feature 2 = 10"),
        ({"scale": "std"}, "give 'range'"),
        ({"scale": "1,2"}, "2 units for 3 features"),
        ({"scale": []}, "0 units for 3 features"),
        ({"scale": "0,1,1"}, "unit of feature 0 is 0"),
        ({"scale": "1,-1,1"}, "unit of feature 1 is -1"),
    ],
)
def test_a_bad_space_is_refused(given, cause):
    with pytest.raises(InputError, match=f"--{next(iter(given))}: .*{cause}"):
        checked_space(DATA, **given)


@pytest.mark.parametrize("seed", range(10))
def test_separation_in_units_is_the_least_distance(seed):
    rng = random.Random(seed)
    points = [[mpq(rng.randint(-40, 40), 3), 5, rng.randint(1, 900)] for _ in range(12)]
    data = DataSet.from_points(points, "abc" * 4)
    space = checked_space(data, scale="range")
    pairs = [(i, j) for i, j in combinations(range(12), 2) if data.label(i) != data.label(j)]
    distance, pair = min((space.distance(points[i], points[j]), (i, j)) for i, j in pairs)
    found = space.separation(data)
    assert (found.distance, found.pair) == (distance, pair)


def test_a_face_of_an_open_ball_is_closed_where_the_clip_cuts_or_the_unit_is_zero():
    space = Space((mpq(-1), mpq(10)), (mpq(4), mpq(0), mpq(2)))
    ball = space.ball(DATA.point(2), mpq(1), is_open=True)
    assert (ball.lower, ball.upper) == ((-1, 7, -1), (5, 7, 3))
    assert ball.open_faces == {(0, True), (2, False), (2, True)}
