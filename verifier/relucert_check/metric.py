"""Distances, balls and the separation of a data set."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import compress

import numpy as np

from relucert_check.errors import require
from relucert_check.exact import INF, ONE, ZERO, End, Q, Range
from relucert_check.forms import Box
from relucert_check.parsing import Array
from relucert_check.subjects import Data

Pair = tuple[int, int]
PairSearch = Callable[[Array, Array, Array, Array], Pair | None]


def find_pair(codes: Array, targets: Array, least: Array, most: Array) -> Pair | None:
    """Samples i < k with different targets, where least[i] ≤ codes[k] ≤ most[i] throughout."""
    for i in range(len(codes)):
        near = ((least[i] <= codes[i:]) & (codes[i:] <= most[i])).all(axis=1)
        if (found := np.flatnonzero(near & (targets[i:] != targets[i]))).size:
            return i, i + int(found[0])
    return None


class Metric:
    def __init__(self, data: Data, units: Sequence[Q] | None, clip: Range | None) -> None:
        self.data, self.clip = data, clip or (-INF, INF)
        self.units = units or [ONE] * data.codes.shape[1]
        places = {unit: place for place, unit in enumerate(dict.fromkeys(self.units))}
        self._distinct_units, self._unit_places = list(places), [places[u] for u in self.units]
        self.reach = lru_cache(maxsize=2)(self._reach)
        least, most = data.codes.min(axis=0), data.codes.max(axis=0)
        for j, unit in enumerate(self.units):
            valid = unit > 0 or (unit == 0 and least[j] == most[j])
            require(valid, f"the unit of feature {j} must be positive, or 0 if it is constant")
        inside = (
            self.clip[0] <= data.values[least.min()] and data.values[most.max()] <= self.clip[1]
        )
        require(inside, "a sample lies outside the clip")

    def distance(self, i: int, point: Sequence[Q]) -> Q:
        """From sample i, to a point that counts."""
        require(
            self.ball(i, INF).holds(point), "the point is outside the clip, or moves a constant"
        )
        triples = zip(point, self.data.sample(i), self.units, strict=True)
        return max((abs(x - s) / unit for x, s, unit in triples if unit), default=ZERO)

    def ball(self, i: int, radius: End, is_open: bool = False) -> Box:
        require(radius > 0 if is_open else radius >= 0, "the ball is empty")
        ends = map(self.reach(radius), self.data.codes[i].tolist(), self._unit_places)
        lower, upper, uncut_lower, uncut_upper = zip(*ends, strict=True)
        free = range(len(lower) if is_open else 0)
        faces = (frozenset(compress(free, uncut)) for uncut in (uncut_lower, uncut_upper))
        return Box(lower, upper, *faces)

    def _reach(self, radius: End) -> Callable[[int, int], tuple[End, End, bool, bool]]:
        """A value's range in a ball, and whether each end is the radius away from it."""
        (low, high), values, units = self.clip, self.data.values, self._distinct_units

        @cache
        def ends(code: int, place: int) -> tuple[End, End, bool, bool]:
            x, unit = values[code], units[place]
            if not unit:
                return x, x, False, False
            lower, upper = x + -(radius * unit), x + radius * unit
            below, above = lower < low, high < upper
            return low if below else lower, high if above else upper, not below, not above

        return ends

    def confirm_separation(self, stated: Q, search: PairSearch) -> None:
        closer = self._pair(stated, True, search) if stated > 0 else None
        require(not closer, f"the samples {closer} are closer than the separation")
        attained = stated >= 0 and self._pair(stated, False, search)
        require(attained, "no two samples with different labels are as close as the separation")

    def _pair(self, radius: Q, is_open: bool, search: PairSearch) -> Pair | None:
        """The values rise, so those within the radius of one value are a run of codes."""
        values, codes = self.data.values, self.data.codes
        codes = codes.astype(np.min_scalar_type(len(values) - 1))
        least, most = codes.copy(), codes.copy()
        first, past = (bisect_right, bisect_left) if is_open else (bisect_left, bisect_right)
        for unit in filter(None, self._distinct_units):
            columns = [j for j, own in enumerate(self.units) if own == unit]
            ends, reach = np.zeros((2, len(values)), codes.dtype), radius * unit
            for code in np.unique(codes[:, columns]).tolist():
                x = values[code]
                ends[:, code] = first(values, x - reach), past(values, x + reach) - 1
            least[:, columns], most[:, columns] = ends[:, codes[:, columns]]
        return search(codes, self.data.targets, least, most)
