"""The regions around a data set's samples."""

from collections.abc import Sequence
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.form import Interval
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO


@dataclass(frozen=True)
class Space:
    """Feature j is measured in `units[j]`, and only points within `clip` count."""

    clip: Interval | None = None
    units: Point | None = None

    def ball(self, centre: Sequence[mpq], radius: mpq, *, is_open: bool = False) -> Box:
        return self._around(centre, centre, radius, is_open)

    def hull(self, data: DataSet, radius: mpq) -> Box:
        """The least closed box that holds every sample's ball."""
        samples = data.hull(ZERO)
        return self._around(samples.lower, samples.upper, radius, False)

    def distance(self, first: Sequence[mpq], second: Sequence[mpq]) -> mpq:
        parts = zip(first, second, self.units or [ONE] * len(first), strict=True)
        return max((abs(a - b) / unit for a, b, unit in parts if a != b), default=ZERO)

    def _around(self, low: Sequence[mpq], high: Sequence[mpq], radius: mpq, is_open: bool) -> Box:
        reach = [unit and unit * radius for unit in self.units or ()] or [radius] * len(low)
        lower = [x - step for x, step in zip(low, reach, strict=True)]
        upper = [x + step for x, step in zip(high, reach, strict=True)]
        faces = {(j, top) for j in range(len(low) * is_open) if reach[j] for top in (False, True)}
        if self.clip is not None:
            least, most = self.clip
            faces = {(j, top) for j, top in faces if least <= (lower, upper)[top][j] <= most}
            lower, upper = [max(x, least) for x in lower], [min(x, most) for x in upper]
        return Box(tuple(lower), tuple(upper), frozenset(faces))
