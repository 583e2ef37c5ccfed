"""Branch and bound over the linear regions of all of Rⁿ, steepest bound first.

Cells are open polyhedra. What a split leaves out is a hyperplane, and a continuous piecewise-linear
function has its Lipschitz constant on a region with an interior.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError
from relucert.model.form import Form, Inequality
from relucert.model.query import Box, Point
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.graph import Graph
from relucert.presolve.slice import Unit
from relucert.presolve.slicing import Slicer
from relucert.prover.simplex import minimise
from relucert.tasks.lipschitz.slopes import Slopes
from relucert.tasks.lipschitz.steep_pairs import Function
from relucert.tasks.radius.narrowing import limited

#: Gets an output, a point, and what may be the gradient there. Returns the lower bound so far.
Report = Callable[[int, Point, Point], mpq]


@dataclass(frozen=True, order=True)
class _Cell:
    """Where all rows are negative, as they are at `point`, these winners hold."""

    minus_bound: mpq
    minus_depth: int
    output: int = field(compare=False)
    box: Box = field(compare=False)
    point: Point = field(compare=False)
    rows: tuple[Form, ...] = field(default=(), compare=False)
    winners: Mapping[int, int] = field(default_factory=dict, compare=False)
    #: The unit to split on, and its second side minus its first, over the inputs.
    split: tuple[int, Form] | None = field(default=None, compare=False)


class SlopeSearch:
    def __init__(
        self, graph: Graph, caps: Mapping[int, mpq], report: Report, deadline: Deadline
    ) -> None:
        self._graph, self._caps, self._report, self._deadline = graph, caps, report, deadline

    def upper_bounds(self, bounds: Sequence[mpq], box: Box, lower: mpq) -> Iterator[mpq]:
        """From a bound for each output, falling upper bounds. The last is the lower bound."""
        origin = (ZERO,) * self._graph.inputs
        cells = sorted(_Cell(-bound, 0, output, box, origin) for output, bound in enumerate(bounds))
        while cells and -cells[0].minus_bound > lower:
            yield -cells[0].minus_bound
            cell = heapq.heappop(cells)
            for child in self._children(cell):
                child, lower = self._bounded(child)
                if -child.minus_bound > lower:
                    if child.split is None:
                        raise InternalError("a linear region is steeper than the pair found in it")
                    heapq.heappush(cells, child)
        yield lower

    def _children(self, cell: _Cell) -> Iterator[_Cell]:
        if cell.split is None:
            yield cell
            return
        unit, gap = cell.split
        sides = [(0, gap), (1, -gap)] if gap.weights else [(int(gap.constant > 0), Form(-ONE))]
        for side, row in sides:
            rows, point = (*cell.rows, row), cell.point
            inside = point if row.value(point) < 0 else _interior(rows, len(point), self._deadline)
            if inside is not None and (box := _cut(cell.box, row)):
                winners = {**cell.winners, unit: side}
                yield _Cell(cell.minus_bound, -len(rows), cell.output, box, inside, rows, winners)

    def _bounded(self, cell: _Cell) -> tuple[_Cell, mpq]:
        """The cell with its own bound and its split, and the lower bound after a look at it."""
        slicer = Slicer(self._graph, cell.box, Facts(winners=cell.winners), self._deadline)
        part = slicer.cut([(Inequality(self._graph.outputs[cell.output]),)])
        form = part.cases[0][0].form
        slopes = Slopes.of(part.units, self._caps, self._deadline)
        bound, shares = slopes.of_output(form, self._deadline)
        gradient = Function(part.units, form, cell.box, self._deadline).gradient(cell.point)
        lower = self._report(cell.output, cell.point, gradient)
        gaps = _affine_gaps(part.units, self._graph.inputs)
        split = max(gaps.items(), key=lambda gap: shares.get(gap[0], ZERO), default=None)
        return replace(cell, minus_bound=max(-bound, cell.minus_bound), split=split), lower


def _affine_gaps(units: Sequence[Unit], inputs: int) -> dict[int, Form]:
    """For the open units that depend on no other, second − first over the inputs."""
    linear = {j: Form.of(j) for j in range(inputs)}
    gaps: dict[int, Form] = {}
    for unit in units:
        form = unit.first if unit.is_sum else unit.second - unit.first
        if all(v in linear for v in form.variables):
            over_inputs = Form.combine(((w, linear[v]) for v, w in form.terms()), form.constant)
            (linear if unit.is_sum else gaps)[unit.variable] = over_inputs
    return gaps


def _cut(box: Box, row: Form) -> Box | None:
    """A row on one input moves a face of the box."""
    if len(row.weights) != 1:
        return box
    ((j, weight),) = row.terms()
    return limited(box, {j if weight < 0 else ~j: row.constant / abs(weight)})


def _interior(rows: Sequence[Form], inputs: int, deadline: Deadline) -> Point | None:
    """A point of Rⁿ where all rows are negative. With x = y/s, the LP is bounded."""
    scale, level = inputs, inputs + 1
    scaled = [
        Form.from_terms(ZERO, {**dict(row.terms()), scale: row.constant, level: -ONE})
        for row in rows
    ]
    scaled.append(Form(ZERO, (scale, level), (-ONE, -ONE)))
    bounds = dict.fromkeys(range(level + 1), (-ONE, ONE))
    found = minimise(Form.of(level), scaled, bounds, deadline).point
    if found is None or found[level] >= 0:
        return None
    return tuple(found[j] / found[scale] for j in range(inputs))
