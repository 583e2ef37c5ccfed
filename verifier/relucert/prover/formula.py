"""What an encoding makes of a slice, and what a solver is asked about."""

from gmpy2 import mpq

from relucert.model.form import Form, Interval
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.slice import Slice, Unit

Sides = tuple[Form, Form]


class LinearFormula:
    """Linear constraints in exact rationals. It starts as the slice's variables in their bounds.

    Without clauses it is a MILP.
    """

    def __init__(self, part: Slice) -> None:
        self.bounds: dict[int, Interval] = {
            v: (part.lower[v], part.upper[v]) for v in part.variables
        }
        #: In each, left ≤ right.
        self.rows: list[Sides] = []
        #: In each, left = right.
        self.equations: list[Sides] = []
        #: Of each, at least one row holds.
        self.clauses: list[tuple[Sides, ...]] = []
        #: The binary variables, each with the variable of the unit that it helps to decide.
        self.switches: dict[int, int] = {}
        self._newest = max(self.bounds, default=0)

    def variable(self, low: mpq, high: mpq) -> Form:
        """A new real variable."""
        self._newest += 1
        self.bounds[self._newest] = low, high
        return Form.of(self._newest)

    def switch(self, unit: Unit) -> tuple[Form, Form]:
        """1 − δ and δ, for a new binary variable δ."""
        delta = self.variable(ZERO, ONE)
        self.switches[self._newest] = unit.variable
        return delta.scaled(-ONE, ONE), delta

    def at_most(self, left: Form, right: Form) -> None:
        self.rows.append((left, right))

    def equal(self, left: Form, right: Form) -> None:
        self.equations.append((left, right))

    def any_at_most(self, *rows: Sides) -> None:
        self.clauses.append(rows)
