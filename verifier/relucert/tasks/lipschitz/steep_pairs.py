"""Pairs of points between which a graph is steep. They give the lower bound on its slope."""

from collections.abc import Sequence
from dataclasses import dataclass

from gmpy2 import mpq, sign

from relucert.model.deadline import Deadline
from relucert.model.form import Form
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.slice import Unit

_BISECTIONS = 40


@dataclass(frozen=True)
class Pair:
    slope: mpq
    points: tuple[Point, Point]


@dataclass(frozen=True)
class Function:
    """`form` over these units, which is one of the network's outputs on the box."""

    units: Sequence[Unit]
    form: Form
    box: Box
    deadline: Deadline

    def values(self, point: Point) -> dict[int, mpq]:
        values = dict(enumerate(point))
        for variable, first, second, _, _ in self.units:
            self.deadline.check()
            values[variable] = max(first.value(values), second.value(values))
        return values

    def gradient(self, point: Point) -> Point:
        """Ties go to the first side."""
        values, weights = self.values(point), dict(self.form.terms())
        for variable, first, second, _, _ in reversed(self.units):
            if factor := weights.get(variable):
                winner = first if first.value(values) == values[variable] else second
                for v, weight in winner.terms():
                    weights[v] = weights.get(v, ZERO) + factor * weight
        return tuple(weights.get(j, ZERO) for j in range(len(point)))

    def pair_at(self, point: Point, gradient: Point) -> Pair:
        """A step with the gradient's signs, or against them, that stays on one linear piece."""
        directions = (tuple(mpq(way * sign(g)) for g in gradient) for way in (1, -1))
        return max((self._step(point, d) for d in directions), key=lambda pair: pair.slope)

    def _step(self, point: Point, direction: Point) -> Pair:
        values, rates = dict(enumerate(point)), dict(enumerate(direction))
        room = ONE
        for variable, first, second, _, _ in self.units:
            self.deadline.check()
            sides = ((s.value(values), s.value(rates) - s.constant) for s in (first, second))
            (behind, its_rate), (values[variable], rates[variable]) = sorted(sides)
            if its_rate > rates[variable]:
                room = min(room, (values[variable] - behind) / (its_rate - rates[variable]))
        # A power of ten keeps the second point as short to write as the first.
        step = ONE
        while step > room:
            step /= 10
        end = tuple(x + step * d for x, d in zip(point, direction, strict=True))
        slope = abs(self.form.value(rates) - self.form.constant)
        return Pair(slope if end in self.box else ZERO, (point, end))

    def steep_point(self, start: Point, end: Point) -> Point:
        """Keep the half of the segment on which the function changes more, again and again."""
        ends = [(point, self.form.value(self.values(point))) for point in (start, end)]
        for _ in range(_BISECTIONS):
            middle = Box(ends[0][0], ends[1][0]).centre
            value = self.form.value(self.values(middle))
            if 2 * value == ends[0][1] + ends[1][1]:
                break
            ends[abs(value - ends[0][1]) >= abs(value - ends[1][1])] = middle, value
        return middle
