"""The graph on one box, in exact arithmetic, and its big-M rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gmpy2 import mpq

from relucert_check.version1.forms import (
    HALF,
    ONE,
    SHORT,
    ZERO,
    Box,
    Form,
    Task,
    combine,
    unwind,
    variable,
)
from relucert_check.version1.graph import Graph
from relucert_check.version1.guards import ClosedGuards

Hints = Mapping[int, tuple[mpq, mpq]]


class Unit(NamedTuple):
    """z = max(a, b), with b − a between low and high."""

    a: Form
    b: Form
    low: mpq
    high: mpq


def delta(z: int) -> int:
    """The variable that is 1 where unit z's second side wins, and else 0."""
    return -1 - z


class Slice:
    def __init__(self, graph: Graph, box: Box, guards: ClosedGuards | None, hints: Hints) -> None:
        self._graph, self._box, self._guards, self._hints = graph, box, guards, hints
        self.lo, self.hi = dict(enumerate(box.lower)), dict(enumerate(box.upper))
        self.units: dict[int, Unit] = {}
        self.forms: dict[int, Form] = {}

    def substitute(self, form: Form) -> Form:
        return unwind(self._substitute(form))

    def reached(self, forms: Iterable[Form]) -> set[int]:
        """The units that these forms of the slice depend on."""
        found: set[int] = set()
        pending = list(forms)
        while pending:
            for z in pending.pop().variables:
                if z in self.units and z not in found:
                    found.add(z)
                    pending += self.units[z][:2]
        return found

    def row(self, kind: str, z: int) -> Form:
        """A form that is at most 0 at every point of the box."""
        a, b, low, high = self.units[z]
        if kind in ("a", "b"):
            return (a if kind == "a" else b).minus(variable(z))
        if kind == "A":
            return combine(ZERO, [(ONE, variable(z)), (-ONE, a), (-high, variable(delta(z)))])
        return combine(low, [(ONE, variable(z)), (-ONE, b), (-low, variable(delta(z)))])

    def _substitute(self, form: Form) -> Task[Form]:
        forms, hinges, (lower, upper) = self.forms, self._graph.hinges, self._box
        parts = []
        for v, w in form.terms():
            if v not in forms:
                if v in hinges and v not in self._hints:
                    j, rising, kink = hinges[v]
                    if upper[j] <= kink if rising else lower[j] >= kink:
                        continue
                yield self._settle(v)
            parts.append((w, forms[v]))
        if len(parts) == 1:
            return parts[0][1].times(parts[0][0]).shifted(form.constant)
        return combine(form.constant, parts)

    def _settle(self, v: int) -> Task[None]:
        graph = self._graph
        if v in graph.nodes:
            form = yield from self._node(v)
            if len(form.variables) > SHORT:
                form = self._unit(v, Unit(form, form, ZERO, ZERO), *self._interval(form))
        else:
            form = variable(v)
            if v >= graph.inputs:
                self.lo[v], self.hi[v] = graph.lo[v], graph.hi[v]
        self.forms[v] = form

    def _node(self, z: int) -> Task[Form]:
        node, hint = self._graph.nodes[z], self._hints.get(z)
        if self._guards and (closed := self._guards.value(z)) is not None:
            return (yield from self._substitute(closed))
        if z in self._graph.sums or (hint and hint[1] <= 0):
            return (yield from self._substitute(node.a))
        if hint and hint[0] >= 0:
            return (yield from self._substitute(node.b))
        a = yield from self._substitute(node.a)
        lo_a, hi_a = self._interval(a)
        if lo_a >= self._graph.hi[z]:
            return a
        b = yield from self._substitute(node.b)
        lo_b, hi_b = self._interval(b)
        if hi_b <= lo_a or lo_b > hi_a:  # what the gap would say, without forming it
            return a if hi_b <= lo_a else b
        low, high = self._interval(b.minus(a))
        if hint:
            low, high = max(low, hint[0]), min(high, hint[1])
        if high <= 0:
            return a
        if low >= 0:
            return b
        lo = max(lo_a, lo_b, self._interval(a.plus(b))[0] * HALF)
        return self._unit(z, Unit(a, b, low, high), lo, min(max(hi_a, hi_b), hi_a + high))

    def _unit(self, z: int, unit: Unit, lo: mpq, hi: mpq) -> Form:
        self.units[z] = unit
        self.lo[z], self.hi[z] = max(lo, self._graph.lo[z]), min(hi, self._graph.hi[z])
        self.lo[delta(z)], self.hi[delta(z)] = ZERO, ONE
        return variable(z)

    def _interval(self, form: Form) -> tuple[mpq, mpq]:
        return form.interval(self.lo, self.hi)


def values_at(
    graph: Graph, point: tuple[mpq, ...], guards: ClosedGuards, forms: Sequence[Form]
) -> list[mpq]:
    """With constants for the inputs every node has a winner, so every form is a constant."""
    at_point = Slice(graph, Box(point, point), guards, {})
    at_point.forms.update((j, Form(x)) for j, x in enumerate(point))
    return [at_point.substitute(form).constant for form in forms]
