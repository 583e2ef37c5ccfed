"""Exact ranges on one box, computed only where the float enclosure does not settle them."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from gmpy2 import mpq

from relucert.model.form import Form, Inequality
from relucert.model.outcome import Step
from relucert.model.query import Box
from relucert.model.rationals import ONE, ZERO, from_double, nearest_float
from relucert.model.values import Codes
from relucert.model.work import Work
from relucert.presolve.enclosure_constants import CLOSE_CALL, FIRST, OPEN, SECOND
from relucert.presolve.enclosures import Encloser, Enclosure
from relucert.presolve.exact_ranges import ExactRanges
from relucert.presolve.graph import Graph

# A float bound this near to what is wanted may have missed it by rounding alone.
_NEAR = 1e-4
_BLURRED = 1e-10


class Ranges:
    """The section "Ranges on a box" of docs/certificate.md. A bound here may be a little weaker."""

    def __init__(self, encloser: Encloser, box: Box, floats: Enclosure, work: Work) -> None:
        self.graph, self.box, self.floats, self.work = encloser.graph, box, floats, work
        self._slots, self._reached = self.graph.slots.data, self.graph.reached.data
        self._floats = floats.low.data, floats.high.data
        self._hull = encloser.hull[:, 0].data, encloser.hull[:, 1].data
        self._loses_numbers = encloser.loses_numbers
        self._states, self._aliases = floats.states.data, floats.aliases.data
        self._winners: dict[int, int] = {}
        self._ends: tuple[dict[int, mpq], dict[int, mpq]] = {}, {}
        self._live: dict[Form, list[tuple[int, mpq]]] = {}

    @cached_property
    def _exact(self) -> ExactRanges | None:
        """Narrow inputs and extreme numbers hide winners from floats, but not from a checker."""
        low, high = (ends[: self.graph.inputs] for ends in (self.floats.low, self.floats.high))
        narrow = np.flatnonzero(high - low < _BLURRED * np.abs(high)).tolist()
        is_narrow = any(self.box.lower[j] < self.box.upper[j] for j in narrow)
        return ExactRanges(self) if is_narrow or self._loses_numbers else None

    def sharpen(self) -> None:
        """Floats are no guide on this box. From now on, what they leave open is found exactly."""
        if self._exact is None:
            self._exact, self._winners = ExactRanges(self), {}

    def output_spread(self) -> float:
        """The total width of the outputs' ranges, in plain floats."""
        outputs = (term for form in self.graph.outputs for term in self.live_terms(form))
        ranges = ((self.float_range(v), nearest_float(weight)) for v, weight in outputs)
        return sum((high - low) * abs(weight) for (low, high), weight in ranges)

    def float_end(self, form: Form, top: bool = False) -> mpq:
        """The form's lower end, or its upper end, from the enclosure alone. Its sum is exact."""
        self.work.spend(len(form.weights))
        total = form.constant
        for variable, weight in zip(form.variables, form.weights, strict=False):
            if end := self._floats[(weight > ZERO) == top][self._slots[variable]]:
                if math.isinf(end):
                    return math.inf if top else -math.inf
                total += weight * from_double(end)
        return total

    def floor(self, form: Form, wanted: mpq = ZERO) -> tuple[mpq, bool]:
        """A lower bound, and whether floats gave it. It is only good if it reaches `wanted`."""
        guess, size = self.guess(form)
        if self._exact is None and guess < nearest_float(wanted) - _NEAR * size:
            return -math.inf, True
        bound = self.float_end(form)
        return (bound, True) if bound > wanted else (self.end(form), False)

    def guess(self, form: Form) -> tuple[float, float]:
        """The form's lower end in plain floats, and the size of its terms. It proves nothing."""
        self.work.spend(len(form.weights) / 4)
        (lows, highs), slots = self._floats, self._slots
        total = nearest_float(form.constant)
        size = abs(total)
        for variable, weight in zip(form.variables, map(nearest_float, form.weights), strict=False):
            low, high = weight * lows[slots[variable]], weight * highs[slots[variable]]
            total += low if low < high else high
            size += abs(low) + abs(high)
        return total, size

    def room(self, goal: Inequality, bound: mpq) -> mpq | None:
        """The goal's floor, if that makes it impossible."""
        if bound > ZERO or (bound == ZERO and (goal.strict or self._has_open_face(goal.form))):
            return bound
        return None

    def end(self, form: Form, top: bool = False) -> mpq:
        if self._exact is not None:
            return self._exact.interval(form)[top]
        self.work.spend(2 * len(form.weights))
        total, ends = form.constant, self._ends
        for variable, weight in self.live_terms(form):
            side = (weight > ZERO) == top
            end = ends[side].get(variable)
            if end is None:
                end = ends[side][variable] = self._variable_end(variable, side)
            if end:
                total += end if weight is ONE else weight * end
        return total

    def winner(self, node: int, *, exactly: bool = True) -> Form | None:
        """What a node equals on the whole box. It skips a run of links that pass a value on."""
        slot = self._slots[node]
        if alias := self._aliases[slot]:
            variable = Form.of(self._reached[abs(alias) - 1])
            return variable if alias > 0 else -variable
        state = self._states[slot]
        if exactly and (state == CLOSE_CALL or (state == OPEN and self._exact is not None)):
            if node not in self._winners:
                self._winners[node] = self._exact_state(node)
            state = self._winners[node]
        return self.graph.sides(node)[state] if state < OPEN else None

    def side(self, node: int) -> Form | None:
        """The side that floats show to win, as it stands."""
        state = self._states[self._slots[node]]
        return self.graph.sides(node)[state] if state < OPEN else None

    def settled(self, form: Form) -> Form:
        def live_winner(variable: int) -> tuple[Form, Iterable[tuple[int, mpq]]] | None:
            if (side := self.winner(variable)) is None:
                return None
            self.work.spend(len(side.weights) + 2)
            return side, self.live_terms(side)

        return _substituted(form, self.graph.inputs, live_winner)

    def settling(self, form: Form) -> tuple[Form, Step]:
        """The step names the nodes that stay, since rounding may hide a winner from floats."""
        form = self.settled(form)
        left = form.variables[bisect_left(form.variables, self.graph.inputs) :]
        return form, ("settle", list(left)) if left else ("settle",)

    def live_terms(self, form: Form) -> Iterable[tuple[int, mpq]]:
        """Without the terms that are 0, which are most of a long sum."""
        if not form.is_long:
            return form.terms()
        if form not in self._live:
            places = np.flatnonzero(self.is_live(self.graph.slots.take(form.variables))).tolist()
            self._live[form] = [(form.variables[k], form.weights[k]) for k in places]
        return self._live[form]

    def is_live(self, slots: Codes) -> Any:
        """Hinges that floats leave in doubt are tested at once."""
        floats, (sources, signs, kinks) = self.floats, self.graph.hinges
        is_live = (floats.high[slots] != 0) | (floats.low[slots] != 0)
        is_close = (floats.states[slots] == CLOSE_CALL) & (sources[slots] >= 0)
        for top, is_past in enumerate((np.less, np.greater) if is_close.any() else ()):
            own = slots[places := np.flatnonzero(is_close & (signs[slots] == 2 * top - 1))]
            is_live[places] = is_past(self.box.arrays[0][top].take(sources[own]), kinks[own])
        return is_live

    def float_range(self, variable: int) -> tuple[float, float]:
        slot = self._slots[variable]
        return self._floats[0][slot], self._floats[1][slot]

    def _variable_end(self, variable: int, top: bool) -> mpq:
        if variable < len(self.box.lower):
            return (self.box.upper if top else self.box.lower)[variable]
        slot = self._slots[variable]
        near = self._floats[top][slot]
        if near == self._hull[top][slot]:
            return self.graph.range(variable)[top]
        if near == self._floats[not top][slot]:
            return from_double(near)
        if (winner := self.winner(variable)) is not None:
            end = self.end(winner, top)
        else:
            # On a tie the second side goes first, since in a chain it is the shallow one.
            sides = self.graph.sides(variable)
            guesses = [self.float_end(side, top) for side in sides]
            best = guesses[1] >= guesses[0]
            end = self.end(sides[best], top)
            if top and guesses[not best] > end:
                end = max(end, self.end(sides[not best], top))
        low, high = self.graph.range(variable)
        return min(end, high) if top else max(end, low)

    def _exact_state(self, variable: int) -> int:
        node = self.graph.node(variable)
        assert node is not None
        if self._exact is not None:
            return self._exact.compared(*node)[0]
        first, second, gap = node
        for state, winner, loser in ((FIRST, first, second), (SECOND, second, first)):
            # Only an end that floats put next to 0 is worth computing.
            lead = self.float_end(loser, True), self.float_end(winner)
            if gap is not None:
                sign, near = (1, True) if state == FIRST else (-1, False)
                own, other = (sign * self.float_end(gap, top) for top in (near, not near))
                if own <= -2 * other and sign * self.end(gap, near) <= ZERO:
                    return state
            lag = self.float_end(winner, True), self.float_end(loser)
            is_nearer = lead[0] - lead[1] <= 2 * (lag[0] - lag[1])
            if is_nearer and self.end(loser, True) <= self.end(winner):
                return state
        return OPEN

    def _has_open_face(self, form: Form) -> bool:
        return any((v, weight < ZERO) in self.box.open_faces for v, weight in form.terms())


def opened_sums(graph: Graph, form: Form) -> Form:
    def side(variable: int) -> tuple[Form, Iterable[tuple[int, mpq]]] | None:
        node = graph.node(variable)
        return (node[0], node[0].terms()) if node and node[0] is node[1] else None

    return _substituted(form, graph.inputs, side)


def _substituted(
    form: Form, inputs: int, side_of: Callable[[int], tuple[Form, Iterable[tuple[int, mpq]]] | None]
) -> Form:
    """From the newest node down, so that terms cancel before they are followed."""
    constant, terms = form.constant, dict(form.terms())
    pending = [-v for v in reversed(form.variables) if v >= inputs]
    while pending:
        variable = -heapq.heappop(pending)
        if (factor := terms[variable]) and (found := side_of(variable)):
            terms[variable] = ZERO
            constant += factor * found[0].constant
            for other, weight in found[1]:
                if other in terms:
                    terms[other] += factor * weight
                else:
                    terms[other] = factor * weight
                    if other >= inputs:
                        heapq.heappush(pending, -other)
    return Form.from_terms(constant, terms)
