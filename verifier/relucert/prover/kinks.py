"""The step `trade`: nodes that bend at the same place, such as the two parts of a split mass."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import SHORT_FORM
from relucert.presolve.graph import Graph, Sides
from relucert.presolve.ranges import Ranges
from relucert.presolve.slice import Slice

_NODES_KEPT = 2**15


class _Kink(NamedTuple):
    """A node, whose second side less its first is lead·line."""

    node: int
    sides: Sides
    line: object
    lead: mpq

    @classmethod
    def of(cls, node: int, sides: Sides) -> "_Kink | None":
        if sides[0] is sides[1] or not (gap := sides[1] - sides[0]).weights:
            return None
        return cls(node, sides, gap.scaled(ONE / gap.weights[-1]).key, gap.weights[-1])

    def traded(self, older: "_Kink") -> tuple[Step, Form]:
        """The step, and what it adds to a form for each of this node."""
        ratio = self.lead / older.lead
        bend = Form.of(older.node) - older.sides[ratio < ZERO]
        change = self.sides[0] + bend.scaled(abs(ratio)) - Form.of(self.node)
        return ("trade", self.node, older.node, str(ratio)), change


class Kinks:
    """Those of a graph."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._kink = graph, lru_cache(_NODES_KEPT)(self._new_kink)

    def cancelled(self, ranges: Ranges, form: Form) -> tuple[Form, list[Step]]:
        """With a trade for each two open nodes whose bends cancel in the form."""
        alike, steps = defaultdict[object, list[_Kink]](list), list[Step]()
        for kink in filter(None, map(self._kink, form.variables)):
            alike[kink.line].append(kink)
        for older, *newer in alike.values():
            for kink in newer:
                weight = form.weight(kink.node)
                if weight * form.weight(older.node) < ZERO and ranges.winner(kink.node) is None:
                    ranges.work.spend(20 + len(form.weights))
                    step, change = kink.traded(older)
                    form, steps = form + change.scaled(weight), [*steps, step]
        return form, steps

    def _new_kink(self, variable: int) -> _Kink | None:
        node = self._graph.node(variable)
        is_short = node and all(len(side.weights) <= SHORT_FORM for side in node[:2])
        return _Kink.of(variable, node[:2]) if node and is_short else None


def merged(part: Slice) -> tuple[Slice, list[Step]]:
    """With one unit for each kink. A relaxation would let the others bend on their own."""
    oldest: dict[object, _Kink] = {}
    changes: dict[int, Form] = {}
    units, steps = [], []

    def changed(form: Form) -> Form:
        parts = [(weight, changes[v]) for v, weight in form.terms() if v in changes]
        return form + Form.combine(parts) if parts else form

    for unit in part.units:
        first = changed(unit.first)
        second = first if unit.is_sum else changed(unit.second)
        kink = _Kink.of(unit.variable, (first, second))
        if kink and (older := oldest.setdefault(kink.line, kink)) is not kink:
            step, changes[unit.variable] = kink.traded(older)
            steps.append(step)
        else:
            units.append(unit._replace(first=first, second=second))
    if not steps:
        return part, []
    cases = [tuple(each._replace(form=changed(each.form)) for each in case) for case in part.cases]
    return replace(part, units=tuple(units)).restricted(cases), steps
