"""The big-M model as a float solver gets it, and the way back to rationals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO, nearest_float
from relucert.model.values import Floats
from relucert.prover.big_m import BigM, RowName
from relucert.prover.protocols import Milp

_FAR = 1000


@dataclass(frozen=True)
class FloatModel:
    """Columns and rows are scaled to at most 1, since solvers drop or choke on other magnitudes.

    A variable whose range is narrow for its distance from 0 is first moved there, by its offset.
    The two rows of an equality become one. The last column is t, in `goal ≤ t`.
    """

    milp: Milp
    columns: dict[int, int]
    offsets: dict[int, mpq]
    column_scales: Floats
    names: tuple[RowName, ...]
    row_scales: Floats

    @classmethod
    def of(cls, model: BigM) -> "FloatModel | None":
        """None if the numbers are past the range of floats."""
        goal = max(model.bounds, default=0) + 1
        offsets = {v: a for v, (a, b) in model.bounds.items() if 0 < (b - a) * _FAR < abs(a)}
        moved = {v: (ZERO, model.bounds[v][1] - offset) for v, offset in offsets.items()}
        bounds = model.bounds | moved | {goal: model.goal_range()}
        columns = {variable: column for column, variable in enumerate(bounds)}
        names = tuple(name for name in model.rows if name[0] != "A" or name[1] in model.switches)
        goals, minus_goal = model.goals, Form.of(goal).scaled(-ONE)
        rows = [model.rows[n] + minus_goal if n in goals else model.rows[n] for n in names]
        indptr = np.cumsum([0, *(len(row.weights) for row in rows)])
        indices = np.array([columns[v] for row in rows for v in row.variables], dtype=np.int64)
        row_of = np.repeat(np.arange(len(rows)), np.diff(indptr))
        ends = np.array([list(map(nearest_float, pair)) for pair in bounds.values()])
        with np.errstate(all="ignore"):
            column_scales = _powers_of_two(np.abs(ends).max(axis=1))
            weights = np.array([nearest_float(w) for row in rows for w in row.weights])
            weights = weights * column_scales[indices]
            largest = np.zeros(len(rows))
            np.maximum.at(largest, row_of, np.abs(weights))
            row_scales = _powers_of_two(largest)
            constants = (_moved_constant(row, offsets) for row in rows)
            row_upper = np.array([nearest_float(-constant) for constant in constants]) / row_scales
        if not all(np.isfinite(a).all() for a in (ends, column_scales, row_scales, row_upper)):
            return None
        # A scaled row of k terms stays within ±k, so a farther limit says nothing more.
        row_upper = np.clip(row_upper, -np.diff(indptr) - 1, np.diff(indptr) + 1)
        is_equality = [kind == "a" and z not in model.switches for kind, z in names]
        milp = Milp(
            indptr,
            indices,
            weights / row_scales[row_of],
            np.where(is_equality, row_upper, -math.inf),
            row_upper,
            ends[:, 0] / column_scales,
            ends[:, 1] / column_scales,
            np.array([columns[switch] for switch in model.switches.values()], dtype=np.int64),
        )
        return cls(milp, columns, offsets, column_scales, names, row_scales)

    def point(self, values: Floats, variables: tuple[int, ...]) -> dict[int, mpq]:
        unscaled = np.nan_to_num(values * self.column_scales)
        return {v: mpq(unscaled[self.columns[v]]) + self.offsets.get(v, 0) for v in variables}

    def multipliers(self, duals: Floats) -> Iterator[dict[RowName, mpq]]:
        """Candidates from these duals. Solvers differ in sign, so the likelier one comes first."""
        duals = np.nan_to_num(duals, posinf=0.0, neginf=0.0)
        is_equality = np.isfinite(self.milp.row_lower)
        likelier = 1.0 if duals[~is_equality].sum() > 0 else -1.0
        for sign in (likelier, -likelier):
            candidate = {}
            for row in np.flatnonzero((sign * duals > 0) | (is_equality & (duals != 0))):
                name, y = self.names[row], mpq(sign * duals[row]) / mpq(self.row_scales[row])
                candidate[name if y > 0 else ("A", name[1])] = abs(y)
            yield candidate


def _moved_constant(row: Form, offsets: dict[int, mpq]) -> mpq:
    if offsets.keys().isdisjoint(row.variables):
        return row.constant
    return sum((w * offsets[v] for v, w in row.terms() if v in offsets), row.constant)


def _powers_of_two(magnitudes: Floats) -> Floats:
    """The least power of two that is no smaller, and 1 for zero. Dividing by it is exact."""
    return np.exp2(np.ceil(np.log2(np.where(magnitudes == 0, 1.0, magnitudes))))
