"""The nodes of a graph while it grows. docs/certificate.md, "The graph", has the rules."""

from gmpy2 import mpq

from relucert.model.form import NOTHING, Form, Interval, maximum_interval
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO

#: A node's two sides, and a form that equals their difference. A sum has one form on both sides.
Node = tuple[Form, Form, Form]


class Nodes:
    """Variables are numbered as they are made. Inputs and rounding errors are no nodes."""

    def __init__(self, hull: Box) -> None:
        self.inputs = len(hull.lower)
        self.lower, self.upper = list(hull.lower), list(hull.upper)
        self.nodes: list[Node | None] = [None] * self.inputs
        #: The number of nodes on each variable's longest path from an input.
        self.depths = [0] * self.inputs
        #: The layer and row that are being flattened, and those at which each variable was made.
        self.neuron = (0, 0)
        self.origins = [self.neuron] * self.inputs
        self.sums: dict[int, Form] = {}
        #: For relu(Q), the form Q, and the node relu(−Q) where that exists.
        self.relus: dict[int, Form] = {}
        self.twins: dict[int, int] = {}
        self._numbers: dict[object, int] = {}
        self._weights: dict[tuple[mpq, ...], tuple[mpq, ...]] = {}

    def __getitem__(self, variable: int) -> Node:
        node = self.nodes[variable]
        assert node is not None
        return node

    def interval(self, form: Form) -> Interval:
        return form.interval(self.lower, self.upper)

    def free_variable(self, radius: mpq) -> Form:
        return Form.of(self._append(None, (-radius, radius), 0))

    def relu(self, form: Form) -> Form:
        low, high = self.interval(form)
        if high <= ZERO:
            return NOTHING
        if low >= ZERO:
            return form
        if (scale := abs(form.weights[-1])) == ONE:
            return Form.of(self._relu(form, high))
        return Form.of(self._relu(form.scaled(ONE / scale), high / scale)).scaled(scale)

    def _relu(self, side: Form, high: mpq) -> int:
        """`maximum`, cut short for one variable: images make such nodes by the 100,000."""
        if len(side.weights) > 1:
            return self.maximum(NOTHING, side, side, (ZERO, high))
        number = self._numbers.setdefault((*side.key, "relu"), len(self.nodes))
        if number == len(self.nodes):
            self._note_relu(number, side)
            self._append((NOTHING, side, side), (ZERO, high), 1 + self.depths[side.variables[0]])
        return number

    def sum(self, form: Form) -> int:
        return self.maximum(form, form, NOTHING)

    def maximum(self, first: Form, second: Form, gap: Form, known: Interval | None = None) -> int:
        """Equal nodes are made once. `known` is the node's interval, if the caller has it."""
        is_sum = first is second or first.key == second.key
        if second.is_long:
            weights = self._weights.setdefault(second.weights, second.weights)
            shared = Form(second.constant, second.variables, weights)
            gap, second = shared if gap is second else gap, shared
        bent = None if is_sum else second if first.is_zero else first if second.is_zero else None
        if bent is not None:
            key: object = (*bent.key, "relu")
        else:
            key = second.key if is_sum else frozenset((first.key, second.key))
        number = self._numbers.setdefault(key, len(self.nodes))
        if number < len(self.nodes):
            return number
        if is_sum:
            first, gap, known = second, NOTHING, self.interval(second)
            self.sums[number] = second
        elif bent is not None:
            self._note_relu(number, bent)
        if known is None:
            ranges = self.interval(first), self.interval(second)
            known = maximum_interval(first, second, ranges, self.lower, self.upper)
        read = second.variables if is_sum else (*first.variables, *second.variables)
        depth = 1 + max(map(self.depths.__getitem__, read), default=0)
        return self._append((first, second, gap), known, depth)

    def _note_relu(self, number: int, side: Form) -> None:
        self.relus[number] = side
        twin = self._numbers.get((*(-side).key, "relu"))
        if twin is not None:
            self.twins[number], self.twins[twin] = twin, number

    def _append(self, node: Node | None, interval: Interval, depth: int) -> int:
        self.nodes.append(node)
        self.lower.append(interval[0] or ZERO)
        self.upper.append(interval[1])
        self.depths.append(depth)
        self.origins.append(self.neuron)
        return len(self.nodes) - 1
