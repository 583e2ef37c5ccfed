"""The nearest failing point of a slice that is mostly maxima and minima, by unfolding its goal.

With z = max(A, B), the goal h + c·z ≤ 0 holds for both sides in place of z if c > 0, and for one of
them if c < 0. Branches take the choices. Of the rest, only what the branch's nearest point violates
is ever unfolded, so the exact LPs stay tiny.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import Form
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.slice import Slice, Unit
from relucert.tasks.radius.nearest_point import Failure, nearest_within

# A sum of k choices unfolds into 2ᵏ branches. Solvers do better on those.
_MOST_CHOICES = 2
_STEPS_PER_UNIT = 40


class TooManyChoicesError(Exception):
    """The slice does not suit this method."""


@dataclass(frozen=True, order=True)
class _Branch:
    """Its points meet all `rows` and `goals`, and none is nearer than `distance`."""

    distance: mpq
    #: Minus the number of steps from the root, so that ties go depth first.
    rank: int
    rows: tuple[Form, ...] = field(compare=False)
    goals: tuple[Form, ...] = field(compare=False)
    #: Known values at the nearest point that meets the rows, once that is found.
    values: dict[int, mpq] | None = field(default=None, compare=False)


class Unfolding:
    """For a box's slice with one case, which is one inequality that is not strict."""

    def __init__(self, part: Slice, box: Box, centre: Point, deadline: Deadline) -> None:
        self._part, self._box, self._centre, self._deadline = part, box, centre, deadline
        self._units = {unit.variable: unit for unit in part.units}

    def nearest(self, limit: mpq | None) -> Failure | None:
        """The nearest failure in the box, if there is one that is nearer than the limit."""
        pending = [_Branch(ZERO, 0, (), (self._part.cases[0][0].form,))]
        for _ in range(_STEPS_PER_UNIT * (len(self._units) + 1)):
            self._deadline.check()
            if not pending or (limit is not None and pending[0].distance >= limit):
                return None
            branch = heapq.heappop(pending)
            if (values := branch.values) is None:
                children = self._solved(branch)
            else:
                goal = next((g for g in reversed(branch.goals) if self._value(g, values) > 0), None)
                if goal is None:
                    point = tuple(values[j] for j in range(len(self._centre)))
                    return Failure.at(point, self._centre)
                children = self._unfolded(replace(branch, rank=branch.rank - 1), goal, values)
            for child in children:
                heapq.heappush(pending, child)
        raise TooManyChoicesError

    def _solved(self, branch: _Branch) -> Iterator[_Branch]:
        found = nearest_within(branch.rows, self._box, self._centre, self._deadline)
        if found is not None:
            yield replace(branch, distance=found.distance, values=dict(enumerate(found.nearest)))

    def _unfolded(self, branch: _Branch, goal: Form, values: dict[int, mpq]) -> Iterator[_Branch]:
        """Follow the winning sides of a violated goal, down to a choice or to a row."""
        others = tuple(other for other in branch.goals if other is not goal)
        while terms := [(self._units[v], w) for v, w in goal.terms() if v in self._units]:
            choices = [unit for unit, weight in terms if weight < 0 and not unit.is_sum]
            if len(choices) > _MOST_CHOICES:
                raise TooManyChoicesError
            if choices:
                for side in (choices[-1].first, choices[-1].second):
                    option = _replaced(goal, choices[-1], side)
                    if self._part.floor(option) <= 0:
                        yield replace(branch, goals=(*others, option))
                return
            unit = terms[-1][0]
            winner = max(unit.first, unit.second, key=lambda side: self._value(side, values))
            # The losing side is still to be met, so the whole goal stays.
            goal, others = _replaced(goal, unit, winner), branch.goals
        if self._part.floor(goal) <= 0:
            least = goal.value(self._centre) / sum(map(abs, goal.weights))
            yield _Branch(max(branch.distance, least), branch.rank, (*branch.rows, goal), others)

    def _value(self, form: Form, values: dict[int, mpq]) -> mpq:
        """Evaluates only the units that the form needs, and keeps them in `values`."""
        stack = [v for v in form.variables if v not in values]
        while stack:
            variable, first, second, _, _ = self._units[stack[-1]]
            if missing := [v for v in (*first.variables, *second.variables) if v not in values]:
                stack += missing
            elif stack.pop() not in values:
                values[variable] = max(first.value(values), second.value(values))
        return form.value(values)


def _replaced(goal: Form, unit: Unit, side: Form) -> Form:
    weight = goal.weights[goal.variables.index(unit.variable)]
    return Form.combine([(ONE, goal), (weight, side), (-weight, Form.of(unit.variable))])
