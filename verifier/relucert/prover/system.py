"""A MILP and a case as numbered rows, and the exact test that a sum of them is impossible."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property

from gmpy2 import mpq

from relucert.model.form import Assignment, Conjunction, Form, Interval
from relucert.model.outcome import Met
from relucert.model.rationals import ONE
from relucert.presolve.slice import Slice, meets
from relucert.prover.formula import LinearFormula

#: A weight for each row. Only an equation's may be negative.
Multipliers = dict[int, mpq]
#: The value of each binary variable that has been branched on.
Fixed = Mapping[int, int]

_INWARD = mpq(1, 2**30)


class System:
    """The formula's rows, then its equations, then the case.

    A row in `guards` holds only where that binary variable is fixed to that value.
    """

    def __init__(
        self,
        part: Slice,
        formula: LinearFormula,
        case: Conjunction,
        guards: Mapping[int, tuple[int, int]] | None = None,
    ) -> None:
        self.part, self.case, self.guards = part, case, guards or {}
        self.bounds, self.switches = formula.bounds, formula.switches
        self.rows = [left - right for left, right in (*formula.rows, *formula.equations)]
        self.rows += [form for form, _ in case]
        self.equations = range(len(formula.rows), len(self.rows) - len(case))
        self.case_rows = range(self.equations.stop, len(self.rows))
        self.strict = {row for row, (_, s) in zip(self.case_rows, case, strict=True) if s}
        #: The variable t of the LPs, which minimise it subject to `goal ≤ t`.
        self.level = max(self.bounds, default=0) + 1
        #: The rows that only open a face of the box, by their variable and whether it is the upper.
        self.faces: dict[tuple[int, bool], int] = {}
        free = set(part.free)
        for row in sorted(self.strict):
            form = self.rows[row]
            if len(form.weights) == 1 and form.variables[0] in free and part.floor(-form) == 0:
                self.faces[form.variables[0], form.weights[0] > 0] = row

    @cached_property
    def parents(self) -> dict[int, int]:
        """For a variable that a maximum takes as one side, that maximum's switch."""
        switch_of = {z: switch for switch, z in self.switches.items()}
        return {
            side.variables[0]: switch_of[unit.variable]
            for unit in self.part.units
            for side in (unit.first, unit.second)
            if unit.variable in switch_of and len(side.weights) == 1 and side.weights[0] > 0
        }

    def goals(self, left_out: Iterable[int] = ()) -> set[int]:
        """The rows to push below zero: the strict ones if there are any, else the whole case."""
        rows = set(self.case_rows).difference(left_out)
        return rows & self.strict or rows

    def level_range(self, goals: Iterable[int]) -> Interval:
        """Any range around 0 is sound. In a finite box, the ends of this one never bind."""
        ends = (self.rows[row].interval(self.part.lower, self.part.upper) for row in goals)
        sizes = [abs(end) for pair in ends for end in pair if abs(end) != math.inf]
        room = 2 * max(sizes, default=0) or ONE
        return -room, room

    def idle(self, fixed: Fixed) -> set[int]:
        """The rows that do not hold here."""
        return {row for row, (switch, value) in self.guards.items() if fixed.get(switch) != value}

    def bounds_with(self, fixed: Fixed) -> dict[int, Interval]:
        return self.bounds | {switch: (mpq(value),) * 2 for switch, value in fixed.items()}

    def refutation(self, tried: Multipliers, fixed: Fixed) -> Multipliers | None:
        """Those of the multipliers that are allowed, if their sum is violated within the bounds."""
        idle, bounds = self.idle(fixed), self.bounds_with(fixed)
        kept = {
            row: y
            for row, y in tried.items()
            if row not in idle and (y > 0 or (y < 0 and row in self.equations))
        }
        total = Form.combine((y, self.rows[row]) for row, y in kept.items())
        least = total.constant + sum(w * bounds[v][w < 0] for v, w in total.terms())
        if least > 0 or (least == 0 and not self.strict.isdisjoint(kept)):
            return kept
        # A sum that reaches 0 only on an open face is positive inside.
        for v, w in total.terms() if least == 0 else ():
            if (row := self.faces.get((v, w < 0))) is not None:
                return kept | {row: -w / self.rows[row].weights[0]}
        return None

    def replay(self, point: Assignment) -> Met | None:
        """The point if it meets the case, or else one just inside the open faces that does."""
        part, points = self.part, [point]
        if self.faces:
            points.append({v: point[v] + _INWARD * (c - point[v]) for v, c in part.centre.items()})
        for values in map(part.evaluate, points):
            if meets(self.case, values):
                return Met({v: values[v] for v in part.free})
        return None
