"""The safe neuron with the widest margin on some targets, as a float LP. It only proposes.

With U = P − Q and P, Q ≥ 0, maximise t subject to

    Σ (P_d + Q_d) = 1
    U·x + b + Σ α·(P_d + Q_d) ≤ 0        for each negative sample x
    U·c + b − Σ r_d·(P_d + Q_d) ≥ t      for each target with centre c and radii r
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.model.backend import Floats
from relucert.model.dataset import DataSet
from relucert.paper.neurons import Target

# Targets that are switched off keep their rows, for warm starts, until there are this many.
_MOST_IDLE_ROWS = 300


@dataclass(frozen=True, eq=False)
class Proposal:
    """The duals are nonnegative: one for each negative sample, and one for each target."""

    margin: float
    weights: Floats
    negative_duals: Floats
    target_duals: Floats


class _Row(NamedTuple):
    """parts·(P, Q) + b − t ≥ radius."""

    number: int
    parts: Floats
    radius: float


class MarginLp:
    """Works around the data's median and in units of its range, so that floats see its shape.

    Rows stay as sparse as the data: the median is the commonest value of a sparse feature, and
    Σ (P_d + Q_d) = 1 turns a radius into a constant.
    """

    def __init__(self, data: DataSet, radius: mpq) -> None:
        import highspy

        hull = data.hull(radius)
        self._origin = [data.values[code] for code in np.sort(data.codes, axis=0)[len(data) // 2]]
        self._scale = max(high - low for low, high in zip(hull.lower, hull.upper, strict=True))
        self._radius = float(radius / self._scale)
        self._negatives = np.column_stack([self._column(data, d) for d in range(data.features)])
        self._optimal = highspy.HighsModelStatus.kOptimal
        self._highs = highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
        highs.setOptionValue("simplex_scale_strategy", 0)
        parts = 2 * data.features
        highs.addVars(parts + 2, [0.0] * parts + [-np.inf] * 2, [np.inf] * (parts + 1) + [8.0])
        highs.changeColCost(parts + 1, -1.0)
        self._add_row(np.r_[np.ones(parts), 0, 0], 1, 1)
        for point in self._negatives:
            self._add_row(np.r_[point, -point, 1, 0], -np.inf, -self._radius)
        self._fixed_rows = highs.getNumRow()
        self._rows: dict[Target, _Row] = {}
        self._active: set[Target] = set()

    def _column(self, data: DataSet, d: int) -> Floats:
        codes, places = np.unique(data.codes[data.targets == 0, d], return_inverse=True)
        scaled = [float((data.values[code] - self._origin[d]) / self._scale) for code in codes]
        return np.array(scaled)[places]

    def solve(self, targets: Sequence[Target]) -> Proposal | None:
        """None if the solver gives up."""
        self._activate(targets)
        self._highs.run()
        if self._highs.getModelStatus() != self._optimal:
            self._highs.clearSolver()
            return None
        solution = self._highs.getSolution()
        columns, duals = np.array(solution.col_value), np.abs(solution.row_dual)
        plus, minus = columns[:-2].reshape(2, -1)
        rows = [self._rows[target].number for target in targets]
        return Proposal(columns[-1], plus - minus, duals[1 : self._fixed_rows], duals[rows])

    def margin(self, weights: Floats, targets: Sequence[Target]) -> float:
        """That of the best safe neuron with these weights, on targets of the last `solve`."""
        weights = weights / np.abs(weights).sum()
        parts = np.concatenate([weights.clip(0), (-weights).clip(0)])
        least = min(row.parts @ parts - row.radius for row in map(self._rows.__getitem__, targets))
        return float(least - (self._negatives @ weights).max() - self._radius)

    def _activate(self, targets: Sequence[Target]) -> None:
        if len(self._rows) > len(targets) + _MOST_IDLE_ROWS:
            self._highs.deleteRows(len(self._rows), [row.number for row in self._rows.values()])
            self._rows, self._active = {}, set()
        for target in targets:
            if target not in self._rows:
                self._add_target(target)
        wanted = set(targets)
        for target in wanted ^ self._active:
            number, _, radius = self._rows[target]
            self._highs.changeRowBounds(number, radius if target in wanted else -np.inf, np.inf)
        self._active = wanted

    def _add_target(self, target: Target) -> None:
        offsets = (x - origin for x, origin in zip(target.centre, self._origin, strict=True))
        centre = np.array([float(offset / self._scale) for offset in offsets])
        radii = np.array([float(radius / self._scale) for radius in target.radii])
        usual = float(np.median(radii))
        parts = np.concatenate([centre - (radii - usual), -centre - (radii - usual)])
        self._rows[target] = _Row(self._highs.getNumRow(), parts, usual)
        self._add_row(np.r_[parts, 1, -1], -np.inf, np.inf)

    def _add_row(self, row: Floats, lower: float, upper: float) -> None:
        columns = np.flatnonzero(row).astype(np.int32)
        self._highs.addRow(lower, upper, len(columns), columns, row[columns])
