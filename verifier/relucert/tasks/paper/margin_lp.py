"""The safe neuron with the widest margin on some targets, as a float LP. It only proposes.

With U = P − Q, P, Q ≥ 0 and S = Σ (P_d + Q_d), maximise t subject to

    Σ range_d·(P_d + Q_d) = 1
    U·x + b + α·S ≤ 0                    for each negative sample x
    U·c + b − Σ r_d·(P_d + Q_d) ≥ t      for each target with centre c and radii r
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from gmpy2 import mpq

from relucert.model.dataset import DataSet
from relucert.model.values import Floats
from relucert.tasks.paper.neurons import Rationals, Target

#: Margins and duals below this are taken for zero. It steers the search, and decides nothing.
NOISE = 1e-9
# The LP holds only rows that were violated lately: so many join at a time, and so many may idle.
_NEW_ROWS = 12
_IDLE_ROWS = 40
_TINY = 1e-100


@dataclass(frozen=True, eq=False)
class Proposal:
    """`targets` and `negatives` hold the positive duals of the rows that limit the margin."""

    margin: float
    weights: Floats
    targets: Mapping[Target, float]
    negatives: Mapping[int, float]


class MarginLp:
    """Measures each feature from its median and in units of its range, which suits floats.

    The columns are P, Q, S, b and t, and every row is at most 0. Rows stay as sparse as the data,
    since the median is the commonest value of a sparse feature, and S carries the radius.
    """

    def __init__(self, data: DataSet, radius: mpq) -> None:
        import highspy

        hull = data.hull(radius)
        self._origin = [data.values[code] for code in np.sort(data.codes, axis=0)[len(data) // 2]]
        ranges = [high - low for low, high in zip(hull.lower, hull.upper, strict=True)]
        self._ranges = [extent or max(ranges) for extent in ranges]
        self._unit = min(self._ranges)
        self._stretch = np.array([float(self._unit / r) for r in self._ranges]).clip(_TINY)
        self._radius = float(radius / self._unit)
        self._negatives = np.column_stack([self._column(data, d) for d in range(data.features)])
        self._target_rows: WeakKeyDictionary[Target, Floats] = WeakKeyDictionary()
        # What each row after the first two stands for: a target, or a negative sample's number.
        self._held: list[Target | int] = []
        self._optimal = highspy.HighsModelStatus.kOptimal
        self._highs = highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
        highs.setOptionValue("simplex_scale_strategy", 0)
        highs.setOptionValue("primal_feasibility_tolerance", NOISE)
        highs.setOptionValue("dual_feasibility_tolerance", NOISE)
        parts = 2 * data.features
        highs.addVars(parts + 3, [0.0] * parts + [-np.inf] * 3, [np.inf] * (parts + 2) + [8.0])
        highs.changeColCost(parts + 2, -1.0)
        highs.addRow(1, 1, parts, np.arange(parts), np.ones(parts))
        highs.addRow(0, 0, parts + 1, np.arange(parts + 1), np.r_[self._stretch, self._stretch, -1])
        self._add([0])

    def _column(self, data: DataSet, d: int) -> Floats:
        codes, places = np.unique(data.codes[data.targets == 0, d], return_inverse=True)
        scaled = [float((data.values[code] - self._origin[d]) / self._ranges[d]) for code in codes]
        return np.array(scaled)[places]

    def solve(self, targets: Sequence[Target]) -> Proposal | None:
        """It stops as soon as the margin is gone. None if the solver gives up."""
        wanted, held = set(targets), set(self._held)
        self._drop([key for key in self._held if isinstance(key, Target) and key not in wanted])
        self._add([target for target in targets[: len(self._origin) * 3] if target not in held])
        rows = np.array(list(map(self._row, targets)))
        while True:
            self._highs.run()
            if self._highs.getModelStatus() != self._optimal:
                self._highs.clearSolver()
                return None
            solution = self._highs.getSolution()
            columns = np.array(solution.col_value)
            weights = np.subtract(*columns[:-3].reshape(2, -1))
            negative_excess = self._negatives @ weights + self._radius * columns[-3] + columns[-2]
            missing = self._violated(range(len(negative_excess)), negative_excess)
            missing += self._violated(targets, rows @ columns)
            if columns[-1] <= NOISE or not missing:
                return self._proposal(
                    columns[-1], weights * self._stretch, np.abs(solution.row_dual[2:])
                )
            self._add(missing)

    def margin(self, weights: Floats, targets: Sequence[Target]) -> float:
        """That of the best safe neuron with these weights."""
        weights = weights / self._stretch / np.abs(weights / self._stretch).sum()
        norm = np.abs(weights) @ self._stretch
        bias = -(self._negatives @ weights).max() - self._radius * norm
        columns = np.concatenate([weights.clip(0), (-weights).clip(0), [norm, bias, 0]])
        return -float((np.array(list(map(self._row, targets))) @ columns).max())

    def _violated(self, keys: Sequence[Target | int], excess: Floats) -> list[Target | int]:
        places = np.flatnonzero(excess > NOISE)
        worst = places[np.argsort(-excess[places])[:_NEW_ROWS]].tolist()
        return [keys[place] for place in worst if keys[place] not in self._held]

    def _proposal(self, margin: float, weights: Floats, duals: Floats) -> Proposal:
        tight = {key: y for key, y in zip(self._held, duals.tolist(), strict=True) if y > NOISE}
        idle = [key for key in self._held[1:] if isinstance(key, int) and key not in tight]
        if len(idle) > _IDLE_ROWS:
            self._drop(idle[: -_IDLE_ROWS // 2])
        targets = {key: y for key, y in tight.items() if isinstance(key, Target)}
        negatives = {key: y for key, y in tight.items() if isinstance(key, int)}
        return Proposal(margin, weights, targets, negatives)

    def _row(self, key: Target | int) -> Floats:
        if isinstance(key, int):
            point = self._negatives[key]
            return np.concatenate([point, -point, [self._radius, 1, 0]])
        if key not in self._target_rows:
            usual = max(key.radii)
            centre = self._in_ranges(np.subtract(key.centre, self._origin))
            extra = self._in_ranges(np.subtract(key.radii, usual))
            ends = [float(usual / self._unit), -1, 1]
            row = np.concatenate([extra - centre, extra + centre, ends])
            self._target_rows[key] = row
        return self._target_rows[key]

    def _in_ranges(self, lengths: Rationals) -> Floats:
        return np.array(lengths / self._ranges, dtype=float)

    def _add(self, keys: Sequence[Target | int]) -> None:
        for row in map(self._row, keys):
            columns = np.flatnonzero(row).astype(np.int32)
            self._highs.addRow(-np.inf, 0, len(columns), columns, row[columns])
        self._held += keys

    def _drop(self, keys: Sequence[Target | int]) -> None:
        if gone := set(keys):
            rows = [number for number, key in enumerate(self._held, 2) if key in gone]
            self._highs.deleteRows(len(rows), np.array(rows, dtype=np.int32))
            self._held = [key for key in self._held if key not in gone]
