"""From the graph to the slice of one box: walk back from the cases through the sides that win."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gmpy2 import mpq

from relucert.model.deadline import Deadline
from relucert.model.form import NOTHING, Conjunction, Form, Inequality, Interval, maximum_interval
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.graph import SHORT_FORM, Graph
from relucert.presolve.guards import NO_GUARDS, Guards
from relucert.presolve.slice import Slice, Unit


@dataclass(frozen=True)
class Facts:
    """What is already proved on a box, and on every box inside it."""

    guards: Guards = NO_GUARDS
    #: The guarded nodes whose second side may win, rising.
    open_guards: Sequence[int] = ()
    #: Bounds on second − first.
    gaps: Mapping[int, Interval] = field(default_factory=dict)
    #: The side that always wins, 0 or 1.
    winners: Mapping[int, int] = field(default_factory=dict)


class TooLargeError(Exception):
    """The walk met more terms than it was allowed."""


class Slicer:
    """With `simplify`, exact bounds also settle units. Without it they only bound them.

    docs/certificate.md fixes the result with `simplify`, whatever the order of the walk.
    """

    def __init__(
        self, graph: Graph, box: Box, facts: Facts, deadline: Deadline, *, simplify: bool = True
    ) -> None:
        self._graph = graph
        self._facts = facts
        self._deadline = deadline
        self._simplify = simplify
        self._lower = dict(enumerate(box.lower))
        self._upper = dict(enumerate(box.upper))
        self._forms: dict[int, Form] = {}
        self._free: list[int] = []
        self._units: list[Unit] = []
        self._open_positions: dict[int, list[int]] = {}
        for node in facts.open_guards:
            chain, position = facts.guards.places[node]
            self._open_positions.setdefault(chain, []).append(position)
        self.terms_met = 0

    def cut(self, cases: Iterable[Conjunction], most_terms: float = float("inf")) -> Slice:
        cases = tuple(cases)
        stack = [v for case in cases for inequality in case for v in inequality.form.variables]
        steps = 0
        while stack:
            variable = stack[-1]
            missing = None if variable in self._forms else self._visit(variable)
            if missing:
                stack.extend(missing)
            else:
                stack.pop()
            steps += 1
            if not steps % 256:
                self._deadline.check()
                if self.terms_met > most_terms:
                    raise TooLargeError
        sliced = [
            tuple(Inequality(self._substitute(form), strict) for form, strict in case)
            for case in cases
        ]
        units = tuple(sorted(self._units, key=lambda unit: unit.variable))
        whole = Slice(tuple(sorted(self._free)), units, self._lower, self._upper, ())
        return whole.restricted(sliced)

    def _visit(self, variable: int) -> list[int] | None:
        """Give the variable its form on the box, or return the variables that must come first."""
        graph = self._graph
        sides = graph.sides[variable]
        if sides is None:
            self._lower.setdefault(variable, graph.lower[variable])
            self._upper.setdefault(variable, graph.upper[variable])
            self._free.append(variable)
            self._forms[variable] = Form.of(variable)
            return None
        winner = sides[0] if sides[0] is sides[1] else self._known_winner(variable, sides)
        if missing := self._missing(winner or sides[0]):
            return missing
        first = self._substitute(winner or sides[0])
        if winner or (self._simplify and self._outranks(first, variable)):
            self._settle(variable, first)
        elif missing := self._missing(sides[1]):
            return missing
        else:
            self._compare(variable, first, self._substitute(sides[1]))
        return None

    def _known_winner(self, node: int, sides: tuple[Form, Form]) -> Form | None:
        facts = self._facts
        if place := facts.guards.places.get(node):
            # Skip the whole run of closed links below this one.
            opened = self._open_positions.get(place[0], ())
            below = bisect_right(opened, place[1])
            link = facts.guards.chains[place[0]][opened[below - 1] if below else 0]
            if link != node:
                sign = facts.guards.signs[node] * facts.guards.signs[link]
                return Form(ZERO, (link,), (mpq(sign),))
            if not below:
                return sides[0]
        if facts.gaps and (gap := facts.gaps.get(node)) and not gap[0] < ZERO < gap[1]:
            return sides[gap[1] > ZERO]
        side = facts.winners.get(node)
        return None if side is None else sides[side]

    def _missing(self, form: Form) -> list[int]:
        missing = [variable for variable in form.variables if variable not in self._forms]
        if self._simplify and len(missing) > SHORT_FORM:
            return [variable for variable in missing if not self._is_dead_on_input(variable)]
        return missing

    def _is_dead_on_input(self, node: int) -> bool:
        """A short cut for the commonest node of all, relu(±x + c), where it is 0."""
        sides = self._graph.sides[node]
        if sides is None or sides[0] is not NOTHING:
            return False
        second = sides[1]
        variable = second.variables[-1]
        if variable >= self._graph.inputs or len(second.weights) > 1:
            return False
        if second.weights[0] == ONE:
            dead = self._upper[variable] <= -second.constant
        else:
            dead = second.weights[0] == -1 and second.constant <= self._lower[variable]
        if dead:
            self._forms[node] = NOTHING
        return bool(dead)

    def _outranks(self, first: Form, node: int) -> bool:
        """Whether the first side is at least the node's greatest value on the whole hull."""
        return bool(first.interval(self._lower, self._upper)[0] >= self._graph.upper[node])

    def _substitute(self, form: Form) -> Form:
        self.terms_met += len(form.weights)
        if len(form.weights) == 1:
            return self._forms[form.variables[0]].scaled(form.weights[0], form.constant)
        if not form.weights:
            return form
        parts = zip(form.weights, map(self._forms.__getitem__, form.variables), strict=True)
        return Form.combine([part for part in parts if part[1] is not NOTHING], form.constant)

    def _compare(self, node: int, first: Form, second: Form) -> None:
        lower, upper = self._lower, self._upper
        ranges = first.interval(lower, upper), second.interval(lower, upper)
        if set(first.variables).isdisjoint(second.variables):
            low, high = ranges[1][0] - ranges[0][1], ranges[1][1] - ranges[0][0]
        else:
            low, high = (second - first).interval(lower, upper)
        if gap := self._facts.gaps.get(node):
            low, high = max(low, gap[0]), min(high, gap[1])
        if self._simplify and (high <= ZERO or low >= ZERO):
            self._settle(node, first if high <= ZERO else second)
            return
        least, most = maximum_interval(first, second, ranges, lower, upper)
        most = min(most, ranges[0][1] + max(high, ZERO))
        self._keep(Unit(node, first, second, low, high), (least, most))

    def _settle(self, node: int, form: Form) -> None:
        if len(form.weights) <= SHORT_FORM:
            self._forms[node] = form
        else:
            self._keep(Unit(node, form, form, ZERO, ZERO), form.interval(self._lower, self._upper))

    def _keep(self, unit: Unit, interval: Interval) -> None:
        node = unit.variable
        self._units.append(unit)
        self._lower[node] = max(interval[0], self._graph.lower[node])
        self._upper[node] = min(interval[1], self._graph.upper[node])
        self._forms[node] = Form.of(node)
