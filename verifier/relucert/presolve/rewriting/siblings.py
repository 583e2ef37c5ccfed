"""ReLUs that measure each of several values against one sum of them all, such as their mean.

Intervals take that sum anew in every ReLU. With relu(a − c) = max(a, c) − c it cancels instead.
"""

from collections.abc import Sequence

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import Draft
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.lifts import Lifts
from relucert.presolve.rewriting.names import Names

#: With fewer, two sides do not show which of their terms are common.
_LEAST_SIBLINGS = 4


def lift_siblings(nodes: NodeView, lifts: Lifts, names: Names, draft: Draft) -> bool:
    """Whether the draft was a sum of such ReLUs."""
    terms = draft.terms
    if len(terms) < _LEAST_SIBLINGS or not nodes.relus.issuperset(terms):
        return False
    relus = sorted(terms)
    if not nodes.planar.isdisjoint(relus) or nodes.is_bend(relus[0]):
        return False
    if not (found := _common(nodes, relus)):
        return False
    common, shares = found
    parts = [terms[relu] * share for relu, share in zip(relus, shares, strict=True)]
    if 2 * abs(sum(parts)) > sum(map(abs, parts)):
        return False
    for relu, share in zip(relus, shares, strict=True):
        draft.apply(lifts.lift(relu, common.scaled(-share), inner=False))
    # What is left of the sum would else grow from layer to layer.
    if rest := {v: terms[v] for v in common.variables if v in terms}:
        left, steps = Form.from_terms(ZERO, rest), list[Step]()
        draft.become(names.with_a_name(draft.form - left, left, steps), steps)
    return True


def _common(nodes: NodeView, relus: Sequence[int]) -> tuple[Form, list[mpq]] | None:
    """A form, and its multiples that the sides are, each but for a weight of its own."""
    first = nodes.side(relus[0])
    if len(first.weights) < _LEAST_SIBLINGS:
        return None
    shares, odd = [ONE], set(range(len(first.weights)))
    for side in map(nodes.side, relus[1:]):
        if side.variables != first.variables:
            return None
        ratios = [a / b for a, b in zip(side.weights, first.weights, strict=True)]
        some = ratios[:_LEAST_SIBLINGS]
        share = max(some, key=some.count)
        places = {place for place, ratio in enumerate(ratios) if ratio != share}
        if len(places) != 2 or not (odd := odd & places):
            return None
        shares.append(share)
    if len(odd) > 1:
        return None
    weights, place = list(first.weights), odd.pop()
    weights[place] = side.weights[place] / share
    return Form(ZERO, first.variables, tuple(weights)), shares
