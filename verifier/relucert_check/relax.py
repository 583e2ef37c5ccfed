"""The step `relax`, in rationals. Only numbers that grow long are rounded, outward."""

import re
from typing import NamedTuple

from relucert_check.errors import require
from relucert_check.exact import ONE, ZERO, Q, Range
from relucert_check.forms import Box, Case, Form, combine, substituted
from relucert_check.graph import Graph

BITS = 80


class Closing(NamedTuple):
    """The case, a weight for each of its constraints, and the told slopes."""

    case: int
    weights: tuple[Q, ...]
    slopes: str | None


def reached(graph: Graph, cases: list[Case]) -> list[int]:
    return graph.reached(constraint.form for case in cases for constraint in case)


def read_slopes(text: str, count: int) -> bytes:
    fits = len(text) == 2 * count and re.fullmatch("[0-9a-fA-F]*", text)
    require(fits, f"the slopes must be two hexadecimal digits for each of {count} nodes")
    return bytes.fromhex(text)


def _down(x: Q) -> Q:
    if x.denominator.bit_length() <= BITS:
        return x
    scale = Q(2) ** (BITS + x.denominator.bit_length() - x.numerator.bit_length())
    return (x * scale // 1) / scale


class Relaxation:
    def __init__(self, graph: Graph, box: Box, cases: list[Case], theta: Q) -> None:
        self.graph, self.cases, self.theta = graph, cases, theta
        self.lower = lower = [*box.lower, *graph.lower[graph.inputs :]]
        self.upper = upper = [*box.upper, *graph.upper[graph.inputs :]]
        self.gaps: dict[int, Range] = {}
        self.differences: dict[int, Form] = {}
        for z in reached(graph, cases):
            a, b, _ = graph.node(z)
            self.differences[z] = d = b.plus(a, -ONE)
            low = _down(max(d.lo(lower, upper), self.bound(d, {})))
            high = -_down(max(-d.hi(lower, upper), self.bound(d.times(-ONE), {})))
            self.gaps[z] = low, high
            lo_a, hi_a = a.lo(lower, upper), a.hi(lower, upper)
            lower[z] = max(lower[z], b.lo(lower, upper), lo_a + max(low, ZERO))
            upper[z] = min(upper[z], max(hi_a, b.hi(lower, upper)), hi_a + max(high, ZERO))

    def bound(self, form: Form, told: dict[int, int]) -> Q:
        """A lower bound, by back-substitution."""

        def line(z: int, c: Q) -> Form | None:
            node = self.graph.nodes[z]
            if not node:
                return None
            low, high = self.gaps[z]
            if high <= 0 or low >= 0:
                return node.a if high <= 0 else node.b
            if c > 0:
                s = Q(told[z], 255) if z in told else Q(int(high > -self.theta * low))
                return node.a.plus(self.differences[z], s)
            # A slope that is rounded up stays above max(0, D) at both ends of the gap.
            s = -_down(high / (low - high))
            return node.a.plus(self.differences[z], s).shifted(-s * low)

        return substituted(form, line).lo(self.lower, self.upper)

    def confirm(self, closing: Closing) -> None:
        k, weights, slopes = closing
        nodes = [z for z in self.gaps if not self.graph.node(z).is_sum]
        told = (
            {} if slopes is None else dict(zip(nodes, read_slopes(slopes, len(nodes)), strict=True))
        )
        parts = [(w, g.form) for w, g in zip(weights, self.cases[k], strict=True)]
        apart = sum(w * g.lo(self.lower, self.upper) for w, g in parts)
        closed = apart > 0 or self.bound(combine(ZERO, parts), told) > 0
        require(closed, f"the relaxation gives case {k} no positive bound")
