"""Steps that are spelled as a difference of ReLUs, made nodes with both ends."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections.abc import Callable
from itertools import accumulate, groupby, pairwise

from relucert.model.form import NOTHING, Form
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import MANY_TERMS, Change, Draft, substitution
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.lifts import Lifts


class Clips:
    def __init__(self, nodes: NodeView, lifts: Lifts) -> None:
        self._nodes, self._lifts = nodes, lifts
        self._raises: dict[tuple[int, int], tuple[Change, int]] = {}

    def make(self, draft: Draft, compares: Callable[[], bool]) -> None:
        """ReLUs of one form whose slopes add up to a plateau become clips, which are bounded."""
        terms, relus, side = draft.terms, self._nodes.relus, self._nodes.side
        runs = draft.start.few_runs() if len(terms) > MANY_TERMS and not draft.changes else ()
        weights = [weight for weight, _ in runs] or terms.values()
        if len(terms) < 2 or min(weights) > ZERO or max(weights) < ZERO:
            return
        short = {
            v: q
            for v in filter(relus.__contains__, terms)
            if (q := side(v)).weights and not q.is_long
        }
        if len({q.variables for q in short.values()}) == len(short) or compares():
            return
        hinges = sorted((q.key[1:], -q.constant, v) for v, q in short.items())
        for (variables, slopes), group in groupby(hinges, lambda hinge: hinge[0]):
            nodes = [node for _, _, node in group]
            if len(nodes) < 2 or not terms.keys() >= set(nodes):
                continue
            line = Form(ZERO, variables, slopes)
            slope = terms.get(variables[-1], ZERO) / slopes[-1]
            run = [line] if slope else []
            for node, weight in [(node, terms[node]) for node in nodes]:
                run, slope = [*run, Form.of(node)], slope + weight
                if not slope:
                    for lower, upper in zip(run[-2::-1], run[::-1]):
                        self._clip(lower, upper.variables[0], draft, lower is not line)
                    run = []
            # The last hinges may make a step on a slope, as in x − floor(x).
            left = [form.variables[0] for form in reversed(run) if form is not line]
            totals = list(accumulate(terms.get(node, ZERO) for node in left))
            for top, foot in pairwise(left[: totals.index(ZERO) + 1] if ZERO in totals else ()):
                self._clip(Form.of(foot), top, draft, True)

    def _clip(self, lower: Form, upper: int, draft: Draft, is_relu: bool) -> None:
        """With d > 0, relu(Q − d) is relu(relu(Q) − d), and so relu(Q) − min(relu(Q), d)."""
        if is_relu:
            change, upper = self._raised(lower.variables[0], upper)
            draft.apply(change)
        draft.apply(self._lifts.lift(upper, -lower, inner=not is_relu))

    def _raised(self, lower: int, upper: int) -> tuple[Change, int]:
        if (lower, upper) not in self._raises:
            nodes = self._nodes
            drop = Form(nodes.side(upper).constant - nodes.side(lower).constant)
            side = Form.of(lower) + drop
            step = "raise", upper, int(nodes[upper][0].is_zero), drop.spelled()
            new = self._lifts.in_place_of(upper, NOTHING, side, side)
            self._raises[lower, upper] = substitution(step, upper, new, ONE, NOTHING), new
        return self._raises[lower, upper]
