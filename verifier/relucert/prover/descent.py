"""Exact local search on a slice, for points with a low margin."""

import math
import random
from collections.abc import Iterator

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import Assignment, Form, Interval
from relucert.model.rationals import ZERO
from relucert.presolve.slice import Slice
from relucert.prover.simplex import minimise

_RANDOM_CORNERS = 4
_REACH = 1024
# Past this many entries, the exact LP of a region costs more than it saves.
_LARGEST_REGION = 40_000


def probes(part: Slice) -> Iterator[Assignment]:
    """The centre, and a few corners. Always the same ones, so that runs repeat."""
    yield (centre := part.centre)
    box = _finite_box(part, centre)
    yield {v: low for v, (low, _) in box.items()}
    yield {v: high for v, (_, high) in box.items()}
    coin = random.Random(0)
    for _ in range(_RANDOM_CORNERS):
        yield {v: coin.choice(ends) for v, ends in box.items()}


def region_minimum(part: Slice, form: Form, point: Assignment, deadline: Deadline) -> Assignment:
    """The form's least point among those where every unit has the same winner as at this one."""
    if len(part.free) * len(part.units) > _LARGEST_REGION:
        return point
    values = part.evaluate(point)
    linear = {v: Form.of(v) for v in part.free}

    def on_region(side: Form) -> Form:
        return Form.combine(((w, linear[v]) for v, w in side.terms()), side.constant)

    rows = []
    for unit in part.units:
        winner, loser = unit.first, unit.second
        # On a tie, a side that wins on the whole box must stay the winner: it gets no row.
        if unit.gap_low >= ZERO or winner.value(values) < loser.value(values):
            winner, loser = loser, winner
        linear[unit.variable] = on_region(winner)
        if unit.winner is None:
            rows.append(on_region(loser) - linear[unit.variable])
    return minimise(on_region(form), rows, _finite_box(part, values), deadline).point or point


def _finite_box(part: Slice, around: Assignment) -> dict[int, Interval]:
    """The free variables' bounds, with each infinite one cut off well past this point."""

    def cut(end: mpq, x: mpq, sign: int) -> mpq:
        return end if abs(end) != math.inf else x + sign * _REACH * (1 + abs(x))

    return {
        v: (cut(part.lower[v], around[v], -1), cut(part.upper[v], around[v], 1)) for v in part.free
    }
