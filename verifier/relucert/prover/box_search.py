"""For dense networks: attack, bound by back-substitution, and halve the box where that fails."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Conjunction, Interval
from relucert.model.outcome import Answer, Met, Step
from relucert.model.query import Box, Point
from relucert.model.values import Floats, Indices
from relucert.model.work import Work
from relucert.prover.attack import Attack, Objective, inside
from relucert.prover.case_bounds import SLOPE_PARTS, CaseBounds, bound_cases
from relucert.prover.costs import relaxation_cost
from relucert.prover.graph_matrices import GraphMatrices, outward
from relucert.prover.relaxation import SLOPE_SWITCH, Relaxed

# Halving inputs pays in few dimensions. In more, the search branches on units from the start.
_MOST_INPUTS_TO_SPLIT = 16
# A box that is still open after this many halvings per input has a tie, which floats cannot close.
_HALVINGS_PER_INPUT = 14
_VARIABLES_AT_ONCE = 40_000
_BATCHES_BETWEEN_ATTACKS = 8
# A cut is rounded to this many bits of the width, which keeps certificates short.
_BITS_OF_A_CUT = 6

Gaps = dict[int, Interval]
#: Decides these cases on a box exactly, given bounds on the gaps.
ExactLeaf = Callable[[Box, Sequence[int], Gaps], Answer]
#: The steps of each box of the tree, by its path.
Tree = dict[str, list[Step]]


class Part(NamedTuple):
    """A box of the tree, with its open cases. Its path has a 0 or a 1 for each halving."""

    path: str
    lower: Floats
    upper: Floats
    cases: tuple[int, ...]


def preorder(tree: Mapping[str, list[Step]]) -> tuple[Step, ...]:
    return tuple(step for path in sorted(tree) for step in tree[path])


class BoxSearch:
    """`cases` are all those of the query, and `numbers` the open ones.

    The parts in `pending` are independent, so other searches of the same query may take them over.
    """

    def __init__(
        self,
        matrices: GraphMatrices,
        box: Box,
        cases: Sequence[Conjunction],
        numbers: Sequence[int],
        is_witness: Callable[[Point], bool],
        work: Work,
    ) -> None:
        self._matrices, self._box, self._cases = matrices, box, cases
        self._work, self._deadline = work, work.deadline
        self._objective = Objective(matrices, [cases[number] for number in numbers])
        self._places = {number: place for place, number in enumerate(numbers)}
        self._root = Part("", *outward(box), tuple(numbers))
        self.pending = [self._root]
        self.tree: Tree = {}
        self._wide = np.array([a < b for a, b in zip(box.lower, box.upper, strict=True)])
        self._batch = max(1, _VARIABLES_AT_ONCE // len(matrices.variables))
        self._batches, self._attack = 0, Attack(self._objective, box, is_witness)

    @property
    def can_split(self) -> bool:
        return 0 < int(self._wide.sum()) <= _MOST_INPUTS_TO_SPLIT

    @property
    def has_few_inputs(self) -> bool:
        """So few that halving is the likeliest route."""
        return 0 < int(self._wide.sum()) <= _MOST_INPUTS_TO_SPLIT // 2

    @np.errstate(all="ignore")
    def attack(self) -> Met | None:
        """Sample the pending boxes, then descend from the best samples."""
        if not self.pending:
            return None
        effort = self._batch * (1 if self.can_split else 4)
        chosen = self._attack.random.integers(len(self.pending), size=16 * effort)
        lower, upper = (ends[:, chosen] for ends in _ends(self.pending))
        with self._deadline.in_force():
            *_, last = self._attack.descent(lower, upper, max(16, effort // 2))
            return self._attack.confirm(*last)

    @np.errstate(all="ignore")
    def bound_root(self) -> tuple[Step, dict[int, float], Gaps]:
        """One relaxation of the whole box: its step, each closed case's floor, and the gaps."""
        self._work.spend(relaxation_cost(self._matrices.graph, 1))
        relaxed, bounds = self._bound([self._root])
        closed = {n: k for k, n in enumerate(self._root.cases) if bounds.floors[k] > 0}
        floors = {number: float(bounds.floors[column]) for number, column in closed.items()}
        return self._relax_step(bounds, closed), floors, self._gaps(relaxed, 0)

    def forget(self, number: int) -> None:
        """This case is closed on the whole box. Call it before `run`."""
        (root,) = self.pending
        self.pending = [root._replace(cases=tuple(n for n in root.cases if n != number))]

    @np.errstate(all="ignore")
    def run(self, exact_leaf: ExactLeaf, batches: float = math.inf) -> Met | None:
        """Until nothing is pending, or this many batches are done. A later call goes on."""
        while self._batches < batches and (parts := self.pending[-self._batch :]):
            self._work.spend(relaxation_cost(self._matrices.graph, len(parts)))
            if isinstance(halves := self._work_on(parts, exact_leaf), Met):
                return halves
            self.pending[-self._batch :] = halves
            self._batches += 1
            is_due = self.pending and self._batches % _BATCHES_BETWEEN_ATTACKS == 0
            if is_due and (met := self.attack()):
                return met
        return None

    def _bound(self, parts: Sequence[Part]) -> tuple[Relaxed, CaseBounds]:
        """The bounds have a column for each part's each case, in order."""
        cases = np.array([self._places[number] for part in parts for number in part.cases])
        lanes = np.repeat(np.arange(len(parts)), [len(part.cases) for part in parts])
        with self._deadline.in_force():
            relaxed = Relaxed(self._matrices, *_ends(parts))
            return relaxed, bound_cases(relaxed, self._objective, cases, lanes)

    def _work_on(self, parts: list[Part], exact_leaf: ExactLeaf) -> Met | list[Part]:
        """The halves that are left, with those nearest to a witness last."""
        relaxed, bounds = self._bound(parts)
        starts = np.cumsum([0, *(len(part.cases) for part in parts)]).tolist()
        floors = bounds.floors.tolist()
        weakest = [min(range(a, b), key=floors.__getitem__) for a, b in pairwise(starts)]
        scores = self._objective.scores(corners := bounds.corners[:, weakest])
        if met := self._attack.confirm(corners, scores):
            return met
        blame, halves = relaxed.blame_inputs(bounds.costs[:, weakest]), list[Part]()
        cuts, inputs = self._cuts(*_ends(parts), blame)
        for lane in np.argsort(-scores).tolist():
            path, lower, upper, cases = part = parts[lane]
            closed = {n: k for k, n in enumerate(cases, starts[lane]) if floors[k] > 0}
            cases, chosen = tuple(n for n in cases if n not in closed), inputs[lane]
            is_tie = bool(cases) and (chosen < 0 or len(path) >= self._deepest)
            steps = [self._relax_step(bounds, closed)] if closed or is_tie else []
            if is_tie:
                box = self._exact_box(part)
                answer = exact_leaf(box, cases, self._gaps(relaxed, lane))
                if isinstance(answer, Met):
                    return Met(dict(enumerate(box.centre)) | dict(answer.point))
                steps += answer.steps
            elif cases:
                start, end = lower.copy(), upper.copy()
                start[chosen] = end[chosen] = cuts[lane]
                steps.append(("split", chosen, str(mpq(cuts[lane]))))
                halves += Part(path + "0", lower, end, cases), Part(path + "1", start, upper, cases)
            self.tree[path] = steps
        return halves

    @cached_property
    def _deepest(self) -> int:
        return _HALVINGS_PER_INPUT * int(self._wide.sum()) * self.can_split

    def _cuts(self, lower: Floats, upper: Floats, blame: Floats) -> tuple[list[float], list[int]]:
        """For each box, where to cut which input. It is −1 if no cut would help."""
        grain = np.ldexp(1.0, np.frexp(upper - lower)[1] - _BITS_OF_A_CUT)
        middle = np.round((lower / 2 + upper / 2) / grain) * grain
        blame = np.where(self._wide[:, None] & (lower < middle) & (middle < upper), blame, 0)
        at = blame.argmax(axis=0), np.arange(blame.shape[1])
        return middle[at].tolist(), np.where(blame[at] > 0, at[0], -1).tolist()

    def _relax_step(self, bounds: CaseBounds, closed: Mapping[int, int]) -> Step:
        listed = []
        for number, column in closed.items():
            weights = bounds.mix[: len(self._cases[number]), column].tolist()
            slopes = None
            if bounds.is_told[column]:
                parts = np.round(bounds.slopes[self._sloped, column] * SLOPE_PARTS)
                slopes = parts.astype(np.uint8).tobytes().hex()
            listed.append((number, [str(mpq(weight)) for weight in weights], slopes))
        return "relax", SLOPE_SWITCH, listed

    @cached_property
    def _sloped(self) -> Indices:
        return self._matrices.maxima_under(form for case in self._cases for form, _ in case)

    def _gaps(self, relaxed: Relaxed, lane: int) -> Gaps:
        low, high = relaxed.gap_low[:, lane], relaxed.gap_high[:, lane]
        # A checker must find each gap inside its hint, whatever its own rounding.
        room = (high - low) * 2.0**-24
        ends = (low - room).tolist(), (high + room).tolist()
        useful = np.flatnonzero(relaxed.was_open[:, lane] & np.isfinite(room)).tolist()
        return {self._matrices.variables[k]: (mpq(ends[0][k]), mpq(ends[1][k])) for k in useful}

    def _exact_box(self, part: Part) -> Box:
        own = [inside(self._box, ends) for ends in (part.lower, part.upper)]
        whole = self._box.lower, self._box.upper
        faces = frozenset((j, t) for j, t in self._box.open_faces if own[t][j] == whole[t][j])
        return Box(own[0], own[1], faces) if part.path else self._box


def _ends(parts: Sequence[Part]) -> tuple[Floats, Floats]:
    return np.array([part.lower for part in parts]).T, np.array([part.upper for part in parts]).T
