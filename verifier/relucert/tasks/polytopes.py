"""Where only linear constraints bound an input, its box gets the end that they imply.

Linear bounds and halving need a finite box. The constraints stay, so the query means the same.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from gmpy2 import mpq

from relucert.model.deadline import Deadline, check_time, watched
from relucert.model.form import Form
from relucert.model.query import Box, Case, Property, Query
from relucert.model.rationals import ONE, ZERO
from relucert.prover.simplex import minimise

# The LP needs finite ends. A bound that rests on these is not used.
_FAR = mpq(2) ** 200


def with_implied_bounds(claim: Property) -> Property:
    """The same object if no box changes."""
    queries = tuple(map(_tightened, watched(claim.queries)))
    return claim if queries == claim.queries else replace(claim, queries=queries)


def _tightened(query: Query) -> Query:
    box = query.box
    if box.is_bounded:
        return query
    polytopes = {tuple(row.key for row in rows): rows for rows in map(_input_rows, query.cases)}
    if not polytopes or () in polytopes:
        return query

    def implied(j: int, end: mpq, sign: mpq) -> mpq:
        if isinstance(end, mpq):
            return end
        least = min(_floor(sign * Form.of(j), rows, box) for rows in polytopes.values())
        return sign * least if isinstance(least, mpq) else end

    lower = tuple(implied(j, end, ONE) for j, end in enumerate(box.lower))
    upper = tuple(implied(j, end, -ONE) for j, end in enumerate(box.upper))
    is_empty = any(low > high for low, high in zip(lower, upper, strict=True))
    return query if is_empty else Query(Box(lower, upper), query.cases)


def _input_rows(case: Case) -> list[Form]:
    check_time()
    return [Form.from_terms(each.constant, each.inputs) for each in case if not each.outputs]


def _floor(form: Form, rows: Sequence[Form], box: Box) -> mpq | float:
    """Where all rows are at most 0. It holds for any multipliers ≥ 0, so the LP is not trusted."""
    read = {j for each in (form, *rows) for j in each.variables}
    bounds = {j: (max(box.lower[j], -_FAR), min(box.upper[j], _FAR)) for j in read}
    if any(low > high for low, high in bounds.values()):
        return -math.inf
    found = minimise(form, rows, bounds, Deadline(check_time())).multipliers
    total = form + Form.combine((y, rows[k]) for k, y in found.items() if y > ZERO)
    return total.interval(box.lower, box.upper)[0]
