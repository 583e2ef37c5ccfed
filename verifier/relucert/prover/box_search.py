"""For dense networks: attack, bound by back-substitution, and branch on inputs or on units."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.deadline import Deadline
from relucert.model.form import Conjunction, Interval
from relucert.model.outcome import Answer, Closed, Met, Step
from relucert.model.query import Box, Point
from relucert.model.values import Floats
from relucert.presolve.float_rows import outward
from relucert.prover.attack import Objective
from relucert.prover.levels import Levels
from relucert.prover.relaxation import Relaxed
from relucert.prover.weighting import bound_cases

# Halving inputs pays in few dimensions. In more, the search branches on units from the start.
_MOST_INPUTS_TO_SPLIT = 16
# A box that is still open after this many halvings per input has a tie, which floats cannot close.
_HALVINGS_PER_INPUT = 14
_VARIABLES_AT_ONCE = 40_000

Gaps = dict[int, Interval]
#: Decides these cases on a box exactly, given bounds on the gaps. Its steps start with `slice`.
ExactLeaf = Callable[[Box, Sequence[Conjunction], Gaps], Answer]


@dataclass(eq=False)
class _Part:
    """A box of the search tree."""

    lower: Floats
    upper: Floats
    is_open: NDArray[np.bool_]
    depth: int = 0
    steps: list[Step] = field(default_factory=list)
    halves: tuple["_Part", ...] = ()


class BoxSearch:
    def __init__(
        self,
        levels: Levels,
        box: Box,
        cases: Sequence[Conjunction],
        is_witness: Callable[[Point], bool],
        deadline: Deadline,
    ) -> None:
        self._levels, self._box, self._cases = levels, box, cases
        self._is_witness, self._deadline = is_witness, deadline
        self._objective = Objective(levels, cases)
        self._root = _Part(*outward(box), np.ones(len(cases), dtype=bool))
        self._wide = np.array([a < b for a, b in zip(box.lower, box.upper, strict=True)])
        self._batch = max(1, _VARIABLES_AT_ONCE // len(levels.variables))
        self._random = np.random.default_rng(0)
        #: The least score that the attack has seen.
        self.best_score = np.inf

    def attack(self, effort: int = 1) -> Met | None:
        """Sample the box, then descend from the best samples."""
        lower, upper = self._root.lower[:, None], self._root.upper[:, None]
        shares = self._random.random((len(lower), 32 * self._batch * effort))
        # Counterexamples often lie on a face of the box.
        shares[:, ::2] = np.clip(3 * shares[:, ::2] - 1, 0, 1)
        shares[:, 0] = 0.5
        points = lower + shares * (upper - lower)
        with np.errstate(all="ignore"):
            order = np.argsort(self._objective.scores(points))
            starts = points[:, order[: max(16, self._batch // 2) * effort]]
            return self._confirm(*self._objective.descend(starts, lower, upper, 40, self._deadline))

    def root_bounds(self) -> tuple[float, Gaps]:
        """A lower bound that all cases exceed on the whole box, and the nodes' gaps there."""
        with np.errstate(all="ignore"):
            relaxed = self._relax([self._root])
            bounds = bound_cases(relaxed, self._objective, self._root.is_open[:, None])
        return float(bounds.floors.min()), self._gaps(relaxed, 0)

    def run(self, exact_leaf: ExactLeaf) -> Answer:
        pending = [self._root]
        rounds = 0
        while pending:
            parts, pending = pending[-self._batch :], pending[: -self._batch]
            with np.errstate(all="ignore"):
                met = self._work_on(parts, exact_leaf)
            rounds += 1
            if met or (rounds % 128 == 16 and (met := self.attack(4))):
                return met
            pending += [half for part in parts for half in part.halves]
        return Closed(tuple(_preorder(self._root)))

    def _work_on(self, parts: list[_Part], exact_leaf: ExactLeaf) -> Met | None:
        relaxed = self._relax(parts)
        is_open = np.stack([part.is_open for part in parts], axis=1)
        bounds = bound_cases(relaxed, self._objective, is_open)
        still_open = is_open & ~(bounds.floors > 0)
        corners = bounds.corners[:, still_open.any(axis=0)]
        if corners.size and (met := self._confirm(corners, self._objective.scores(corners))):
            return met
        for lane, part in enumerate(parts):
            if closed := np.flatnonzero(part.is_open & ~still_open[:, lane]).tolist():
                part.steps.append(("relax", [(k, bounds.weights_of(k, lane)) for k in closed]))
            part.is_open = still_open[:, lane]
            if part.is_open.any() and not self._split(part, bounds.blame[:, lane]):
                cases = [self._cases[k] for k in np.flatnonzero(part.is_open).tolist()]
                if part.depth == 0 and (met := self.attack(8)):
                    return met
                answer = exact_leaf(self._exact_box(part), cases, self._gaps(relaxed, lane))
                if isinstance(answer, Met):
                    return Met(dict(enumerate(self._exact_box(part).centre)) | dict(answer.point))
                part.steps += answer.steps
        return None

    def _split(self, part: _Part, blame: Floats) -> bool:
        middle = part.lower / 2 + part.upper / 2
        blame = np.where(self._wide & (part.lower < middle) & (middle < part.upper), blame, 0)
        inputs, chosen = int(self._wide.sum()), int(np.argmax(blame))
        if inputs > _MOST_INPUTS_TO_SPLIT or part.depth >= _HALVINGS_PER_INPUT * inputs:
            return False
        if not blame[chosen] > 0:
            return False
        lower, upper = part.lower.copy(), part.upper.copy()
        lower[chosen] = upper[chosen] = middle[chosen]
        part.steps.append(("split", chosen, str(mpq(middle[chosen]))))
        ends = (part.lower, upper), (lower, part.upper)
        part.halves = tuple(_Part(*pair, part.is_open, part.depth + 1) for pair in ends)
        return True

    def _relax(self, parts: Sequence[_Part]) -> Relaxed:
        lower = np.stack([part.lower for part in parts], axis=1)
        upper = np.stack([part.upper for part in parts], axis=1)
        return Relaxed(self._levels, lower, upper, self._deadline)

    def _gaps(self, relaxed: Relaxed, lane: int) -> Gaps:
        low, high = relaxed.gap_low[:, lane], relaxed.gap_high[:, lane]
        # A checker must find each gap inside its hint, whatever its own rounding.
        room = (high - low) * 2.0**-24
        low, high = low - room, high + room
        useful = np.flatnonzero(relaxed.tightened[:, lane] & np.isfinite(room))
        return {self._levels.variables[k]: (mpq(low[k]), mpq(high[k])) for k in useful}

    def _exact_box(self, part: _Part) -> Box:
        if part is self._root:
            return self._box
        return Box(*(self._exact_point(ends) for ends in (part.lower, part.upper)))

    def _exact_point(self, point: Floats) -> Point:
        return self._box.clamp([mpq(x) for x in np.nan_to_num(point)])

    def _confirm(self, points: Floats, scores: Floats) -> Met | None:
        best = int(np.argmin(np.nan_to_num(scores, nan=np.inf)))
        # A candidate that failed once would fail again, so only a new record is replayed.
        if scores[best] < self.best_score:
            self.best_score = scores[best]
            if scores[best] <= 0 and self._is_witness(point := self._exact_point(points[:, best])):
                return Met(dict(enumerate(point)))
        return None


def _preorder(root: _Part) -> Iterator[Step]:
    pending = [root]
    while pending:
        part = pending.pop()
        yield from part.steps
        pending += reversed(part.halves)
