"""A quick search for counterexamples in floats. What it finds is only a candidate."""

from collections.abc import Sequence

import numpy as np

from relucert.model.deadline import check_time
from relucert.model.form import Conjunction
from relucert.model.values import Floats, Indices
from relucert.prover.graph_matrices import Affine, GraphMatrices


class Objective:
    """The cases' constraints as one matrix. A point's score is at most 0 where it meets a case."""

    def __init__(self, matrices: GraphMatrices, cases: Sequence[Conjunction]) -> None:
        self._matrices = matrices
        self.forms = Affine([each.form for case in cases for each in case], matrices.position)
        self.starts: Indices = np.cumsum([0, *map(len, cases)])
        self.case_of: Indices = np.repeat(np.arange(len(cases)), np.diff(self.starts))

    def scores(self, points: Floats) -> Floats:
        """Points are inputs × points."""
        values = self.forms.values(self._forward(points)[0])
        return np.maximum.reduceat(values, self.starts[:-1]).min(axis=0)  # type: ignore[no-any-return]

    def descend(
        self, points: Floats, lower: Floats, upper: Floats, steps: int
    ) -> tuple[Floats, Floats]:
        """Signed gradient steps of falling length. Returns each start's best point and score."""
        best, best_scores = points.copy(), np.full(points.shape[1], np.inf)
        starts = np.arange(points.shape[1])
        for step in range(steps):
            check_time()
            variables, active = self._forward(points)
            values = self.forms.values(variables)
            per_case = np.maximum.reduceat(values, self.starts[:-1])
            scores = per_case.min(axis=0)
            better = scores < best_scores
            best[:, better], best_scores[better] = points[:, better], scores[better]
            # Half of the starts share out the cases; the others follow the nearest one.
            aim = np.where(starts % 2, starts // 2 % len(per_case), per_case.argmin(axis=0))
            rows = np.where(self.case_of[:, None] == aim, values, -np.inf).argmax(axis=0)
            length = 0.25 * 0.004 ** (step / steps) * (upper - lower)
            points = np.clip(points - length * np.sign(self._gradient(rows, active)), lower, upper)
        return best, best_scores

    def _forward(self, points: Floats) -> tuple[Floats, Floats]:
        variables = np.zeros((len(self._matrices.variables), points.shape[1]))
        active = np.zeros(variables.shape, dtype=bool)
        variables[: len(points)] = points
        for level in self._matrices.levels:
            gap = level.gap.values(variables)
            active[level.span] = (gap > 0) | level.is_sum
            variables[level.span] = level.rectified(gap)
            if not level.first.is_zero:
                variables[level.span] += level.first.values(variables)
        return variables, active

    def _gradient(self, rows: Indices, active: Floats) -> Floats:
        gradient = np.zeros(active.shape)
        gradient[self.forms.span] = self.forms.columns(rows)
        for level in reversed(self._matrices.levels):
            own = gradient[level.span]
            for side, factors in ((level.first, own), (level.gap, own * active[level.span])):
                gradient[side.span] += side.matrix.T @ factors
        return np.nan_to_num(gradient[: self._matrices.inputs])
