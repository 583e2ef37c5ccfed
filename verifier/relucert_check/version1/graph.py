"""The flattened graph and its rules. Each rule returns a form equal to its argument on the hull."""

from typing import NamedTuple

from gmpy2 import mpq

from relucert_check.version1.forms import (
    HALF,
    NOTHING,
    ONE,
    SHORT,
    ZERO,
    Box,
    Form,
    combine,
    from_terms,
    variable,
)


class Node(NamedTuple):
    """max(a, b)."""

    a: Form
    b: Form


class Graph:
    """Variables are inputs, nodes and rounding errors. `lo` and `hi` hold their hull intervals."""

    def __init__(self, hull: Box) -> None:
        self.inputs = len(hull.lower)
        self.lo, self.hi = list(hull.lower), list(hull.upper)
        self.nodes: dict[int, Node] = {}
        self.relus: set[int] = set()
        self.absolutes: set[int] = set()
        self.sums: set[int] = set()
        self.origins: dict[int, int] = {}
        # A ReLU of ±x + c, as (x, rising, kink). Slices test these without building a form.
        self.hinges: dict[int, tuple[int, bool, mpq]] = {}
        self._numbers: dict[Node, int] = {}
        self._newer_twin: dict[int, int] = {}

    def interval(self, form: Form) -> tuple[mpq, mpq]:
        return form.interval(self.lo, self.hi)

    def new_variable(self, lo: mpq, hi: mpq) -> int:
        self.lo.append(lo)
        self.hi.append(hi)
        return len(self.lo) - 1

    def node(self, a: Form, b: Form) -> int:
        node = Node(a, b)
        z = self._numbers.setdefault(node, len(self.lo))
        if z < len(self.lo):
            return z
        self.nodes[z] = node
        lo, hi = self.interval(b)
        if a == b:
            self.sums.add(z)
        elif a == NOTHING:
            lo, hi = max(lo, ZERO), max(hi, ZERO)
            self._note_relu(z, b)
        else:
            lo_a, hi_a = self.interval(a)
            both = a.plus(b)
            lo, hi = max(lo, lo_a, self.interval(both)[0] * HALF), max(hi, hi_a)
            if both == NOTHING:
                self.absolutes.add(z)
        return self.new_variable(lo, hi)

    def _note_relu(self, z: int, b: Form) -> None:
        self.relus.add(z)
        self.origins[z] = z
        older = self._numbers.get(Node(NOTHING, b.times(-ONE)))
        if older is not None:
            self._newer_twin[older] = z
        if len(b.variables) == 1 and b.variables[0] < self.inputs:
            self.hinges[z] = b.variables[0], b.weights[0] > 0, -b.constant / b.weights[0]

    def relu(self, p: Form) -> Form:
        lo, hi = self.interval(p)
        if hi <= 0:
            return NOTHING
        if lo >= 0:
            return p
        s = abs(p.weights[-1])
        return variable(self.node(NOTHING, p.times(1 / s)), s)

    def maximum(self, a: Form, b: Form, origin: int | None = None) -> Form:
        """`origin` is a ReLU whose side B is b − a: where that is not positive, a wins."""
        gap = b.minus(a)
        if not a.variables:
            return a.plus(self.relu(gap))
        lo, hi = self.interval(gap)
        if hi <= 0:
            return a
        if lo >= 0:
            return b
        if not b.variables:
            return b.plus(self.relu(gap.times(-ONE)))
        s, fresh = abs(a.weights[-1]), len(self.lo)
        z = self.node(a.shifted(-a.constant).times(1 / s), b.shifted(-a.constant).times(1 / s))
        if z == fresh and origin is not None:
            self.origins[z] = origin
        return variable(z, s, a.constant)

    def name(self, f: Form) -> Form:
        return f if len(f.variables) <= SHORT else variable(self.node(f, f))

    def twins(self, f: Form) -> Form:
        """relu(Q) + relu(−Q) = |Q|, and relu(Q) − relu(−Q) = Q."""
        terms, added = dict(f.terms()), []
        for r in sorted(self._newer_twin.keys() & f.variables):
            c, other, q = terms[r], self._newer_twin[r], self.nodes[r].b
            if other in terms and abs(terms[other]) == abs(c):
                same = terms[other] == c
                added.append((c, variable(self.node(q.times(-ONE), q)) if same else q))
                del terms[r], terms[other]
        return combine(ZERO, [(ONE, from_terms(f.constant, terms)), *added]) if added else f

    def lift(self, f: Form, outer: bool = True) -> Form:
        """c·max(A, B) + S = c·max(A + S/c, B + S/c), whichever terms S takes."""
        if len(f.variables) < 2:
            return f
        terms, added = dict(f.terms()), []
        for z in reversed(f.variables):
            if z not in self.nodes or z not in terms:
                continue
            if z not in self.relus and z not in self.absolutes:
                break
            c, (a, b) = terms[z], self.nodes[z]
            moved = self._cancelling(terms, c, b)
            if not moved:
                break
            del terms[z]
            share = from_terms(ZERO, {v: terms.pop(v) / c for v in moved})
            a, b = a.plus(share), b.plus(share)
            if outer:
                a, b = self.lift(a, outer=False), self.lift(b, outer=False)
            added.append((c, self.maximum(a, b, z if outer and z in self.relus else None)))
        return combine(ZERO, [(ONE, from_terms(f.constant, terms)), *added]) if added else f

    def _cancelling(self, terms: dict[int, mpq], c: mpq, b: Form) -> set[int]:
        sources = [(c, b)]
        if not self.absolutes.isdisjoint(b.variables):
            sources += [(c * k, self.nodes[v].b) for v, k in b.terms() if v in self.absolutes]
        return {
            v
            for factor, form in sources
            for v, w in form.terms()
            if v in terms and abs(terms[v]) == abs(factor * w)
        }
