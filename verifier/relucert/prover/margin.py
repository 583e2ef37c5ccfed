"""A proved lower bound on the margin, or the exact worst case, from yes-or-no questions."""

from collections.abc import Sequence
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError
from relucert.model.form import Assignment, Conjunction, Inequality
from relucert.model.outcome import Met
from relucert.model.rationals import ONE
from relucert.presolve.slice import Slice
from relucert.prover.descent import probes, region_minimum
from relucert.prover.solving import Solver

# Proving that a point is the worst is harder than proving half its margin, so only try briefly.
_TRIES_AT_THE_BEST = 2


@dataclass(frozen=True)
class Goal:
    """`target` is a margin worth proving, such as a promised one. It is never taken on trust."""

    zero_is_enough: bool
    target: mpq | None = None
    exact: bool = False

    def is_enough(self, margin: mpq) -> bool:
        return bool(margin > 0 or (self.zero_is_enough and margin == 0))

    def is_reached(self, bound: mpq) -> bool:
        """Whether this lower bound leaves nothing more to prove."""
        wanted = self.target is None or bound >= self.target
        return bool(wanted and not self.exact and self.is_enough(bound))


@dataclass(frozen=True)
class Margin:
    """`bound` is proved, unless it is None. `point` has the margin `value`."""

    bound: mpq | None
    point: Assignment
    value: mpq


def below(pieces: Sequence[Conjunction], level: mpq) -> tuple[Conjunction, ...]:
    """The cases in which the margin is less than the level."""
    return tuple((Inequality(piece.form.scaled(ONE, -level), True),) for (piece,) in pieces)


def margin_floor(part: Slice) -> mpq:
    return min(part.floor(piece.form) for (piece,) in part.cases)


def margin_at(part: Slice, point: Assignment) -> Margin:
    values = part.evaluate(point)
    value = min(piece.form.value(values) for (piece,) in part.cases)
    return Margin(None, {v: values[v] for v in part.free}, value)


def best_probe(part: Slice) -> Margin:
    """The lowest of a few points. One that attains the interval bound ends the search."""
    floor, found = margin_floor(part), []
    for point in probes(part):
        found.append(margin_at(part, point))
        if found[-1].value <= floor:
            break
    return min(found, key=lambda margin: margin.value)


def settle_margin(
    part: Slice, goal: Goal, best: Margin, solver: Solver, deadline: Deadline
) -> Margin:
    """Ask for a point below a level until there is none. Each point found lowers the level."""
    floor = margin_floor(part)
    pieces = list(part.cases)
    tries = 0
    while goal.exact or goal.is_enough(best.value):
        level = floor if goal.is_reached(floor) else _level(goal, best.value, tries)
        # A piece that stays above one level stays above every later, lower one.
        while pieces:
            answer = solver.decide(part, below(pieces[:1], level)[0], deadline)
            if isinstance(answer, Met):
                break
            del pieces[0]
        else:
            return Margin(level, best.point, best.value)
        best = margin_at(part, region_minimum(part, pieces[0][0].form, answer.point, deadline))
        if best.value < floor:
            raise InternalError(f"{solver.name} found a margin below its proved bound {floor}")
        tries += 1
    return best


def _level(goal: Goal, best: mpq, tries: int) -> mpq:
    if goal.exact:
        return best
    if goal.target is not None and goal.is_enough(goal.target) and goal.target <= best:
        return goal.target
    return best if tries < _TRIES_AT_THE_BEST else best / 2


def shortened(bound: mpq) -> mpq:
    """Rounded down to six digits, so that a float's last bits reach no report or baseline."""
    if bound <= 0:
        return bound
    unit = mpq(10) ** (bound.numerator.num_digits() - bound.denominator.num_digits() - 6)
    return bound // unit * unit
