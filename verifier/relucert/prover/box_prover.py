"""The questions about one box, each answered at the run's level of presolve."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from math import inf
from operator import le, lt
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.errors import InternalError
from relucert.model.form import Assignment, Form
from relucert.model.outcome import Answer, Closed, Met, Outcome
from relucert.model.query import Box, Point, Query
from relucert.model.rationals import nearest_float
from relucert.model.results import Verdict
from relucert.model.settings import Presolve
from relucert.model.work import OutOfWorkError
from relucert.presolve.ranges import Ranges
from relucert.presolve.slice import Slice
from relucert.presolve.slicing import Slicer
from relucert.presolve.whole import whole_network
from relucert.prover.prover import Prover
from relucert.prover.routes import Habit, Routes
from relucert.prover.units import with_faces

REPLAY = "exact replay through the layers"
ROUNDING_TOO_LARGE = (
    "the bounds on float32 rounding allow a wrong label, and no input was found that shows one"
)
_SWAMPED = 1000
_GRIDS = 2, 2**5, 2**12


class Centre(NamedTuple):
    """The outputs at a box's centre in floats, and how far rounding alone spreads their ranges."""

    outputs: list[float]
    spread: float


def box_provers(
    prover: Prover,
    boxes: Sequence[Box],
    on_start: Callable[[int], object] = lambda _: None,
    habit: Habit | None = None,
) -> Iterator["BoxProver"]:
    """Use each before taking the next. Its time starts when `on_start` gets its position."""
    prover.load()
    habit = habit or Habit()

    @lru_cache(1)
    def centres() -> list[Centre]:
        points = [Box(centre, centre) for centre in (box.centre for box in boxes)]
        outputs = prover.graph.outputs
        return [
            Centre([nearest_float(at.float_end(form)) for form in outputs], at.output_spread())
            for at in prover.ranges(points, "points")
        ]

    for position, ranges in enumerate(prover.ranges(boxes, "queries", puts_off=True)):
        on_start(position)
        yield BoxProver(prover, ranges, habit, partial(lambda k: centres()[k], position))


def outcome_of(
    prover: Prover, query: Query, answer: Answer, outputs_at: Callable[[Point], Point]
) -> Outcome:
    """A point counts only after its replay."""
    if isinstance(answer, Closed):
        return Outcome(
            Verdict.PROVED,
            open_units=answer.open_units,
            closed_by=answer.closed_by,
            confirmed_by=answer.confirmed_by,
            steps=answer.steps,
        )
    point = tuple(answer.point.get(j, x) for j, x in enumerate(query.box.centre))
    if prover.refuter is not None:
        found = prover.refuter.refute(query, [point])
        return found or Outcome(Verdict.UNKNOWN, reason=ROUNDING_TOO_LARGE)
    if not query.is_met(point, outputs := outputs_at(point)):
        raise InternalError(f"a witness from {answer.found_by} fails replay through the layers")
    return Outcome(
        Verdict.REFUTED,
        witness=point,
        outputs=outputs,
        open_units=answer.open_units,
        closed_by=answer.found_by,
        confirmed_by=REPLAY,
    )


class BoxProver:
    def __init__(
        self, prover: Prover, ranges: Ranges, habit: Habit, at_centre: Callable[[], Centre]
    ) -> None:
        self.prover, self._ranges, self.box, self._habit = prover, ranges, ranges.box, habit
        self.level = prover.settings.presolve
        self.at_centre = at_centre
        self.outputs_at = lru_cache(2)(prover.network.evaluate)

    @cached_property
    def ranges(self) -> Ranges:
        self._ranges.floats.finish()
        return self._ranges

    @property
    def deadline(self) -> Deadline:
        return self._ranges.work.deadline

    def looked_up(self, form: Form, wanted: mpq) -> mpq:
        """A lower bound by lookups, which need no finished ranges."""
        lookups = self.prover.lookups
        return lookups.floor(self._ranges, form, wanted) if lookups else -inf

    @property
    def is_swamped(self) -> bool:
        """Whether the outputs' ranges at one point are nearly as wide as on the whole box."""
        if self.prover.settings.float32:
            return False
        spread = self.at_centre().spread
        return spread == inf or not spread * _SWAMPED <= self.ranges.output_spread()

    def decide(self, query: Query) -> Answer:
        """The query's box is this one. With `wants_proof`, a Closed has steps."""
        if not all(query.cases):
            return Met({}, "presolve")
        routes = self.routes(query)
        answer: Answer | None = None
        if self.level in (Presolve.NONE, Presolve.SLICE) and query.cases:
            part = self.unsimplified(query)
            if part.open_units or self.level is Presolve.NONE:
                answer = self._solve(part)
            if isinstance(answer, Met) or (answer and not self.prover.wants_proof):
                return answer
        proof: Answer | None = routes.by_intervals()
        if proof is None and self.is_swamped:
            self.ranges.sharpen()
            proof = routes.by_intervals()
        if not (answer or proof):
            if self.level is Presolve.FULL:
                cases = (with_faces(case, self.box) for case in routes.open.values())
                part = self._slicer.cut(cases)
                answer = self._solve(part) if part.open_units else None
            answer = answer or routes.run(self._solve)
            if isinstance(answer, Met) or answer.steps or not self.prover.wants_proof:
                return answer
        # A solver's word is no proof, so the core finds its own.
        proof = proof or routes.run()
        if not isinstance(answer, Closed):
            return proof
        if isinstance(proof, Met):
            around = [str(x) for x in self.box.centre[:20]]
            raise InternalError(f"{answer.closed_by} and the core disagree on the box at {around}")
        return replace(answer, steps=proof.steps)

    def routes(self, query: Query) -> Routes:
        is_witness = partial(self._is_witness, query)
        return Routes(self.prover, self.ranges, query, is_witness, self._habit)

    def outcome(self, query: Query, answer: Answer) -> Outcome:
        return outcome_of(self.prover, query, answer, self.outputs_at)

    def point(self, values: Assignment) -> Point:
        return tuple(values.get(j, x) for j, x in enumerate(self.box.centre))

    def shortened(self, query: Query, values: Assignment) -> Assignment:
        """The nearest point of a coarse grid, if that is a witness. It is quicker to replay."""
        sides = list(zip(self.box.lower, self.point(values), self.box.upper, strict=True))
        for parts in _GRIDS:
            point = tuple(_on_grid(*side, parts) for side in sides)
            (ranges,) = self.prover.ranges([Box(point, point)], "points")
            if self._meets(query, ranges, surely=True):
                return dict(enumerate(point))
        return values

    def simplified(self, query: Query, budget: float = inf) -> Slice | None:
        """The slice after exact bounds, or None if it takes more work than this."""
        with suppress(OutOfWorkError), self.ranges.work.at_most(budget):
            return self._slicer.cut(map(self.prover.graph.conjunction, query.cases))
        return None

    def unsimplified(self, query: Query) -> Slice:
        """What a solver gets when nothing is simplified exactly."""
        if self.level is Presolve.NONE:
            part = whole_network(self.prover.network, query, self.deadline)
            return replace(part, cases=tuple(with_faces(case, self.box) for case in part.cases))
        cases = map(self.prover.graph.conjunction, query.cases)
        return Slicer(self.ranges, simplify=False).cut(with_faces(c, self.box) for c in cases)

    @cached_property
    def _slicer(self) -> Slicer:
        return Slicer(self.ranges)

    def _solve(self, part: Slice) -> Answer:
        solver = self.prover.solver
        for case in part.cases:
            if isinstance(answer := solver.decide(part, case, self.deadline), Met):
                return Met(answer.point, solver.name, part.open_units)
        return Closed(
            closed_by=solver.name, confirmed_by=solver.confirmation, open_units=part.open_units
        )

    def _is_witness(self, query: Query, point: Point) -> bool:
        """A replay is slow on a large network, so it decides only what intervals leave open."""
        (ranges,) = self.prover.ranges([Box(point, point)], "points")
        if self._meets(query, ranges, surely=True):
            return True
        may_meet = self._meets(query, ranges, surely=False)
        return may_meet and query.is_met(point, self.outputs_at(point))

    def _meets(self, query: Query, at: Ranges, *, surely: bool) -> bool:
        """Whether the point that is this box meets a case, surely or perhaps."""
        admits = lt if surely else le
        cases = map(self.prover.graph.conjunction, query.cases)
        meets = (all(admits(at.float_end(form, surely), 0) for form, _ in case) for case in cases)
        return any(meets) and at.box.lower in query.box


def _on_grid(low: mpq, x: mpq, high: mpq, parts: int) -> mpq:
    step = (high - low) / parts
    return low + step * round((x - low) / step) if step else low
