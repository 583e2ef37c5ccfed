"""The shift that lets a narrow network carry its input through ReLUs."""

from gmpy2 import mpq

from relucert import DataSet


def coordinate_shifts(data: DataSet, reach: mpq) -> list[mpq]:
    """C_j = reach − min_i x_ij for each coordinate, or the reach where that is 0.

    relu(x + C) then clips only points that are `reach` or more from every sample, where the network
    is constant anyway. The shifted data lie next to 0, where floats are densest. A C_j other than 0
    keeps the theorem's count of parameters.
    """
    return [(reach - least) or reach for least in data.hull(mpq(0)).lower]
