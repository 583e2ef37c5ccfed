"""The step `curves`: the terms that depend on one input are bounded together, and exactly.

On an input's range, a curve is a *shape*: a form whose variables are points t of [low, high).
It stands for constant + Σ weight·max(0, x − t), so shapes add up as forms do.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakKeyDictionary

from relucert_check.errors import require
from relucert_check.exact import ONE, ZERO, End, Q, is_finite
from relucert_check.forms import Box, Constraint, Form, combine, from_terms, substituted
from relucert_check.graph import Graph, Node
from relucert_check.parsing import index, items

if TYPE_CHECKING:
    from relucert_check.region import Region

MAX_PIECES = 4_096
REMEMBERED = 500_000  # Numbers that are kept from one box for the next.
EndOf = Callable[[int, bool], End]  # A variable's lower end, or with True its upper end.
_MADE: WeakKeyDictionary[Graph, dict[type, Any]] = WeakKeyDictionary()


class Span:
    """The shapes of the curves of the variable j on one range."""

    def __init__(self, nodes: list[Any], j: int, low: End, high: End) -> None:
        require(is_finite(low) and is_finite(high), f"the range of variable {j} is not finite")
        self.nodes, self.j, self.low, self.high = nodes, j, low, high
        self.shapes = {j: from_terms(low, {low: ONE} if low < high else {})}
        self.size = 8  # About how many numbers it holds.

    def learn(self, curves: Iterable[int]) -> None:
        """Makes the shapes of these curves, and of those that they read."""
        new, waiting = set(), list(curves)
        while waiting:
            if (z := waiting.pop()) not in self.shapes and z not in new:
                require(z > self.j and self.nodes[z], f"the variable {z} is no curve of {self.j}")
                new.add(z)
                waiting += self.nodes[z].a.variables + self.nodes[z].b.variables
        for z in sorted(new):
            a, b = map(self._shape, self.nodes[z][:2])
            shape = a.plus(self._relu(b.plus(a, -ONE)))
            require(len(shape.weights) <= MAX_PIECES, f"the curve {z} has over 4,096 pieces")
            self.shapes[z] = shape
            self.size += 4 + 2 * len(shape.weights)

    def minimum(self, f: Form) -> Q:
        self.learn(f.variables)
        shape = self._shape(f)
        return min([shape.constant, *(last for *_, last in self._pieces(shape))])

    def _shape(self, f: Form) -> Form:
        return combine(f.constant, [(w, self.shapes[v]) for v, w in f.terms()])

    def _pieces(self, shape: Form) -> Iterator[tuple[Any, Q, Q, Q]]:
        """Each piece's start, slope, first value and last value. Before them, it is constant."""
        slope, first = ZERO, shape.constant
        for (t, stop), w in zip(pairwise([*shape.variables, self.high]), shape.weights):  # noqa: B905
            slope += w
            last = first + slope * (stop - t)
            yield t, slope, first, last
            first = last

    def _relu(self, shape: Form) -> Form:
        slopes = {}  # From each point on.
        for t, slope, first, last in self._pieces(shape):
            slopes[t] = slope if first > 0 or (first == 0 and slope > 0) else ZERO
            if first < 0 < last or last < 0 < first:
                slopes[t - first / slope] = max(slope, ZERO)
        changes = (after - before for before, after in pairwise([ZERO, *slopes.values()]))
        return from_terms(max(shape.constant, ZERO), dict(zip(slopes, changes, strict=True)))


def winning_side(region: "Region", y: Any, side: Any) -> Form:
    """Where both sides meet their conditions, the winner is A, but B will do as well."""
    node, ranges = region.graph.node(y), region.ranges
    form: Form = node[index(side, 2, "the side")]
    wins = ranges.winner(y) == form or (
        side and (ranges.of(node.gap)[0] >= 0 or ranges.of(node.a)[1] <= ranges.of(node.b)[0])
    )
    require(wins, f"that side of the node {y} may lose")
    return form


class Curves:
    """The curves of a finished graph. `input_of` has each curve's input."""

    def __init__(self, graph: Graph) -> None:
        self.nodes: list[Node | None] = graph.nodes
        self.input_of = {j: j for j in range(graph.inputs)}
        for z, node in enumerate(graph.nodes):
            read = {self.input_of.get(v, -1) for f in (node or ())[:2] for v in f.variables}
            if len(read) == 1 and -1 not in read:
                self.input_of[z] = read.pop()
        self.spans: dict[tuple[int, End, End], Span] = {}
        self._counted = 0  # How many spans there were when their sizes were last added up.

    @classmethod
    def of(cls, graph: Graph) -> Self:
        made = _MADE.setdefault(graph, {})
        curves: Self = made.get(cls) or made.setdefault(cls, cls(graph))
        return curves

    def make_room(self) -> None:
        if len(self.spans) >= self._counted + 256:
            if sum(span.size for span in self.spans.values()) > REMEMBERED:
                self.spans.clear()
            self._counted = len(self.spans)

    def span(self, box: Box, j: int) -> Span:
        key = j, box.lower[j], box.upper[j]
        if key not in self.spans:
            self.spans[key] = Span(self.nodes, *key)
        return self.spans[key]

    def side(self, z: int, weight: object = None) -> Form | None:
        """Of a sum that is no curve."""
        node = self.nodes[z] if z >= 0 and z not in self.input_of else None
        return node.a if node and node.is_sum else None

    def by_input(self, f: Form) -> dict[int, Form]:
        """The terms of each input's curves, and under −1 all others."""
        parts: dict[int, dict[int, Q]] = defaultdict(dict)
        for v, w in f.terms():
            parts[self.input_of.get(v, -1)][v] = w
        return {j: from_terms(ZERO, terms) for j, terms in parts.items()}

    def least(self, f: Form, box: Box, end: EndOf) -> End:
        f = substituted(f, self.side)
        total = f.constant
        for j, part in self.by_input(f).items():
            if j >= 0:
                total += self.span(box, j).minimum(part)
            else:
                total += sum(w * end(v, w < 0) for v, w in part.terms())
        return total

    def read(self, region: "Region", item: Any) -> tuple[int, list[Form]]:
        """A listed node, and two forms that equal its sides on the box."""
        z, *swap = items(item, "an item", 3) if isinstance(item, list) else [item]
        node = self.nodes[index(z, len(self.nodes), "the node")]
        is_fit = node and not node.is_sum and z not in self.input_of
        require(is_fit, f"the variable {z} is a sum, a curve or no node")
        sides = list(region.graph.node(z)[:2])
        if swap:
            winner = winning_side(region, *swap)
            sides = [side.replaced(swap[0], winner) for side in sides]
        return z, sides

    def closes(self, region: "Region", goal: Constraint, listed: Any) -> bool:
        self.make_room()
        cuts: dict[tuple[int, bool], End] = {}

        def end(v: int, upper: bool) -> End:
            if v < 0:
                return region.end(v, upper)
            if (v, upper) in cuts:
                return cuts[v, upper]
            return (region.ranges.upper if upper else region.ranges.lower)[v]

        nodes = [self.read(region, item) for item in items(listed, "the nodes")]
        require(all(y < z for (y, _), (z, _) in pairwise(nodes)), "the nodes must rise")
        for z, sides in nodes:
            low = max(self.least(side, region.box, end) for side in sides)
            high = max(-self.least(side.times(-ONE), region.box, end) for side in sides)
            cuts[z, False], cuts[z, True] = max(end(z, False), low), min(end(z, True), high)
        least = self.least(goal.form, region.box, end)
        return bool(least >= 0 if goal.strict else least > 0)
