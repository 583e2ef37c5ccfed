"""From one failing point to the nearest of all that fail for the same reason, by an exact LP."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError
from relucert.model.form import Assignment, Form, Interval
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.slice import Slice, meets
from relucert.prover.simplex import minimise
from relucert.tasks.radius.graphs import distance

# Where the failing set is open, the witness lies this share of the way from its edge inwards.
_STEP_INSIDE = mpq(1, 10**6)
# A variable may be replaced by something larger, by something smaller, or (both) only by itself.
_LARGER, _SMALLER = 1, 2
_EXACT = _LARGER | _SMALLER


@dataclass(frozen=True)
class Failure:
    """`witness` fails. So does every point of the segment to `nearest`, except perhaps that end."""

    distance: mpq
    nearest: Point
    witness: Point

    @classmethod
    def at(cls, point: Point, centre: Point) -> "Failure":
        return cls(distance(point, centre), point, point)


def descend(part: Slice, box: Box, centre: Point, start: Point, deadline: Deadline) -> Failure:
    """`start` meets the one inequality of the box's slice. The result is no farther away."""
    ((goal,),) = part.cases
    rows, bounds = _convex_piece(part, goal.form, part.evaluate(dict(enumerate(start))))
    found = nearest_within(rows, box, centre, deadline, bounds)
    if found is None:
        raise InternalError("a failing point lies outside its own convex piece")
    if meets(part.cases[0], part.evaluate(dict(enumerate(found.nearest)))):
        return found
    inside = (a + _STEP_INSIDE * (b - a) for a, b in zip(found.nearest, start, strict=True))
    return replace(found, witness=tuple(inside))


def nearest_within(
    rows: Sequence[Form],
    box: Box,
    centre: Point,
    deadline: Deadline,
    other_bounds: Mapping[int, Interval] | None = None,
) -> Failure | None:
    """The point of the box that is nearest to the centre, of those where all rows are ≤ 0."""
    start = box.clamp(centre)
    read = {v for row in rows for v in row.variables if v < len(centre)}
    bounds = {j: (box.lower[j], box.upper[j]) for j in read} | dict(other_bounds or {})
    reach = max(len(centre), *bounds, 0) + 1
    farthest = max(distance(corner, centre) for corner in (box.lower, box.upper))
    bounds[reach] = distance(start, centre), farthest
    ball = [Form(-s * centre[j], (j, reach), (s, -ONE)) for j in sorted(read) for s in (ONE, -ONE)]
    values = minimise(Form.of(reach), [*rows, *ball], bounds, deadline).point
    if values is None:
        return None
    return Failure.at(tuple(values.get(j, x) for j, x in enumerate(start)), centre)


def _convex_piece(
    part: Slice, goal: Form, values: Assignment
) -> tuple[list[Form], dict[int, Interval]]:
    """Rows ≤ 0 that hold at these values, and imply goal ≤ 0. The first is at least the goal.

    A maximum that may be overrated becomes a variable above both sides. One that may be
    underrated is its winning side. Any other is its winning side, with a row that keeps it so.
    """
    freedom: dict[int, int] = {}
    _allow(freedom, goal, _LARGER)
    chosen = []
    for unit in reversed(part.units):
        if need := freedom.get(unit.variable):
            winner, loser = unit.first, unit.second
            if not unit.is_sum and winner.value(values) < loser.value(values):
                winner, loser = loser, winner
            has_row = not unit.is_sum and need != _SMALLER
            _allow(freedom, winner, need)
            if has_row:
                _allow(freedom, loser, _LARGER)
            chosen.append((unit.variable, winner, loser if has_row else None))
    forms = {v: Form.of(v) for v in part.free}

    def linear(form: Form) -> Form:
        return Form.combine(((w, forms[v]) for v, w in form.terms()), form.constant)

    rows, bounds = [], {}
    for variable, winner, rival in reversed(chosen):
        forms[variable] = linear(winner)
        if rival is not None:
            if freedom[variable] == _LARGER:
                rows.append(forms[variable] - Form.of(variable))
                forms[variable] = Form.of(variable)
                bounds[variable] = part.lower[variable], part.upper[variable]
            rows.append(linear(rival) - forms[variable])
    return [linear(goal), *rows], bounds


def _allow(freedom: dict[int, int], form: Form, need: int) -> None:
    opposite = need if need == _EXACT else need ^ _EXACT
    for variable, weight in form.terms():
        freedom[variable] = freedom.get(variable, 0) | (need if weight > ZERO else opposite)
