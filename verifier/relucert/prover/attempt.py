"""One query under way: its slices, its searches, and the outcomes that they can end in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError
from relucert.model.form import Assignment, Conjunction
from relucert.model.outcome import Answer, Closed, Met, Outcome, Step
from relucert.model.query import Box, Point, Query
from relucert.model.results import Verdict
from relucert.model.settings import Presolve
from relucert.presolve.graph import conjunction
from relucert.presolve.slice import Slice
from relucert.presolve.slicing import Facts, Slicer
from relucert.presolve.whole import whole_network
from relucert.prover.margin import Goal
from relucert.prover.solving import close_slice
from relucert.prover.toolkit import Toolkit

if TYPE_CHECKING:
    from relucert.presolve.filter import Filtered
    from relucert.prover.box_search import BoxSearch, Gaps

# With more open units than this, a shallow network needs bounds and branching, not a bare call.
_MOST_UNITS_FOR_A_BARE_CALL = 16

EXACT_BOUNDS = "exact interval bounds"
ROUNDED_BOUNDS = "outward-rounded bounds"
REPLAY = "exact replay through the layers"
ROUNDING_TOO_LARGE = (
    "the bounds on float32 rounding allow a wrong label, and no input was found that shows one"
)


@dataclass(frozen=True)
class Task:
    """With a `goal`, each case is one piece of the margin."""

    query: Query
    goal: Goal | None = None
    open_guards: Sequence[int] = ()


class Attempt:
    def __init__(self, tools: Toolkit, task: Task, filtered: "Filtered | None") -> None:
        self.tools, self.query, self.filtered = tools, task.query, filtered
        self.level = tools.settings.presolve
        self.deadline = Deadline(tools.settings.timeout)
        self._facts = Facts(tools.guards, task.open_guards)
        self._terms_met = 0

    @cached_property
    def cases(self) -> tuple[Conjunction, ...]:
        return tuple(conjunction(case, self.tools.graph.outputs) for case in self.query.cases)

    @cached_property
    def simplified(self) -> Slice:
        facts = self._facts
        if self.filtered and not (facts.guards.places or facts.gaps):
            # Exact bounds then lie within the filter's, so its winners give the same slice sooner.
            facts = replace(facts, winners=self.filtered.winners)
        slicer = Slicer(self.tools.graph, self.query.box, facts, self.deadline)
        part = slicer.cut(self.cases)
        self._terms_met = slicer.terms_met
        return part

    def tighten(self, gaps: "Gaps") -> None:
        """Use these bounds in every slice of the whole box from now on."""
        self._facts = replace(self._facts, gaps=gaps)
        vars(self).pop("simplified", None)

    def as_it_is(self) -> Slice:
        """What a solver gets when nothing is simplified exactly."""
        if self.level is Presolve.NONE:
            return whole_network(self.tools.network, self.query, self.deadline)
        facts = replace(self._facts, winners=self.filtered.winners if self.filtered else {})
        slicer = Slicer(self.tools.graph, self.query.box, facts, self.deadline, simplify=False)
        return slicer.cut(self.cases)

    @property
    def is_quick_for_a_solver(self) -> bool:
        """Known once the box is sliced."""
        return self.level is Presolve.AUTO and self._terms_met <= self.tools.plan.solver_terms

    @property
    def needs_search(self) -> bool:
        plan = self.tools.plan
        return plan.relax_first or (
            plan.can_relax and self.simplified.open_units > _MOST_UNITS_FOR_A_BARE_CALL
        )

    def box_search(self, query: Query) -> "BoxSearch":
        from relucert.prover.box_search import BoxSearch

        def is_witness(point: Point) -> bool:
            return query.is_met(point, self.tools.network.evaluate(point))

        cases = [conjunction(case, self.tools.graph.outputs) for case in query.cases]
        return BoxSearch(self.tools.levels, query.box, cases, is_witness, self.deadline)

    def search(self, query: Query) -> Answer:
        """Decide the query with our own prover for dense networks."""
        search = self.box_search(query)
        return search.attack() or search.run(self._exact_leaf)

    def _exact_leaf(self, box: Box, cases: Sequence[Conjunction], gaps: "Gaps") -> Answer:
        facts = replace(self._facts, gaps=gaps)
        part = Slicer(self.tools.graph, box, facts, self.deadline).cut(cases)
        return self._close(part, facts)

    def close(self, cases: Sequence[Conjunction]) -> Answer:
        """Decide these cases of the simplified slice with our own branch and bound."""
        return self._close(replace(self.simplified, cases=tuple(cases)), self._facts)

    def _close(self, part: Slice, facts: Facts) -> Answer:
        answer = close_slice(part, lambda: self.tools.own_solver, self.deadline)
        if isinstance(answer, Met):
            return answer
        hints = [(node, str(low), str(high)) for node, (low, high) in sorted(facts.gaps.items())]
        return Closed((("slice", hints), *answer.steps))

    def agreed_steps(self, answer: Answer) -> tuple[Step, ...]:
        """The proof of what another solver has already closed."""
        if isinstance(answer, Met):
            raise InternalError(
                f"{self.tools.solver.name} and the exact branch and bound disagree on the box "
                f"around {[str(x) for x in self.query.box.centre[:20]]}"
            )
        return answer.steps

    def point(self, values: Assignment) -> Point:
        return tuple(values.get(j, x) for j, x in enumerate(self.query.box.centre))

    def refuted(self, values: Assignment, closed_by: str, open_units: int = 0) -> Outcome:
        point = self.point(values)
        if self.tools.settings.float32:
            found = self.tools.float32_refuter.refute(self.query, [point])
            return found or Outcome(Verdict.UNKNOWN, reason=ROUNDING_TOO_LARGE)
        outputs = self.tools.network.evaluate(point)
        if not self.query.is_met(point, outputs):
            raise InternalError(f"a witness from {closed_by} fails replay through the layers")
        return Outcome(
            Verdict.REFUTED,
            witness=point,
            outputs=outputs,
            open_units=open_units,
            closed_by=closed_by,
            confirmed_by=REPLAY,
        )


def searched(steps: tuple[Step, ...]) -> Outcome:
    """The outcome of a box search that closed every case."""
    is_exact = any(step[0] == "slice" for step in steps)
    confirmed_by = f"{ROUNDED_BOUNDS} and leaves in rationals" if is_exact else ROUNDED_BOUNDS
    return Outcome(Verdict.PROVED, closed_by="bounds", confirmed_by=confirmed_by, steps=steps)
