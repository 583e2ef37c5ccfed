"""Branch and bound over the linear regions of all of Rⁿ, steepest bound first.

Cells are open polyhedra. What a cut leaves out is a hyperplane, and a continuous piecewise-linear
function has its Lipschitz constant on a region with an interior.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError
from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO
from relucert.prover.prover import Prover
from relucert.prover.simplex import minimise
from relucert.tasks.lipschitz.caps import within
from relucert.tasks.lipschitz.slopes import (
    Caps,
    caps_within,
    near_slope,
    play_on,
    settled,
    spread,
    steep,
    total,
)
from relucert.tasks.lipschitz.steep_pairs import Function

#: Gets an output, a point, and what may be the gradient there. Returns the lower bound so far.
Report = Callable[[int, Point, Point], mpq]
#: Steps by their place: the output, then the side taken at each cut. Sorted, they are in preorder.
Tree = dict[tuple[int, ...], Step]


@dataclass(frozen=True, order=True)
class _Cell:
    """Where all rows are positive, as they are at `point`, the fixed sides win."""

    minus_bound: mpq
    minus_depth: int
    place: tuple[int, ...] = field(compare=False)
    #: The step that shows the bound.
    step: Step = field(compare=False)
    box: Box = field(compare=False)
    point: Point = field(compare=False)
    rows: tuple[Form, ...] = field(default=(), compare=False)
    fixed: Mapping[int, int] = field(default_factory=dict, compare=False)
    #: The node to cut at, and its second side minus its first, over the inputs.
    cut: tuple[int, Form] | None = field(default=None, compare=False)

    def lowered(self, bound: mpq, through: list[int] | None) -> "_Cell":
        is_lower = bound < -self.minus_bound
        return replace(self, minus_bound=-bound, step=("slope", through)) if is_lower else self


class SlopeSearch:
    """Between two calls, `steps` prove `bound`. The caller may take them away as they come."""

    def __init__(self, prover: Prover, caps: Caps, report: Report, deadline: Deadline) -> None:
        self._prover, self._caps, self._report, self._deadline = prover, caps, report, deadline
        graph = self._graph = prover.graph
        near = (near_slope(graph, form, caps) for form in graph.outputs)
        self._cells = sorted(
            _Cell(-bound, 0, (output,), ("slope", through), graph.hull, graph.hull.centre)
            for output, (bound, through) in enumerate(near)
        )
        self.steps: Tree = {cell.place: cell.step for cell in self._cells}
        self._lower = ZERO

    @property
    def bound(self) -> mpq:
        return max(self._lower, -self._cells[0].minus_bound) if self._cells else self._lower

    def refine(self) -> None:
        """Works on the cell with the steepest bound."""
        for child in self._children(heapq.heappop(self._cells)):
            child = self._bounded(child)
            self.steps[child.place] = child.step
            if -child.minus_bound > self._lower:
                if child.cut is None:
                    raise InternalError("a linear region is steeper than the pair found in it")
                heapq.heappush(self._cells, child)

    def _children(self, cell: _Cell) -> Iterator[_Cell]:
        if cell.cut is None:
            yield cell
            return
        node, gap = cell.cut
        self.steps[cell.place] = "cut", node
        for side in (0, 1) if gap.weights else (int(gap.constant > ZERO),):
            place, fixed = (*cell.place, side), {**cell.fixed, node: side}
            child = replace(cell, minus_depth=-len(fixed), place=place, fixed=fixed)
            if gap.weights:
                row = gap if side else -gap
                rows, point = (*cell.rows, row), cell.point
                if row.value(point) <= ZERO:
                    point, multipliers = _interior(rows, len(point), self._deadline)
                    if not point:
                        self.steps[place] = "empty", multipliers
                        continue
                child = replace(child, box=_cut(cell.box, row), point=point, rows=rows)
            yield child

    def _bounded(self, cell: _Cell) -> _Cell:
        """The cell with its own bound and its cut. Its point may raise the lower bound."""
        form = self._graph.outputs[cell.place[0]]
        unsettled = play_on(self._prover, cell.box, form, cell.fixed)
        play, linear = settled(unsettled, form)
        weights = spread(linear, play)
        cell = cell.lowered(total(weights, weights.keys() - play.keys(), {}), None)
        if -cell.minus_bound <= self._lower:
            return cell
        caps = caps_within(unsettled, self._caps)
        cell = cell.lowered(steep(form, caps), [])
        gradient = Function(play, linear, cell.box).gradient(cell.point)
        self._lower = self._report(cell.place[0], cell.point, gradient)
        gaps = ((node, second - first) for node, (first, second) in play.items())
        affine = (gap for gap in gaps if max(gap[1].variables, default=0) < self._graph.inputs)
        cut = max(affine, key=lambda gap: total(weights, gap[:1], caps), default=None)
        return replace(cell, cut=cut)


def _cut(box: Box, row: Form) -> Box:
    """A row on one input moves a face of the box."""
    if len(row.weights) != 1:
        return box
    ((j, weight),) = row.terms()
    return within(box, {j if weight > ZERO else ~j: -row.constant / abs(weight)}) or box


def _interior(rows: Sequence[Form], inputs: int, deadline: Deadline) -> tuple[Point, list[mpq]]:
    """A point of Rⁿ where all rows are positive, or else multipliers that show there is none.

    With x = y/s the LP is bounded. If its optimum is 0, the origin has it, so no bound is active.
    """
    scale, level = inputs, inputs + 1
    scaled = [
        -Form.from_terms(ZERO, {**dict(row.terms()), scale: row.constant, level: ONE})
        for row in (*rows, Form(ONE))
    ]
    bounds = dict.fromkeys(range(level + 1), (-ONE, ONE))
    found = minimise(Form.of(level), scaled, bounds, deadline)
    if found.point is None or found.point[level] >= 0:
        return (), [found.multipliers.get(k, ZERO) for k in range(len(rows))]
    return tuple(found.point[j] / found.point[scale] for j in range(inputs)), []
