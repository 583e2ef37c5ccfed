"""A region that asks the floats first."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any, Self

from relucert_check.exact import End, Range
from relucert_check.fast import kernels
from relucert_check.fast.curves import FastCurves
from relucert_check.fast.leader import Goals
from relucert_check.fast.leaves import LeafTables
from relucert_check.fast.ranges import Passes, PassRanges
from relucert_check.fast.relax import FloatRelaxation, NodesByDepth
from relucert_check.fast.shares import Shares
from relucert_check.fast.tables import Unfit
from relucert_check.forms import Box, Case, Constraint, Form, variable
from relucert_check.leader import Loop
from relucert_check.region import Ranges, Region
from relucert_check.relax import Closing
from relucert_check.tables import UNLISTED

MANY_LEAVES = MANY_TERMS = 16


class Shared:
    """What the regions of one entry's cases have in common."""

    def __init__(self, passes: Passes, cases: list[Case], leaves: LeafTables) -> None:
        self.passes, self.cases, self.leaves = passes, cases, leaves
        self.ready: dict[tuple[int, int], PassRanges] = {}  # By the identity of a box's ends.
        self.part, self.parts, self.relaxations = 0, 1, 0
        self.float_gaps, self.used_float_gaps = True, False
        self.goals: Goals | None = None  # Of the step `leader`.
        self.shares: Shares | None = None  # Of the step `tables`.

    @cached_property
    def by_depth(self) -> NodesByDepth | None:
        read = {v for case in self.cases for g, _ in case for v in g.variables}
        return self.passes.by_depth(frozenset(filter(self.passes.graph.nodes.__getitem__, read)))


class FastRegion(Region):
    curves = FastCurves

    def __init__(self, shared: Shared, box: Box) -> None:
        super().__init__(shared.passes.graph, box, shared.cases)
        self.shared = shared

    def new_ranges(self) -> Ranges:
        ready = self.shared.ready.get((id(self.box.lower), id(self.box.upper)))
        return ready or self.shared.passes.run([self.box])[0]

    def _pass_over(self, variables: Iterable[int]) -> PassRanges | None:
        ranges = self.ranges
        covers = isinstance(ranges, PassRanges) and ranges.program.rows.keys() >= set(variables)
        return ranges if covers else None  # type: ignore[return-value]

    def is_impossible(self, constraint: Constraint) -> bool:
        f = constraint.form
        ranges = self._pass_over(f.variables)
        if ranges and ranges.is_surely_positive(f):
            return True
        return super().is_impossible(constraint)

    def side(self, z: int, weight: object) -> Form | None:
        side = super().side(z, weight)
        if side and len(side.variables) > MANY_TERMS:
            return self._without_vanishing(side)
        if side and len(side.variables) == 1 and isinstance(ranges := self.ranges, PassRanges):
            program = ranges.program
            if z not in self.fixed and (row := program.rows.get(z)):
                left = self.left[max(0, (at := bisect_left(self.left, z)) - 1) : at]
                stop = max([v for v in (*self.fixed, *self.units, *left) if v < z], default=0)
                stop = bisect_left(program.variables, stop)
                end = kernels.end_of_chain(program.copies, ranges.states, row, stop, kernels.A_WINS)
                return variable(program.variables[end]) if end < row else side
        return side

    def _without_vanishing(self, f: Form) -> Form:
        if not isinstance(ranges := self.ranges, PassRanges):
            return f
        places = ranges.program.places
        stops = places[[*self.fixed, *self.units, *self.left]]
        vanishes = ranges.vanishing(tuple(stops[ranges.vanishing()[stops]].tolist()))
        stays = (~vanishes[places[list(f.variables)]]).tolist()
        return Form(f.constant, *(tuple(compress(part, stays)) for part in f[1:]))

    def undecided(self, goal: Constraint, z: int, leaves: Sequence[Form]) -> Iterable[int]:
        has_delta = min(goal.form.variables, default=0) < 0
        if len(leaves) >= MANY_LEAVES and not has_delta and (ranges := self._pass_over([z])):
            with suppress(Unfit):
                return self.shared.leaves.doubtful(ranges, goal.form, z, leaves)
        return super().undecided(goal, z, leaves)

    def undecided_leaders(self, loop: Loop, k: int, cases: Iterable[int]) -> Sequence[int]:
        shared = self.shared
        tables = shared.leaves.loop(loop, shared.passes.flat.outputs)
        shared.goals = shared.goals or tables.goals(self.cases)
        return tables.doubtful(self.ranges, k, shared.goals, [*cases])

    def is_relatively_impossible(self, goal: Constraint, reference: Form) -> bool:
        ranges = self.ranges
        with suppress(Unfit):
            tables = self.shared.leaves.relative
            if isinstance(ranges, PassRanges) and tables.floor(ranges, goal.form, reference) > 0:
                return True
        return super().is_relatively_impossible(goal, reference)

    def is_impossible_expanded(self, goal: Constraint) -> bool:
        """The first try spares the pass over all nodes."""
        tables = self.shared.leaves.expansion
        if tables.floor(self.box, goal.form) > 0:
            return True
        ranges = self.ranges
        if isinstance(ranges, PassRanges) and tables.floor(self.box, goal.form, ranges) > 0:
            return True
        return super().is_impossible_expanded(goal)

    def is_impossible_by_tables(self, goal: Constraint, tables: Any) -> bool:
        if tables is UNLISTED and self.shared.shares:
            with suppress(Unfit):
                floor = self.shared.shares.floor(self.box, goal.form)
                if floor >= 0 if goal.strict else floor > 0:
                    return True
        return super().is_impossible_by_tables(goal, tables)

    def known_gap(self, z: int) -> Range:
        self.shared.used_float_gaps |= isinstance(self.relaxation, FloatRelaxation)
        return super().known_gap(z)

    def relaxed(self, theta: End, closings: list[Closing]) -> Self:
        """Each part of an entry walks the whole tree, and confirms every `parts`-th `relax`."""
        shared = self.shared
        shared.relaxations += 1
        if shared.relaxations % shared.parts != shared.part:
            closings = []
        if shared.by_depth and shared.float_gaps:
            relaxation = FloatRelaxation(shared.by_depth, self.box, theta)
            with suppress(Unfit):
                if all(relaxation.closes(c, self.cases[c.case]) for c in closings):
                    return self.but(relaxation=relaxation)
        return super().relaxed(theta, closings)
