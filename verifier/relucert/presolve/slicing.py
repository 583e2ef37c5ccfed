"""From the graph to the slice of one box: walk back from the cases through the sides that win."""

import math
from collections.abc import Container, Iterable, Mapping

from gmpy2 import mpq

from relucert.model.form import NOTHING, Conjunction, Form, Inequality, Interval
from relucert.model.outcome import Step
from relucert.model.rationals import ZERO, from_double
from relucert.presolve.drafts import SHORT_FORM
from relucert.presolve.ranges import Ranges
from relucert.presolve.slice import Slice, Unit

#: Proved bounds on second − first, by node.
Gaps = Mapping[int, Interval]
_MIRRORED = {"a": "b", "A": "B"}
_SHORT_AFFINE_FORM = 64


class Slicer:
    """With `simplify`, exact bounds also settle units, and `steps` tell a checker the same slice.

    With `only`, any other node is free, so a point of the slice may be none of the box.
    What is done stays done when the work runs out.
    """

    def __init__(
        self,
        ranges: Ranges,
        gaps: Gaps | None = None,
        *,
        simplify: bool = True,
        only: Container[int] | None = None,
    ) -> None:
        self._ranges, self._graph, self._gaps = ranges, ranges.graph, gaps or {}
        self.box, self._simplify, self._only = ranges.box, simplify, only
        self._lower = dict(enumerate(ranges.box.lower))
        self._upper = dict(enumerate(ranges.box.upper))
        self._forms: dict[int, Form] = {}
        self._free: list[int] = []
        self._units: list[Unit] = []
        self._second_wins: set[int] = set()
        self.steps: list[Step] = []

    def cut(self, cases: Iterable[Conjunction]) -> Slice:
        sliced = [
            tuple(Inequality(self._substituted(form), strict) for form, strict in case)
            for case in cases
        ]
        units = tuple(sorted(self._units, key=lambda unit: unit.variable))
        whole = Slice(tuple(sorted(self._free)), units, self._lower, self._upper, ())
        return whole.restricted(sliced)

    def in_graph_terms(self, step: Step, constraints: int) -> Step:
        """A step of a proof on the slice. Rows past the case's own stand for open faces."""
        if step[0] != "leaf":
            return step
        return "leaf", [
            (_MIRRORED[row] if row != "case" and i in self._second_wins else row, i, y)
            for row, i, y in step[1]
            if row != "case" or i < constraints
        ]

    def _substituted(self, form: Form) -> Form:
        parts, forms = [], self._forms
        for variable, weight in self._ranges.live_terms(form) if self._simplify else form.terms():
            if variable not in forms:
                forms[variable] = self._visit(variable)
            if forms[variable] is not NOTHING:
                parts.append((weight, forms[variable]))
        self._ranges.work.spend(8 + sum(len(part.weights) for _, part in parts))
        if len(parts) == 1:
            return parts[0][1].scaled(parts[0][0], form.constant)
        return Form.combine(parts, form.constant) if parts or form.constant else NOTHING

    def _visit(self, variable: int) -> Form:
        node = self._graph.node(variable)
        if node is None:
            if variable not in self._lower:
                self._lower[variable], self._upper[variable] = self._graph.range(variable)
            self._free.append(variable)
            return Form.of(variable)
        if self._only is not None and variable not in self._only:
            return self._freed(variable)
        low, high = self._gaps.get(variable, (-math.inf, math.inf))
        if not low < ZERO < high:
            side = int(high > ZERO)
            return self._stable(variable, side, self._substituted(node[:2][side]))
        if (winner := self._ranges.winner(variable, exactly=self._simplify)) is not None:
            side = int(winner is node[1] and winner is not node[0])
            return self._stable(variable, side, self._substituted(winner), is_told=False)
        first, second = self._substituted(node[0]), self._substituted(node[1])
        self._ranges.work.spend(20 + 3 * (len(first.weights) + len(second.weights)))
        lower, upper = self._lower, self._upper
        ranges = first.interval(lower, upper), second.interval(lower, upper)
        if set(first.variables).isdisjoint(second.variables):
            gap = ranges[1][0] - ranges[0][1], ranges[1][1] - ranges[0][0]
        else:
            gap = (second - first).interval(lower, upper)
        low, high = max(low, gap[0]), min(high, gap[1])
        if self._simplify and not low < ZERO < high:
            return self._stable(variable, int(high > ZERO), second if high > ZERO else first)
        least, most = map(max, *ranges)
        most = min(most, ranges[0][1] + max(high, ZERO), ranges[1][1] + max(-low, ZERO))
        return self._keep(Unit(variable, first, second, low, high), (low, high), (least, most))

    def _freed(self, node: int) -> Form:
        ends = [x if math.isinf(x) else from_double(x) for x in self._ranges.float_range(node)]
        self._free.append(node)
        return self._told(node, (-math.inf, math.inf), (ends[0], ends[1]))

    def _stable(self, node: int, side: int, form: Form, *, is_told: bool = True) -> Form:
        """A long form keeps its node as a name, so that the slice stays sparse.

        An affine one may be longer: what it cancels later cannot be won back by intervals.
        """
        is_affine = self._simplify and form.weights and form.variables[-1] < self._graph.inputs
        if len(form.weights) <= (_SHORT_AFFINE_FORM if is_affine else SHORT_FORM):
            self.steps += [("fix", node, side)] * is_told
            return form
        if side:
            self._second_wins.add(node)
        gap = (ZERO, math.inf) if side else (-math.inf, ZERO)
        interval = form.interval(self._lower, self._upper)
        return self._keep(Unit(node, form, form, ZERO, ZERO), gap, interval)

    def _keep(self, unit: Unit, gap: tuple[mpq, mpq], interval: Interval) -> Form:
        self._units.append(unit)
        return self._told(unit.variable, gap, interval)

    def _told(self, node: int, gap: Interval, interval: Interval) -> Form:
        hull = self._graph.range(node)
        self._lower[node], self._upper[node] = max(interval[0], hull[0]), min(interval[1], hull[1])
        self.steps.append(("unit", node, *map(str, (*gap, self._lower[node], self._upper[node]))))
        return Form.of(node)
