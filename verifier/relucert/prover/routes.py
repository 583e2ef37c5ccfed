"""Decides one query by the core's own routes, tried in turn under a budget that doubles.

So a bad first guess costs a constant factor. The route that closed the last query gets most of it.
"""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form, Inequality
from relucert.model.outcome import Answer, Closed, Met, Step
from relucert.model.query import Box, Point, Query
from relucert.model.rationals import ZERO
from relucert.model.values import Floats
from relucert.model.work import OutOfWorkError
from relucert.presolve.enclosure_constants import LANES
from relucert.presolve.ranges import Ranges
from relucert.presolve.slice import Slice
from relucert.presolve.slicing import Gaps, Slicer
from relucert.prover.attack import Attack, Objective
from relucert.prover.box_search import BoxSearch, preorder
from relucert.prover.costs import LP_CALL, descent_cost, relaxation_cost, slice_size
from relucert.prover.cuts import Cuts
from relucert.prover.frontiers import Frontiers
from relucert.prover.graph_matrices import outward
from relucert.prover.polarity import Polarity, StuckError
from relucert.prover.prover import Prover
from relucert.prover.separable import Separable
from relucert.prover.solving import relaxed_point
from relucert.prover.units import UnitSearch

#: A slice with so few open units is one quick call for any solver.
FEW_UNITS = 16
_FIRST_BUDGET = 2_000
_FAVOURITE_SHARE = 32
# Cuts and suspects decide a case soon or not at all, so they lose their share.
_LAST_BUDGET_FOR_CUTS = 8_000
_ON_BOUNDED_BOXES = "frontier", "attack", "relaxation", "halving"

#: Who closed a query and on what it rests, from the cheapest up.
FILTER = "filter", "outward-rounded intervals"
PRESOLVE = "presolve", "exact interval bounds"
BOUNDS = "bounds", "outward-rounded linear bounds"
SEARCH = "search", "branching, each leaf confirmed in rationals or rounded outward"
_BY_EFFORT = FILTER, PRESOLVE, BOUNDS, SEARCH


@dataclass
class Habit:
    """What a batch of queries remembers. It starts afresh, so workers do not change results."""

    favourite: str = "polarity"
    #: Whether halving the box is among the routes.
    halves: bool = True
    #: How many nodes the walk to the last frontier that closed a case passed.
    reach: int = 32


class Routes:
    """A route closes some of the open cases, finds a point, or raises OutOfWorkError."""

    def __init__(
        self,
        prover: Prover,
        ranges: Ranges,
        query: Query,
        is_witness: Callable[[Point], bool],
        habit: Habit,
    ) -> None:
        self._prover, self._ranges, self._work = prover, ranges, ranges.work
        self._is_witness, self._habit = is_witness, habit
        self._cases = list(map(prover.graph.conjunction, query.cases))
        self.open = dict(enumerate(self._cases))
        self._steps: list[Step] = []
        self._room, self._credit = math.inf, FILTER
        self._units = UnitSearch(prover, Slicer(ranges), self._work)
        self._separable = Separable(ranges, prover.shapes)
        self._search: BoxSearch | None = None
        self._is_halving = False
        #: By their keys, the goals whose lowest point is sought. None once that is done.
        self._suspects: dict[object, Form | None] = {}
        #: The work that polarity last ran out of on a case.
        self._too_little, self._is_polarity_done = 0.0, False
        self._may_follow_a_leader = True
        self._stuck: set[tuple[int, int]] = set()
        self._cuts: dict[int, Cuts] = {}
        self._frontiers: dict[int, Frontiers] = {}
        self._held: dict[int, Callable[[], None]] = {}

    def by_intervals(self) -> Closed | None:
        for number, case in list(self.open.items()):
            for position, constraint in enumerate(case):
                bound, by_floats = self._ranges.floor(constraint.form)
                if (room := self._ranges.room(constraint, bound)) is not None:
                    steps = [*_opening(number, position), ("close",)]
                    self._close([number], steps, room, FILTER if by_floats else PRESOLVE)
                    break
        if self.open:
            return None
        return replace(self._answer(), steps=(("interval",),) if self._steps else ())

    def run(self, solve: Callable[[Slice], Answer] | None = None, most: float = math.inf) -> Answer:
        """`solve` is given a slice that turns out to be small.

        A caller that halves the box itself gives the other routes the budget `most`.
        """
        routes: dict[str, Callable[[], Answer | None]] = {
            "polarity": self._by_polarity,
            "frontier": self._by_frontiers,
            "cuts": self._by_cuts,
            "suspects": self._by_suspects,
            "attack": self._by_attack,
            "relaxation": self._by_relaxation,
            "halving": self._by_halving,
            "units": partial(self._by_units, solve),
        }
        for name in () if self._ranges.box.is_bounded else _ON_BOUNDED_BOXES:
            del routes[name]
        if most < math.inf or not self._habit.halves:
            routes.pop("halving", None)
        budget = _FIRST_BUDGET
        try:
            while self.open:
                for name in sorted(routes, key=self._habit.favourite.__ne__):
                    share = _FAVOURITE_SHARE if self._is_favoured(name, routes, budget) else 1
                    self._work.left = min(budget * share if len(routes) > 1 else math.inf, most)
                    try:
                        answer = routes[name]()
                    except OutOfWorkError:
                        continue
                    del routes[name]
                    if answer is not None or not self.open:
                        if name != "suspects":
                            self._habit.favourite = name
                        return answer or self._answer()
                if budget >= most:
                    raise OutOfWorkError
                budget *= 2
            return self._answer()
        finally:
            self._work.left = math.inf

    def _is_favoured(self, name: str, left: Container[str], budget: float) -> bool:
        if name in ("cuts", "suspects") and budget > _LAST_BUDGET_FOR_CUTS:
            return False
        # A search for a point soon ends, and a box that fails would hold up every proof.
        if name in (self._habit.favourite, "suspects", "attack"):
            return True
        if self._habit.favourite != "polarity" or "polarity" in left:
            return False
        if name != "frontier":
            return name == "cuts"
        # Polarity is stuck. On a large graph, only a frontier takes no pass over it for each step.
        # An open box is usually tight, which a loose slice cannot show.
        is_large = relaxation_cost(self._prover.graph, 1) > _FAVOURITE_SHARE * budget
        return budget == _FIRST_BUDGET and is_large and not self._ranges.box.open_faces

    def _by_polarity(self) -> Met | None:
        """A case starts again at each turn, so it waits for more work than it last had."""
        if (turn := self._work.left) <= self._too_little:
            raise OutOfWorkError
        self._by_leader()
        for number, case in list(self.open.items()):
            for position, (form, strict) in enumerate(case):
                if number in self._held or (number, position) in self._stuck:
                    continue
                polarity = Polarity(self._ranges, self._prover, self._separable, strict)
                budget = self._work.left
                try:
                    # An open box is usually tight, and much that only touches it then drops out.
                    room = polarity.close(form, settle=bool(self._ranges.box.open_faces))
                except OutOfWorkError:
                    self._too_little = budget
                    # A case that had only the end of a turn may be as easy as those before it.
                    if 2 * budget > turn:
                        self._suspect(partial(polarity.early_pits, form))
                    raise
                except StuckError as stuck:
                    self._stuck.add((number, position))
                    if self._is_witness(corner := _lowest_corner(self._ranges.box, stuck.form)):
                        return Met(dict(enumerate(corner)))
                    self._suspect(polarity.likely_pits)
                    if len(case) == 1 and self._prover.refuter is None:
                        self._cuts[number] = Cuts(self._prover, self._ranges, case[0])
                    continue
                branches = any(step[0] == "each" for step in polarity.steps)
                steps = [*_opening(number, position), *polarity.steps]
                self._close_one(number, steps, room, SEARCH if branches else PRESOLVE)
                break
        self._too_little, self._is_polarity_done = 0.0, True
        return None

    def _by_leader(self) -> None:
        """It closes all cases or none, so it is tried once."""
        leader, cases = self._prover.leader, list(self.open.values())
        if leader and self._may_follow_a_leader and all(cases):
            if found := leader.close(self._ranges, cases):
                self._close(list(self.open), [found[1]], found[0], BOUNDS)
            else:
                self._suspect(partial(leader.pits, self._ranges, [case[0].form for case in cases]))
        self._may_follow_a_leader = False

    def _suspect(self, goals: Callable[[], list[Form]]) -> None:
        with self._work.at_most(math.inf):
            for goal in goals():
                self._suspects.setdefault(goal.key, goal)

    def _by_suspects(self) -> Met | None:
        for goal in list(filter(None, self._suspects.values())):
            # If the work runs out, it waits behind the others, whose slices may be far smaller.
            self._suspects[goal.key] = self._suspects.pop(goal.key)
            if met := self._lowest_point(goal):
                return met
            self._suspects[goal.key] = None
        if not self._is_polarity_done:
            raise OutOfWorkError
        return None

    def _by_cuts(self) -> Met | None:
        """They start from where polarity got stuck."""
        if met := self._by_polarity():
            return met
        for number in sorted(self._cuts.keys() & self.open.keys()):
            answer = self._cuts[number].run()
            del self._cuts[number]
            if isinstance(answer, Met):
                return answer
            if answer is not None:
                self._close_one(number, [("case", number), *answer.steps], ZERO, SEARCH)
        return None

    def _lowest_point(self, goal: Form) -> Met | None:
        """On one leaf of a maximum, a needle is a convex pit, and one LP finds its bottom."""
        box = self._ranges.box
        part = self._units.cut({0: (Inequality(goal),)})
        self._work.spend(2 * LP_CALL + 10 * slice_size(part))
        values = relaxed_point(part, part.cases[0], self._prover.lp, self._work.deadline)
        if values is None:
            return None
        point = box.clamp([values.get(j, x) for j, x in enumerate(box.centre)])
        return Met(dict(enumerate(point))) if self._is_witness(point) else None

    @np.errstate(all="ignore")
    def _by_attack(self) -> Met | None:
        while True:
            self._work.spend(descent_cost(self._prover.graph))
            attack, descent = self._attack
            if (best := next(descent, None)) is None:
                return None
            if met := attack.confirm(*best):
                return met

    @cached_property
    def _attack(self) -> tuple[Attack, Iterator[tuple[Floats, Floats]]]:
        box, cases = self._ranges.box, list(self.open.values())
        lanes = self._prover.lanes(self._ranges, (form for case in cases for form, _ in case))
        attack = Attack(Objective(lanes, cases), box, self._is_witness)
        lower, upper = (np.repeat(ends[:, None], LANES, axis=1) for ends in outward(box))
        return attack, attack.descent(lower, upper, LANES)

    def _by_relaxation(self) -> Met | None:
        prover, box = self._prover, self._ranges.box
        self._work.spend(relaxation_cost(prover.graph, 1))
        left, self._work.left = self._work.left, math.inf
        search = BoxSearch(
            prover.matrices, box, self._cases, list(self.open), self._is_witness, self._work
        )
        step, floors, gaps = search.bound_root()
        self._search, self._work.left = search, left
        self._close(list(floors), [step], mpq(min(floors.values(), default=0)), BOUNDS)
        self._units = UnitSearch(prover, Slicer(self._ranges, gaps), self._work)
        # An open face suggests a tie there, which halving is slow to close.
        if self.open and search.has_few_inputs and not box.open_faces:
            self._habit.favourite = "halving"
        return search.attack() if self.open else None

    def _by_halving(self) -> Answer | None:
        if self._search is None:
            raise OutOfWorkError
        if not self._search.can_split:
            return None
        self._is_halving = True
        if met := self._search.run(self.exact_leaf):
            return met
        steps = preorder(self._search.tree)
        self._close(list(self.open), steps, ZERO, SEARCH if len(steps) > 1 else BOUNDS)
        return None

    def exact_leaf(self, box: Box, numbers: Sequence[int], gaps: Gaps) -> Answer:
        # Ties may fill a whole face or region, so the other routes must get their turns.
        self._habit.favourite = Habit.favourite
        self._work.spend(LP_CALL)
        (ranges,) = self._prover.ranges([box], "leaves")
        ranges.work.deadline = self._work.deadline
        search = UnitSearch(self._prover, Slicer(ranges, gaps), self._work)
        return search.decide({number: self.open[number] for number in numbers})

    def _by_units(self, solve: Callable[[Slice], Answer] | None) -> Answer | None:
        if solve is not None and 0 < (part := self._units.cut(self.open)).open_units <= FEW_UNITS:
            return solve(part)
        if isinstance(answer := self._units.decide(self.open), Met):
            return answer
        branches = any(step[0] == "branch" for step in answer.steps)
        self._close(list(self.open), answer.steps, ZERO, SEARCH if branches else BOUNDS)
        return None

    def _by_frontiers(self) -> None:
        for number in sorted(self.open.keys() - self._held.keys()):
            if number not in self._frontiers:
                case, reach = self.open[number], self._habit.reach
                self._frontiers[number] = Frontiers(self._prover, self._ranges, case, reach)
            if steps := self._frontiers[number].subtree():
                self._habit.reach = self._frontiers[number].reach
                self._close_one(number, [("case", number), *steps], ZERO, SEARCH)

    def _close_one(
        self, number: int, steps: list[Step], room: mpq, credit: tuple[str, str]
    ) -> None:
        """A tree of halves is grown for all open cases, so beside it they close together or not."""
        self._held[number] = partial(self._close, [number], steps, room, credit)
        if not self._is_halving or len(self._held) == len(self.open):
            while self._held:
                self._held.popitem()[1]()

    def _close(
        self, numbers: list[int], steps: Sequence[Step], room: mpq, credit: tuple[str, str]
    ) -> None:
        for number in numbers:
            del self.open[number]
            if self._search is not None and not self._is_halving:
                self._search.forget(number)
        self._steps += steps
        if numbers:
            self._room = min(self._room, room)
            self._credit = max(self._credit, credit, key=_BY_EFFORT.index)

    def _answer(self) -> Closed:
        return Closed(
            tuple(self._steps), ZERO if self._room == math.inf else self._room, *self._credit
        )


def _opening(number: int, position: int) -> list[Step]:
    """Start a case subtree whose goal is this constraint."""
    return [("case", number), *[("sum", [("case", position, "1")])] * bool(position)]


def _lowest_corner(box: Box, form: Form) -> Point:
    point = list(box.centre)
    for variable, weight in form.terms():
        if variable < len(point):
            end = (box.lower if weight > ZERO else box.upper)[variable]
            point[variable] = end if isinstance(end, mpq) else point[variable]
    return tuple(point)
