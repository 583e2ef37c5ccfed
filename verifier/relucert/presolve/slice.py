"""The part of a network that a solver faces on one box."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.form import Assignment, Conjunction, Form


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


@dataclass(frozen=True)
class Slice:
    """Each `free` variable ranges over its bounds; input j is variable j.

    A unit reads free variables and earlier units. `lower` and `upper` hold proved bounds of all
    variables. `cases` are the query's cases, over these variables.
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
    def centre(self) -> dict[int, mpq]:
        return {v: (self.lower[v] + self.upper[v]) / 2 for v in self.free}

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


def meets(case: Conjunction, values: Assignment) -> bool:
    return all(inequality.admits(inequality.form.value(values)) for inequality in case)
