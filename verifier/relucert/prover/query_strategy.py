"""How a query with no margin is decided at each level of presolve."""

from dataclasses import replace

from relucert.model.outcome import Met, Outcome
from relucert.model.results import Verdict
from relucert.model.settings import Presolve
from relucert.presolve.slice import Slice
from relucert.prover.attempt import EXACT_BOUNDS, Attempt, searched
from relucert.prover.solving import interval_leaf


def decide_query(attempt: Attempt) -> Outcome:
    if not attempt.query.cases:
        return Outcome(Verdict.PROVED, closed_by="presolve", confirmed_by="there is no case")
    if not all(attempt.query.cases):
        return attempt.refuted({}, "presolve")
    if attempt.level in (Presolve.NONE, Presolve.SLICE):
        return _by_solver(attempt, attempt.as_it_is())
    is_auto = attempt.level is Presolve.AUTO
    if not (is_auto and attempt.tools.plan.relax_first):
        part = attempt.simplified
        open_cases = [case for case in part.cases if interval_leaf(part, case) is None]
        if not open_cases:
            steps = attempt.agreed_steps(attempt.close(part.cases))
            return Outcome(
                Verdict.PROVED, closed_by="presolve", confirmed_by=EXACT_BOUNDS, steps=steps
            )
        if not (is_auto and attempt.needs_search):
            return _by_solver(attempt, part.restricted(open_cases))
    answer = attempt.search(attempt.query)
    if isinstance(answer, Met):
        return attempt.refuted(answer.point, "search")
    return searched(answer.steps)


def _by_solver(attempt: Attempt, part: Slice) -> Outcome:
    solver = attempt.tools.solver
    for case in part.cases:
        answer = solver.decide(part, case, attempt.deadline)
        if isinstance(answer, Met):
            return attempt.refuted(answer.point, solver.name, part.open_units)
    outcome = Outcome(
        Verdict.PROVED,
        open_units=part.open_units,
        closed_by=solver.name,
        confirmed_by=solver.confirmation,
    )
    if not attempt.tools.wants_proof:
        return outcome
    if attempt.needs_search:
        proof = attempt.search(attempt.query)
    else:
        proof = attempt.close(attempt.simplified.cases)
    return replace(outcome, steps=attempt.agreed_steps(proof))
