"""One sample's distance from the failing points, from the prover's answers about its balls."""

import math
from collections.abc import Sequence
from dataclasses import replace

from gmpy2 import mpq

from relucert.model.balls import Space
from relucert.model.deadline import Deadline
from relucert.model.errors import UndecidedError
from relucert.model.form import Inequality
from relucert.model.outcome import Closed
from relucert.model.query import Case, Point, Query
from relucert.model.rationals import HALF, ZERO
from relucert.prover.box_prover import box_provers
from relucert.prover.cuts import Spot, spots
from relucert.prover.margin import shortened
from relucert.prover.prover import Prover
from relucert.prover.routes import Habit
from relucert.tasks.radius.nearest import Descent, Failure, between

# The rest of a sample's time goes to its lower bound, if the exact radius is out of reach.
_SHARE_FOR_THE_EXACT_RADIUS = 0.75
_SHARE_FOR_ONE_BISECTION = 0.3
_MOST_BISECTIONS = 20
# Finite balls, each 4 times the last, that are asked about before the whole space.
_GROWTHS = 4
# On a ball that is nearly tight, halving beats branching on units only with few inputs for them.
_RELUS_FOR_EACH_INPUT_TO_HALVE = 20


class RadiusSearch:
    """`proof` clears the ball of radius `lower`. That is closed, unless `best` fails on its edge.

    Each case is one piece of the margin. After an UndecidedError, the bounds still hold.
    """

    def __init__(
        self, prover: Prover, space: Space, centre: Point, cases: tuple[Case, ...], habit: Habit
    ) -> None:
        self._prover, self._space, self._centre, self._cases = prover, space, centre, cases
        self._goals = [prover.graph.conjunction(case)[0] for case in cases]
        self.deadline = Deadline(prover.settings.timeout)
        self._habit = habit
        self.lower = ZERO
        self.proof: Closed | None = None
        self.best: Failure | None = None

    @property
    def upper(self) -> mpq:
        return self.best.distance if self.best else math.inf

    def at(self, radii: Sequence[mpq]) -> None:
        """Decide the closed balls of these radii in order, each in its share of the time."""
        if self._met(*spots(self._prover, "centres", self._centre)):
            self._found(self._centre)
        errors = {}
        for position, radius in enumerate(radii):
            try:
                if self._is_undecided(radius):
                    self._ask(radius, 1 / (len(radii) - position))
            except UndecidedError as error:
                errors[radius] = error
        for radius, cause in errors.items():
            if self._is_undecided(radius):
                raise cause

    def _is_undecided(self, radius: mpq) -> bool:
        return bool((self.proof is None or self.lower < radius) and radius < self.upper)

    def exactly(self, hint: Point, scale: mpq) -> None:
        """`hint` is a point that may fail, and `scale` a likely radius. They only save time."""
        halfway = between(self._centre, hint, HALF)
        origin, *starts = spots(self._prover, "centres", self._centre, halfway, hint)
        if self._met(origin):
            self._found(self._centre)
            return
        allowed = Deadline(_SHARE_FOR_THE_EXACT_RADIUS * self.deadline.seconds)
        descent = Descent(self._prover, self._space, origin, allowed)
        radius, radii = scale, iter([scale * 4**k for k in range(_GROWTHS)])
        try:
            self._descend(descent, starts)
            while self.proof is None or self.lower < self.upper:
                radius = self.upper if self.best else next(radii, math.inf)
                if point := self._ask(radius, allowed.check() / self.deadline.check()):
                    self._descend(descent, spots(self._prover, "failures", point))
        except UndecidedError:
            self._bisect(self.upper if self.best else min(radius, scale * 4**_GROWTHS))
            raise

    def _bisect(self, stuck: mpq) -> None:
        for _ in range(_MOST_BISECTIONS):
            middle = shortened((self.lower + min(stuck, self.upper)) / 2)
            try:
                if middle > self.lower:
                    self._ask(middle, _SHARE_FOR_ONE_BISECTION)
            except UndecidedError:
                stuck = middle

    def _ask(self, radius: mpq, share: float = 1.0) -> Point | None:
        """A failing point of the ball, if it holds one."""
        # Where the failing set is open, a ball's edge fails only if its inside does.
        is_open = self.best is not None and radius == self.upper and not self._goals[0].strict
        ball = self._space.ball(self._centre, radius, is_open=is_open)
        allowed = Deadline(share * self.deadline.check())
        network = self._prover.network
        halves = network.relus > _RELUS_FOR_EACH_INPUT_TO_HALVE * network.inputs
        habit = replace(self._habit if radius == self.upper else Habit(), halves=halves)
        (box,) = box_provers(self._prover, [ball], habit=habit)
        box.ranges.work.deadline = allowed
        # No outside solver is asked: its word is no proof, and it is slow where a ball is tight.
        routes = box.routes(Query(ball, self._cases))
        answer = routes.by_intervals() or routes.run()
        if isinstance(answer, Closed):
            self.lower, self.proof = radius, answer
            if radius == self.upper:
                self._habit.favourite = habit.favourite
            return None
        return self._found(box.point(answer.point))

    def _found(self, point: Point) -> Point:
        distance = self._space.distance(point, self._centre)
        if distance < self.upper:
            self.best = Failure(distance, point, point)
        return point

    def _met(self, spot: Spot) -> Inequality | None:
        """The least piece of the margin, if the point fails."""
        value, position = min((spot.value(goal.form), k) for k, goal in enumerate(self._goals))
        return self._goals[position] if self._goals[position].admits(value) else None

    def _descend(self, descent: Descent, starts: list[Spot]) -> None:
        """From the first of these points that fails, go on while a region leads nearer."""
        while starts:
            start = starts.pop(0)
            if goal := self._met(start):
                before = self.upper
                self._found(start.point)
                found = descent.nearer(start, goal)
                if found.distance <= self.upper and found.distance < before:
                    self.best = found
                    starts = spots(self._prover, "failures", self._corner(found), found.witness)

    def _corner(self, found: Failure) -> Point:
        """A feature that one region ignores may help in the next, so it moves as far as it can."""
        ball = self._space.ball(self._centre, found.distance)
        ends = zip(found.witness, self._centre, ball.lower, ball.upper, strict=True)
        return tuple(
            x if x != c else low if c - low > high - c else high for x, c, low, high in ends
        )
