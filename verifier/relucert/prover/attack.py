"""A quick search for counterexamples in floats. What it finds is only a candidate."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from gmpy2 import mpq

from relucert.model.deadline import check_time
from relucert.model.form import Conjunction
from relucert.model.outcome import Met
from relucert.model.query import Box, Point
from relucert.model.values import Floats, Indices
from relucert.prover.graph_matrices import Affine

_STEPS_OF_DESCENT = 40


class FloatGraph(Protocol):
    """Arrays have a column for each point. `position` gives a variable's row."""

    position: Indices

    def forward(self, points: Floats) -> tuple[Floats, Any]:
        """The variables' values, and the sides that win."""

    def gradient(self, span: slice, weights: Floats, winners: Any) -> Floats:
        """In the inputs, of a weighted sum of the variables in `span`."""


class Objective:
    """The cases' constraints as one matrix. A point's score is at most 0 where it meets a case."""

    def __init__(self, graph: FloatGraph, cases: Sequence[Conjunction]) -> None:
        self._graph = graph
        self.forms = Affine([each.form for case in cases for each in case], graph.position)
        self.starts: Indices = np.cumsum([0, *map(len, cases)])
        self.case_of: Indices = np.repeat(np.arange(len(cases)), np.diff(self.starts))

    def scores(self, points: Floats) -> Floats:
        """Points are inputs × points."""
        values = self.forms.values(self._graph.forward(points)[0])
        return np.maximum.reduceat(values, self.starts[:-1]).min(axis=0)  # type: ignore[no-any-return]

    def scores_and_gradients(self, points: Floats) -> tuple[Floats, Floats]:
        """Half of the points share out the cases. The others follow the nearest one."""
        variables, winners = self._graph.forward(points)
        values, lanes = self.forms.values(variables), np.arange(points.shape[1])
        per_case = np.maximum.reduceat(values, self.starts[:-1])
        aim = np.where(lanes % 2, lanes // 2 % len(per_case), per_case.argmin(axis=0))
        rows = np.where(self.case_of[:, None] == aim, values, -np.inf).argmax(axis=0)
        gradients = self._graph.gradient(self.forms.span, self.forms.columns(rows), winners)
        return per_case.min(axis=0), np.nan_to_num(gradients)


class Attack:
    """On one box, or on parts of it."""

    def __init__(self, objective: Objective, box: Box, is_witness: Callable[[Point], bool]) -> None:
        self._objective, self._box, self._is_witness = objective, box, is_witness
        self.random, self._record = np.random.default_rng(0), np.inf

    def descent(self, lower: Floats, upper: Floats, starts: int) -> Iterator[tuple[Floats, Floats]]:
        """Sample each part once, and take signed gradient steps from the best samples.

        After each step, it gives each start's best point and score.
        """
        shares = self.random.random(lower.shape)
        # Counterexamples often lie on a face of the box.
        shares[:, ::2] = np.clip(3 * shares[:, ::2] - 1, 0, 1)
        shares[:, 0] = 0.5
        points = lower + shares * (upper - lower)
        if starts < points.shape[1]:
            chosen = np.argsort(self._objective.scores(points))[:starts]
            points, lower, upper = points[:, chosen], lower[:, chosen], upper[:, chosen]
        best, best_scores = points.copy(), np.full(starts, np.inf)
        for step in range(_STEPS_OF_DESCENT):
            check_time()
            scores, gradients = self._objective.scores_and_gradients(points)
            better = scores < best_scores
            best[:, better], best_scores[better] = points[:, better], scores[better]
            yield best, best_scores
            if not gradients.any():
                return
            length = 0.25 * 0.004 ** (step / _STEPS_OF_DESCENT) * (upper - lower)
            points = np.clip(points - length * np.sign(gradients), lower, upper)

    def confirm(self, points: Floats, scores: Floats) -> Met | None:
        best = int(np.argmin(np.nan_to_num(scores, nan=np.inf)))
        # A candidate that failed once would fail again, so only a new record is replayed.
        if scores[best] < self._record:
            self._record = scores[best]
            if scores[best] <= 0 and self._is_witness(point := inside(self._box, points[:, best])):
                return Met(dict(enumerate(point)))
        return None


def inside(box: Box, point: Floats) -> Point:
    return box.clamp([mpq(x) for x in np.nan_to_num(point)])
