"""The plain ranges, in rationals, for just the nodes that a step needs."""

import weakref
from collections.abc import Sequence

from relucert_check.exact import ZERO, End, Range
from relucert_check.forms import Box, Form
from relucert_check.graph import Graph, Node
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

    def sides(self, z: int, node: Node) -> tuple[Form, ...]:
        """Forms with the ranges of the sides. One that lies strictly below may be left out."""
        return node[: 1 if node.is_sum else 2]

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
        (fixed, variables, weights), low, high, known = form, ZERO, ZERO, self.known
        for v, w in zip(variables, weights):  # noqa: B905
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
                sides = self.sides(z, node)
                missing = self.unknown(sides[0][1] + sides[1][1] if sides[1:] else sides[0][1])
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
                    _, b, gap = graph.node(z)
                    if high != high_b:
                        if gap is not b and (missing := self.unknown(gap.variables)):
                            waiting += (z, sides), *[(v, ()) for v in missing]
                            continue
                        least, most = (low_b, high_b) if gap is b else self._of(gap)
                        tops = [high] * (most <= 0) + [high_b] * (least >= 0)
                        high = min(tops, default=max(high, high_b))
                    low = max(low, low_b)
            if low is not high and sides:  # A point is the node's value, which no hull cuts.
                low, high = max(low, graph.lower[z]), min(high, graph.upper[z])
            known[z] = (low, low) if low is high or low == high else (low, high)
