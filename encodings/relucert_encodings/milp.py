"""The big-M MILP of a slice as a Pyomo model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relucert import Milp


def pyomo_model(milp: Milp) -> Any:
    """Each unit z = max(A, B), with its own proved bounds l ≤ B − A ≤ u, has a binary δ and:

        z ≥ A,   z ≥ B,   z ≤ A + u·δ,   z ≤ B − l·(1 − δ).

    The objective is the margin, since a point that is merely feasible sits on the boundary and
    seldom survives exact replay.
    """
    import pyomo.core as pyo
    from pyomo.core.expr import LinearExpression

    model = pyo.ConcreteModel()
    bounds = list(zip(milp.lower.tolist(), milp.upper.tolist(), strict=True))
    model.x = pyo.Var(range(len(bounds)), bounds=lambda _, column: bounds[column])
    for column in milp.binaries.tolist():
        model.x[column].domain = pyo.Binary
    model.rows = pyo.ConstraintList()
    starts, columns = milp.indptr.tolist(), milp.indices.tolist()
    terms = [w * model.x[c] for w, c in zip(milp.coefficients.tolist(), columns, strict=True)]
    limits = zip(starts, starts[1:], milp.row_lower.tolist(), milp.row_upper.tolist(), strict=False)
    for start, end, low, high in limits:
        row = LinearExpression(terms[start:end] or [0.0 * model.x[0]])
        model.rows.add(row == high if low == high else row <= high)
    model.margin = pyo.Objective(expr=model.x[len(bounds) - 1])
    return model


def solve_with_pyomo(
    milp: Milp, solver: str, seconds: float, options: Mapping[str, object]
) -> NDArray[np.float64] | None:
    """The best point found. An answer of "infeasible" or a time-out is just no proposal."""
    import pyomo.environ  # noqa: F401  (registers the solvers)
    from pyomo.contrib.solver.common.factory import SolverFactory

    model = pyomo_model(milp)
    results = SolverFactory(solver).solve(
        model,
        time_limit=min(seconds, 1e9),
        solver_options=dict(options),
        load_solutions=False,
        raise_exception_on_nonoptimal_result=False,
    )
    if results.incumbent_objective is None:
        return None
    values = results.solution_loader.get_vars()
    return np.array([values.get(variable, 0.0) for variable in model.x.values()])
