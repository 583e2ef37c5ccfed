"""An encoding turns a slice into a formula, and a back end answers it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from relucert.model.form import Assignment, Conjunction
from relucert.model.values import Floats, Indices
from relucert.presolve.slice import Slice
from relucert.prover.formula import LinearFormula


@runtime_checkable
class Encoding(Protocol):
    """It raises UndecidedError for a slice that it cannot encode."""

    #: Whether its formulas have no clauses, so that a FloatSolver can take them.
    is_milp: bool

    def encode(self, part: Slice) -> LinearFormula:
        """A formula that can be met just where every unit has its value. The core adds the case."""


@dataclass(frozen=True, eq=False)
class Milp:
    """Minimise the last column, subject to row_lower ≤ A·x ≤ row_upper and lower ≤ x ≤ upper.

    A is in compressed rows. No coefficient or finite column bound exceeds 1 in magnitude.
    """

    indptr: Indices
    indices: Indices
    coefficients: Floats
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    binaries: Indices


@dataclass(frozen=True, eq=False)
class LpSolution:
    """An optimum with its row duals, or no `values` and a dual ray. Either sign will do."""

    values: Floats | None
    duals: Floats


class Relaxation(Protocol):
    """A MILP with its binaries relaxed to [0, 1], kept between solves for warm starts."""

    def solve(self, fixed: Mapping[int, int], seconds: float) -> LpSolution | None:
        """With these binary columns fixed and the others free. None if the solver gives up."""


@runtime_checkable
class FormulaSolver(Protocol):
    """A solver whose "no" is a proof. It raises UndecidedError when it cannot answer."""

    def unavailable(self) -> str | None:
        """Why the solver cannot be used on this machine, and the way out."""

    def satisfy(
        self, formula: LinearFormula, case: Conjunction, seconds: float
    ) -> Assignment | None:
        """Values that meet the formula and the case, or None if there are none."""


@runtime_checkable
class ExactSolver(Protocol):
    """Like a FormulaSolver, but it encodes the slice itself. All its bounds are finite."""

    def unavailable(self) -> str | None:
        """Why the solver cannot be used on this machine, and the way out."""

    def find(self, part: Slice, case: Conjunction, seconds: float) -> Assignment | None:
        """Values of the free variables that meet the case, or None if there are none."""


@runtime_checkable
class FloatSolver(Protocol):
    """A solver that only proposes. The core confirms each of its answers in rationals."""

    def unavailable(self) -> str | None:
        """Why the solver cannot be used on this machine, and the way out."""

    def propose(self, milp: Milp, seconds: float) -> Floats | None:
        """The columns of the best solution found, if any."""

    def relax(self, milp: Milp) -> Relaxation:
        """The LP behind the core's branch and bound."""


Backend = FormulaSolver | ExactSolver | FloatSolver
