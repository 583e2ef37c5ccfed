"""ReLUs that measure each of several values against one sum of them all, such as their mean.

Intervals take that sum anew in every ReLU. With relu(a − c) = max(a, c) − c it cancels instead.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import SHORT_FORM, Draft, opening
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.lifts import Lifts
from relucert.presolve.rewriting.names import Names

#: With fewer, two sides do not show which of their terms are common.
_LEAST_SIBLINGS = 4


class _Family(NamedTuple):
    """Each ReLU's side is its share of the common form, but for the weight of its own value."""

    common: Form
    shares: list[mpq]
    values: set[int]


def lift_siblings(
    nodes: NodeView, lifts: Lifts, names: Names, draft: Draft, may_drop: Callable[[mpq, Form], bool]
) -> bool:
    """Whether the draft was a sum of such ReLUs."""
    terms = draft.terms
    if len(terms) < _LEAST_SIBLINGS or not nodes.relus.issuperset(terms):
        return False
    relus = sorted(terms)
    if not nodes.planar.isdisjoint(relus) or nodes.is_bend(relus[0]):
        return False
    plain = _family(map(nodes.side, relus))
    if not (family := plain or _family(_opened(nodes, relu, len(relus)) for relu in relus)):
        return False
    common, shares, values = family
    parts = [terms[relu] * share for relu, share in zip(relus, shares, strict=True)]
    if 2 * abs(sum(parts)) > sum(map(abs, parts)):
        return False
    has_dropped = not draft.changes and _drop_own(nodes, draft, relus, parts, may_drop)
    if not plain:
        draft.apply(
            *(opening(nodes, v) for v in nodes.sums.intersection(terms) - set(common.variables))
        )
    for relu, share in zip(relus, shares, strict=True):
        draft.apply(lifts.lift(relu, common.scaled(-share), inner=not plain))
    # What is left of the sum would else grow from layer to layer.
    old = terms.keys() - values if has_dropped else terms.keys() & common.variables
    if old:
        left, steps = Form.from_terms(ZERO, {v: terms[v] for v in old}), list[Step]()
        draft.become(names.with_a_name(draft.form - left, left, steps), steps)
    return True


def drops(steps: Sequence[Step]) -> bool:
    """Whether they keep only the neuron's value, and not its sum."""
    return bool(steps) and steps[0][0] == "drop"


def _drop_own(
    nodes: NodeView,
    draft: Draft,
    relus: Sequence[int],
    parts: Sequence[mpq],
    may_drop: Callable[[mpq, Form], bool],
) -> bool:
    """relu(relu(a) − d) is relu(a − d) if d ≥ 0. So a value that is drained needs just one ReLU."""
    usual = max(parts[:_LEAST_SIBLINGS], key=parts[:_LEAST_SIBLINGS].count)
    odd = [(relu, part) for relu, part in zip(relus, parts, strict=True) if part != usual]
    if len(odd) != 1:
        return False
    ((relu, part),) = odd
    share = ONE - usual / part
    if not may_drop(weight := share * draft.terms[relu], draft.form - Form.of(relu, weight)):
        return False
    step = "drop", relu, int(not nodes[relu][0].is_zero), str(weight)
    new = nodes.side(relu).scaled(share) + Form.of(relu, ONE - share)
    draft.apply((step, relu, new.constant, new.terms()))
    return True


def _opened(nodes: NodeView, relu: int, siblings: int) -> Form:
    """Its side, without the name that it got if some values lie deeper than the others."""
    side = nodes.side(relu)
    if len(side.weights) > SHORT_FORM or (name := side.variables[-1]) not in nodes.sums:
        return side
    if len(nodes.side(name).weights) > siblings:
        return side
    (draft := Draft(side)).apply(opening(nodes, name))
    return draft.form


def _family(sides: Iterator[Form]) -> _Family | None:
    first = next(sides)
    if len(first.weights) < _LEAST_SIBLINGS:
        return None
    shares, odd, own = [ONE], set(range(len(first.weights))), set[int]()
    for side in sides:
        if side.variables != first.variables:
            return None
        ratios = [a / b for a, b in zip(side.weights, first.weights, strict=True)]
        some = ratios[:_LEAST_SIBLINGS]
        share = max(some, key=some.count)
        places = {place for place, ratio in enumerate(ratios) if ratio != share}
        if len(places) != 2 or not (odd := odd & places):
            return None
        shares.append(share)
        own |= places
    if len(odd) > 1:
        return None
    weights, place = list(first.weights), odd.pop()
    weights[place] = side.weights[place] / share
    common = Form(ZERO, first.variables, tuple(weights))
    return _Family(common, shares, set(map(first.variables.__getitem__, own)))
