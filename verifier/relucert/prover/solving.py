"""One way to put a question about a slice to either kind of back end."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError
from relucert.model.form import Conjunction
from relucert.model.outcome import Answer, Closed, Met, Step
from relucert.presolve.slice import Slice, meets
from relucert.prover.branch_and_bound import BranchAndBound, interval_leaf
from relucert.prover.protocols import Backend, ExactSolver, FloatSolver


@dataclass(frozen=True)
class Solver:
    """With `propose`, a float solver first attacks the whole MILP itself."""

    name: str
    backend: Backend
    propose: bool = True

    @property
    def confirmation(self) -> str:
        if isinstance(self.backend, ExactSolver):
            return f"{self.name}, in exact arithmetic"
        return "branch and bound, each leaf confirmed in rationals"

    def decide(self, part: Slice, case: Conjunction, deadline: Deadline) -> Answer:
        if not case:
            return Met({})
        if not isinstance(self.backend, ExactSolver):
            search = BranchAndBound(part, case, self.backend, deadline)
            return (search.proposal() if self.propose else None) or search.run()
        point = self.backend.find(part, case, deadline.check())
        if point is None:
            return Closed()
        values = part.evaluate(point)
        if not meets(case, values):
            raise InternalError(f"{self.name} gave a point that does not meet its formula")
        return Met({v: values[v] for v in part.free})


def close_case(
    part: Slice,
    case: Conjunction,
    lp: Callable[[], FloatSolver],
    deadline: Deadline,
    spend: Callable[[], object] = lambda: None,
) -> Answer:
    """The core's own answer, with a case subtree as its proof. `spend` is called at each node."""
    if not case:
        return Met({})
    if leaf := interval_leaf(part, case):
        return Closed((leaf,))
    return BranchAndBound(part, case, lp(), deadline).run(spend)


def close_slice(part: Slice, solver: Callable[[], Solver], deadline: Deadline) -> Answer:
    """The steps that follow a `slice` step. The solver is loaded only if bounds do not suffice."""
    steps: list[Step] = []
    for case in part.cases:
        answer = close_case(part, case, lambda: cast(FloatSolver, solver().backend), deadline)
        if isinstance(answer, Met):
            return answer
        steps += (("sum", rest) if kind == "leaf" else (kind, rest) for kind, rest in answer.steps)
    return Closed(tuple(steps))
