"""The step `leader`: each variable v is bounded as v − drift·R, where R is the largest score."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from relucert_check.errors import require
from relucert_check.exact import INF, ONE, ZERO, End, Q, Range
from relucert_check.forms import Case, Form, variable
from relucert_check.parsing import items, number

if TYPE_CHECKING:
    from relucert_check.graph import Graph
    from relucert_check.region import Ranges

KEYS, MAX_CUTS = ("scores", "states", "cuts"), 15
LEADER = -1  # R as a variable. Its lag is its range, and it is the state of the first stage.
Stages = dict[int, dict[int, list[Form]]]  # By state and by node, the sides beside its drift.


class Loop(NamedTuple):
    """`cuts` is by state, rising. `drifts` has just the variables that move."""

    scores: list[Form]
    cuts: dict[int, list[Q]]
    drifts: dict[int, Q]

    def drift(self, g: Form) -> Q:
        return sum([w * self.drifts[v] for v, w in g.terms() if v in self.drifts], ZERO)

    def beside(self, g: Form, t: Q) -> Form:
        """g − t·R, where each variable v stands for v − drift·R."""
        return g.plus(variable(LEADER), rest) if (rest := self.drift(g) - t) else g

    def stages(self, graph: "Graph", goals: Iterable[Form]) -> Stages:
        """Without the nodes that neither a goal nor a state reaches."""
        states, given = [*self.cuts], {score.variables[0] for score in self.scores}
        found: Stages = {y: {} for y in states}
        for z in graph.reached([*goals, *map(variable, states[1:])]):
            if z in self.drifts and z not in given:
                sides = [self.beside(side, self.drifts[z]) for side in graph.node(z)[:2]]
                found[states[bisect_left(states, z) - 1]][z] = sides
        return found


def _read_cuts(value: Any) -> list[Q]:
    cuts = [*map(number, items(value, "the cuts"))]
    require(len(cuts) <= MAX_CUTS, f"there are more than {MAX_CUTS} cuts")
    require(all(s < t for s, t in pairwise(cuts)), "the cuts must rise")
    return cuts


def read_loop(graph: "Graph", header: Mapping[str, Any]) -> Loop:
    require(all(key in header for key in KEYS), "scores, states and cuts come only together")
    scores = [*map(graph.read_form, items(header["scores"], "scores"))]
    require(scores, "there is no score")
    drifts = {s.variables[0]: 1 / s.weights[0] for s in scores if len(s.variables) == 1}
    require(len(drifts) == len(scores), "each score must have one variable of its own")
    loop = Loop(scores, {LEADER: _read_cuts(header["cuts"])}, drifts)
    for item in items(header["states"], "states"):
        y, t, cuts = items(item, "a state", 3)
        graph.node(y)
        require(y > next(reversed(loop.cuts)), "the states must rise")
        require(y not in drifts, f"the state {y} is a score's variable")
        loop.cuts[y], drifts[y] = _read_cuts(cuts), number(t)
    for z in range(min(drifts), len(graph.nodes)):
        node = None if z in drifts else graph.nodes[z]
        if node and not drifts.keys().isdisjoint(node.a.variables + node.b.variables):
            drifts[z] = loop.drift(node.a)
    return loop


def leads_over(ranges: "Ranges", loop: Loop, k: int) -> list[End]:
    """The hᵢ."""
    return [ranges.of(ranges.graph.opened(s.plus(loop.scores[k], -ONE)))[1] for s in loop.scores]


def lag_floors(
    ranges: "Ranges", loop: Loop, leads: list[End], leader: int, goals: list[Form]
) -> list[End]:
    """A lower bound of each goal, at the points where this score is the largest."""
    lags = {LEADER: ranges.of(loop.scores[leader])}
    for i, (c, (v,), (w,)) in enumerate(loop.scores):
        behind = (ZERO, ZERO) if i == leader else (-INF, min(leads[i], ZERO))
        low, high = sorted((end + -c) * (1 / w) for end in behind)
        lags[v] = low, high

    def range_of(g: Form) -> Range:
        low = high = g.constant
        for v, w in g.terms():
            lag = lags[v] if v == LEADER or v in loop.drifts else (ranges.lower[v], ranges.upper[v])
            low, high = low + w * lag[w < 0], high + w * lag[w > 0]
        return low, high

    for y, stage in loop.stages(ranges.graph, goals).items():
        (first, last), widest = lags[y], dict.fromkeys(stage, (INF, -INF))
        for piece in pairwise([first, *(t for t in loop.cuts[y] if first < t < last), last]):
            lags[y] = piece
            for z, sides in stage.items():
                low, high = lags[z] = tuple(map(max, *map(range_of, sides)))
                widest[z] = min(widest[z][0], low), max(widest[z][1], high)
        lags |= {y: (first, last), **widest}
    return [range_of(loop.beside(g, ZERO))[0] for g in goals]


def confirm_leaders(
    ranges: "Ranges", loop: Loop, k: int, scores: Collection[int], cases: Mapping[int, Case]
) -> None:
    """No point at which one of these scores is the largest meets a case."""
    leads, goals = leads_over(ranges, loop, k), [g for case in cases.values() for g, _ in case]
    for j in (j for j in scores if leads[j] >= 0):
        floors = dict(zip(goals, lag_floors(ranges, loop, leads, j, goals), strict=True))
        for i, case in cases.items():
            closed = any(floors[g] >= 0 if strict else floors[g] > 0 for g, strict in case)
            require(closed, f"no constraint of case {i} is impossible where score {j} leads")
