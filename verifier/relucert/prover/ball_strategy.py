"""How a ball's margin is proved at each level of presolve, cheapest method first."""

import math
from dataclasses import replace

from gmpy2 import mpq

from relucert.model.float_weights import holds_a_float32_point
from relucert.model.outcome import Closed, Outcome
from relucert.model.rationals import ONE, ZERO
from relucert.model.results import Verdict
from relucert.model.settings import Presolve
from relucert.presolve.slice import Slice
from relucert.prover.attempt import EXACT_BOUNDS, ROUNDED_BOUNDS, Attempt, searched
from relucert.prover.margin import (
    Goal,
    Margin,
    below,
    best_probe,
    margin_at,
    margin_floor,
    settle_margin,
    shortened,
)
from relucert.prover.solving import Solver

# A box search proves this share of the least margin seen, which costs little more than "positive".
_MODEST_SHARE = mpq(1, 1000)


def prove_ball(attempt: Attempt, goal: Goal) -> Outcome:
    tools = attempt.tools
    if tools.settings.float32 and not holds_a_float32_point(attempt.query.box):
        # "Proved" would be true of no input at all, while the rounded sample may be mislabelled.
        return Outcome(Verdict.UNKNOWN, reason="no float32 input lies in this ball; widen it")
    if attempt.level in (Presolve.NONE, Presolve.SLICE):
        return _by_solver(attempt, goal, attempt.as_it_is(), tools.solver)
    if outcome := _by_filter(attempt, goal):
        return outcome
    is_auto = attempt.level is Presolve.AUTO
    if not (is_auto and tools.plan.relax_first):
        if outcome := _by_exact_bounds(attempt, goal):
            return outcome
        if tools.settings.float32 and (outcome := tools.float32_refuter.refute(attempt.query)):
            return outcome
    if not (is_auto and attempt.needs_search):
        return _by_solver(attempt, goal, attempt.simplified, tools.solver)
    if not goal.exact:
        return _by_search(attempt, goal)
    attempt.tighten(attempt.box_search(attempt.query).root_bounds()[1])
    return _by_solver(attempt, goal, attempt.simplified, tools.own_solver)


def _by_filter(attempt: Attempt, goal: Goal) -> Outcome | None:
    if attempt.filtered is None:
        return None
    floor = attempt.filtered.margin_floor(attempt.query)
    margin = None if floor is None else _claim(floor, goal)
    if margin is None:
        return None
    steps = (("interval",),)
    return Outcome(
        Verdict.PROVED, margin, closed_by="filter", confirmed_by=ROUNDED_BOUNDS, steps=steps
    )


def _claim(bound: mpq, goal: Goal) -> mpq | None:
    """A short margin strictly below a float bound, if that reaches the goal."""
    margin = shortened(bound - bound / 2**40) if bound > 0 else bound - 1
    if goal.target is not None and margin < goal.target < bound:
        margin = goal.target
    return margin if goal.is_reached(margin) else None


def _by_exact_bounds(attempt: Attempt, goal: Goal) -> Outcome | None:
    part = attempt.simplified
    floor, worst_point = margin_floor(part), None
    if goal.exact and goal.is_enough(floor) and (best := best_probe(part)).value == floor:
        worst_point = attempt.point(best.point)
    elif not goal.is_reached(floor):
        return None
    elif attempt.is_quick_for_a_solver:
        at_floor = replace(goal, target=floor)
        return _by_solver(attempt, at_floor, attempt.as_it_is(), attempt.tools.solver)
    steps = attempt.agreed_steps(attempt.close(below(part.cases, floor)))
    return Outcome(
        Verdict.PROVED,
        floor,
        worst_point,
        closed_by="presolve",
        confirmed_by=EXACT_BOUNDS,
        steps=steps,
    )


def _by_solver(attempt: Attempt, goal: Goal, part: Slice, solver: Solver) -> Outcome:
    best: Margin = margin_at(part, {}) if goal.is_reached(margin_floor(part)) else best_probe(part)
    if not (goal.exact or goal.is_enough(best.value)):
        return attempt.refuted(best.point, "search")
    found = settle_margin(part, goal, best, solver, attempt.deadline)
    if goal.is_enough(found.value):
        outcome = Outcome(
            Verdict.PROVED,
            open_units=part.open_units,
            closed_by=solver.name,
            confirmed_by=solver.confirmation,
        )
    else:
        outcome = attempt.refuted(found.point, solver.name, part.open_units)
    if found.bound is None:
        return outcome
    if attempt.tools.wants_proof:
        if (
            not goal.exact
            and margin_floor(attempt.simplified) < found.bound
            and attempt.needs_search
        ):
            proof = attempt.search(attempt.query.below(found.bound))
        else:
            proof = attempt.close(below(attempt.simplified.cases, found.bound))
        outcome = replace(outcome, steps=attempt.agreed_steps(proof))
    worst_point = attempt.point(found.point) if goal.exact else None
    return replace(outcome, margin=found.bound, worst_point=worst_point)


def _by_search(attempt: Attempt, goal: Goal) -> Outcome:
    query = attempt.query
    search = attempt.box_search(query)
    bound = search.root_bounds()[0]
    if math.isfinite(bound) and (margin := _claim(mpq(bound), goal)) is not None:
        steps = (("relax", [(case, ["1"]) for case in range(len(query.cases))]),)
        return replace(searched(steps), margin=margin)
    if met := search.attack():
        return attempt.refuted(met.point, "search")
    best = mpq(search.best_score) if 0 < search.best_score < math.inf else ONE
    level = shortened(best * _MODEST_SHARE)
    if goal.target is not None and ZERO < goal.target <= best * (1 + _MODEST_SHARE):
        level = goal.target
    is_robust = False
    while not isinstance(answer := attempt.search(query.below(level)), Closed):
        point = attempt.point(answer.point)
        outputs = attempt.tools.network.evaluate(point)
        if query.is_met(point, outputs):
            return attempt.refuted(answer.point, "search")
        # With a tie in the ball the levels would fall for ever, so settle the verdict itself once.
        if not is_robust:
            verdict = attempt.search(query)
            if not isinstance(verdict, Closed):
                return attempt.refuted(verdict.point, "search")
            if goal.zero_is_enough:
                return replace(searched(verdict.steps), margin=ZERO)
            is_robust = True
        value = min(piece.value(point, outputs) for (piece,) in query.cases)
        level = shortened(min(level, value) * _MODEST_SHARE)
    return replace(searched(answer.steps), margin=level)
