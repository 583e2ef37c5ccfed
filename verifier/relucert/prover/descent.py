"""Exact local search on a slice, for points with a low margin."""

import random
from collections.abc import Iterator

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import Assignment, Form
from relucert.model.rationals import ZERO
from relucert.presolve.slice import Slice
from relucert.prover.simplex import minimise

_RANDOM_CORNERS = 4
# Past this many entries, the exact LP of a region costs more than it saves.
_LARGEST_REGION = 40_000


def probes(part: Slice) -> Iterator[Assignment]:
    """The centre, and a few corners. Always the same ones, so that runs repeat."""
    yield part.centre
    yield {v: part.lower[v] for v in part.free}
    yield {v: part.upper[v] for v in part.free}
    coin = random.Random(0)
    for _ in range(_RANDOM_CORNERS):
        yield {v: coin.choice((part.lower, part.upper))[v] for v in part.free}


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
        if unit.gap_low < ZERO < unit.gap_high:
            rows.append(on_region(loser) - linear[unit.variable])
    bounds: dict[int, tuple[mpq, mpq]] = {v: (part.lower[v], part.upper[v]) for v in part.free}
    return minimise(on_region(form), rows, bounds, deadline).point or point
