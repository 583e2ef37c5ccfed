"""HiGHS on the big-M MILP."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from relucert import LpSolution, Milp
from relucert_encodings.milp import solve_with_pyomo
from relucert_encodings.packages import missing_package


class HighsBackend:
    """Big-M MILP, solved by HiGHS and confirmed in rationals."""

    def unavailable(self) -> str | None:
        return missing_package("highspy", "highspy") or missing_package("pyomo.environ", "pyomo")

    def propose(self, milp: Milp, seconds: float) -> NDArray[np.float64] | None:
        # This heuristic doubles the time of a tiny model.
        options = {"mip_heuristic_run_feasibility_jump": False}
        return solve_with_pyomo(milp, "highs", seconds, options)

    def relax(self, milp: Milp) -> "_HighsRelaxation":
        return _HighsRelaxation(milp)


class _HighsRelaxation:
    def __init__(self, milp: Milp) -> None:
        import highspy

        self._statuses = highspy.HighsModelStatus
        self._binaries = milp.binaries
        self._highs = highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        # With presolve there is no dual ray, and no warm start.
        highs.setOptionValue("presolve", "off")
        highs.addVars(len(milp.lower), milp.lower, milp.upper)
        highs.changeColCost(len(milp.lower) - 1, 1.0)
        rows = len(milp.row_upper), milp.row_lower, milp.row_upper
        highs.addRows(*rows, len(milp.indices), milp.indptr[:-1], milp.indices, milp.coefficients)

    def solve(self, fixed: Mapping[int, int], seconds: float) -> LpSolution | None:
        highs, binaries = self._highs, self._binaries.tolist()
        ends = (np.array([fixed.get(c, free) for c in binaries], dtype=float) for free in (0, 1))
        highs.changeColsBounds(len(binaries), self._binaries, *ends)
        # The limit counts all solves of this model together.
        highs.setOptionValue("time_limit", highs.getRunTime() + seconds)
        highs.run()
        status = highs.getModelStatus()
        if status == self._statuses.kOptimal:
            solution = highs.getSolution()
            return LpSolution(np.array(solution.col_value), np.array(solution.row_dual))
        if status == self._statuses.kInfeasible:
            _, has_ray, ray = highs.getDualRay()
            return LpSolution(None, np.array(ray)) if has_ray else None
        return None
