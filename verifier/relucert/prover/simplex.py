"""An exact LP solver, for bounds that are tight at 0 and for points that floats cannot hit."""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import Form, Interval
from relucert.model.rationals import ONE, ZERO

# After this many pivots per row, Bland's rule takes over. It is slower, but it cannot cycle.
_GREEDY_PIVOTS = 3


@dataclass(frozen=True)
class LpResult:
    """An optimum, and multipliers that prove it. With no `point`, they prove infeasibility."""

    point: dict[int, mpq] | None
    multipliers: dict[int, mpq]


def minimise(
    objective: Form,
    rows: Sequence[Form],
    bounds: Mapping[int, Interval],
    deadline: Deadline,
    equations: Container[int] = (),
) -> LpResult:
    """Subject to every row ≤ 0, or = 0 if its number is in `equations`.

    Every variable needs bounds. They may be infinite, but must bound the objective from below.
    """
    return _DualSimplex(objective, rows, bounds, equations).solve(deadline)


def null_vector(sums: Iterable[dict[int, mpq]], near: Mapping[int, mpq]) -> dict[int, mpq]:
    """Values that make each weighted sum 0. Those that are left free are taken from `near`."""
    solved: dict[int, dict[int, mpq]] = {}
    for row in sums:
        for variable, expression in solved.items():
            if variable in row:
                _eliminate(row, variable, expression)
        if row:
            pivot = row.pop(variable := min(row))
            solved[variable] = {v: -weight / pivot for v, weight in row.items()}
    values = dict(near)
    for variable, expression in reversed(solved.items()):
        values[variable] = sum((weight * values[v] for v, weight in expression.items()), ZERO)
    return values


class _DualSimplex:
    """Each row has a slack variable. The slack basis is dual feasible from the start."""

    def __init__(
        self,
        objective: Form,
        rows: Sequence[Form],
        bounds: Mapping[int, Interval],
        equations: Container[int],
    ) -> None:
        self._first_slack = max(bounds, default=0) + 1
        self._lower = {v: low for v, (low, _) in bounds.items()}
        self._upper = {v: high for v, (_, high) in bounds.items()}
        self._costs = dict(objective.terms())
        self._values = {v: _start(*bounds[v], self._costs.get(v, ZERO)) for v in bounds}
        self._tableau: dict[int, dict[int, mpq]] = {}
        for slack, row in enumerate(rows, self._first_slack):
            self._tableau[slack] = dict(row.terms())
            self._values[slack] = row.value(self._values)
            self._upper[slack] = ZERO
            if slack - self._first_slack in equations:
                self._lower[slack] = ZERO

    def solve(self, deadline: Deadline) -> LpResult:
        pivots = 0
        while excess := {v: e for v in self._tableau if (e := self._excess(v))}:
            deadline.check()
            pivots += 1
            greedy = pivots <= _GREEDY_PIVOTS * len(self._tableau)
            leaving = max(excess, key=lambda v: abs(excess[v])) if greedy else min(excess)
            sign = ONE if excess[leaving] > 0 else -ONE
            entering = self._entering(self._tableau[leaving], sign)
            if entering is None:
                ray = {v: -sign * weight for v, weight in self._tableau[leaving].items()}
                return LpResult(None, self._on_rows({**ray, leaving: sign}))
            self._pivot(leaving, entering, excess[leaving])
        point = {v: value for v, value in self._values.items() if v < self._first_slack}
        return LpResult(point, self._on_rows({v: -cost for v, cost in self._costs.items()}))

    def _on_rows(self, weights: Mapping[int, mpq]) -> dict[int, mpq]:
        return {v - self._first_slack: y for v, y in weights.items() if v >= self._first_slack}

    def _excess(self, variable: int) -> mpq:
        value = self._values[variable]
        if value > self._upper[variable]:
            return value - self._upper[variable]
        low = self._lower.get(variable, value)
        return value - low if value < low else ZERO

    def _entering(self, row: Mapping[int, mpq], sign: mpq) -> int | None:
        """Of the variables that can move the row back, the one whose cost runs out first."""
        candidates = [
            (abs(self._costs.get(v, ZERO) / weight), v)
            for v, weight in row.items()
            if self._values[v] != (self._lower.get(v) if sign * weight > 0 else self._upper[v])
        ]
        return min(candidates)[1] if candidates else None

    def _pivot(self, leaving: int, entering: int, excess: mpq) -> None:
        row = self._tableau.pop(leaving)
        pivot = row.pop(entering)
        step = -excess / pivot
        self._values[leaving] -= excess
        self._values[entering] += step
        solved = {v: -weight / pivot for v, weight in row.items()}
        solved[leaving] = ONE / pivot
        for basic, other in self._tableau.items():
            if entering in other:
                self._values[basic] += other[entering] * step
                _eliminate(other, entering, solved)
        if entering in self._costs:
            _eliminate(self._costs, entering, solved)
        self._tableau[entering] = solved


def _start(low: mpq, high: mpq, cost: mpq) -> mpq:
    ends = (low, high, ZERO) if cost == 0 else (low if cost > 0 else high,)
    return next(end for end in ends if abs(end) != math.inf)


def _eliminate(row: dict[int, mpq], variable: int, solved: Mapping[int, mpq]) -> None:
    factor = row.pop(variable)
    for other, weight in solved.items():
        if total := row.get(other, ZERO) + factor * weight:
            row[other] = total
        else:
            del row[other]
