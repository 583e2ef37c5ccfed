"""The big-M model of a slice, in rationals. Certificates name its rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from gmpy2 import mpq

from relucert.model.form import Conjunction, Form, Interval
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.slice import Slice, Unit

RowName = tuple[str, int]


@dataclass(frozen=True)
class BigM:
    """A point meets the case if and only if all rows hold with binary switches.

    Every row is `form ≤ 0`, or `< 0` if it is in `strict`.
    """

    part: Slice
    case: Conjunction
    rows: dict[RowName, Form]
    strict: frozenset[RowName]
    #: The binary variable δ of each unit whose two sides can both win.
    switches: dict[int, int]
    bounds: dict[int, Interval]

    @classmethod
    def of(cls, part: Slice, case: Conjunction) -> "BigM":
        part = part.restricted([case])
        variables = [*part.free, *(unit.variable for unit in part.units)]
        bounds = {v: (part.lower[v], part.upper[v]) for v in variables}
        rows: dict[RowName, Form] = {}
        switches = {}
        for switch, unit in enumerate(part.units, max(variables, default=0) + 1):
            if unit.gap_low < 0 < unit.gap_high:
                switches[unit.variable] = switch
                bounds[switch] = ZERO, ONE
            rows.update(_unit_rows(unit, switch))
        rows.update({("case", k): inequality.form for k, inequality in enumerate(case)})
        strict = frozenset(("case", k) for k, inequality in enumerate(case) if inequality.strict)
        return cls(part, case, rows, strict, switches, bounds)

    @property
    def goals(self) -> frozenset[RowName]:
        """The rows to push below zero: the strict ones if there are any, else the whole case."""
        return self.strict or frozenset(("case", k) for k in range(len(self.case)))

    def goal_range(self) -> Interval:
        """A range for t in `goal ≤ t` whose ends never bind at an optimum."""
        ends = [self.rows[g].interval(self.part.lower, self.part.upper) for g in self.goals]
        low, high = max(low for low, _ in ends), max(high for _, high in ends)
        room = max(abs(low), abs(high)) or ONE
        return low - room, high + room

    def bounds_with(self, fixed: Mapping[int, int]) -> dict[int, Interval]:
        """`fixed` maps a unit to its winning side, 0 or 1."""
        return self.bounds | {self.switches[z]: (mpq(side),) * 2 for z, side in fixed.items()}

    def refutes(self, multipliers: Mapping[RowName, mpq], fixed: Mapping[int, int]) -> bool:
        """Whether this sum of rows is violated all over the bounds. Any y ≥ 0 is a valid try."""
        if any(y < 0 for y in multipliers.values()):
            return False
        total = Form.combine((y, self.rows[name]) for name, y in multipliers.items())
        bounds = self.bounds_with(fixed)
        least = total.constant + sum(w * bounds[v][w < 0] for v, w in total.terms())
        return bool(least > 0 or (least == 0 and any(map(multipliers.get, self.strict))))


def _unit_rows(unit: Unit, switch: int) -> dict[RowName, Form]:
    """z = max(A, B), with l ≤ B − A ≤ u and δ = 1 where B wins:

    a: z ≥ A      b: z ≥ B      A: z ≤ A + u·δ      B: z ≤ B − l·(1 − δ)

    A unit with a side that always wins needs no δ: it equals that side.
    """
    z = unit.variable
    if unit.gap_high <= 0 or unit.gap_low >= 0:
        below = (unit.first if unit.gap_high <= 0 else unit.second) - Form.of(z)
        return {("a", z): below, ("A", z): -below}
    below_first, below_second = unit.first - Form.of(z), unit.second - Form.of(z)
    delta = Form.of(switch)
    return {
        ("a", z): below_first,
        ("b", z): below_second,
        ("A", z): delta.scaled(-unit.gap_high) - below_first,
        ("B", z): delta.scaled(-unit.gap_low, unit.gap_low) - below_second,
    }
