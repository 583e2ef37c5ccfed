"""Smaller and looser slices, which take some nodes as free within their ranges.

Intervals are only loose where two paths from a goal meet again. So a node must be unfolded only if
it leads to such a meeting, and the meetings next to the goal are tried first.
"""

import heapq
import math
from collections.abc import Iterable

from relucert.model.form import Conjunction, Form
from relucert.model.outcome import Met, Step
from relucert.presolve.enclosure_constants import FLAT
from relucert.presolve.ranges import Ranges
from relucert.presolve.slicing import Slicer
from relucert.prover.prover import Prover
from relucert.prover.units import UnitSearch

_GOAL = -1
# Where more paths meet, intervals are loose at every depth, and a relaxation does better.
_MOST_MEETINGS_FOR_A_NODE = 10


class Frontiers:
    """A walk from a case through what varies on the box, from the newest node down."""

    def __init__(self, prover: Prover, ranges: Ranges, case: Conjunction, reach: int) -> None:
        #: How many nodes the walk passes before the next try.
        self.reach = reach
        self._prover, self._ranges, self._case = prover, ranges, case
        #: The nodes that lead to a meeting so far, and how many did at the last try that failed.
        self._unfolded, self._too_few = set[int](), 0
        self._readers: dict[int, list[int]] = {}
        self._waiting, self._walked, self._meetings = list[int](), 0, 0
        self._search: UnitSearch | None = None
        self._read(_GOAL, (form for form, _ in case))

    def subtree(self) -> list[Step] | None:
        """None if no frontier closes the case. If the work runs out, a later call goes on."""
        while self._walk():
            if len(self._unfolded) > self._too_few:
                if self._search is None:
                    slicer = Slicer(self._ranges, only=self._unfolded)
                    self._search = UnitSearch(self._prover, slicer, self._ranges.work)
                if not isinstance(found := self._search.subtrees({0: self._case}), Met):
                    return [*self._search.slicer.steps, *found[0]]
                self._search, self._too_few = None, len(self._unfolded)
            self.reach *= 2
        return None

    def _walk(self) -> bool:
        """False at the inputs, where the slice would be the whole one, and in a dense layer."""
        ranges = self._ranges
        while self._walked < self.reach:
            if not self._waiting or -self._waiting[0] < ranges.graph.inputs:
                return False
            if self._meetings > _MOST_MEETINGS_FOR_A_NODE * (self._walked + 1):
                return False
            node = -self._waiting[0]
            winner = ranges.winner(node, exactly=False)
            sides = [winner] if winner else (ranges.graph.node(node) or ())[:2]
            ranges.work.spend(4 + sum(len(side.weights) for side in sides))
            heapq.heappop(self._waiting)
            self._walked += 1
            self._read(node, sides)
        return True

    def _read(self, reader: int, forms: Iterable[Form]) -> None:
        for variable in {v for form in forms for v, _ in self._ranges.live_terms(form)}:
            if (readers := self._readers.get(variable)) is not None:
                readers.append(reader)
                self._meetings += 1
                self._unfold(readers[-2:])
                continue
            low, high = self._ranges.float_range(variable)
            if not high - low <= FLAT * abs(high) < math.inf:
                self._readers[variable] = [reader]
                heapq.heappush(self._waiting, -variable)

    def _unfold(self, nodes: list[int]) -> None:
        while nodes:
            if (node := nodes.pop()) != _GOAL and node not in self._unfolded:
                self._unfolded.add(node)
                nodes += self._readers[node]
