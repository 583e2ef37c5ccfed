"""The claim `lipschitz`: bounds on the slope, the ℓ₁ norm of the gradient, almost everywhere."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from heapq import heapify, heappop, heappush
from math import prod
from operator import lt
from typing import Any, NamedTuple

from relucert_check.claims import HEADER, Run
from relucert_check.errors import require, within
from relucert_check.established import Established
from relucert_check.exact import INF, ONE, ZERO, End, Q, Range, is_finite
from relucert_check.forms import Box, Form, combine
from relucert_check.graph import Graph
from relucert_check.network import Network
from relucert_check.parsing import end, items, number, point, rule_of
from relucert_check.proof import place_of
from relucert_check.region import Ranges, Region
from relucert_check.steps import walk


class SlopeRegion(Region):
    """The points of a closed box at which every row is positive. Only `nodes` are looked at."""

    def __init__(self, graph: Graph, caps: list[Q], box: Box, nodes: Sequence[int]) -> None:
        super().__init__(graph, box, [])
        self.caps, self.nodes = caps, nodes
        self.rows: tuple[Form, ...] = ()

    def new_ranges(self) -> Ranges:
        return Ranges(self.graph, self.box, self.nodes)

    def in_play(self, z: int) -> Sequence[Form]:
        side = self.side(z, None)
        return self.graph.node(z)[:2] if side is None else [side]

    def steeps(self, newest: int) -> list[Q]:
        steep = self.caps.copy()
        for z in (z for z in self.nodes if z <= newest):
            steep[z] = min(steep[z], max(_weighted(side, steep) for side in self.in_play(z)))
        return steep

    def slope(self, f: Form, listed: Any) -> Q:
        through: Collection[int] = range(self.graph.inputs, len(self.graph.nodes))
        if listed is None:
            f = self.settled(f)
        else:
            through = set(_nodes(self.graph, listed))
        intervals = {v: (w, w) for v, w in f.terms()}
        waiting = [-v for v in intervals]
        heapify(waiting)
        while waiting:
            if (z := -heappop(waiting)) in through:
                sides = [self.settled(s) if listed is None else s for s in self.in_play(z)]
                for v, (low, high) in _passed_on(intervals.pop(z), sides):
                    if v not in intervals:
                        heappush(waiting, -v)
                    before = intervals.get(v, (ZERO, ZERO))
                    intervals[v] = before[0] + low, before[1] + high
        steep = self.steeps(max(intervals, default=0))
        return sum([steep[v] * max(-low, high) for v, (low, high) in intervals.items()], ZERO)


def _passed_on(interval: Range, sides: list[Form]) -> Iterator[tuple[int, Range]]:
    """The chain rule's factors lie in these intervals, whichever side is taken."""
    weights = [dict(side.terms()) for side in sides]
    for v in set().union(*weights):
        products = [x * side.get(v, ZERO) for x in interval for side in weights]
        yield v, (min(products), max(products))


def _weighted(f: Form, steep: Sequence[Q]) -> Q:
    return sum([abs(w) * steep[v] for v, w in f.terms()], ZERO)


def _nodes(graph: Graph, listed: Any) -> list[int]:
    return [z for z in items(listed, "the nodes") if graph.node(z)]


def _has_interior(box: Box) -> bool:
    return all(map(lt, box.lower, box.upper))


class Limits:
    """`above[v]` < v < `below[v]` at each point of Rⁿ where the rows so far are positive."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.above: dict[int, End] = defaultdict(lambda: -INF)
        self.below: dict[int, End] = defaultdict(lambda: INF)

    def add_row(self, g: Form) -> None:
        graph = self.graph
        tops = [w * (graph.upper if w > 0 else graph.lower)[v] for v, w in g.terms()]
        finite = [top for top in tops if is_finite(top)]
        total = sum(finite, g.constant)
        for (v, w), top in zip(g.terms(), tops, strict=True):
            if len(finite) - is_finite(top) == len(tops) - 1:
                t = -(total - top if is_finite(top) else total) / w
                if w > 0:
                    self.above[v] = max(self.above[v], t)
                else:
                    self.below[v] = min(self.below[v], t)

    def add_node(self, y: int) -> None:
        node, low, high = self.graph.node(y), self.above[y], self.below[y]
        for side in node[:2] if is_finite(high) else ():
            self.add_row(side.times(-ONE).shifted(high))
        if is_finite(low) and (node.is_sum or self.graph.hi(node.a) <= low):
            self.add_row(node.b.shifted(-low))
        elif is_finite(low) and self.graph.hi(node.b) <= low:
            self.add_row(node.a.shifted(-low))

    def box(self) -> Box:
        inputs = range(self.graph.inputs)
        return Box([self.above[j] for j in inputs], [self.below[j] for j in inputs])


def _caps(graph: Graph, listed: Any) -> list[Q]:
    told: dict[int, list[Any]] = {}
    for item in items(listed, "caps"):
        z, *choices = items(item, "a cap", 3)
        require(graph.node(z) and z > next(reversed(told), -1), "the nodes must rise")
        told[z] = choices
    caps = [ONE] * graph.inputs
    for z in range(graph.inputs, len(graph.nodes)):
        a, b = (_weighted(side, caps) for side in graph.node(z)[:2])
        with within(f"node {z}"):
            caps.append(_told_cap(graph, caps, z, a, *told[z]) if z in told else max(a, b))
    return caps


def _told_cap(graph: Graph, caps: list[Q], z: int, a: Q, limiting: Any, through: Any) -> Q:
    """Outside the box, z is A."""
    node, limits = graph.node(z), Limits(graph)
    require(not node.is_sum or limiting == [], "a sum has no limits")
    limits.add_row(node.gap)
    for y in _nodes(graph, limiting):
        limits.add_node(y)
    if not _has_interior(box := limits.box()):
        return a
    region = SlopeRegion(graph, caps, box, graph.reached([node.b], gaps=True))
    slope = region.slope(node.b, through)
    return slope if node.is_sum else max(a, slope)


class Bound(NamedTuple):
    """A subtree: the form's slope is at most `upper`, almost everywhere on the region."""

    region: SlopeRegion
    form: Form
    upper: End


def _slope(task: Bound, listed: Any) -> list[Bound]:
    require(_has_interior(task.region.box), "the box has no interior")
    require(task.region.slope(task.form, listed) <= task.upper, "the slope may pass the bound")
    return []


def _cut(task: Bound, z: Any) -> list[Bound]:
    """The two parts leave out only a hyperplane."""
    region, node = task.region, task.region.graph.node(z)
    require(_has_interior(region.box), "the box has no interior")
    require(z not in region.fixed, f"the node {z} is fixed already")
    d = region.settled(node.b.plus(node.a, -ONE))
    require(max(d.variables, default=0) < region.graph.inputs, "the gap holds more than inputs")
    if not d.variables:
        parts = [(region, node.b if d.constant > 0 else node.a)]
    else:
        parts = [(_with_row(region, d.times(-ONE)), node.a), (_with_row(region, d), node.b)]
    return [task._replace(region=r.but(fixed={**r.fixed, z: side})) for r, side in parts]


def _with_row(region: SlopeRegion, g: Form) -> SlopeRegion:
    if len(g.variables) == 1:
        ((j, w),), box = g.terms(), region.box
        t = -g.constant / w
        if t > box.lower[j] if w > 0 else t < box.upper[j]:
            region = region.on(box.halves(j, t)[int(w > 0)])
    return region.but(rows=(*region.rows, g))


def _empty(task: Bound, listed: Any) -> list[Bound]:
    multipliers = point(listed, "the multipliers", len(task.region.rows))
    require(any(multipliers) and min(multipliers) >= 0, "the multipliers must be ≥ 0, not all 0")
    total = combine(ZERO, zip(multipliers, task.region.rows, strict=True))
    require(not total.variables and total.constant <= 0, "the sum is no constant ≤ 0")
    return []


RULES: dict[str, tuple[Callable[..., list[Bound]], int]] = {
    "slope": (_slope, 1),
    "cut": (_cut, 1),
    "empty": (_empty, 1),
}


def _product_of_norms(network: Network) -> Q:
    """ReLU stretches no distance."""
    norms = {
        matrix: max(
            sum([abs(network.values[code]) for _, code in matrix.row(i)], ZERO)
            for i in range(matrix.height)
        )
        for matrix in set(network.matrices)
    }
    return prod(norms[matrix] for matrix in network.matrices)


def _confirm_pair(run: Run, lower: Q) -> None:
    pair = [
        point(x, "pair", run.network.inputs) for x in items(run.proof.header["pair"], "pair", 2)
    ]
    run.outputs |= enumerate(map(run.engine.replay, pair))
    across, up = (
        max(abs(p - q) for p, q in zip(*two, strict=True)) for two in (pair, run.outputs.values())
    )
    require(across and up == lower * across, "lower is not the ratio of two different points")


def check_lipschitz(run: Run) -> Established:
    header, network, entries = run.proof.header, run.network, run.proof.entries
    run.require_files()
    run.proof.require_complete(network.outputs, "output")
    with within(HEADER):
        lower, upper = number(header["lower"]), end(header["upper"])
        hull = run.hull()
        require(not any(map(is_finite, [*hull.lower, *hull.upper])), "the hull must be all of Rⁿ")
        _confirm_pair(run, lower)
    for entry in [entry for entry in entries if "steps" not in entry][:1]:
        bounded = upper is INF or _product_of_norms(network) <= upper
        require(bounded, f"{place_of(entry)}: the product of the layers' norms is above upper")
    stepped = [entry for entry in entries if "steps" in entry]
    if stepped or run.proof.rewrites or "pivots" in header or header.get("caps", []) != []:
        graph, _, outputs = run.flat(run.engine.graph(hull), hull)
        with within(f"{HEADER}: caps"):
            caps = _caps(graph, header.get("caps", []))
        whole = SlopeRegion(graph, caps, hull, range(graph.inputs, len(graph.nodes)))
        for entry in stepped:
            with within(place_of(entry)):
                bound = Bound(whole, outputs[entry["index"]], upper)
                walk([bound], entry["steps"], lambda t, step: rule_of(step, RULES)(t, *step[1:]))
    total = len(entries)
    empty = total if lower == 0 and upper is INF else 0
    return run.established(total, total - empty, 0, empty=empty, lipschitz=(lower, upper))
