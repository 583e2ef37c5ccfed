"""Graphs on all of Rⁿ, and graphs made from slices, which can be sliced again."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import NOTHING, Conjunction, Form, Inequality
from relucert.model.network import Network
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.flatten import flatten
from relucert.presolve.graph import Graph, Sides
from relucert.presolve.slice import Slice
from relucert.presolve.slicing import Slicer


def everywhere(inputs: int) -> Box:
    return Box((-math.inf,) * inputs, (math.inf,) * inputs)


def flatten_everywhere(network: Network, tick: Callable[[], object] = lambda: None) -> Graph:
    """The network on all of Rⁿ. An end of an interval is a rational, or infinite.

    No weight is zero, and no lower end is +∞, so a sum of ends is never undefined. Infinities
    never reach a form, and a slice of a finite box holds none.
    """
    return flatten(network, everywhere(network.inputs), tick=tick)


def graph_of(part: Slice, box: Box) -> Graph:
    """The slice of this box as a graph. Variables keep their numbers; the cases are its outputs."""
    graph = Graph(box)
    missing = part.units[-1].variable + 1 - len(graph) if part.units else 0
    graph.sides += [None] * missing
    graph.lower += [ZERO] * missing
    graph.upper += [ZERO] * missing
    for variable, first, second, _, _ in part.units:
        graph.sides[variable] = first, second
        graph.lower[variable], graph.upper[variable] = part.lower[variable], part.upper[variable]
    graph.finish(inequality.form for case in part.cases for inequality in case)
    return graph


def projective_slice(graph: Graph, cases: Sequence[Conjunction], deadline: Deadline) -> Slice:
    """All of Rⁿ as a bounded slice: x = y/s, for y in [−1, 1]ⁿ and 0 < s ≤ 1.

    With each constant multiplied by s, every node is s times its value at x, so signs are kept.
    The variable s has the number `len(graph)`.
    """
    scale = len(graph)

    def form_of(form: Form) -> Form:
        if not form.constant:
            return form
        return Form.from_terms(ZERO, {**dict(form.terms()), scale: form.constant})

    def sides_of(sides: Sides) -> Sides:
        first = form_of(sides[0])
        return first, first if sides[0] is sides[1] else form_of(sides[1])

    cube = Box.ball((ZERO,) * graph.inputs, ONE)
    scaled = Graph(cube)
    scaled.sides = [*(sides and sides_of(sides) for sides in graph.sides), None]
    scaled.lower += [*(min(low, ZERO) for low in graph.lower[graph.inputs :]), ZERO]
    scaled.upper += [*(max(high, ZERO) for high in graph.upper[graph.inputs :]), ONE]
    is_finite = Inequality(NOTHING - Form.of(scale), strict=True)
    goals = [(*(Inequality(form_of(g), strict) for g, strict in case), is_finite) for case in cases]
    return Slicer(scaled, cube, Facts(), deadline).cut(goals)


def distance(first: Sequence[mpq], second: Sequence[mpq]) -> mpq:
    return max(abs(a - b) for a, b in zip(first, second, strict=True))
