"""Exact MILP. A float solver supplies relaxations and duals, and rationals confirm each leaf."""

from collections.abc import Callable, Mapping

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError
from relucert.model.form import Conjunction, Form
from relucert.model.outcome import Answer, Closed, Met, Step
from relucert.model.rationals import ONE
from relucert.presolve.slice import Slice, meets
from relucert.prover.big_m import BigM, RowName
from relucert.prover.float_model import FloatModel
from relucert.prover.protocols import FloatSolver, LpSolution
from relucert.prover.simplex import minimise

# These only decide when to ask the exact LP. No verdict depends on them.
_NEAR_ZERO = 1e-7
_NEAR_BINARY = 1e-7
_PROPOSAL_SHARE = 0.2

Multipliers = dict[RowName, mpq]
Fixed = Mapping[int, int]


def interval_leaf(part: Slice, case: Conjunction) -> Step | None:
    """A leaf, if the bounds of the variables alone rule out one of the case's constraints."""
    for position, inequality in enumerate(case):
        if not inequality.admits(part.floor(inequality.form)):
            return _leaf({("case", position): ONE})
    return None


class BranchAndBound:
    """Without a solver, or where its floats fail, the exact LP does all the work."""

    def __init__(
        self, part: Slice, case: Conjunction, solver: FloatSolver | None, deadline: Deadline
    ) -> None:
        self._model = BigM.of(part, case)
        self._deadline = deadline
        self._solver = solver
        self._floats = FloatModel.of(self._model) if solver else None
        self._relaxation = solver.relax(self._floats.milp) if solver and self._floats else None

    def proposal(self) -> Met | None:
        """The float solver's own optimum of the whole MILP, if it meets the case exactly."""
        if not (self._solver and self._floats):
            return None
        values = self._solver.propose(self._floats.milp, _PROPOSAL_SHARE * self._deadline.check())
        if values is None:
            return None
        return self._replay(self._floats.point(values, self._model.part.free))

    def run(self, spend: Callable[[], object] = lambda: None) -> Answer:
        steps: list[Step] = []
        pending: list[Fixed] = [{}]
        while pending:
            spend()
            fixed = pending.pop()
            result = self._by_floats(fixed, try_point=len(steps).bit_count() <= 1)
            if result is None:
                result = self._exactly(fixed)
            if isinstance(result, Met):
                return result
            if isinstance(result, int):
                steps.append(("branch", result))
                pending += [{**fixed, result: 1}, {**fixed, result: 0}]
            else:
                steps.append(_leaf(result))
        return Closed(tuple(steps))

    def _by_floats(self, fixed: Fixed, try_point: bool) -> Multipliers | Met | int | None:
        """A confirmed leaf, a point, a unit to branch on, or None if floats cannot tell."""
        model, floats = self._model, self._floats
        if not (floats and self._relaxation):
            return None
        columns = {floats.columns[model.switches[z]]: side for z, side in fixed.items()}
        solution = self._relaxation.solve(columns, self._deadline.check())
        if solution is None:
            return None
        if solution.values is None or solution.values[-1] > -_NEAR_ZERO:
            candidates = floats.multipliers(solution.duals)
            if confirmed := next((y for y in candidates if model.refutes(y, fixed)), None):
                return confirmed
        if solution.values is None:
            return None
        unit = self._loosest_unit(floats, solution, fixed)
        if unit is None or try_point:
            met = self._replay(floats.point(solution.values, model.part.free))
            if met is not None:
                return met
        return unit if solution.values[-1] <= -_NEAR_ZERO else None

    def _loosest_unit(self, floats: FloatModel, solution: LpSolution, fixed: Fixed) -> int | None:
        """The unit that costs the bound most: its excess over max(A, B), times its duals."""
        milp, units = floats.milp, self._model.switches
        if not units or solution.values is None:
            return None
        first = np.array([row for row, name in enumerate(floats.names) if name[0] == "b"]) - 1
        products = milp.coefficients * solution.values[milp.indices]
        activity = np.add.reduceat(np.append(products, 0.0), milp.indptr[:-1])
        slack = milp.row_upper - activity
        price = np.abs(solution.duals) / floats.row_scales
        excess = np.minimum(*((slack * floats.row_scales)[first + k] for k in (0, 1)))
        switch = solution.values[milp.binaries]
        loose = (np.minimum(slack[first], slack[first + 1]) > _NEAR_BINARY) & (switch % 1 != 0)
        loose &= np.array([z not in fixed for z in units])
        if not loose.any():
            return None
        score = excess * (price[first + 2] + price[first + 3] + 1e-9 * price.max())
        return list(units)[int(np.argmax(np.where(loose, score, -1.0)))]

    def _exactly(self, fixed: Fixed) -> Multipliers | Met | int:
        model = self._model
        goal = Form.of(max(model.bounds, default=0) + 1)
        goals, names = model.goals, list(model.rows)
        rows = [row - goal if name in goals else row for name, row in model.rows.items()]
        bounds = model.bounds_with(fixed) | {goal.variables[0]: model.goal_range()}
        result = minimise(goal, rows, bounds, self._deadline)
        multipliers = {names[row]: y for row, y in result.multipliers.items()}
        if model.refutes(multipliers, fixed):
            return multipliers
        if (values := result.point) is not None:
            if met := self._replay(values):
                return met
            excess = {
                z: values[z] - max(first.value(values), second.value(values))
                for z, first, second, _, _ in model.part.units
                if z in model.switches and z not in fixed
            }
            if any(excess.values()):
                return max(excess, key=excess.__getitem__)
        raise InternalError("the exact LP gave neither a proof, nor a point, nor a unit to split")

    def _replay(self, point: Mapping[int, mpq]) -> Met | None:
        part = self._model.part
        values = part.evaluate(point)
        return Met({v: values[v] for v in part.free}) if meets(self._model.case, values) else None


def _leaf(multipliers: Multipliers) -> Step:
    return "leaf", [(*name, str(y)) for name, y in multipliers.items()]
