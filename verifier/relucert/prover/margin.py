"""A proved lower bound on a ball's margin, or its exact worst case, from yes-or-no questions."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.float_weights import holds_a_float32_point
from relucert.model.form import Assignment
from relucert.model.outcome import Closed, Met, Outcome, Step
from relucert.model.query import Query
from relucert.model.rationals import ZERO, from_double, nearest_float
from relucert.model.results import Verdict
from relucert.model.settings import Presolve
from relucert.model.work import OutOfWorkError
from relucert.presolve.slice import Slice
from relucert.prover.box_prover import BoxProver
from relucert.prover.descent import probes, region_minimum
from relucert.prover.lookups import LOOKUP
from relucert.prover.routes import FEW_UNITS, FILTER, PRESOLVE

# Proving that a point is the worst is harder than proving half its margin, so only try briefly.
_TRIES_AT_THE_BEST = 2
# A large slice is asked for this share of the least margin seen, which is hardly more than > 0.
_MODEST_SHARE = mpq(1, 1000)
# On a graph of so few terms, an exact bound costs no more than a rounded one, and reads better.
_SMALL_GRAPH = 20_000
_WORK_FOR_A_SLICE = 20_000
_WORK_FOR_AN_EXACT_BOUND = 500


@dataclass(frozen=True)
class Goal:
    """`target` is a margin worth proving, such as a promised one. It is never taken on trust."""

    zero_is_enough: bool
    target: mpq | None = None
    exact: bool = False

    @property
    def wanted(self) -> mpq:
        return max(self.target or ZERO, ZERO)

    def is_enough(self, margin: mpq) -> bool:
        return bool(margin > 0 or (self.zero_is_enough and margin == 0))

    def is_reached(self, bound: mpq) -> bool:
        """Whether this lower bound leaves nothing more to prove."""
        wanted = self.target is None or bound >= self.target
        return bool(wanted and not self.exact and self.is_enough(bound))


class _Seen(NamedTuple):
    """The least margin at any point so far."""

    value: mpq
    point: Assignment


def prove_ball(box: BoxProver, query: Query, goal: Goal) -> Outcome:
    """Each case of the query is one piece of the margin."""
    refuter = box.prover.refuter
    if refuter and not holds_a_float32_point(query.box):
        # "Proved" would be true of no input at all, while the rounded sample may be mislabelled.
        return Outcome(Verdict.UNKNOWN, reason="no float32 input lies in this ball; widen it")
    floor, answer = _lookup_margin(box, query, goal)
    if not goal.is_reached(floor):
        floor, answer = _interval_margin(box, query, goal)
    if not goal.is_reached(floor) and box.is_swamped:
        box.ranges.sharpen()
        floor, answer = _interval_margin(box, query, goal)
    if goal.is_reached(floor):
        if box.level in (Presolve.NONE, Presolve.SLICE):
            return replace(box.outcome(query, box.decide(query.below(floor))), margin=floor)
        return replace(box.outcome(query, answer), margin=floor)
    return (refuter and refuter.refute(query)) or _descend(box, query, goal)


def _lookup_margin(box: BoxProver, query: Query, goal: Goal) -> tuple[mpq, Closed]:
    if not (box.prover.lookups and query.cases):
        return -math.inf, Closed()
    wanted, least, steps = goal.wanted, math.inf, list[Step]()
    for number, case in enumerate(query.cases):
        bound = box.looked_up(box.prover.graph.conjunction(case)[0].form, wanted)
        if not bound >= wanted:
            return -math.inf, Closed()
        least = min(least, bound)
        steps += ("case", number), LOOKUP
    return _rounded(least, wanted), Closed(tuple(steps), ZERO, *PRESOLVE)


def _interval_margin(box: BoxProver, query: Query, goal: Goal) -> tuple[mpq, Closed]:
    ranges, graph = box.ranges, box.prover.graph
    wanted, is_small = goal.wanted, graph.terms <= _SMALL_GRAPH
    pieces = [graph.conjunction(case)[0].form for case in query.cases]
    least, credit = math.inf, FILTER
    for bound, piece in sorted(((ranges.float_end(p), p) for p in pieces), key=itemgetter(0)):
        if bound > least:
            break
        if bound > wanted:
            bound = _rounded(bound, wanted)
            with suppress(OutOfWorkError), ranges.work.at_most(_WORK_FOR_AN_EXACT_BOUND * is_small):
                bound = max(bound, ranges.end(piece))
        else:
            bound, credit = ranges.floor(piece, wanted)[0], PRESOLVE
        least = min(least, bound)
        if least < wanted:
            break
    return least, Closed((("interval",),), ZERO, *credit)


def _descend(box: BoxProver, query: Query, goal: Goal) -> Outcome:
    """Ask for a point below a level until there is none. Each point found lowers the level."""
    is_needed = goal.exact or box.prover.refuter is not None
    part = None
    if is_needed or box.prover.graph.terms <= _SMALL_GRAPH // 4 or box.level is not Presolve.AUTO:
        part = box.simplified(query, math.inf if is_needed else _WORK_FOR_A_SLICE)
    best = _at_centre(box, query) if part is None else _best_probe(part)
    found, tries = Met(best.point), 0
    while goal.exact or goal.is_enough(best.value):
        is_tight = goal.exact or (part is not None and part.open_units <= FEW_UNITS)
        level = _level(goal, best.value, tries, is_tight)
        # With a tie in the ball the levels would fall for ever, so settle the verdict itself once.
        asks_verdict = tries == _TRIES_AT_THE_BEST and not is_tight
        answer = box.decide(query if asks_verdict else query.below(level))
        tries += 1
        if isinstance(answer, Met):
            is_large = not is_needed and box.prover.graph.terms > _SMALL_GRAPH
            point = box.shortened(query, answer.point) if is_large else answer.point
            found, best = answer, _improved(box, query, None, point)
            # Any failing point will do, so a worse one is sought only where that is cheap.
            if is_large and not goal.is_enough(best.value):
                break
            part = part or box.simplified(query, _WORK_FOR_A_SLICE)
            if part and (goal.exact or goal.is_enough(best.value) or part.open_units <= FEW_UNITS):
                best = _improved(box, query, part, answer.point)
        elif goal.exact:
            outcome = box.outcome(query, answer)
            if not goal.is_enough(level):
                refuted = box.outcome(query, replace(found, point=best.point))
                outcome = replace(refuted, steps=answer.steps)
            return replace(outcome, margin=level, worst_point=box.point(best.point))
        elif not asks_verdict or goal.zero_is_enough:
            level = ZERO if asks_verdict else level
            return replace(box.outcome(query, answer), margin=_rounded(level + answer.room, level))
    return box.outcome(query, replace(found, point=best.point))


def _level(goal: Goal, best: mpq, tries: int, is_tight: bool) -> mpq:
    if goal.exact:
        return best
    # The first value may come from floats.
    reach = best if tries else best * (1 + _MODEST_SHARE)
    if goal.target is not None and goal.is_enough(goal.target) and goal.target <= reach:
        return goal.target
    if is_tight:
        return best if tries < _TRIES_AT_THE_BEST else best / 2
    return shortened(best * _MODEST_SHARE)


def _at_centre(box: BoxProver, query: Query) -> _Seen:
    outputs = box.at_centre().outputs
    if all(map(math.isfinite, outputs)):
        values = list(map(from_double, outputs))
        guess = min(piece.value((), values) for (piece,) in query.cases)
        if nearest_float(guess) > 0:
            return _Seen(guess, {})
    return _improved(box, query, None, {})


def _improved(box: BoxProver, query: Query, part: Slice | None, values: Assignment) -> _Seen:
    if part is None:
        point = box.point(values)
        outputs = box.outputs_at(point)
        return _Seen(min(piece.value(point, outputs) for (piece,) in query.cases), values)
    at = part.evaluate(values)
    piece = min((piece.form for (piece,) in part.cases), key=lambda form: form.value(at))
    return _on_slice(part, region_minimum(part, piece, values, box.deadline))


def _on_slice(part: Slice, point: Assignment) -> _Seen:
    values = part.evaluate(point)
    value = min(piece.form.value(values) for (piece,) in part.cases)
    return _Seen(value, {v: values[v] for v in part.free})


def _best_probe(part: Slice) -> _Seen:
    """The lowest of a few points. One that attains the interval bound ends the search."""
    floor, found = min(part.floor(piece.form) for (piece,) in part.cases), []
    for point in probes(part):
        found.append(_on_slice(part, point))
        if found[-1].value <= floor:
            break
    return min(found, key=lambda seen: seen.value)


def _rounded(bound: mpq, least: mpq) -> mpq:
    """A little under a bound that may come from floats, so that a checker's floats confirm it."""
    return max(least, shortened(bound - bound / 2**30))


def shortened(bound: mpq) -> mpq:
    """Rounded down to six digits, so that a float's last bits reach no report or baseline."""
    if bound <= 0:
        return bound
    unit = mpq(10) ** (bound.numerator.num_digits() - bound.denominator.num_digits() - 6)
    return bound // unit * unit
