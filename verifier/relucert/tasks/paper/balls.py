"""The positive balls, and where a set of neurons is weakest on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.deadline import Deadline
from relucert.model.form import Form
from relucert.model.query import Box, Point
from relucert.prover.simplex import minimise
from relucert.tasks.paper.neurons import Neuron, Rationals, Target, simple_fraction


@dataclass(frozen=True)
class Low:
    """The least of max_j h_j/‖U_j‖₁ on a ball. At 0 or below, the point is mislabelled."""

    ball: int
    value: mpq
    point: Point


class PositiveBalls:
    """Balls are numbered among themselves. `samples` has their places in the data."""

    def __init__(self, data: DataSet, radius: mpq) -> None:
        self.radius = radius
        self.samples: list[int] = np.flatnonzero(data.targets).tolist()
        self._data = data
        self._values: Rationals = np.array(data.values, object)
        self._centres: Rationals = self._values[data.codes[self.samples]]
        self.targets = [Target.ball(centre, radius) for centre in self._centres]
        # Places on the data's range, from 0 to 1. Distances in floats only guide the search.
        span = data.values[-1] - data.values[0]
        self._rough = ((self._values - data.values[0]) / span).astype(float)[data.codes]

    def rough_distances(self, ball: int, label: int) -> Rationals:
        """From a ball's centre to each sample of the negative (0) or the positive (1) class."""
        others = self._rough[self._data.targets == label]
        distances: Rationals = np.abs(others - self._rough[self.samples[ball]]).max(axis=1)
        return distances

    def nearest_to_negatives(self, ball: int) -> Point:
        """The ball's point that is nearest to the nearest negative sample."""
        negatives = np.flatnonzero(self._data.targets == 0)
        nearest = self._data.point(negatives[self.rough_distances(ball, 0).argmin()])
        return self._box(ball).clamp(nearest)

    def single_margins(self, neurons: Sequence[Neuron]) -> Rationals:
        """For each ball, the most that one normalised neuron has on all of it."""
        values = np.array([neuron.values(self._centres) / neuron.norm for neuron in neurons])
        margins: Rationals = values.max(axis=0) - self.radius
        return margins

    def failures(self, neurons: Sequence[Neuron]) -> list[Low]:
        """The balls with a mislabelled point, worst first."""
        lows = self._shared_lows(neurons)
        return sorted((low for low in lows if low.value <= 0), key=lambda low: low.value)

    def witnesses(self, neurons: Sequence[Neuron], low: Low) -> list[Point]:
        """Mislabelled points with short numbers: the simplest, and one at least half as bad."""
        forms, box = _normalised(neurons), self._box(low.ball)
        points: list[Point] = []
        denominator = 1
        while True:
            point = box.clamp([self._simpler(low, d, denominator) for d in range(len(low.point))])
            value = max(form.value(point) for form in forms)
            if 2 * value <= low.value:
                return [*points, point]
            if value <= 0 and not points:
                points.append(point)
            denominator *= 2

    def loosened(self, neurons: Sequence[Neuron]) -> tuple[Neuron, ...]:
        """Robust neurons in integers, with their room shared between the two classes."""
        single = [margin for margin in self.single_margins(neurons) if margin > 0]
        room = min(single + [low.value for low in self._shared_lows(neurons)])
        return tuple(_lowered(neuron, room * neuron.norm).in_integers() for neuron in neurons)

    def _simpler(self, low: Low, d: int, denominator: int) -> mpq:
        centre = self._centres[low.ball, d]
        share = (low.point[d] - centre) / (self.radius or 1)
        return centre + self.radius * simple_fraction(share, denominator)

    def _shared_lows(self, neurons: Sequence[Neuron]) -> list[Low]:
        """Of the balls that no single neuron covers."""
        forms = _normalised(neurons)
        shared = np.flatnonzero(self.single_margins(neurons) <= 0).tolist()
        return [self._low(ball, forms) for ball in shared]

    def _low(self, ball: int, forms: Sequence[Form]) -> Low:
        box = self._box(ball)
        lows, highs = zip(*(form.interval(box.lower, box.upper) for form in forms), strict=True)
        bounds = [*zip(box.lower, box.upper, strict=True), (max(lows), max(highs))]
        level = Form.of(len(box.lower))
        rows = [form - level for form in forms]
        optimum = minimise(level, rows, dict(enumerate(bounds)), Deadline()).point
        assert optimum is not None
        *point, value = (optimum[variable] for variable in range(len(bounds)))
        return Low(ball, value, tuple(point))

    def _box(self, ball: int) -> Box:
        return Box.ball(self.targets[ball].centre, self.radius)


def _normalised(neurons: Sequence[Neuron]) -> list[Form]:
    return [neuron.form.scaled(1 / neuron.norm) for neuron in neurons]


def _lowered(neuron: Neuron, room: mpq) -> Neuron:
    """The bias falls by between a quarter and three quarters of the room, to a round number."""
    step = mpq(1)
    while step > room / 2:
        step /= 10
    return Neuron(neuron.weights, (neuron.bias - room / 4) // step * step)
