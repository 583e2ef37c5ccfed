"""The plain ranges, in rationals, for just the nodes that a step needs."""

import weakref
from collections.abc import Sequence

from relucert_check.exact import ZERO, End, Range
from relucert_check.forms import Box, Form
from relucert_check.graph import Graph
from relucert_check.region import Ranges


class _Ends(dict[int, End]):
    """The reference is weak, since the collector of cycles is off."""

    def __init__(self, ranges: "LazyRanges", side: int) -> None:
        self._ranges, self._side = weakref.proxy(ranges), side

    def __missing__(self, v: int) -> End:
        self[v] = end = self._ranges.range_of(v)[self._side]
        return end


class LazyRanges(Ranges):
    """In `known`, a range that is a point may have one object as both ends."""

    def __init__(self, graph: Graph, box: Box) -> None:
        self.graph, self.box = graph, box
        self.known: dict[int, Range] = {}
        self._winners: dict[int, Form | None] = {}
        self.lower, self.upper = _Ends(self, 0), _Ends(self, 1)

    def unknown(self, variables: Sequence[int]) -> list[int]:
        """Those that are not in `known`. A subclass may first put some there."""
        return [v for v in variables if v not in self.known]

    def above(self, z: int) -> Form | None:
        """A form with the range of the side that is known to lie strictly above the other."""
        return None

    def winner(self, z: int) -> Form | None:
        if z not in self._winners:
            self._winners[z] = super().winner(z)
        return self._winners[z]

    def range_of(self, v: int) -> Range:
        self._find(self.unknown((v,)))
        return self.known[v]

    def of(self, form: Form) -> Range:
        self._find(self.unknown(form.variables))
        return self._of(form)

    def _of(self, form: Form) -> Range:
        fixed, low, high, known = form.constant, ZERO, ZERO, self.known
        for v, w in form.terms():
            least, most = known[v]
            if least is not most:
                low += w * (least if w > 0 else most)
                high += w * (most if w > 0 else least)
            elif least:
                fixed += w * least
        return (fixed, fixed) if low is high else (fixed + low, fixed + high)

    def _find(self, needed: list[int]) -> None:
        graph, known = self.graph, self.known
        # A node comes up a second time, with its sides, once their variables are known.
        waiting: list[tuple[int, tuple[Form, ...]]] = [(v, ()) for v in needed]
        while waiting:
            z, sides = waiting.pop()
            if z in known:
                continue
            if not sides and (node := graph.nodes[z]):
                side = node.a if node.is_sum else self.above(z)
                sides = (side,) if side else node[:2]
                missing = self.unknown(side.variables if side else node.a[1] + node.b[1])
                if missing:
                    waiting += (z, sides), *[(v, ()) for v in missing]
                    continue
            if not sides:
                source = self.box if z < graph.inputs else graph
                low, high = source.lower[z], source.upper[z]
            else:
                low, high = self._of(sides[0])
            if len(sides) > 1:
                low_b, high_b = self._of(sides[1])
                if high < low_b:
                    low, high = low_b, high_b
                elif high_b >= low:
                    gap = graph.node(z).gap
                    if high != high_b:
                        if missing := self.unknown(gap.variables):
                            waiting += (z, sides), *[(v, ()) for v in missing]
                            continue
                        least, most = (low_b, high_b) if gap is sides[1] else self._of(gap)
                        tops = [high] * (most <= 0) + [high_b] * (least >= 0)
                        high = min(tops, default=max(high, high_b))
                    low = max(low, low_b)
            if low is not high and sides:  # A point is the node's value, which no hull cuts.
                low, high = max(low, graph.lower[z]), min(high, graph.upper[z])
            known[z] = (low, low) if low is high or low == high else (low, high)
