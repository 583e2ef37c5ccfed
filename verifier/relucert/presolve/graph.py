"""A network as a graph of max(A, B) nodes, with exact intervals over one box."""

from collections.abc import Iterable, Sequence

from gmpy2 import mpq

from relucert.model.form import NOTHING, Conjunction, Form, Inequality, Interval, maximum_interval
from relucert.model.query import Box, Case
from relucert.model.rationals import ONE, ZERO

# A longer form gets a node of its own, or running sums would grow quadratically.
SHORT_FORM = 8

Sides = tuple[Form, Form]


class Graph:
    """Variables are numbered as they are made: the inputs, then nodes and rounding errors.

    A node is the greater of its two `sides`; a sum has one form on both. Free variables have
    no sides. Equal nodes are made once. docs/certificate.md fixes every rule here, because
    certificates refer to nodes by number.
    """

    def __init__(self, hull: Box) -> None:
        self.inputs = len(hull.lower)
        self.lower = list(hull.lower)
        self.upper = list(hull.upper)
        self.sides: list[Sides | None] = [None] * self.inputs
        self.outputs: tuple[Form, ...] = ()
        #: For a lifted node, the ReLU that it came from. Where that is 0, the first side wins.
        self.origins: dict[int, int] = {}
        self.absolutes: set[int] = set()
        #: For relu(P), the node relu(−P), where both exist.
        self.twins: dict[int, int] = {}
        self._nodes: dict[object, int] = {}
        self._weights: dict[tuple[mpq, ...], tuple[mpq, ...]] = {}

    def __len__(self) -> int:
        return len(self.sides)

    def finish(self, outputs: Iterable[Form]) -> None:
        """Set the outputs and drop what only building needs."""
        self.outputs = tuple(outputs)
        self._nodes, self._weights, self.twins = {}, {}, {}

    def interval(self, form: Form) -> Interval:
        return form.interval(self.lower, self.upper)

    def node_sides(self, node: int) -> Sides:
        sides = self.sides[node]
        assert sides is not None
        return sides

    def is_relu(self, variable: int) -> bool:
        sides = self.sides[variable]
        return sides is not None and sides[0] is NOTHING

    def free_variable(self, radius: mpq) -> Form:
        return Form.of(self._append(None, (-radius, radius)))

    def named(self, form: Form) -> Form:
        """The form itself if it is short, else a sum node for it."""
        if len(form.weights) <= SHORT_FORM:
            return form
        node = self._nodes.get(form.key)
        if node is None:
            node = self._nodes[form.key] = self._append((form, form), self.interval(form))
        return Form.of(node)

    def relu(self, form: Form) -> Form:
        low, high = self.interval(form)
        if high <= ZERO:
            return NOTHING
        if low >= ZERO:
            return form
        scale = abs(form.weights[-1])
        second = self._shared(form.scaled(ONE / scale))
        key = (NOTHING.key, second.key)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = self._append((NOTHING, second), (ZERO, high / scale))
            twin = self._nodes.get((NOTHING.key, (-second).key))
            if twin is not None:
                self.twins[node], self.twins[twin] = twin, node
        return Form.of(node).scaled(scale)

    def absolute(self, form: Form) -> Form:
        return Form.of(self._maximum_node(-form, form))

    def maximum(self, first: Form, second: Form, origin: int | None = None) -> Form:
        """max(first, second), scaled and shifted so that equal nodes are found again."""
        if not first.weights:
            return self.relu(second - first) + first
        low, high = self.interval(second - first)
        if high <= ZERO:
            return first
        if low >= ZERO:
            return second
        if not second.weights:
            return self.relu(first - second) + second
        scale, shift = abs(first.weights[-1]), first.constant
        count = len(self)
        sides = (side.scaled(ONE / scale, -shift / scale) for side in (first, second))
        node = self._maximum_node(*sides)
        if origin is not None and node == count:
            self.origins[node] = origin
        return Form.of(node).scaled(scale, shift)

    def _maximum_node(self, first: Form, second: Form) -> int:
        second = self._shared(second)
        key = (first.key, second.key)
        node = self._nodes.get(key)
        if node is None:
            ranges = self.interval(first), self.interval(second)
            interval = maximum_interval(first, second, ranges, self.lower, self.upper)
            node = self._nodes[key] = self._append((first, second), interval)
            if first.variables == second.variables and (-first).key == second.key:
                self.absolutes.add(node)
        return node

    def _shared(self, form: Form) -> Form:
        """The same form, with its weights stored once for all nodes that have them."""
        weights = self._weights.setdefault(form.weights, form.weights)
        return Form(form.constant, form.variables, weights)

    def _append(self, sides: Sides | None, interval: Interval) -> int:
        self.sides.append(sides)
        self.lower.append(interval[0] or ZERO)
        self.upper.append(interval[1])
        return len(self.sides) - 1


def conjunction(case: Case, outputs: Sequence[Form]) -> Conjunction:
    """A query's case, with each output replaced by its form."""
    return tuple(
        Inequality(
            Form.combine((weight, outputs[k]) for k, weight in constraint.outputs.items())
            + Form.from_terms(constraint.constant, constraint.inputs),
            constraint.strict,
        )
        for constraint in case
    )


def depths(graph: Graph) -> list[int]:
    """For each variable, the number of nodes on its longest path from an input."""
    depth: list[int] = []
    for sides in graph.sides:
        sources = (max(map(depth.__getitem__, side.variables), default=0) for side in sides or ())
        depth.append(max(sources, default=-1) + 1)
    return depth
