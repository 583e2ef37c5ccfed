"""One sample's radius: grow a ball until it holds a failing point, and find the nearest."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field

from gmpy2 import mpq

from relucert.model.deadline import Deadline, timeout_reason
from relucert.model.errors import UndecidedError
from relucert.model.form import Conjunction
from relucert.model.outcome import Met
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.slice import Slice, meets
from relucert.presolve.slicing import Slicer
from relucert.tasks.radius.cover import Cover
from relucert.tasks.radius.graphs import distance, projective_slice
from relucert.tasks.radius.nearest_point import Failure
from relucert.tasks.radius.reach import Reach

# The rest of a sample's time goes to its lower bound, if the exact radius is out of reach.
_SHARE_FOR_THE_EXACT_RADIUS = 0.75
_SHARE_FOR_ONE_BISECTION = 0.3
_MOST_BISECTIONS = 20


@dataclass(frozen=True, eq=False)
class Terrain:
    """What the searches of all samples share. The two radii only guide them."""

    tools: Toolkit
    reach: Reach
    dense: bool
    first_radius: mpq
    #: Past this radius, the search asks about all of Rⁿ.
    last_radius: mpq
    #: For each class that was asked about, a failing point, or None if Rⁿ holds none.
    anywhere: dict[int, Point | None] = field(default_factory=dict)


class RadiusSearch:
    """No point nearer than `lower` fails. Each case is one inequality, a way to miss the label.

    `guess` is a likely radius. Only speed depends on it.
    """

    def __init__(
        self,
        terrain: Terrain,
        centre: Point,
        target: int,
        cases: tuple[Conjunction, ...],
        guess: mpq,
    ) -> None:
        self._terrain, self._centre, self._target, self._cases = terrain, centre, target, cases
        self._cover = Cover(centre, terrain.tools.own_solver, terrain.dense)
        self._radius = terrain.first_radius
        self._guess = guess
        self.lower = ZERO
        self.is_unbounded = False

    @property
    def best(self) -> Failure | None:
        return self._cover.best

    @property
    def is_done(self) -> bool:
        return self.is_unbounded or (self.best is not None and self.best.distance <= self.lower)

    def run(self, deadline: Deadline) -> None:
        """After an UndecidedError, `lower` and `best` still hold."""
        try:
            self._grow(Deadline(_SHARE_FOR_THE_EXACT_RADIUS * deadline.seconds))
        except UndecidedError as error:
            with suppress(UndecidedError):
                self._bisect(deadline)
            if not self.is_done:
                is_timeout = str(error).startswith("timed out")
                raise UndecidedError(
                    timeout_reason(deadline.seconds) if is_timeout else str(error)
                ) from None

    def _grow(self, deadline: Deadline) -> None:
        if self._terrain.dense:
            self._attack(deadline)
        while not self.is_done:
            if self.best is None and self._radius > self._terrain.last_radius:
                self._look_anywhere(deadline)
            else:
                self._clear(self._radius, deadline)
                self._radius = max(2 * self._radius, self._guess)

    def _bisect(self, deadline: Deadline) -> None:
        stuck = self._radius if self.best is None else min(self._radius, self.best.distance)
        for _ in range(_MOST_BISECTIONS):
            if self.is_done:
                return
            middle, seconds = (self.lower + stuck) / 2, deadline.check()
            try:
                self._clear(middle, Deadline(_SHARE_FOR_ONE_BISECTION * seconds))
            except UndecidedError:
                stuck = middle

    def _clear(self, radius: mpq, deadline: Deadline) -> None:
        ball = Box.ball(self._centre, self._capped(radius))
        part = self._slice(ball, deadline)
        if self.lower == 0 and _failed_case(part, self._centre):
            self._cover.offer(Failure.at(self._centre, self._centre))
        self._cover.clear(ball, part, deadline)
        self.lower = self._capped(radius)

    def _capped(self, radius: mpq) -> mpq:
        return radius if self.best is None else min(radius, self.best.distance)

    def _slice(self, box: Box, deadline: Deadline) -> Slice:
        graph, reach = self._terrain.tools.graph, self._terrain.reach
        return Slicer(graph, box, reach.facts(box), deadline).cut(self._cases)

    def _attack(self, deadline: Deadline) -> None:
        from relucert.tasks.radius.float_attack import near_failure

        levels = self._terrain.tools.levels
        point = near_failure(levels, self._cases, self._centre, self._guess, deadline)
        if point is not None:
            ball = Box.ball(self._centre, distance(point, self._centre))
            if part := _failed_case(self._slice(ball, deadline), point):
                self._radius = distance(point, self._centre)
                self._cover.descend_from(point, ball, part, deadline)

    def _look_anywhere(self, deadline: Deadline) -> None:
        terrain = self._terrain
        if self._target not in terrain.anywhere:
            terrain.anywhere[self._target] = self._point_anywhere(deadline)
        if (point := terrain.anywhere[self._target]) is None:
            self.is_unbounded = True
        else:
            self._cover.offer(Failure.at(point, self._centre))
            self._radius = distance(point, self._centre)

    def _point_anywhere(self, deadline: Deadline) -> Point | None:
        graph = self._terrain.tools.graph
        cases = [(g,) for (g,) in self._cases if g.admits(graph.interval(g.form)[0])]
        part = projective_slice(graph, cases, deadline)
        answer = close_slice(part, lambda: self._terrain.tools.own_solver, deadline)
        if not isinstance(answer, Met):
            return None
        scale = answer.point.get(len(graph), ONE)
        return tuple(answer.point.get(j, ZERO) / scale for j in range(graph.inputs))


def _failed_case(part: Slice, point: Point) -> Slice | None:
    """The slice of a case that the point meets."""
    values = part.evaluate(dict(enumerate(point)))
    return next((part.restricted([case]) for case in part.cases if meets(case, values)), None)
