"""What all queries on one network share."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from typing import Any, Protocol

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import Form
from relucert.model.memory import release_free_memory
from relucert.model.network import Network
from relucert.model.outcome import Outcome
from relucert.model.query import Box, Point, Query
from relucert.model.settings import Settings
from relucert.model.work import Work
from relucert.presolve.curves import Curves
from relucert.presolve.enclosure_constants import LANES
from relucert.presolve.enclosures import Buffers, Encloser
from relucert.presolve.graph import Graph
from relucert.presolve.lookups import LookupTerms, lookup_terms
from relucert.presolve.ranges import Ranges
from relucert.prover.expansion import Expansion
from relucert.prover.graph_lanes import GraphLanes
from relucert.prover.graph_matrices import GraphMatrices
from relucert.prover.kinks import Kinks
from relucert.prover.leader import Leader
from relucert.prover.leaves import FloatForms, Leaves
from relucert.prover.lookups import Lookups
from relucert.prover.protocols import FloatSolver
from relucert.prover.relative import Relative
from relucert.prover.shapes import Shapes
from relucert.prover.solving import Solver

# The walks recurse along chains, which are as deep as the data is long.
_FRAMES_FOR_EACH_NODE = 4


class Refuter(Protocol):
    """Finds witnesses for an arithmetic other than the exact one."""

    def refute(self, query: Query, suspects: Sequence[Point] = ()) -> Outcome | None: ...


@dataclass(frozen=True, eq=False)
class Prover:
    """The fields go to each worker once. The rest is made there, when it is first needed."""

    network: Network
    graph: Graph
    settings: Settings
    wants_proof: bool
    load_solver: Callable[[], Solver]
    load_lp: Callable[[], FloatSolver]
    refuter: Refuter | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def solver(self) -> Solver:
        return self.load_solver()

    @cached_property
    def lp(self) -> FloatSolver:
        return self.load_lp()

    @cached_property
    def matrices(self) -> GraphMatrices:
        return GraphMatrices(self.graph)

    @cached_property
    def leaves(self) -> Callable[[int], Leaves]:
        return lru_cache(4096)(partial(Leaves, self._float_forms))

    @cached_property
    def relative(self) -> Relative:
        return Relative(self._float_forms)

    @cached_property
    def expansion(self) -> Expansion:
        return Expansion(self._encloser)

    @cached_property
    def leader(self) -> Leader | None:
        loop = self.graph.loop
        return Leader(self._encloser, self._float_forms, loop) if loop else None

    @cached_property
    def lookups(self) -> Lookups | None:
        return Lookups(self.graph, self._lookup_terms) if self._lookup_terms else None

    @cached_property
    def _lookup_terms(self) -> LookupTerms | None:
        return lookup_terms(self.graph)

    @cached_property
    def _float_forms(self) -> FloatForms:
        return FloatForms(self.graph)

    @cached_property
    def partner(self) -> Callable[[int, int, int, mpq], int]:
        """For a node's leaf times a factor, the other node's leaf that offsets it on the hull."""

        @lru_cache(2**16)
        def find(node: int, leaf: int, other: int, factor: mpq) -> int:
            own = self.leaves(node).forms[leaf].scaled(factor)
            return self.leaves(other).highest(self._hull, own)

        return find

    @cached_property
    def kinks(self) -> Kinks:
        return Kinks(self.graph)

    @cached_property
    def shapes(self) -> Shapes:
        from relucert.prover.separable_loop import base_slots

        return Shapes(Curves(self.graph, self.graph.reached[base_slots(*self._encloser.sides)]))

    def ranges(
        self, boxes: Sequence[Box], purpose: str, puts_off: bool = False
    ) -> Iterator[Ranges]:
        """Each must be done with before the next call for the same purpose, which reuses memory.

        If it `puts_off` the tables' hinges, only `lookups` may use one that is not finished.
        """
        encloser, buffers = self._encloser, self._buffers_for(purpose)
        for start in range(0, len(boxes), LANES):
            some = boxes[start : start + LANES]
            for box, floats in zip(some, encloser.run(some, buffers, puts_off), strict=True):
                yield Ranges(encloser, box, floats, Work(Deadline(self.settings.timeout)))

    def lanes(self, ranges: Ranges, forms: Iterable[Form]) -> GraphLanes:
        return GraphLanes(self._encloser, self._buffers_for("points"), ranges.floats, forms)

    def load(self) -> None:
        """Do what no query should be charged for."""
        if "_buffers" not in vars(self):
            centre = self.graph.hull.centre
            next(self.ranges([Box(centre, centre)], "queries", puts_off=bool(self.lookups)))

    @cached_property
    def _hull(self) -> Ranges:
        """For what all queries share, and none is charged for."""
        (ranges,) = self.ranges([self.graph.hull], "hull")
        ranges.work.deadline = Deadline()
        return ranges

    @cached_property
    def _encloser(self) -> Encloser:
        frames = 1000 + _FRAMES_FOR_EACH_NODE * self.graph.depth
        sys.setrecursionlimit(max(sys.getrecursionlimit(), frames))
        encloser = Encloser(self.graph, self._lookup_terms.private if self._lookup_terms else None)
        release_free_memory()
        return encloser

    def _buffers_for(self, purpose: str) -> Buffers:
        if purpose not in self._buffers:
            self._buffers[purpose] = self._encloser.buffers()
        return self._buffers[purpose]

    @cached_property
    def _buffers(self) -> dict[str, Buffers]:
        return {}
