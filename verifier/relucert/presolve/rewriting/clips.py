"""Steps that are spelled as a difference of ReLUs, made nodes with both ends."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections.abc import Callable
from itertools import groupby

from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.rationals import MINUS_ONE, ONE, ZERO
from relucert.presolve.drafts import MANY_TERMS, Change, Draft, substitution
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.cancelling import is_simple
from relucert.presolve.rewriting.lifts import Lifts


class Clips:
    def __init__(self, nodes: NodeView, lifts: Lifts) -> None:
        self._nodes, self._lifts = nodes, lifts
        self._raises: dict[tuple[int, int], tuple[Change, int]] = {}

    def make(self, draft: Draft, compares: Callable[[], bool]) -> int:
        """ReLUs of one form with weights of both signs become clips. Gives the number of steps."""
        terms, relus, side = draft.terms, self._nodes.relus, self._nodes.side
        runs = draft.start.few_runs() if len(terms) > MANY_TERMS and not draft.changes else ()
        weights = [weight for weight, _ in runs] or terms.values()
        if len(terms) < 2 or min(weights) > ZERO or max(weights) < ZERO:
            return 0
        short = {
            v: q
            for v in filter(relus.__contains__, terms)
            if (q := side(v)).weights and not q.is_long
        }
        if len({q.variables for q in short.values()}) == len(short) or compares():
            return 0
        hinges = sorted((q.key[1:], -q.constant, v) for v, q in short.items())
        count = len(draft.changes)
        for line, group in groupby(hinges, lambda hinge: hinge[0]):
            nodes = [node for _, _, node in group]
            if len(nodes) > 1 and terms.keys() >= set(nodes):
                self._make_on(draft, Form(ZERO, *line), nodes)
        return len(draft.changes) - count

    def _make_on(self, draft: Draft, line: Form, nodes: list[int]) -> None:
        """The nodes are the line's ReLUs, by their kinks. A run of them ends at each plateau."""
        terms = draft.terms
        slope = terms.get(line.variables[-1], ZERO) / line.weights[-1]
        start, run = line if slope else None, list[int]()
        for node, weight in [(node, terms[node]) for node in nodes]:
            run.append(node)
            if not (slope := slope + weight):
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
            draft.apply(self._lifts.lift(run[0], -line))

    def _raised(self, lower: int, upper: int) -> tuple[Change, int]:
        if (lower, upper) not in self._raises:
            nodes = self._nodes
            drop = Form(nodes.side(upper).constant - nodes.side(lower).constant)
            side = Form.of(lower) + drop
            step = "raise", upper, int(nodes[upper][0].is_zero), drop.spelled()
            new = self._lifts.in_place_of(upper, NOTHING, side, side)
            self._raises[lower, upper] = substitution(step, upper, new, ONE, NOTHING), new
        return self._raises[lower, upper]
