"""The regions around a data set's samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.errors import InputError
from relucert.model.float_weights import recoded
from relucert.model.form import Interval
from relucert.model.network import Matrix, Network
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO
from relucert.model.separation import Separation
from relucert.model.values import ValueTable


@dataclass(frozen=True)
class Space:
    """Feature j is measured in `units[j]`, and only points within `clip` count.

    A feature whose unit is 0 does not move. An end of `clip` may be -math.inf or math.inf.
    """

    clip: Interval | None = None
    units: Point | None = None

    @property
    def fields(self) -> dict[str, list[str]]:
        """What is set, as exact text: for a certificate, a report and a folder's identity."""
        return {name: list(map(str, part)) for name, part in vars(self).items() if part}

    def scaled(self, data: DataSet) -> DataSet:
        """The data in these units, where a distance is plain ℓ∞. Its λ is the data's λ here."""
        return data if self.units is None else data.in_units(self.units)

    def on_own_numbers(self, network: Network) -> Network:
        """From a network for the scaled data, by dividing its first layer's columns."""
        if self.units is None:
            return network
        table = ValueTable()
        first, *rest = recoded(network.layers, table.codes(network.values))
        matrix, units = first.matrix, self.units
        pairs = zip(matrix.entries.tolist(), matrix.indices.tolist(), strict=True)
        entries = table.codes(units[j] and table.values[code] / units[j] for code, j in pairs)
        rows = np.repeat(np.arange(matrix.rows), np.diff(matrix.indptr))
        divided = Matrix.from_triples((matrix.rows, matrix.columns), rows, matrix.indices, entries)
        layers = replace(first, matrix=divided), *rest
        return replace(network, values=tuple(table.values), layers=layers)

    @lru_cache(maxsize=1)  # noqa: B019
    def separation(self, data: DataSet) -> Separation | None:
        """None for one class only, or for equal points with different labels."""
        try:
            return self.scaled(data).separation
        except InputError:
            return None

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
