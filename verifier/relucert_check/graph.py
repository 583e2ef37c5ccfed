"""The graph of nodes z = max(A, B), and how the layers become forms over it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from relucert_check.errors import CheckError, require, within
from relucert_check.exact import HALF, ONE, End, Q
from relucert_check.forms import NOTHING, Box, Form, combine, from_terms, substituted, variable
from relucert_check.lattices import lattice
from relucert_check.leader import Loop
from relucert_check.network import Matrix, Network
from relucert_check.parsing import Array, index, items, number, require_moderate, rule_of

Rewrites = dict[int, Mapping[int, Any]]  # The steps, by layer and row.
Products = Sequence[tuple[Q, Form]]
MAX_NESTING = 10  # Lists of rewriting steps, in a line that is nested 24 deep.
LONG_LEAD = 2**64


def is_long(t: Q) -> bool:
    return bool(max(t.numerator, t.denominator) >= LONG_LEAD)


def scale_of(p: Form) -> Q:
    """What a ReLU's side is divided by."""
    t = abs(p.weights[-1])
    return t if len(p.weights) == 1 or not is_long(t) else ONE


class Node(NamedTuple):
    """A sum has one object as both sides."""

    a: Form
    b: Form
    gap: Form

    @property
    def is_sum(self) -> bool:
        return self.a is self.b


class Graph:
    """`lower` and `upper` are the hull ranges. A variable that is no node has None in `nodes`."""

    def __init__(self, hull: Box) -> None:
        self.inputs = len(hull.lower)
        self.lower, self.upper = list(hull.lower), list(hull.upper)
        self.nodes: list[Node | None] = [None] * self.inputs
        self.kept: dict[Form, Form] = {}
        self._kept_variables: set[tuple[int, ...]] = set()
        self.tilts = NOTHING
        self.loop: Loop | None = None
        self.known: dict[frozenset[Form], int] = {}
        self._leaves: dict[int, list[Form]] = {}

    def lo(self, form: Form) -> End:
        return form.lo(self.lower, self.upper)

    def hi(self, form: Form) -> End:
        return form.hi(self.lower, self.upper)

    def add(self, node: Node | None, low: End, high: End) -> int:
        self.nodes.append(node)
        self.lower.append(low)
        self.upper.append(high)
        return len(self.nodes) - 1

    def node(self, z: Any) -> Node:
        node = self.nodes[index(z, len(self.nodes), "the node")]
        if not node:
            raise CheckError(f"the variable {z} is no node")
        return node

    def maximum(self, a: Form, b: Form, gap: Form) -> int:
        z = self.known.setdefault(frozenset((a,) if a is b else (a, b)), len(self.nodes))
        if z < len(self.nodes):
            return z
        if a == b:
            return self.add(Node(a, a, NOTHING), self.lo(a), self.hi(a))
        low = max(self.lo(a), self.lo(b))
        # Unless the sides share a variable, the bound of their mean is the mean of theirs.
        if not set(a.variables).isdisjoint(b.variables):
            low = max(low, HALF * self.lo(a.plus(b)))
        return self.add(Node(a, b, gap), low, max(self.hi(a), self.hi(b)))

    def lifted(self, z: int, shift: Form, k: Q, nesting: int, first: Any, second: Any) -> Form:
        """A form that equals z, since max(A, B) + S = max(A + S, B + S)."""
        node = self.node(z)
        a = self.rewritten(node.a.plus(shift).times(k), first, nesting + 1)
        b = self.rewritten(node.b.plus(shift).times(k), second, nesting + 1)
        return variable(self.maximum(a, b, node.gap.times(k)), 1 / k).plus(shift, -ONE)

    def opened(self, form: Form) -> Form:
        return substituted(
            form, lambda z, _: n.a if z >= 0 and (n := self.nodes[z]) and n.is_sum else None
        )

    def reached(self, forms: Iterable[Form], gaps: bool = False) -> list[int]:
        """The nodes that the forms reach through sides, and perhaps gaps, oldest first."""
        seen, waiting = set(), list(forms)
        while waiting:
            for z in waiting.pop().variables:
                if z not in seen and (node := self.nodes[z]):
                    seen.add(z)
                    waiting += node[: 2 + gaps]
        return sorted(seen)

    def leaves(self, z: int) -> list[Form]:
        root = self.node(z)
        if z not in self._leaves:
            self._leaves[z] = self._find_leaves(root)
        return self._leaves[z]

    def _find_leaves(self, root: Node) -> list[Form]:
        found, entered = [], set()
        waiting = [root.a] if root.is_sum else [root.b, root.a]
        while waiting:
            side = waiting.pop()
            is_single = len(side.variables) == 1 and side.weights[0] > 0 and not root.is_sum
            y = self.nodes[side.variables[0]] if is_single else None
            if y and not y.is_sum and side.variables not in entered:
                entered.add(side.variables)
                waiting += [f.times(side.weights[0]).shifted(side.constant) for f in (y.b, y.a)]
            else:
                found.append(side)
        return found

    def flatten(self, network: Network, rewrites: Rewrites) -> list[Form]:
        """The outputs' forms."""
        require(max(rewrites, default=0) < len(network.matrices), "a rewrite is of no layer")
        forms = [variable(j) for j in range(self.inputs)]
        for depth, layer in enumerate(network.layers()):
            forms = self.layer(network.values, depth, layer, rewrites, forms, [])
        return forms

    def layer(
        self,
        values: list[Q],
        depth: int,
        layer: tuple[Matrix, Array, bool],
        rewrites: Rewrites,
        sources: list[Form],
        forms: list[Form],
    ) -> list[Form]:
        """Adds the rows that `forms` does not have yet."""
        (matrix, bias, hidden), unused = layer, dict(rewrites.get(depth, {}))
        for row, code in enumerate(bias.tolist()):
            products = [(values[w], sources[j]) for j, w in matrix.row(row)]
            single = hidden and depth and len(products) == 1 and not values[code]
            passes = single and self.passes(products[0][0])
            steps = None if passes else unused.pop(row, None)
            if row == len(forms) and passes:
                forms.append(products[0][1].times(products[0][0]))
            elif row == len(forms):
                with within(f"layer {depth}, row {row}"):
                    forms.append(self.neuron(values[code], products, steps, hidden))
        require(not unused, f"layer {depth}: row {min(unused, default=0)} takes no rewrite")
        return forms

    def passes(self, weight: Q) -> bool:
        return bool(weight > 0)

    def neuron(self, bias: Q, products: Products, steps: Any, hidden: bool) -> Form:
        p = self.preactivation(combine(bias, products), steps, may_drop=hidden)
        return self.relu(p) if hidden else p

    def preactivation(self, total: Form, steps: Any, may_drop: bool = False) -> Form:
        for value in (total.constant, *total.weights[-1:]):
            require_moderate(value)
        if not total.variables:
            require(steps in (None, []), "a constant takes no rewrite")
            return total
        if steps is None and not self.may_be_kept(total):
            return total
        s = total.weights[-1]
        t = total.shifted(-total.constant).times(1 / s)
        if steps is None:
            new = self.kept_for(t)
        elif steps[-1:] == [["keep"]]:
            new = self.kept[t] = self.rewritten(t, steps[:-1])
            self._kept_variables.add(t.variables)
        else:
            more = {"drop": (partial(_drop, total.constant, s), 3)} if may_drop else {}
            new = self.rewritten(t, steps, rules=REWRITES | more)
        return new.times(s).shifted(total.constant)

    def may_be_kept(self, total: Form) -> bool:
        return total.variables in self._kept_variables

    def kept_for(self, t: Form) -> Form:
        return self.kept.get(t, t)

    def relu(self, p: Form) -> Form:
        if self.hi(p) <= 0:
            return NOTHING
        if self.lo(p) >= 0:
            return p
        t = scale_of(p)
        scaled = p.times(1 / t)
        return variable(self.maximum(NOTHING, scaled, scaled), t)

    def rewritten(self, f: Form, steps: Any, nesting: int = 1, rules: Any = None) -> Form:
        for n, step in enumerate(items(steps, "the steps")):
            with within(f"step {n}"):
                require(nesting <= MAX_NESTING, "is nested too deep")
                f = rule_of(step, rules or REWRITES)(self, f, nesting, *step[1:])
        return f

    def read_form(self, value: Any) -> Form:
        require(len(items(value, "a form")) % 2, "a form is a constant and then pairs")
        variables = [index(v, len(self.nodes), "the variable") for v in value[1::2]]
        weights = [number(w) for w in value[2::2]]
        tidy = all(weights) and all(u < v for u, v in pairwise(variables))
        require(tidy, "a form's variables must rise, and its weights must not be 0")
        return Form(number(value[0]), tuple(variables), tuple(weights))


def _lift(graph: Graph, f: Form, nesting: int, z: Any, s: Any, k: Any, *steps: Any) -> Form:
    z, shift, k = index(z, len(graph.nodes), "the node"), graph.read_form(s), number(k)
    require(k > 0, "the factor must be positive")
    return f.replaced(z, graph.lifted(z, shift, k, nesting, *steps))


def _raise(graph: Graph, f: Form, nesting: int, z: Any, side: Any, c: Any) -> Form:
    """max(Y, X) = max(Y, max(X, C)), where C ≤ Y."""
    node, side, c = graph.node(z), index(side, 2, "the side"), graph.read_form(c)
    x, y = node[side], node[1 - side]
    require(graph.hi(c.plus(y, -ONE)) <= 0, "the form may lie above the other side")
    excess = x.plus(c, -ONE)
    raised = c.plus(variable(graph.maximum(NOTHING, excess, excess)))
    return f.replaced(z, variable(graph.maximum(y, raised, raised.plus(y, -ONE))))


def _name(graph: Graph, f: Form, nesting: int, listed: Any) -> Form:
    """max(N, N) = N."""
    stay = {index(v, len(graph.nodes), "the variable") for v in items(listed, "the variables")}
    rest = f.without(stay)
    require(rest.variables, "no term is left to name")
    named = rest.times(1 / rest.weights[-1])
    total = variable(graph.maximum(named, named, NOTHING), rest.weights[-1])
    return from_terms(f.constant, {v: f.weight(v) for v in stay}).plus(total)


def _open(graph: Graph, f: Form, nesting: int, z: Any) -> Form:
    require(graph.node(z).is_sum, f"the node {z} is no sum")
    return f.replaced(z, graph.node(z).a)


def _recall(graph: Graph, f: Form, nesting: int, told: Any, c: Any) -> Form:
    """What was kept for T equals T."""
    t = graph.read_form(told)
    return f.plus(graph.kept_for(t).plus(t, -ONE), number(c))


def _drop(c: Q, s: Q, graph: Graph, f: Form, nesting: int, z: Any, side: Any, k: Any) -> Form:
    """The neuron's sum c + s·f is the larger of those with X and with Y, and one is at most 0."""
    node, side, k = graph.node(z), index(side, 2, "the side"), number(k)
    require(k * s > 0, "the factor must have the sign of the sum's lead")
    x, y = (f.plus(node[i].plus(variable(z), -ONE), k) for i in (side, 1 - side))
    require(graph.hi(x.times(s).shifted(c)) <= 0, "the sum may be positive with that side")
    return y


def _misplaced_drop(*_: Any) -> Form:
    """It changes the form's value, so only a ReLU may see the result."""
    raise CheckError("drop must be one of a hidden neuron's own steps, without keep or float32")


# Each rule, with its number of arguments.
REWRITES: dict[str, tuple[Callable[..., Form], int]] = {
    "lift": (_lift, 5),
    "raise": (_raise, 3),
    "name": (_name, 1),
    "open": (_open, 1),
    "recall": (_recall, 2),
    "lattice": (lattice, 4),
    "drop": (_misplaced_drop, 3),
}
