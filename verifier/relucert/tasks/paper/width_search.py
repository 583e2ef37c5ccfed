"""Is there a robust network of a given width, and what is the least one?

Two finite problems enclose the question. Covering each ball with a single neuron is enough, but not
necessary, as neurons can share a ball. Covering chosen points of the balls is necessary, but not
enough. The points at which a candidate network fails are added until one of the two settles it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.rationals import ZERO
from relucert.tasks.paper.balls import Low, PositiveBalls
from relucert.tasks.paper.covering import cover
from relucert.tasks.paper.grouping import Grouping
from relucert.tasks.paper.neurons import Neuron, Target
from relucert.tasks.paper.opposition import opposed_families, shared_target
from relucert.tasks.paper.separator import Conflict, Separator

# So many balls take part from the start, and so many join in each round.
_FIRST_BALLS = 256
_NEW_BALLS = 6


@dataclass(frozen=True)
class Obstacle:
    """A positive ball meets the convex hull of the negative ones, so no width is enough.

    `sample` is within twice the radius of Σ weights[i]·x_i over negative samples i.
    """

    sample: int
    weights: Mapping[int, mpq]


@dataclass(frozen=True)
class Bounds:
    """No robust network has fewer than `lower` neurons. `neurons` are a robust network."""

    lower: int = 1
    neurons: tuple[Neuron, ...] | None = None
    obstacle: Obstacle | None = None


def narrowing_bounds(data: DataSet, radius: mpq, width: int | None = None) -> Iterator[Bounds]:
    """Ever tighter bounds, until they meet. With a width, only until they settle that one."""
    search = _Search(data, radius)
    neurons = search.neuron_per_ball()
    if isinstance(neurons, Obstacle):
        yield Bounds(obstacle=neurons)
        return
    if width is not None:
        found = neurons if len(neurons) <= width else search.decide(width)
        yield Bounds(width + 1) if found is None else Bounds(1, search.balls.loosened(found))
        return
    yield (bounds := Bounds(1, search.balls.loosened(neurons)))
    if len(neurons) > 1:
        neurons = min(neurons, search.greedy(), key=len)
        yield (bounds := Bounds(1, search.balls.loosened(neurons)))
    for narrower in range(1, len(neurons)):
        if found := search.decide(narrower):
            yield replace(bounds, neurons=search.balls.loosened(found))
            return
        yield (bounds := replace(bounds, lower=narrower + 1))


class _Search:
    def __init__(self, data: DataSet, radius: mpq) -> None:
        self.balls = balls = PositiveBalls(data, radius)
        self._negatives: list[int] = np.flatnonzero(data.targets == 0).tolist()
        self._separator = Separator(data, radius)
        self._first = range(min(len(balls.targets), _FIRST_BALLS))
        self._whole = Grouping(self._separator, balls.targets[:_FIRST_BALLS])
        self._points = Grouping(self._separator, map(self._first_point, self._first))
        self._may_be_opposed = True

    def _first_point(self, ball: int) -> Target:
        return Target.ball(self.balls.nearest_to_negatives(ball), ZERO)

    def neuron_per_ball(self) -> list[Neuron] | Obstacle:
        """A ball that misses the negatives' convex hull can be cut off from it by one neuron."""
        neurons: list[Neuron] = []
        for sample, target in zip(self.balls.samples, self.balls.targets, strict=True):
            if not any(neuron.covers(target) for neuron in neurons):
                found = self._separator.fit([target])
                if isinstance(found, Conflict):
                    weights = {self._negatives[i]: w for i, w in found.negatives.items()}
                    return Obstacle(sample, weights)
                neurons.append(found)
        return neurons

    def greedy(self) -> list[Neuron]:
        """Each neuron takes as many of the remaining balls as it can."""
        grouping = Grouping(self._separator, self.balls.targets)
        left, neurons = list(range(len(grouping.targets))), []
        while left:
            seed = grouping.fit(left) or grouping.fit(left[:1])
            assert seed is not None
            group, neuron = grouping.grown(seed, left)
            neurons.append(neuron)
            left = [ball for ball in left if ball not in group]
        return neurons

    def decide(self, width: int) -> list[Neuron] | None:
        """A robust network of at most this width. None is a proof that there is none."""
        necessary = self._necessary(width)
        neurons = cover(necessary, width)
        if neurons is None or not self.balls.failures(neurons):
            return neurons
        return self._whole_balls(width) or self._refine(necessary, width)

    def _necessary(self, width: int) -> Grouping:
        """Targets that every robust network of this width covers, each by a single neuron."""
        if width == 1:
            return Grouping(self._separator, self.balls.targets)
        families = []
        if self._may_be_opposed:
            families = opposed_families(self.balls, self._separator, self._first, width)
        if not families:
            self._may_be_opposed = False
            return self._points
        whole = {ball for family in families for ball in family}
        targets = [self.balls.targets[ball] for ball in sorted(whole)]
        targets += [self._points.targets[ball] for ball in self._first if ball not in whole]
        givens = [shared_target(self.balls, family) for family in families]
        return Grouping(self._separator, targets, givens)

    def _whole_balls(self, width: int) -> list[Neuron] | None:
        while (neurons := cover(self._whole, width)) and (lows := self.balls.failures(neurons)):
            self._whole.add(self.balls.targets[low.ball] for low in lows[:_NEW_BALLS])
        return neurons

    def _refine(self, necessary: Grouping, width: int) -> list[Neuron] | None:
        """Add points until the answer is found, as it is unless the radius is the very threshold.

        Above the threshold every candidate fails by some fixed depth, so the new points stay apart.
        Below it they do too, for the candidates that must cover each point with room to spare.
        """
        room = self.balls.radius / 4
        roomy = _widened(necessary, room)
        while neurons := cover(necessary, width):
            points = []
            for candidate in (neurons, room and cover(roomy, width)):
                if not candidate:
                    room /= 4
                    roomy = _widened(necessary, room)
                elif lows := self.balls.failures(candidate):
                    points += self._witnesses(candidate, lows)
                else:
                    return list(candidate)
            necessary.add(Target.ball(point, ZERO) for point in dict.fromkeys(points))
            roomy.add(Target.ball(point, room) for point in dict.fromkeys(points))
        return None

    def _witnesses(self, neurons: list[Neuron], lows: list[Low]) -> list[tuple[mpq, ...]]:
        return [point for low in lows[:_NEW_BALLS] for point in self.balls.witnesses(neurons, low)]


def _widened(grouping: Grouping, room: mpq) -> Grouping:
    """With each point grown to a ball of this radius. Its conflicts stay conflicts."""
    targets = [Target.ball(t.centre, max(t.radii[0], room)) for t in grouping.targets]
    wider = Grouping(grouping.separator, targets, grouping.givens)
    for conflict in grouping.conflicts:
        wider.learn(conflict)
    return wider
