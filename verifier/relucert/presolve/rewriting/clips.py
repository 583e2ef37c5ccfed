"""Steps that are spelled as a difference of ReLUs, made nodes with both ends."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections.abc import Callable, Sequence
from itertools import groupby, permutations
from math import prod

from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.rationals import MINUS_ONE, ONE, ZERO
from relucert.presolve.drafts import MANY_TERMS, SHORT_FORM, Change, Draft, substitution
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.cancelling import is_simple
from relucert.presolve.rewriting.lifts import Lifts


class Clips:
    def __init__(self, nodes: NodeView, lifts: Lifts) -> None:
        self._nodes, self._lifts = nodes, lifts
        self._raises: dict[tuple[int, int], tuple[Change, int]] = {}
        self._curves: dict[object, list[Change]] = {}

    def make(self, draft: Draft, compares: Callable[[], bool]) -> int:
        """ReLUs of one form with weights of both signs become clips. Gives the number of steps."""
        terms, relus, side = draft.terms, self._nodes.relus, self._nodes.side
        runs = draft.start.few_runs() if len(terms) > MANY_TERMS and not draft.changes else ()
        weights = [weight for weight, _ in runs] or terms.values()
        if len(terms) < 2 or len({weight > ZERO for weight in weights}) < 2:
            return 0
        short = {
            v: q
            for v in filter(relus.__contains__, terms)
            if (q := side(v)).weights and not q.is_long
        }
        rising = {q.variables for v, q in short.items() if terms[v] > ZERO}
        falling = {q.variables for v, q in short.items() if terms[v] < ZERO}
        lines = rising | falling
        if rising.isdisjoint(falling) and terms.keys().isdisjoint(line[-1] for line in lines):
            return 0
        if len(lines) == len(short) or compares():
            return 0
        hinges = sorted((q.key[1:], -q.constant, v) for v, q in short.items())
        count = len(draft.changes)
        for (variables, slopes), group in groupby(hinges, lambda hinge: hinge[0]):
            own = tuple(node for _, _, node in group)
            if len(own) < 2 or not terms.keys() >= set(own):
                continue
            # The same curve recurs from row to row.
            curve = own, *map(terms.get, (variables[-1], *own))
            if (changes := self._curves.get(curve)) is not None:
                draft.apply(*changes)
                continue
            start = len(draft.changes)
            self._make_on(draft, Form(ZERO, variables, slopes), own)
            self._curves[curve] = draft.changes[start:]
        return len(draft.changes) - count

    def make_between_forms(self, draft: Draft) -> None:
        """relu(r − a) − relu(r − b) is a clip too, for any forms a ≤ b. Either may face away."""
        nodes, terms = self._nodes, draft.terms
        if len(terms) > SHORT_FORM or len(nodes.relus.intersection(terms)) < 2:
            return
        relus = nodes.latest_relus(terms)
        if len(relus) != 2 or prod(map(terms.__getitem__, relus)) > ZERO:
            return
        # A lift would divide by a long lead, and so miss the node that the step `raise` makes.
        if any(nodes.is_bend(v) or abs(nodes.side(v).weights[-1]) != ONE for v in relus):
            return
        for lower, upper in permutations(relus):
            side, own = nodes.side(upper), nodes.side(lower).scaled(-terms[lower] / terms[upper])
            for top, foot in ((side, own), (side, -own), (-side, own)):
                floor = top - foot
                is_shorter = 0 < len(floor.weights) < max(len(side.weights), len(own.weights))
                if is_shorter and nodes.interval(floor)[1] <= ZERO:
                    if foot is not own:
                        self._turned(draft, lower)
                    upper = upper if top is side else self._turned(draft, upper)
                    change, raised = self._raised_to(upper, floor)
                    draft.apply(change)
                    self._lifts.take_in_the_rest(draft, [raised])
                    return

    def _turned(self, draft: Draft, relu: int) -> int:
        """relu(Q) is Q + relu(−Q)."""
        draft.apply(self._lifts.lift(relu, -(side := self._nodes.side(relu)), inner=False))
        return self._nodes.maximum(-side, NOTHING, side)

    def _make_on(self, draft: Draft, line: Form, nodes: Sequence[int]) -> None:
        """The nodes are the line's ReLUs, by their kinks. A run of them ends at each plateau."""
        terms = draft.terms
        slope = terms.get(line.variables[-1], ZERO) / line.weights[-1]
        start, run = line if slope else None, list[int]()
        for node, weight in [(node, terms[node]) for node in nodes]:
            run.append(node)
            if not (slope := slope + weight):
                if not self._make_tent(draft, start, run):
                    self._clip(draft, start, run, MINUS_ONE)
                start, run = None, []
        weights = [terms.get(node, ZERO) for node in run]
        if run and min(weights) < ZERO < max(weights) and weights[-1]:
            # The last two pieces become one node, which leaves a plateau.
            share = slope / weights[-1] - ONE
            # With trained weights, each row would get a node of its own.
            if is_simple(abs(share)) or is_simple(abs(weights[-2] / weights[-1])):
                self._clip(draft, start, run, share)

    def _clip(self, draft: Draft, line: Form | None, run: list[int], share: mpq) -> None:
        """With d > 0, relu(Q − d) is relu(relu(Q) − d), and so relu(Q) − min(relu(Q), d).

        From the last ReLU down, each takes in the one before it: the last takes this share of it.
        """
        for lower, upper in zip(run[-2::-1], run[::-1]):
            change, raised = self._raised(lower, upper)
            draft.apply(change, self._lifts.lift(raised, Form.of(lower, share), inner=False))
            share = MINUS_ONE
        if line is not None:
            draft.apply(self._lifts.lift(run[0], line.scaled(share)))

    def _make_tent(self, draft: Draft, line: Form | None, run: list[int]) -> bool:
        """A peak on a floor is relu(min(up, down)). As two clips, its sides would cancel."""
        if len(run) != (3 if line is None else 2):
            return False
        nodes, (peak, foot) = self._nodes, run[-2:]
        ratio = -draft.terms.get(peak, ZERO) / draft.terms.get(foot, ONE)
        if not (ratio > ONE and is_simple(ratio)):
            return False
        # Both feet in terms of the line, or of its first ReLU. Then foot = relu(max(down, −up)).
        base = line or Form.of(run[0])
        start = (line or nodes.side(run[0])).constant
        top, down = (base + Form(nodes.side(v).constant - start) for v in (peak, foot))
        floor = down - ratio * top
        if nodes.interval(floor)[1] > ZERO:
            return False
        self._clip(draft, line, run[:-1], ONE / ratio - ONE)
        _, _, constant, lifted = draft.changes[-1]
        # The peak's ReLU is now a maximum less what was moved into it.
        larger = floor + ratio * Form.from_terms(constant, dict(lifted))
        if line is None:
            change, foot = self._raised(run[0], foot)
            draft.apply(change)
        change, foot = self._raised_to(foot, floor)
        draft.apply(change, self._lifts.lift(foot, -larger))
        return True

    def _raised_to(self, relu: int, floor: Form) -> tuple[Change, int]:
        """relu(Q) is relu(max(Q, floor)), for a floor that is never positive."""
        excess = self._nodes.side(relu) - floor
        return self._raise(relu, floor, self._lifts.in_place_of(relu, NOTHING, excess, excess))

    def _raised(self, lower: int, upper: int) -> tuple[Change, int]:
        if (lower, upper) not in self._raises:
            drop = Form(self._nodes.side(upper).constant - self._nodes.side(lower).constant)
            self._raises[lower, upper] = self._raise(upper, drop, lower)
        return self._raises[lower, upper]

    def _raise(self, relu: int, floor: Form, excess: int) -> tuple[Change, int]:
        """`excess` is the ReLU of what the side has above the floor."""
        side = Form.of(excess) + floor
        step = "raise", relu, int(self._nodes[relu][0].is_zero), floor.spelled()
        new = self._lifts.in_place_of(relu, NOTHING, side, side)
        return substitution(step, relu, new, ONE, NOTHING), new
