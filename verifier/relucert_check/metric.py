"""Distances, balls and the separation of a data set."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence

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
        (low, high), sample = self.clip, self.data.sample(i)
        reach = [radius * unit if unit else ZERO for unit in self.units]
        lower = [s + -r for s, r in zip(sample, reach, strict=True)]
        upper = [s + r for s, r in zip(sample, reach, strict=True)]
        free = [j for j, unit in enumerate(self.units) if unit] if is_open else []
        return Box(
            lower if low is -INF else [max(x, low) for x in lower],
            upper if high is INF else [min(x, high) for x in upper],
            frozenset(j for j in free if lower[j] >= low),
            frozenset(j for j in free if upper[j] <= high),
        )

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
        for j, unit in enumerate(self.units):
            if unit:
                used, where = np.unique(codes[:, j], return_inverse=True)
                centres, reach = [values[code] for code in used.tolist()], radius * unit
                least[:, j] = np.array([first(values, x - reach) for x in centres])[where]
                most[:, j] = np.array([past(values, x + reach) - 1 for x in centres])[where]
        return search(codes, self.data.targets, least, most)
