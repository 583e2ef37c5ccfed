"""Smaller and looser slices, which take some nodes as free within their ranges.

Intervals are only loose where two paths from a goal meet again. So a node must be unfolded only if
it leads to such a meeting, and the meetings next to the goal are tried first.
"""

import heapq
from collections.abc import Iterable

from relucert.model.form import Conjunction, Form
from relucert.presolve.ranges import Ranges

_GOAL = -1
# A range this narrow, beside the size of its ends, is one value and some rounding.
_FLAT = 1e-12


class Frontier:
    """A walk from a case through what varies on the box, from the newest node down."""

    def __init__(self, ranges: Ranges, case: Conjunction, reach: int) -> None:
        #: How many nodes the walk passes before the next try.
        self.reach = reach
        #: The nodes that lead to a meeting so far.
        self.unfolded: set[int] = set()
        self._ranges, self._walked, self._rejected = ranges, 0, 0
        self._readers: dict[int, list[int]] = {}
        self._waiting: list[int] = []
        self._read(_GOAL, (form for form, _ in case))

    def has_next(self) -> bool:
        """Walks on until more is unfolded than last time. If the work runs out, call it again."""
        while self._walk() and len(self.unfolded) == self._rejected:
            self.reach *= 2
        return self._walked == self.reach

    def reject(self) -> None:
        self._rejected = len(self.unfolded)

    def _walk(self) -> bool:
        """False if it ends at the inputs, where the slice would be the whole one."""
        ranges = self._ranges
        while self._walked < self.reach:
            if not self._waiting or -self._waiting[0] < ranges.graph.inputs:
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
                self._unfold(readers[-2:])
                continue
            low, high = self._ranges.float_range(variable)
            if not high - low <= _FLAT * abs(high) < float("inf"):
                self._readers[variable] = [reader]
                heapq.heappush(self._waiting, -variable)

    def _unfold(self, nodes: list[int]) -> None:
        while nodes:
            if (node := nodes.pop()) != _GOAL and node not in self.unfolded:
                self.unfolded.add(node)
                nodes += self._readers[node]
