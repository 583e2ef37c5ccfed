"""The nearest failing point of one ball: narrow and halve boxes, nearest first, then solve."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import islice

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import Assignment, Conjunction, Form, Inequality
from relucert.model.outcome import Met
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE
from relucert.plugins import load_lp
from relucert.presolve.graph import Graph
from relucert.presolve.slice import Slice, meets
from relucert.presolve.slicing import Slicer
from relucert.prover.descent import probes
from relucert.prover.solving import Solver, close_case, interval_leaf
from relucert.tasks.radius.graphs import distance, graph_of
from relucert.tasks.radius.narrowing import Narrower, limited
from relucert.tasks.radius.nearest_point import Failure, descend
from relucert.tasks.radius.unfolding import TooManyChoicesError, Unfolding

# These only decide who does the work. No radius depends on them.
_UNITS_FOR_A_SOLVER = 60
_DENSE_UNITS_FOR_A_SOLVER = 30
_MOST_DENSE_INPUTS_TO_SPLIT = 6
_USEFUL_SHRINK = 0.9
_MOST_IDLE_SPLITS = 3
_STEPS_PER_UNIT = 20


@dataclass(frozen=True, order=True)
class _Cell:
    """A box, and a slice that holds on it, with the one case that is still open there."""

    distance: mpq
    box: Box = field(compare=False)
    part: Slice = field(compare=False)
    #: Splits in a row that left the slice about as large as it was. None for a whole ball.
    idle_splits: int | None = field(default=None, compare=False)


class Cover:
    """Keeps the nearest failure found so far. On a `dense` graph, relaxations bound each box."""

    def __init__(self, centre: Point, solver: Solver, dense: bool) -> None:
        self._centre, self._solver, self._dense = centre, solver, dense
        self._cells: list[_Cell] = []
        self.best: Failure | None = None

    def offer(self, failure: Failure) -> None:
        if self.best is None or failure.distance < self.best.distance:
            self.best = failure

    def descend_from(self, point: Point, box: Box, part: Slice, deadline: Deadline) -> None:
        """The point meets the slice's one case. It counts even if the time runs out on the way."""
        self.offer(Failure.at(point, self._centre))
        self.offer(descend(part, box, self._centre, point, deadline))

    def clear(self, ball: Box, part: Slice, deadline: Deadline) -> None:
        """Afterwards no point of the ball fails, except at the distance of `best` or beyond."""
        self._cells = []
        for case in part.cases:
            if not interval_leaf(part, case):
                self._add(ball, part.restricted([case]), None)
        while self._cells:
            deadline.check()
            self._work_on(heapq.heappop(self._cells), deadline)

    def _add(self, box: Box, part: Slice, idle_splits: int | None) -> None:
        gap = distance(box.clamp(self._centre), self._centre)
        heapq.heappush(self._cells, _Cell(gap, box, part, idle_splits))

    def _work_on(self, cell: _Cell, deadline: Deadline) -> None:
        graph, is_ball = graph_of(cell.part, cell.box), cell.idle_splits is None
        if (box := self._narrowed(cell, graph)) is None:
            return
        part: Slice | None = cell.part
        if self._dense or not (is_ball and box == cell.box):
            part = self._slice(graph, box, cell.part.cases[0], deadline)
        if part is None or interval_leaf(part, part.cases[0]):
            return
        if is_ball and self._unfold(box, part, deadline):
            return
        has_shrunk = part.open_units <= _USEFUL_SHRINK * cell.part.open_units
        idle_splits = 0 if has_shrunk or cell.idle_splits is None else cell.idle_splits + 1
        may_split = self._is_big(part) and idle_splits < _MOST_IDLE_SPLITS
        if self._probe(box, part, is_ball, deadline):
            self._add(box, part, idle_splits)
        elif may_split and (halves := _halves(box, part)):
            for half in halves:
                self._add(half, part, idle_splits)
        else:
            self._solve(box, part, deadline)

    def _unfold(self, box: Box, part: Slice, deadline: Deadline) -> bool:
        """Whether unfolding settled the box."""
        if self._dense or part.cases[0][0].strict:
            return False
        limit = None if self.best is None else self.best.distance
        try:
            found = Unfolding(part, box, self._centre, deadline).nearest(limit)
        except TooManyChoicesError:
            return False
        if found is not None:
            self.offer(found)
        return True

    def _is_big(self, part: Slice) -> bool:
        if not self._dense:
            return part.open_units > _UNITS_FOR_A_SOLVER
        can_split = len(part.free) <= _MOST_DENSE_INPUTS_TO_SPLIT
        return can_split and part.open_units > _DENSE_UNITS_FOR_A_SOLVER

    def _faces(self) -> dict[int, mpq]:
        """The limits that put a point at the best distance or beyond, any one of them."""
        if self.best is None:
            return {}
        ball = Box.ball(self._centre, self.best.distance)
        return dict(enumerate(ball.upper)) | {~j: -low for j, low in enumerate(ball.lower)}

    def _narrowed(self, cell: _Cell, graph: Graph) -> Box | None:
        faces = self._faces()
        box = limited(cell.box, {~key: -level for key, level in faces.items()})
        if box is not None and not self._dense:
            ((goal,),) = cell.part.cases
            steps = _STEPS_PER_UNIT * (len(cell.part.units) + len(box.lower))
            box = limited(box, Narrower(graph, goal.strict, faces).positive(-goal.form, steps))
        if box is None or not self._is_nearer(box.clamp(self._centre)):
            return None
        return box

    def _is_nearer(self, point: Point) -> bool:
        return self.best is None or bool(distance(point, self._centre) < self.best.distance)

    def _slice(self, graph: Graph, box: Box, case: Conjunction, deadline: Deadline) -> Slice | None:
        facts = Facts()
        if self._dense:
            from relucert.prover.box_search import BoxSearch
            from relucert.prover.levels import Levels

            search = BoxSearch(Levels(graph), box, [case], lambda _: False, deadline)
            floor, gaps = search.root_bounds()
            if 0 < floor < math.inf:
                return None
            facts = replace(facts, gaps=gaps)
        return Slicer(graph, box, facts, deadline).cut([case])

    def _probe(self, box: Box, part: Slice, with_corners: bool, deadline: Deadline) -> bool:
        """Whether a lucky point gave a nearer failure."""
        for values in islice(probes(part), None if with_corners else 1):
            point = self._point(box, values)
            if self._is_nearer(point) and meets(part.cases[0], part.evaluate(values)):
                self.descend_from(point, box, part, deadline)
                return True
        return False

    def _solve(self, box: Box, part: Slice, deadline: Deadline) -> None:
        while self._is_nearer(box.clamp(self._centre)):
            case = (*part.cases[0], *self._inside(part))
            answer = close_case(part, case, load_lp, deadline)
            if not isinstance(answer, Met):
                return
            self.descend_from(self._point(box, answer.point), box, part, deadline)

    def _inside(self, part: Slice) -> list[Inequality]:
        """The open ball of the best distance, where the slice's own bounds do not imply it."""
        beyond = (
            Form(-level, (variable,), (ONE if key >= 0 else -ONE,))
            for key, level in self._faces().items()
            if (variable := max(key, ~key)) in part.free
        )
        return [Inequality(form, strict=True) for form in beyond if part.floor(-form) <= 0]

    def _point(self, box: Box, values: Assignment) -> Point:
        """An input that the slice does not read stays as near to the centre as it can."""
        return box.clamp([values.get(j, x) for j, x in enumerate(self._centre)])


def _halves(box: Box, part: Slice) -> list[Box]:
    """Halve the input that is wide, and that many open units read."""
    readers = Counter(v for unit in part.units if not unit.is_sum for v in unit.second.variables)
    j = max(part.free, key=lambda v: (box.upper[v] - box.lower[v]) * (readers[v] + 1))
    middle = (box.lower[j] + box.upper[j]) / 2
    halves = limited(box, {j: middle}), limited(box, {~j: -middle})
    return [half for half in halves if half is not None and half != box]
