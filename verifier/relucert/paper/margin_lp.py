"""The safe neuron with the widest margin on some targets, as a float LP. It only proposes.

With U = P − Q and P, Q ≥ 0, maximise t subject to

    Σ (P_d + Q_d) = 1
    U·x + b + Σ α·(P_d + Q_d) ≤ 0        for each negative sample x
    U·c + b − Σ r_d·(P_d + Q_d) ≥ t      for each target with centre c and radii r
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from gmpy2 import mpq

from relucert.model.backend import Floats
from relucert.model.dataset import DataSet
from relucert.paper.neurons import Target

#: Margins and duals below this are taken for zero. It steers the search, and decides nothing.
NOISE = 1e-9
# The LP holds only rows that were violated lately: so many join at a time, and so many may idle.
_NEW_ROWS = 12
_IDLE_ROWS = 40


@dataclass(frozen=True, eq=False)
class Proposal:
    """`targets` and `negatives` hold the positive duals of the rows that limit the margin."""

    margin: float
    weights: Floats
    targets: Mapping[Target, float]
    negatives: Mapping[int, float]


class MarginLp:
    """Works around the data's median and in units of its range, so that floats see its shape.

    Rows stay as sparse as the data: the median is the commonest value of a sparse feature, and
    Σ (P_d + Q_d) = 1 turns a radius into a constant. Each is held as (a, c), for a·x + c ≤ 0.
    """

    def __init__(self, data: DataSet, radius: mpq) -> None:
        import highspy

        hull = data.hull(radius)
        self._origin = [data.values[code] for code in np.sort(data.codes, axis=0)[len(data) // 2]]
        self._scale = max(high - low for low, high in zip(hull.lower, hull.upper, strict=True))
        self._radius = float(radius / self._scale)
        self._negatives = np.column_stack([self._column(data, d) for d in range(data.features)])
        self._target_rows: WeakKeyDictionary[Target, Floats] = WeakKeyDictionary()
        # What each row after the first stands for: a target, or a negative sample's number.
        self._held: list[Target | int] = []
        self._optimal = highspy.HighsModelStatus.kOptimal
        self._highs = highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("presolve", "off")
        highs.setOptionValue("simplex_scale_strategy", 0)
        parts = 2 * data.features
        highs.addVars(parts + 2, [0.0] * parts + [-np.inf] * 2, [np.inf] * (parts + 1) + [8.0])
        highs.changeColCost(parts + 1, -1.0)
        highs.addRow(1, 1, parts, np.arange(parts), np.ones(parts))
        self._add([0])

    def _column(self, data: DataSet, d: int) -> Floats:
        codes, places = np.unique(data.codes[data.targets == 0, d], return_inverse=True)
        scaled = [float((data.values[code] - self._origin[d]) / self._scale) for code in codes]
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
            weights = np.subtract(*columns[:-2].reshape(2, -1))
            negative_excess = self._negatives @ weights + columns[-2] + self._radius
            missing = self._violated(range(len(negative_excess)), negative_excess)
            missing += self._violated(targets, rows @ np.append(columns, 1))
            if columns[-1] <= NOISE or not missing:
                return self._proposal(columns[-1], weights, np.abs(solution.row_dual[1:]))
            self._add(missing)

    def margin(self, weights: Floats, targets: Sequence[Target]) -> float:
        """That of the best safe neuron with these weights."""
        weights = weights / np.abs(weights).sum()
        bias = -(self._negatives @ weights).max() - self._radius
        columns = np.concatenate([weights.clip(0), (-weights).clip(0), [bias, 0, 1]])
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
            return np.concatenate([point, -point, [1, 0, self._radius]])
        if key not in self._target_rows:
            offsets = (x - origin for x, origin in zip(key.centre, self._origin, strict=True))
            centre = np.array([float(offset / self._scale) for offset in offsets])
            radii = np.array([float(radius / self._scale) for radius in key.radii])
            usual = np.median(radii)
            extra = radii - usual
            row = np.concatenate([extra - centre, extra + centre, [-1, 1, usual]])
            self._target_rows[key] = row
        return self._target_rows[key]

    def _add(self, keys: Sequence[Target | int]) -> None:
        for row in map(self._row, keys):
            columns = np.flatnonzero(row[:-1]).astype(np.int32)
            self._highs.addRow(-np.inf, -row[-1], len(columns), columns, row[columns])
        self._held += keys

    def _drop(self, keys: Sequence[Target | int]) -> None:
        if gone := set(keys):
            rows = [number for number, key in enumerate(self._held, 1) if key in gone]
            self._highs.deleteRows(len(rows), np.array(rows, dtype=np.int32))
            self._held = [key for key in self._held if key not in gone]
