"""Gurobi."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert import LpSolution, Milp, UndecidedError
from relucert_encodings.solvers.packages import missing_package

_WAY_OUT = "set GRB_LICENSE_FILE to a full licence, or use --backend highs or --backend z3"
# A Gurobi environment is not safe across threads.
_THREAD = threading.local()


class Gurobi:
    """Gurobi on a MILP, confirmed in rationals."""

    def unavailable(self) -> str | None:
        try:
            if missing := missing_package("gurobipy", "gurobipy"):
                return missing
            _environment()
        except UndecidedError as error:
            return str(error)
        return None

    def propose(self, milp: Milp, seconds: float) -> NDArray[np.float64] | None:
        return _Model(milp).best_point(seconds)

    def relax(self, milp: Milp) -> "_Model":
        return _Model(milp)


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


def _environment() -> Any:
    import gurobipy

    if not hasattr(_THREAD, "environment"):
        with _explained_errors():
            # The licence banner would go to standard output, which belongs to --json.
            _THREAD.environment = gurobipy.Env(params={"OutputFlag": 0, "Threads": 1})
    return _THREAD.environment


class _Model:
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

    def best_point(self, seconds: float) -> NDArray[np.float64] | None:
        self._model.setAttr("VType", self._switches, ["B"] * len(self._switches))
        # A point whose last column is positive meets no case.
        self._model.Params.Cutoff = 1e-6
        self._optimise(seconds)
        return np.array(self._columns.X) if self._model.SolCount else None

    def solve(self, fixed: Mapping[int, int], seconds: float) -> LpSolution | None:
        model = self._model
        for bound, free in (("LB", 0), ("UB", 1)):
            model.setAttr(bound, self._switches, [fixed.get(c, free) for c in self._binaries])
        self._optimise(seconds)
        if model.Status == self._statuses.OPTIMAL:
            return LpSolution(self._columns.X, self._rows.Pi)
        if model.Status == self._statuses.INFEASIBLE:
            return LpSolution(None, self._rows.FarkasDual)
        return None

    def _optimise(self, seconds: float) -> None:
        self._model.Params.TimeLimit = seconds
        with _explained_errors():
            self._model.optimize()
        # Gurobi swallows Ctrl-C.
        if self._model.Status == self._statuses.INTERRUPTED:
            raise KeyboardInterrupt
