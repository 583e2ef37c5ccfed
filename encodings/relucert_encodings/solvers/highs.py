"""HiGHS."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from relucert import LpSolution, Milp
from relucert_encodings.solvers.packages import missing_package


class Highs:
    """HiGHS on a MILP, confirmed in rationals."""

    def unavailable(self) -> str | None:
        return missing_package("highspy", "highspy")

    def propose(self, milp: Milp, seconds: float) -> NDArray[np.float64] | None:
        return _Model(milp).best_point(seconds)

    def relax(self, milp: Milp) -> "_Model":
        return _Model(milp)


class _Model:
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

    def best_point(self, seconds: float) -> NDArray[np.float64] | None:
        highs, count = self._highs, len(self._binaries)
        highs.changeColsIntegrality(count, self._binaries, np.ones(count, dtype=np.uint8))
        highs.setOptionValue("presolve", "on")
        # This heuristic doubles the time of a tiny model.
        highs.setOptionValue("mip_heuristic_run_feasibility_jump", False)
        # A point whose last column is positive meets no case.
        highs.setOptionValue("objective_bound", 1e-6)
        highs.setOptionValue("time_limit", seconds)
        highs.run()
        solution = highs.getSolution()
        return np.array(solution.col_value) if solution.value_valid else None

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
