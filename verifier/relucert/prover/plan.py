"""Which methods suit a graph. It is judged by its shape alone, and only speed depends on it."""

from collections.abc import Iterable
from dataclasses import dataclass

from relucert.model.deadline import Deadline
from relucert.model.form import Conjunction
from relucert.model.query import Box
from relucert.presolve.graph import Graph, depths
from relucert.presolve.slicing import Facts, Slicer, TooLargeError

# Floats go first once exact slices meet this many terms, in a whole run and per input on a box.
_EXACT_TERMS = 300_000
_EXACT_TERMS_IF_DENSE = 100_000
_EXACT_TERMS_PER_INPUT = 100
_DENSE_TERMS_PER_NODE = 16
# Back-substitution costs nodes × terms, and loses its grip on a long chain.
_DEEPEST_RELAXATION = 64
_MOST_RELAXATION_WORK = 10**10
# A solver gets a slice as it is, up to this many terms on one box and in a whole run.
_SOLVER_TERMS = 200
_SOLVER_TERMS_IN_A_RUN = 30_000


@dataclass(frozen=True)
class Plan:
    #: Back-substitution and branching on boxes are affordable.
    can_relax: bool = False
    #: What to try before an exact slice: the filter on a sparse graph, relaxation on a dense one.
    filter_first: bool = False
    relax_first: bool = False
    solver_terms: int = 0

    @classmethod
    def of(
        cls, graph: Graph, queries: int, box: Box, facts: Facts, cases: Iterable[Conjunction]
    ) -> "Plan":
        """The box, with its facts and cases, stands for all queries of the run."""
        nodes = [sides for sides in graph.sides if sides]
        terms = sum(len(second.weights) for _, second in nodes)
        can_relax = (
            not facts.guards.places
            and len(nodes) * terms <= _MOST_RELAXATION_WORK
            and max(depths(graph)) <= _DEEPEST_RELAXATION
        )
        is_dense = can_relax and terms >= _DENSE_TERMS_PER_NODE * len(nodes)
        budget = _EXACT_TERMS_IF_DENSE / queries
        if not is_dense:
            budget = max(_EXACT_TERMS / queries, _EXACT_TERMS_PER_INPUT * graph.inputs)
        is_costly = terms > budget and (is_dense or _exceeds(graph, box, facts, cases, budget))
        solver_terms = min(_SOLVER_TERMS, _SOLVER_TERMS_IN_A_RUN // queries)
        return cls(can_relax, is_costly and not is_dense, is_costly and is_dense, solver_terms)


def _exceeds(
    graph: Graph, box: Box, facts: Facts, cases: Iterable[Conjunction], budget: float
) -> bool:
    slicer = Slicer(graph, box, facts, Deadline())
    try:
        slicer.cut(cases, budget)
    except TooLargeError:
        return True
    return slicer.terms_met > budget
