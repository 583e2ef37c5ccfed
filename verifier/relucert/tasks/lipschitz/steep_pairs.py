"""Pairs of points between which a network is steep. They give the lower bound on its slope."""

from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq, sign

from relucert.model.deadline import Deadline, watched
from relucert.model.float_network import FloatNetwork
from relucert.model.form import Form
from relucert.model.network import Network
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO
from relucert.tasks.lipschitz.slopes import Play

_BISECTIONS = 40
_POINTS = 256
_SURVIVORS = 16
_ROUNDS = 400
_MOST_STALE_ROUNDS = 40


@dataclass(frozen=True)
class Pair:
    slope: mpq
    points: tuple[Point, Point]


@dataclass(frozen=True)
class Function:
    """`form` with these sides in play, which is one of the network's outputs on the box."""

    play: Play
    form: Form
    box: Box

    def values(self, point: Point) -> dict[int, mpq]:
        values = dict(enumerate(point))
        for node, sides in watched(self.play.items()):
            values[node] = max(side.value(values) for side in sides)
        return values

    def gradient(self, point: Point) -> Point:
        """Ties go to the first side."""
        values, weights = self.values(point), dict(self.form.terms())
        for node, sides in reversed(self.play.items()):
            if factor := weights.get(node):
                winner = sides[len(sides) > 1 and sides[0].value(values) < values[node]]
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
        for node, sides in watched(self.play.items()):
            moving = sorted((s.value(values), s.value(rates) - s.constant) for s in sides)
            (behind, its_rate), (values[node], rates[node]) = moving[0], moving[-1]
            if its_rate > rates[node]:
                room = min(room, (values[node] - behind) / (its_rate - rates[node]))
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


@np.errstate(all="ignore")
def steep_candidate(network: Network, budget: Deadline) -> tuple[int, Point]:
    """An output and a point, by floats. The steepest points of a round are shaken for the next."""
    floats, random = FloatNetwork(network), np.random.default_rng(0)
    shape = network.inputs, _POINTS
    points = random.normal(size=shape) * 10 ** random.uniform(-3, 4, _POINTS)
    outputs = random.integers(network.outputs, size=_POINTS)
    best, stale = 0.0, 0
    for _ in range(_ROUNDS):
        gradients = floats.linearize(points.T)[1](
            1.0 * (outputs[:, None] == range(network.outputs))
        )
        slopes = np.nan_to_num(np.abs(gradients).sum(axis=1))
        # Of equal slopes the shaken ones come first, so that the search drifts on a plateau.
        parents = np.resize(np.argsort(slopes, kind="stable")[::-1][:_SURVIVORS], _POINTS)
        best, stale = slopes.max(), stale + 1 if slopes.max() <= best else 0
        points, outputs = points[:, parents], outputs[parents]
        if stale > _MOST_STALE_ROUNDS or budget.elapsed > budget.seconds:
            break
        sizes = np.abs(points).mean(axis=0) * 10 ** random.uniform(-3, 0.5, _POINTS)
        points[:, _SURVIVORS:] += (random.normal(size=shape) * sizes)[:, _SURVIVORS:]
    return int(outputs[0]), tuple(map(mpq, np.nan_to_num(points[:, 0]).tolist()))
