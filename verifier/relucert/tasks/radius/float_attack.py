"""A failing point near a sample, sought in floats on a dense graph. It is only a candidate."""

from collections.abc import Sequence

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import Conjunction
from relucert.model.query import Point
from relucert.model.rationals import nearest_float
from relucert.prover.attack import Objective
from relucert.prover.levels import Levels

_ROUNDS = 3
_RADII = 64
_STEPS = 25
# The first round tries radii within this factor of the guess.
_FIRST_SPREAD = 64.0
_LATER_SPREAD = 1.5


def near_failure(
    levels: Levels, cases: Sequence[Conjunction], centre: Point, guess: mpq, deadline: Deadline
) -> Point | None:
    """Each round attacks many balls at once, the later ones just inside the best point so far."""
    objective, random = Objective(levels, cases), np.random.default_rng(0)
    middle, scale = np.array([[nearest_float(x)] for x in centre]), nearest_float(guess)
    best = None
    with np.errstate(all="ignore"):
        radii = scale * np.geomspace(1 / _FIRST_SPREAD, _FIRST_SPREAD, _RADII)
        for _ in range(_ROUNDS):
            starts = middle + radii * random.uniform(-1, 1, (len(centre), _RADII))
            ends = middle - radii, middle + radii
            points, scores = objective.descend(starts, *ends, _STEPS, deadline)
            hits = np.flatnonzero((scores < 0) & np.isfinite(points).all(axis=0))
            if len(hits):
                best, scale = points[:, hits[0]], radii[hits[0]]
            radii = scale * np.geomspace(1 / _LATER_SPREAD, 1, _RADII)
    return None if best is None else tuple(map(mpq, best.tolist()))
