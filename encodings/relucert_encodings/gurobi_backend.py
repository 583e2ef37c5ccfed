"""Gurobi on the big-M MILP."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert import LpSolution, Milp, UndecidedError
from relucert_encodings.milp import solve_with_pyomo
from relucert_encodings.packages import missing_package

_WAY_OUT = "set GRB_LICENSE_FILE to a full licence, or use --backend highs or --backend z3"


class GurobiBackend:
    """Big-M MILP, solved by Gurobi and confirmed in rationals."""

    def unavailable(self) -> str | None:
        try:
            if missing := missing_package("gurobipy", "gurobipy"):
                return missing
            _environment()
        except UndecidedError as error:
            return str(error)
        return missing_package("pyomo.environ", "pyomo")

    def propose(self, milp: Milp, seconds: float) -> NDArray[np.float64] | None:
        with _explained_errors():
            return solve_with_pyomo(milp, "gurobi_persistent", seconds, {"Threads": 1})

    def relax(self, milp: Milp) -> "_GurobiRelaxation":
        return _GurobiRelaxation(milp)


@contextmanager
def _explained_errors() -> Iterator[None]:
    import gurobipy

    try:
        yield
    except gurobipy.GurobiError as error:
        if error.errno == gurobipy.GRB.Error.SIZE_LIMIT_EXCEEDED:
            cause = "the model is too large for this Gurobi licence; try --presolve full"
        else:
            cause = f"Gurobi cannot run, or has no valid licence ({error})"
        raise UndecidedError(f"{cause}; {_WAY_OUT}") from None


@cache
def _environment() -> Any:
    import gurobipy

    with _explained_errors():
        # The licence banner would go to standard output, which belongs to --json.
        return gurobipy.Env(params={"OutputFlag": 0, "Threads": 1})


class _GurobiRelaxation:
    def __init__(self, milp: Milp) -> None:
        import gurobipy
        from scipy import sparse

        self._statuses = gurobipy.GRB.Status
        self._binaries = milp.binaries.tolist()
        self._model = model = gurobipy.Model(env=_environment())
        model.Params.InfUnbdInfo = 1
        costs = np.zeros(len(milp.lower))
        costs[-1] = 1
        self._columns = model.addMVar(len(costs), lb=milp.lower, ub=milp.upper, obj=costs)
        parts = milp.coefficients, milp.indices, milp.indptr
        matrix = sparse.csr_matrix(parts, shape=(len(milp.row_upper), len(costs)))
        senses = np.where(milp.row_lower == milp.row_upper, "=", "<")
        self._rows = model.addMConstr(matrix, self._columns, senses, milp.row_upper)
        self._switches = [self._columns[column].item() for column in self._binaries]

    def solve(self, fixed: Mapping[int, int], seconds: float) -> LpSolution | None:
        model = self._model
        with _explained_errors():
            for bound, free in (("LB", 0), ("UB", 1)):
                model.setAttr(bound, self._switches, [fixed.get(c, free) for c in self._binaries])
            model.Params.TimeLimit = seconds
            model.optimize()
            if model.Status == self._statuses.OPTIMAL:
                return LpSolution(self._columns.X, self._rows.Pi)
            if model.Status == self._statuses.INFEASIBLE:
                return LpSolution(None, self._rows.FarkasDual)
            # Gurobi swallows Ctrl-C.
            if model.Status == self._statuses.INTERRUPTED:
                raise KeyboardInterrupt
        return None
