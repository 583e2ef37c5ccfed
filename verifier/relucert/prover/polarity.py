"""Closes a goal with no LP: substitute what is stable, and take maxima apart by their sign.

To bound a maximum from below, one leaf is enough. To bound it from above, every leaf must do.
That is linear in the number of leaves, where branching is exponential.
"""

import math
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate, compress, islice

import numpy as np
from gmpy2 import mpq

from relucert.model.form import NOTHING, Form, Inequality
from relucert.model.outcome import Step
from relucert.model.query import Box
from relucert.model.rationals import ZERO, from_double, nearest_float
from relucert.model.values import Floats
from relucert.presolve.drafts import SHORT_FORM
from relucert.presolve.ranges import Ranges, opened_sums
from relucert.prover.leaves import replaced
from relucert.prover.lookups import LOOKUP
from relucert.prover.prover import Prover
from relucert.prover.separable import Separable
from relucert.prover.tables import by_tables

# A range this narrow, beside the hull's, may be wide by rounding alone.
_FLAT = 1e-9
# In a sum of many maxima, or a mean of means, forks multiply. A relaxation does better on those.
_FEW_MAXIMA = 8
_MOST_FORKS = 8
# Beyond the graph's depth. The stack has room for these, but not for one in each term of a sum.
_MOST_NESTED_FORKS = 200
_MOST_SUSPECTS = 2
_MOST_WAITING_TERMS = 5000
_STEEPER = 1000
_NEAR_NODES, _LONG_CHAIN = 16, 64


class StuckError(Exception):
    """The goal is still possible, with no node left or too many. `form` is what became of it."""

    def __init__(self, form: Form) -> None:
        self.form = form


class Polarity:
    """`steps` become a case subtree."""

    def __init__(self, ranges: Ranges, prover: Prover, separable: Separable, strict: bool) -> None:
        self._ranges, self._prover, self._strict = ranges, prover, strict
        self._leaves, self._separable = prover.leaves, separable
        self.steps: list[Step] = []
        self._forks = 0
        #: The goals of the leaves that are being worked on, outermost first.
        self._suspects: list[Form] = []
        #: The goal at the first fork, and the maxima that lower it but had to wait.
        self._waiting: tuple[Form, list[int]] | None = None

    def close(self, form: Form, *, settle: bool = False) -> mpq:
        """The least floor among the ends of the subtree."""
        ranges = self._ranges
        if ranges.graph.tilts.weights and (room := self._by_tilts(form)) is not None:
            return room
        if (room := self._by_lookups(form)) is not None:
            return room
        if not self.steps and (found := self._prover.expansion.close(ranges, form)):
            self.steps.append(found[1])
            return found[0]
        while True:
            has_sum = any(map(self._is_bent_sum, form.variables))
            # Before it is settled, a goal is short and the same on many boxes.
            if has_sum and (room := self._by_curves(form)) is not None:
                return room
            if settle or has_sum:
                form, step = ranges.settling(form)
                self.steps.append(step)
            if (room := self._room(form)) is not None:
                break
            nodes = [(v, weight) for v, weight in form.terms() if ranges.graph.node(v)]
            if not nodes:
                raise StuckError(form)
            form, trades = self._prover.kinks.cancelled(ranges, form)
            if trades:
                self.steps += trades
                settle = True
                continue
            if len(nodes) > 2 and (room := self._by_curves(form)) is not None:
                return room
            unpicked = None
            for node, weight in nodes:
                if weight > ZERO and form.weight(node) > ZERO and self._is_maximum(node):
                    unpicked, form = form, self._pick(form, node)
            negative = [(v, w) for v, w in form.terms() if w < ZERO and self._is_maximum(v)]
            if (room := self._room(form)) is not None:
                break
            if negative:
                node = self._first_to_fork(negative)
                # Leaves that are measured from one score cancel against it with no walk.
                is_relative = not settle and not all(self._is_maximum(v) for v, _ in nodes)
                is_open = is_relative or self._is_open(node, through_links=not settle)
                if is_open and not self._is_constant(node):
                    self._waiting = self._waiting or (form, [v for v, _ in negative if v != node])
                    return self._fork(form, node, self._is_wide(node, negative), unpicked)
                if unpicked and not (settle or has_sum):
                    # Settle first, so that the fork still finds the maximum that it may pair with.
                    form, _ = unpicked, self.steps.pop()
            settle = True
        self.steps.append(("close",))
        return room

    def likely_pits(self) -> list[Form]:
        """After `close` got stuck: goals whose lowest point may be a witness."""
        return self._steep_pits() + self._suspects[:_MOST_SUSPECTS]

    def early_pits(self, form: Form) -> list[Form]:
        """The same after it ran out of work on this form, perhaps before any fork."""
        if self._waiting is None:
            graph, winner = self._ranges.graph, self._ranges.winner
            if lookups := self._prover.lookups:
                form = lookups.without_sums(self._ranges, form)
            form = opened_sums(graph, form)
            # The steps of a table are steep too.
            is_tabled = self._prover.shapes.curves.is_tabled[graph.slots[list(form.variables)]]
            terms = compress(form.terms(), ~is_tabled)
            lowering = (v for v, w in terms if w < ZERO and self._is_maximum(v))
            self._waiting = form, [v for v in lowering if winner(v, exactly=False) is None]
        return self._steep_pits()

    def _steep_pits(self) -> list[Form]:
        """Terms that vary far more than the rest place a needle by themselves, in a smaller LP."""
        pits = []
        for goal in self._suspects[:_MOST_SUSPECTS] + self._steepest_waiting():
            spreads = [self._spread(*term) for term in goal.terms()]
            least = max(spreads, default=0) / _STEEPER
            steep, rest = goal.parted([k for k, spread in enumerate(spreads) if spread > least])
            floor = self._ranges.float_end(rest)
            if steep.weights and (rest.weights or goal not in self._suspects) and floor > -math.inf:
                pits.append(steep + Form(floor))
        return pits

    def _steepest_waiting(self) -> list[Form]:
        """A needle is low but steep, so wider maxima are forked first and may use up the forks."""
        form, nodes = self._waiting or (NOTHING, [])
        sides = [(node, side) for node in nodes for side in self._ranges.graph.sides(node)]
        if sum(len(side.weights) for _, side in sides) > _MOST_WAITING_TERMS:
            sides.sort(key=lambda choice: len(choice[1].weights))
            totals = list(accumulate(len(side.weights) for _, side in sides))
            del sides[bisect_right(totals, _MOST_WAITING_TERMS) :]
        if not any(side.weights for _, side in sides):
            return []

        def steepness(choice: tuple[int, Form]) -> float:
            spreads = (self._spread(*term) for term in choice[1].terms())
            return max(spreads, default=0) * -nearest_float(form.weight(choice[0]))

        return [replaced(form, *max(sides, key=steepness))]

    def _by_lookups(self, form: Form) -> mpq | None:
        lookups = self._prover.lookups
        least = lookups.floor(self._ranges, form) if lookups else -math.inf
        if not (least > ZERO or (least == ZERO and self._strict)):
            return None
        self.steps.append(LOOKUP)
        return least

    def _by_tilts(self, form: Form) -> mpq | None:
        """One fork may set a needle apart from the pools. A pick would upset their balance."""
        ranges, tilts = self._ranges, self._ranges.graph.tilts
        if found := self._prover.relative.close(ranges, form):
            self.steps.append(found[1])
            return found[0]
        if self._suspects or not any(map(tilts.weight, form.variables)):
            return None
        lowering = [(v, w) for v, w in form.terms() if w < ZERO and self._is_maximum(v)]
        ranked = [(not tilts.weight(v), self._spread(v, w), v) for v, w in lowering]
        ranked = [each for each in ranked if ranges.winner(each[-1]) is None]
        return self._each(form, max(ranked)[-1], is_wide=True) if ranked else None

    def _by_curves(self, form: Form) -> mpq | None:
        goal, curves = Inequality(form, self._strict), self._prover.shapes.curves
        if not (found := by_tables(self._ranges, curves, goal) or self._separable.close(goal)):
            return None
        self.steps.append(found[1])
        return found[0]

    def _room(self, form: Form) -> mpq | None:
        return self._ranges.room(Inequality(form, self._strict), self._ranges.floor(form)[0])

    def _pick(self, form: Form, node: int) -> Form:
        """The winner at the centre. Among equals, the one that cancels best."""
        leaves = self._leaves(node)
        tied = leaves.winners(self._ranges)
        self._ranges.work.spend(len(tied) * (10 + len(form.weights)))
        results = {leaf: replaced(form, node, leaves.forms[leaf]) for leaf in tied}
        best = next(iter(results))
        if len(results) > 1:
            guesses = {leaf: self._ranges.guess(results[leaf])[0] for leaf in tied}
            most = max(guesses.values())
            best, *rivals = [leaf for leaf in tied if guesses[leaf] == most] or tied
            if rivals:
                # On a large box, ranges that are cut off at both ends all look alike.
                best = max([best, *rivals], key=lambda k: self._centre.guess(leaves.forms[k])[0])
        self.steps.append(("pick", node, best))
        return results[best]

    def _is_open(self, node: int, through_links: bool) -> bool:
        """Settling a long chain would stop at another link on each box, with leaves of its own."""
        ranges, graph = self._ranges, self._ranges.graph
        least = max(_LONG_CHAIN, graph.depths.item(graph.slots.item(node)) // 2)
        while (side := ranges.winner(node, exactly=False)) is not None:
            if not (through_links and len(side.weights) == 1 and side.weights[0] > ZERO):
                return False
            node = side.variables[0]
            if graph.depths.item(graph.slots.item(node)) < least or not self._is_maximum(node):
                return False
        return True

    def _first_to_fork(self, lowering: list[tuple[int, mpq]]) -> int:
        """The widest, unless the newest leads to its sides. Their terms then cancel."""
        (widest, _), newest = max(lowering, key=lambda term: self._spread(*term)), lowering[-1][0]
        graph = self._ranges.graph
        if newest == widest:
            return widest
        wanted = {widest}.union(*(side.variables for side in graph.sides(widest)))
        walked = [newest]
        for node in islice(walked, _NEAR_NODES):
            for side in (graph.node(node) or ())[:2]:
                if len(side.weights) <= SHORT_FORM:
                    walked += (v for v in side.variables if v >= graph.inputs)
        return widest if wanted.isdisjoint(walked[1:]) else newest

    def _is_wide(self, node: int, lowering: list[tuple[int, mpq]]) -> bool:
        """Whether forks will multiply. Curves that wait beside a maximum are bounded at once."""
        if self._ranges.graph.tilts.weight(node):
            return True
        if len(lowering) <= _FEW_MAXIMA:
            return False
        input_of = self._prover.shapes.curves.input_of
        others = sum(input_of(v) is None for v, _ in lowering)
        return others > _FEW_MAXIMA or input_of(node) is not None

    def _fork(self, form: Form, node: int, is_wide: bool, unpicked: Form | None) -> mpq:
        """`unpicked` is the form before the last step, if that was a pick."""
        start, suspects = len(self.steps) - 1, len(self._suspects)
        try:
            return self._each(form, node, is_wide)
        except StuckError:
            if not (
                found := unpicked and self._by_partners(unpicked, node, *self.steps[start][1:])
            ):
                raise
            self.steps[start:], self._suspects[suspects:] = found[1], []
            return found[0]

    def _each(self, form: Form, node: int, is_wide: bool) -> mpq:
        leaves, listed = self._leaves(node), list[int]()
        floors = leaves.floors(self._ranges, replaced(form, node, NOTHING), form.weight(node))
        room = _least_positive(floors)
        self.steps.append(("each", node, listed))
        for leaf in np.flatnonzero(floors <= 0).tolist():
            self._ranges.work.spend(10 + len(form.weights))
            goal = replaced(form, node, leaves.forms[leaf])
            if (found := self._room(goal)) is None:
                self._forks += is_wide and bool(listed)
                if self._forks > _MOST_FORKS or len(self._suspects) >= self._most_nested:
                    raise StuckError(goal)
                listed.append(leaf)
                self._suspects.append(goal)
                found = self.close(goal, settle=True)
                self._suspects.pop()
            room = min(room, found)
        return room

    def _by_partners(
        self, form: Form, node: int, other: int, winner: int
    ) -> tuple[mpq, list[Step]] | None:
        """For two maxima that move together: where the winner fails a leaf, its partner may do."""
        ranges, leaves, others = self._ranges, self._leaves(node), self._leaves(other)
        weight, picked = form.weight(node), replaced(form, other, others.forms[winner])
        if weight != picked.weight(node):
            return None
        floors = leaves.floors(ranges, replaced(picked, node, NOTHING), weight)
        room, listed = _least_positive(floors), np.flatnonzero(floors <= 0).tolist()
        steps: list[Step] = [("each", node, listed, [(other, winner)])]
        for leaf in listed:
            ranges.work.spend(40)
            goal = replaced(form, node, leaves.forms[leaf])
            if goal.weight(other) <= ZERO:
                return None
            partner = self._prover.partner(node, leaf, other, weight / form.weight(other))
            for choice in (partner, winner):
                paired = replaced(goal, other, others.forms[choice])
                own: list[Step] = [("pick", other, choice)]
                if (found := self._room(paired)) is None:
                    paired, step = ranges.settling(paired)
                    found, own = self._room(paired), [*own, step]
                if found is not None:
                    break
            else:
                return None
            room, steps = min(room, found), [*steps, *own, ("close",)]
        return room, steps

    def _spread(self, variable: int, weight: mpq) -> float:
        low, high = self._ranges.float_range(variable)
        return (high - low) * abs(nearest_float(weight)) if high > low else 0.0

    @property
    def _most_nested(self) -> int:
        return _MOST_NESTED_FORKS + self._ranges.graph.depth

    @cached_property
    def _centre(self) -> Ranges:
        centre = self._ranges.box.centre
        return next(self._prover.ranges([Box(centre, centre)], "points"))

    def _is_constant(self, node: int) -> bool:
        """A maximum whose leaves at most touch the box. Settling it is cheaper than each leaf."""
        low, high = self._ranges.float_range(node)
        least, most = self._ranges.graph.range(node)
        is_flat = high - low <= _FLAT * (most - least)
        return is_flat and not self._ranges.settled(Form.of(node)).weights

    def _is_bent_sum(self, variable: int) -> bool:
        """A sum of inputs cancels against leaves by itself. Settling would walk every chain."""
        graph = self._ranges.graph
        node = graph.node(variable)
        is_sum = node is not None and node[0] is node[1]
        return is_sum and graph.depths.item(graph.slots.item(variable)) > 1

    def _is_maximum(self, variable: int) -> bool:
        node = self._ranges.graph.node(variable)
        return node is not None and node[0] is not node[1]


def _least_positive(floors: Floats) -> mpq:
    least = floors[floors > 0].min(initial=math.inf)
    return from_double(least) if least < math.inf else least
