"""The part of a network that a solver faces on one box."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.errors import UndecidedError
from relucert.model.form import Assignment, Conjunction, Form
from relucert.model.rationals import ZERO


class Unit(NamedTuple):
    """variable = max(first, second), with gap_low ≤ second − first ≤ gap_high proved on the box.

    A ReLU has first = 0. A plain sum has the same form on both sides.
    """

    variable: int
    first: Form
    second: Form
    gap_low: mpq
    gap_high: mpq

    @property
    def is_sum(self) -> bool:
        return self.first is self.second

    @property
    def winner(self) -> Form | None:
        """The side that is the maximum on the whole box, if the gap shows one."""
        if self.is_sum or self.gap_high <= ZERO:
            return self.first
        return self.second if self.gap_low >= ZERO else None


@dataclass(frozen=True)
class Slice:
    """Each `free` variable ranges over its bounds; input j is variable j.

    A unit reads free variables and earlier units. `lower` and `upper` hold proved bounds of all
    variables. `cases` are the query's cases, over these variables. A bound or a gap's end that
    does not exist is ±math.inf.
    """

    free: tuple[int, ...]
    units: tuple[Unit, ...]
    lower: Mapping[int, mpq]
    upper: Mapping[int, mpq]
    cases: tuple[Conjunction, ...]

    @property
    def open_units(self) -> int:
        return sum(not unit.is_sum for unit in self.units)

    @property
    def variables(self) -> tuple[int, ...]:
        return (*self.free, *(unit.variable for unit in self.units))

    @property
    def centre(self) -> dict[int, mpq]:
        """A finite point, strictly inside each range that has an inside."""
        return {v: _middle(self.lower[v], self.upper[v]) for v in self.free}

    @property
    def is_bounded(self) -> bool:
        ends = [end for unit in self.units for end in (unit.gap_low, unit.gap_high)]
        ends += [bounds[v] for v in self.variables for bounds in (self.lower, self.upper)]
        return all(abs(end) != math.inf for end in ends if not isinstance(end, mpq))

    def require_bounded(self, who: str) -> None:
        if not self.is_bounded:
            raise UndecidedError(f"{who} needs finite bounds; use --backend z3 --encoding smt")

    def floor(self, form: Form) -> mpq:
        return form.interval(self.lower, self.upper)[0]

    def evaluate(self, point: Assignment) -> dict[int, mpq]:
        """Every variable's exact value. Free ones are clamped, and centred where not given."""
        values = self.centre
        for v in values.keys() & point.keys():
            values[v] = min(max(point[v], self.lower[v]), self.upper[v])
        for unit in self.units:
            value = unit.first.value(values)
            values[unit.variable] = value if unit.is_sum else max(value, unit.second.value(values))
        return values

    def restricted(self, cases: Iterable[Conjunction]) -> "Slice":
        """The slice for these cases, without the variables that they do not depend on."""
        cases = tuple(cases)
        needed = {v for case in cases for inequality in case for v in inequality.form.variables}
        units = []
        for unit in reversed(self.units):
            if unit.variable in needed:
                units.append(unit)
                needed.update(unit.first.variables, unit.second.variables)
        free = tuple(filter(needed.__contains__, self.free))
        return Slice(free, tuple(reversed(units)), self.lower, self.upper, cases)


def _middle(low: mpq, high: mpq) -> mpq:
    if low == -math.inf:
        return ZERO if high == math.inf else high - 1
    return low + 1 if high == math.inf else (low + high) / 2


def meets(case: Conjunction, values: Assignment) -> bool:
    return all(inequality.admits(inequality.form.value(values)) for inequality in case)
