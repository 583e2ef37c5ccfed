"""λ, the least ℓ∞ distance between two points with different labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from relucert.errors import InputError
from relucert.model.values import Codes


@dataclass(frozen=True)
class Separation:
    """`pair` is the first closest pair (i, j), i < j, in lexicographic order."""

    distance: mpq
    pair: tuple[int, int]


class EqualPointsError(InputError):
    """λ is zero. `pair` holds the first two samples that are equal but differ in label."""

    pair: tuple[int, int]


def find_separation(values: Sequence[mpq], codes: Codes, targets: Codes) -> Separation:
    points = np.array([float(value) for value in values])[codes]
    best = None
    for i in range(len(points) - 1):
        distances = np.abs(points[i + 1 :] - points[i]).max(axis=1)
        distances[targets[i + 1 :] == targets[i]] = np.inf
        j = i + 1 + int(distances.argmin())
        if targets[i] != targets[j]:
            gap = max(abs(values[a] - values[b]) for a, b in zip(codes[i], codes[j], strict=True))
            if best is None or gap < best.distance:
                best = Separation(gap, (i, j))
    if best is None or best.distance == 0:
        raise InputError("the classes are not separated")
    return best
