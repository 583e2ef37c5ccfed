"""Two ways to decide a case on a slice: by the chosen solver, and by the core with a proof."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError, UndecidedError
from relucert.model.form import Assignment, Conjunction
from relucert.model.outcome import Answer, Closed, Met, Step
from relucert.presolve.slice import Slice, meets
from relucert.prover.branch_and_bound import TOO_LOOSE, BranchAndBound
from relucert.prover.float_model import FloatModel
from relucert.prover.proof_rows import ProofRows
from relucert.prover.protocols import Backend, Encoding, ExactSolver, FloatSolver, FormulaSolver
from relucert.prover.system import System

_IN_RATIONALS = "branch and bound, each leaf confirmed in rationals"


@dataclass(frozen=True)
class Solver:
    """A back end on an encoding. An ExactSolver has none, since it reads the slice itself.

    With `confirming_lp` the encoding is not trusted, and the core proves each "no" again.
    """

    name: str
    backend: Backend
    encoding: Encoding | None = None
    confirming_lp: Callable[[], FloatSolver] | None = None

    @cached_property
    def _is_exact(self) -> bool:
        return self.encoding is None or isinstance(self.backend, FormulaSolver)

    @property
    def confirmation(self) -> str:
        is_trusted = self._is_exact and not self.confirming_lp
        return f"{self.name}, in exact arithmetic" if is_trusted else _IN_RATIONALS

    def decide(self, part: Slice, case: Conjunction, deadline: Deadline) -> Answer:
        if not case:
            return Met({})
        point = self._find(part, case, deadline)
        if point is not None:
            values = part.evaluate(point)
            if meets(case, values):
                return Met({v: values[v] for v in part.free})
            if self.confirming_lp:
                raise UndecidedError(TOO_LOOSE)
            raise InternalError(f"{self.name} gave a point that does not meet its formula")
        if self.confirming_lp is None:
            return Closed()
        if isinstance(proof := CaseSearch(part, case, self.confirming_lp, deadline).run(), Met):
            raise UndecidedError("the encoding is wrong: it misses a point that the network has")
        return proof

    def _find(self, part: Slice, case: Conjunction, deadline: Deadline) -> Assignment | None:
        if self.encoding is None:
            part.require_bounded(f"the back end '{self.name}'")
            return cast(ExactSolver, self.backend).find(part, case, deadline.check())
        part = part.restricted([case])
        formula = self.encoding.encode(part)
        if self._is_exact:
            return cast(FormulaSolver, self.backend).satisfy(formula, case, deadline.check())
        system, solver = System(part, formula, case), cast(FloatSolver, self.backend)
        found = BranchAndBound(system, solver, deadline).run(propose=True)
        return found.point if isinstance(found, Met) else None


def interval_leaf(part: Slice, case: Conjunction) -> Step | None:
    """A leaf, if the bounds of the variables alone rule out one of the case's constraints."""
    for position, inequality in enumerate(case):
        if not inequality.admits(part.floor(inequality.form)):
            return "leaf", [("case", position, "1")]
    return None


def relaxed_point(
    part: Slice, case: Conjunction, lp: FloatSolver, deadline: Deadline
) -> Assignment | None:
    """Where one float LP of the relaxation meets the case best. It is only a candidate."""
    try:
        floats = FloatModel(ProofRows(part, case).system)
    except ArithmeticError:
        return None
    solution = lp.relax(floats.without(set())).solve({}, deadline.check())
    return None if not solution or solution.values is None else floats.point(solution.values)


class CaseSearch:
    """The core's own answer, with a case subtree as its proof."""

    def __init__(
        self, part: Slice, case: Conjunction, lp: Callable[[], FloatSolver], deadline: Deadline
    ) -> None:
        self._answer: Answer | None = None if case else Met({})
        if leaf := interval_leaf(part, case):
            self._answer = Closed((leaf,))
        elif case:
            self._rows = ProofRows(part.restricted([case]), case)
            self._tree = BranchAndBound(self._rows.system, lp(), deadline)

    def run(self, spend: Callable[[], object] = lambda: None) -> Answer:
        """`spend` is called at each node. If it raises, a later call goes on."""
        if self._answer is None:
            found = self._tree.run(spend)
            step = self._rows.step
            self._answer = found if isinstance(found, Met) else Closed(tuple(map(step, found)))
        return self._answer
