"""The step `tables`: terms that are functions of one hidden value are bounded together.

Intervals add up every step of a lookup table that the value may pass. The table stays within its
own entries.
"""

from collections import defaultdict
from contextlib import suppress

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form, Inequality
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.curves import LEAST_IN_A_TABLE, Curves, NoPolylineError
from relucert.presolve.enclosure_constants import FLAT
from relucert.presolve.ranges import Ranges

_WORK_FOR_A_CURVE, _WORK_FOR_A_PART, _WORK_FOR_A_TERM, _TERMS_IN_A_UNIT = 50, 20, 4, 20


def by_tables(ranges: Ranges, curves: Curves, goal: Inequality) -> tuple[mpq, Step] | None:
    """A lower bound on the goal and the step, if that makes it impossible."""
    if not curves.has_tables:
        return None
    parts = _parts(ranges, goal.form)
    if not (tables := _tables(ranges, curves, parts)):
        return None
    listed = np.concatenate([table.variables for table in tables.values()])
    least = goal.form.constant
    for weight, part in parts:
        rest = part.parted(np.flatnonzero(np.isin(part.variables, listed)).tolist())[1]
        least += weight * (part.constant + ranges.end(rest, top=weight < ZERO))
    with suppress(NoPolylineError), ranges.work.deadline.in_force():
        for base, table in tables.items():
            ranges.work.spend(_WORK_FOR_A_CURVE * len(table.weights))
            ends = (ranges.end(Form.of(base), top) for top in (False, True))
            least += min(curves.along(base, *ends).part(table).ys)
        if least > ZERO or (least == ZERO and goal.strict):
            return least, ("tables", [[v, list(table.variables)] for v, table in tables.items()])
    return None


def _parts(ranges: Ranges, form: Form) -> list[tuple[mpq, Form]]:
    """The side of each sum with its weight, and the other terms."""
    nodes = {variable: ranges.graph.node(variable) for variable in form.variables}
    sides = {v: node[0] for v, node in nodes.items() if node and node[0] is node[1]}
    others = Form.from_terms(ZERO, {v: w for v, w in form.terms() if v not in sides})
    return [(ONE, others), *((form.weight(v), side) for v, side in sides.items())]


def _tables(ranges: Ranges, curves: Curves, parts: list[tuple[mpq, Form]]) -> dict[int, Form]:
    """By their base, the terms that vary on the box."""
    graph, floats = ranges.graph, ranges.floats
    terms = defaultdict[int, list[tuple[mpq, Form]]](list)
    for weight, part in parts:
        ranges.work.spend(_WORK_FOR_A_PART + len(part.weights) / _TERMS_IN_A_UNIT)
        slots = graph.slots.take(np.array(part.variables, dtype=np.int64))
        low, high, bases = floats.low[slots], floats.high[slots], curves.bases[slots]
        is_sum = graph.forms[slots, 0] == graph.forms[slots, 1]
        with np.errstate(all="ignore"):
            varies = (high - low > FLAT * (abs(low) + abs(high))) & ~is_sum
        ranges.work.spend(
            _WORK_FOR_A_TERM * len(own := np.flatnonzero(varies & curves.is_tabled[slots]))
        )
        for k in own.tolist():
            terms[bases.item(k)].append((weight * part.weights[k], Form.of(part.variables[k])))
    tables = {v: Form.combine(each) for v, each in terms.items() if len(each) >= LEAST_IN_A_TABLE}
    return {base: table for base, table in tables.items() if table.weights}
