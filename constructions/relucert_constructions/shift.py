"""The shift that lets a narrow network carry its input through ReLUs."""

import math

from gmpy2 import mpq

from relucert import DataSet


def coordinate_shifts(data: DataSet) -> list[mpq]:
    """A nonzero C_j ≥ λ − min_i x_ij for each coordinate.

    relu(x + C) then clips only points that are λ or more from every sample, where the networks are
    constant anyway. C_j is the least such multiple of a power of two near λ: the shifted data lie
    next to 0, and C_j has few binary digits. Both help when the weights are rounded to floats.
    """
    separation = data.separation.distance
    step = mpq(2) ** (separation.numerator.bit_length() - separation.denominator.bit_length())
    return [
        step * (math.ceil((separation - least) / step) or 1) for least in data.hull(mpq(0)).lower
    ]
