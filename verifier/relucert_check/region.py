"""What holds at every point of one box: ranges, winners, and the facts that steps have added."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

from relucert_check.curves import Curves
from relucert_check.exact import INF, ONE, End, Range
from relucert_check.expansion import expanded_floor
from relucert_check.forms import Box, Case, Constraint, Ends, Form, substituted
from relucert_check.graph import Graph, Node
from relucert_check.leader import Loop
from relucert_check.relative import relative_floor
from relucert_check.relax import Closing, Relaxation
from relucert_check.tables import tabled_floor


def node_range(node: Node, lower: Ends, upper: Ends) -> Range:
    """Before the cut by the hull range."""
    a, b, gap = node
    if node.is_sum:
        return a.lo(lower, upper), a.hi(lower, upper)
    tops = a.hi(lower, upper), b.hi(lower, upper)
    wins = gap.hi(lower, upper) <= 0, gap.lo(lower, upper) >= 0
    high = min((top for top, won in zip(tops, wins, strict=True) if won), default=max(tops))
    return max(a.lo(lower, upper), b.lo(lower, upper)), high


class Ranges:
    """The range of each variable on a box. A node that `only` leaves out keeps its hull range."""

    def __init__(self, graph: Graph, box: Box, only: Iterable[int] | None = None) -> None:
        self.graph, self.box = graph, box
        self.lower: Any = [*box.lower, *graph.lower[graph.inputs :]]
        self.upper: Any = [*box.upper, *graph.upper[graph.inputs :]]
        for z in range(len(graph.nodes)) if only is None else only:
            if node := graph.nodes[z]:
                low, high = node_range(node, self.lower, self.upper)
                self.lower[z], self.upper[z] = max(low, graph.lower[z]), min(high, graph.upper[z])

    def of(self, form: Form) -> Range:
        return form.lo(self.lower, self.upper), form.hi(self.lower, self.upper)

    def winner(self, z: int) -> Form | None:
        a, b, gap = self.graph.node(z)
        (lo_a, hi_a), (lo_b, hi_b), (lo_gap, hi_gap) = self.of(a), self.of(b), self.of(gap)
        if hi_gap <= 0 or hi_b <= lo_a:
            return a
        return b if lo_gap >= 0 or hi_a <= lo_b else None


class Unit(NamedTuple):
    gap: Range
    told: Range


def delta(z: int) -> int:
    """δ_z as a variable. No other is negative."""
    return ~z


class Region:
    """Never changed: a step makes a copy, so that a fact holds for its own subtree alone."""

    curves = Curves
    left: Sequence[int] = ()  # The nodes that `settled` must not replace, rising.

    def __init__(self, graph: Graph, box: Box, cases: list[Case]) -> None:
        self.graph, self.box, self.cases = graph, box, cases
        self.fixed: Mapping[int, Form] = {}
        self.units: Mapping[int, Unit] = {}
        self.taken: Mapping[int, int] = {}  # The value of δ_z, by z.
        self.relaxation: Relaxation | None = None
        self._ranges: list[Ranges] = []  # Made when first needed, and shared by the copies.

    def but(self, **changes: object) -> Self:
        changed = copy(self)
        vars(changed).update(changes)
        return changed

    def on(self, part: Box) -> Self:
        return self.but(box=part, _ranges=[])

    def new_ranges(self) -> Ranges:
        return Ranges(self.graph, self.box)

    @property
    def ranges(self) -> Ranges:
        if not self._ranges:
            self._ranges.append(self.new_ranges())
        return self._ranges[0]

    def end(self, v: int, upper: bool) -> End:
        if v < 0:
            return self.taken.get(delta(v), int(upper))
        own = (self.ranges.upper if upper else self.ranges.lower)[v]
        tighter = min if upper else max
        return tighter(own, self.units[v].told[upper]) if v in self.units else own

    def floor(self, f: Form) -> End:
        return sum([w * self.end(v, w < 0) for v, w in f.terms()], f.constant)

    def ceiling(self, f: Form) -> End:
        return -self.floor(f.times(-ONE))

    def settled(self, f: Form) -> Form:
        return substituted(f, self.side)

    def side(self, z: int, weight: object) -> Form | None:
        is_left = bisect_left(self.left, z) < bisect_right(self.left, z)
        if z < 0 or z in self.units or is_left or not self.graph.nodes[z]:
            return None
        return self.fixed[z] if z in self.fixed else self.ranges.winner(z)

    def is_impossible(self, constraint: Constraint) -> bool:
        f, strict = constraint
        floor = self.floor(f)
        if floor != 0 or strict:
            return bool(floor >= 0)
        return any(
            v in (self.box.open_lower if w > 0 else self.box.open_upper) for v, w in f.terms()
        )

    def undecided(self, goal: Constraint, z: int, leaves: Sequence[Form]) -> Iterable[int]:
        """The leaves of z that `each` must look at. A fast path may rule some out."""
        return range(len(leaves))

    def undecided_leaders(self, loop: Loop, k: int, cases: Iterable[int]) -> Sequence[int]:
        """The scores that `leader` must look at. A fast path may rule some out."""
        return range(len(loop.scores))

    def is_relatively_impossible(self, goal: Constraint, reference: Form) -> bool:
        floor = relative_floor(self.ranges, goal.form, reference)
        return bool(floor >= 0 if goal.strict else floor > 0)

    def is_impossible_expanded(self, goal: Constraint) -> bool:
        floor = expanded_floor(self.ranges, goal.form)
        return bool(floor >= 0 if goal.strict else floor > 0)

    def is_impossible_by_tables(self, goal: Constraint, tables: Any) -> bool:
        floor = tabled_floor(self.ranges, goal.form, tables)
        return bool(floor >= 0 if goal.strict else floor > 0)

    def known_gap(self, z: int) -> Range:
        a, b, gap = self.graph.node(z)
        difference = self.settled(b).plus(self.settled(a), -ONE)
        lows, highs = zip(
            self.ranges.of(gap),
            (self.floor(difference), self.ceiling(difference)),
            self.relaxation.gaps.get(z, (-INF, INF)) if self.relaxation else (-INF, INF),
            strict=True,
        )
        return max(lows), min(highs)

    def relaxed(self, theta: End, closings: list[Closing]) -> Self:
        relaxation = Relaxation(self.graph, self.box, self.cases, theta)
        for closing in closings:
            relaxation.confirm(closing)
        return self.but(relaxation=relaxation)
