"""Both ends of every range in rationals, for a box on which rounding has swamped the floats."""

from typing import TYPE_CHECKING

from gmpy2 import mpq

from relucert.model.form import Form, Interval
from relucert.model.rationals import ZERO
from relucert.presolve.enclosure_constants import FIRST, OPEN, SECOND

if TYPE_CHECKING:
    from relucert.presolve.ranges import Ranges


class ExactRanges(dict[int, Interval]):
    """By variable, each found when it is first asked for. A point has one object as both ends."""

    def __init__(self, ranges: "Ranges") -> None:
        super().__init__(enumerate(zip(ranges.box.lower, ranges.box.upper, strict=True)))
        self._ranges = ranges

    def interval(self, form: Form) -> Interval:
        if not form.weights:
            return form.constant, form.constant
        self._ranges.work.spend(len(form.weights))
        point, low, high = form.constant, ZERO, ZERO
        for variable, weight in self._ranges.live_terms(form):
            least, most = self[variable]
            if least is most:
                point = point + weight * least if least else point
            elif weight > ZERO:
                low, high = low + weight * least, high + weight * most
            else:
                low, high = low + weight * most, high + weight * least
        return (point, point) if low is high else (point + low, point + high)

    def compared(
        self, first: Form, second: Form, gap: Form | None
    ) -> tuple[int, Interval, Interval]:
        """A node's state, and the ranges of its sides."""
        a, b = self.interval(first), self.interval(second)
        if a[0] >= b[1] or b[0] >= a[1]:
            return FIRST if a[0] >= b[1] else SECOND, a, b
        low, high = (-1, 1) if gap is None else self.interval(gap)
        return FIRST if high <= 0 else SECOND if low >= 0 else OPEN, a, b

    def __missing__(self, variable: int) -> Interval:
        ranges = self._ranges
        near, far = ranges.float_range(variable)
        if near == far:
            low = high = mpq(near) if near else ZERO
        elif (winner := ranges.winner(variable, exactly=False)) is not None:
            low, high = self.interval(winner)
        elif (node := ranges.graph.node(variable)) is None:
            low, high = ranges.graph.range(variable)
        else:
            state, first, second = self.compared(*node)
            low = max(first[0], second[0])
            high = max(first[1], second[1]) if state == OPEN else (first, second)[state][1]
        if low is not high:
            least, most = ranges.graph.range(variable)
            low, high = max(low, least), min(high, most)
        self[variable] = found = (low, low) if low == high else (low, high)
        return found
