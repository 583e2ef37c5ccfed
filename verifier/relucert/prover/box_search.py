"""For dense networks: attack, bound by back-substitution, and branch on inputs or on units."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from relucert.model.form import Conjunction, Interval
from relucert.model.outcome import Answer, Closed, Met, Step
from relucert.model.query import Box, Point
from relucert.model.values import Floats
from relucert.model.work import Work
from relucert.presolve.float_rows import outward
from relucert.presolve.graph import Graph
from relucert.prover.attack import Objective
from relucert.prover.costs import relaxation_cost
from relucert.prover.levels import Levels
from relucert.prover.relaxation import SLOPE_SWITCH, Relaxed
from relucert.prover.weighting import CaseBounds, bound_cases

# Halving inputs pays in few dimensions. In more, the search branches on units from the start.
_MOST_INPUTS_TO_SPLIT = 16
# A box that is still open after this many halvings per input has a tie, which floats cannot close.
_HALVINGS_PER_INPUT = 14
_VARIABLES_AT_ONCE = 40_000

Gaps = dict[int, Interval]
#: Decides these cases on a box exactly, given bounds on the gaps.
ExactLeaf = Callable[[Box, Sequence[int], Gaps], Answer]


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
        graph: Graph,
        levels: Levels,
        box: Box,
        cases: Mapping[int, Conjunction],
        is_witness: Callable[[Point], bool],
        work: Work,
    ) -> None:
        self._graph, self._levels, self._box, self._numbers = graph, levels, box, list(cases)
        self._is_witness, self._work, self._deadline = is_witness, work, work.deadline
        self._objective = Objective(levels, list(cases.values()))
        self._root = _Part(*outward(box), np.ones(len(cases), dtype=bool))
        self._pending, self._rounds = [self._root], 0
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

    def bound_root(self) -> tuple[Step, dict[int, float], Gaps]:
        """One relaxation of the whole box: its step, each closed case's floor, and the gaps."""
        self._work.spend(self._cost(1))
        with np.errstate(all="ignore"):
            relaxed = self._relax([self._root])
            bounds = bound_cases(relaxed, self._objective, self._root.is_open[:, None])
        closed = np.flatnonzero(bounds.floors[:, 0] > 0).tolist()
        self._root.is_open[closed] = False
        floors = {self._numbers[k]: float(bounds.floors[k, 0]) for k in closed}
        return self._relax_step(bounds, closed, 0), floors, self._gaps(relaxed, 0)

    def forget(self, number: int) -> None:
        """Another route has closed this case. Call it before `run`."""
        self._root.is_open[self._numbers.index(number)] = False

    @property
    def can_split(self) -> bool:
        return 0 < int(self._wide.sum()) <= _MOST_INPUTS_TO_SPLIT

    def run(self, exact_leaf: ExactLeaf) -> Answer:
        """If the work runs out, a later call goes on."""
        while parts := self._pending[-self._batch :]:
            self._work.spend(self._cost(len(parts)))
            with np.errstate(all="ignore"):
                met = self._work_on(parts, exact_leaf)
            self._rounds += 1
            if met or (self._rounds % 128 == 16 and (met := self.attack(4))):
                return met
            self._pending[-self._batch :] = [half for part in parts for half in part.halves]
        return Closed(tuple(_preorder(self._root)))

    def _cost(self, boxes: int) -> float:
        return relaxation_cost(self._graph, boxes)

    def _relax_step(self, bounds: CaseBounds, closed: Sequence[int], lane: int) -> Step:
        cases = [(self._numbers[k], bounds.weights_of(k, lane), None) for k in closed]
        return "relax", SLOPE_SWITCH, cases

    def _work_on(self, parts: list[_Part], exact_leaf: ExactLeaf) -> Met | None:
        relaxed = self._relax(parts)
        is_open = np.stack([part.is_open for part in parts], axis=1)
        bounds = bound_cases(relaxed, self._objective, is_open)
        still_open = is_open & ~(bounds.floors > 0)
        corners = bounds.corners[:, still_open.any(axis=0)]
        if corners.size and (met := self._confirm(corners, self._objective.scores(corners))):
            return met
        for lane, part in enumerate(parts):
            closed = np.flatnonzero(part.is_open & ~still_open[:, lane]).tolist()
            part.is_open = still_open[:, lane]
            is_tie = part.is_open.any() and not self._split(part, bounds.blame[:, lane])
            if closed or is_tie:
                part.steps.insert(0, self._relax_step(bounds, closed, lane))
            if is_tie:
                box, numbers = self._exact_box(part), np.array(self._numbers)[part.is_open].tolist()
                answer = exact_leaf(box, numbers, self._gaps(relaxed, lane))
                if isinstance(answer, Met):
                    return Met(dict(enumerate(box.centre)) | dict(answer.point))
                part.steps += answer.steps
        return None

    def _split(self, part: _Part, blame: Floats) -> bool:
        middle = part.lower / 2 + part.upper / 2
        blame = np.where(self._wide & (part.lower < middle) & (middle < part.upper), blame, 0)
        inputs, chosen = int(self._wide.sum()), int(np.argmax(blame))
        if part.depth >= _HALVINGS_PER_INPUT * inputs:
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
        own = [self._exact_point(ends) for ends in (part.lower, part.upper)]
        whole = self._box.lower, self._box.upper
        faces = frozenset((j, t) for j, t in self._box.open_faces if own[t][j] == whole[t][j])
        return Box(own[0], own[1], faces)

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
