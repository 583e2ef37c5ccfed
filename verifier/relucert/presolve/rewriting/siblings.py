"""ReLUs that measure each of several values against one sum of them all, such as their mean.

Intervals take that sum anew in every ReLU. With relu(a − c) = max(a, c) − c it cancels instead.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import SHORT_FORM, Draft, opening
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.lifts import Lifts
from relucert.presolve.rewriting.names import Names
from relucert.presolve.rewriting.row import Row

#: With fewer, two sides have no term that is common.
_LEAST_SIBLINGS = 3


class _Family(NamedTuple):
    """Each ReLU's side is its share of the common form, but for the weight of its own value."""

    common: Form
    shares: list[mpq]
    values: set[int]


def lift_siblings(nodes: NodeView, lifts: Lifts, names: Names, draft: Draft, row: Row) -> bool:
    """Whether the draft was a sum of such ReLUs. One that is only carried waits for its reader."""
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
    if row.is_mirrored():
        return True
    _drop_own(nodes, draft, dict(zip(relus, parts, strict=True)), row)
    own_names = nodes.sums.intersection(terms).difference(common.variables)
    draft.apply(*(opening(nodes, name) for name in own_names))
    for relu, share in zip(relus, shares, strict=True):
        draft.apply(lifts.lift(relu, common.scaled(-share), inner=not plain))
    # What is left of the sum would else grow from layer to layer.
    if old := terms.keys() - values if drops(draft.steps) else terms.keys() & common.variables:
        left, steps = Form.from_terms(ZERO, {v: terms[v] for v in old}), list[Step]()
        draft.become(names.with_a_name(draft.form - left, left, steps), steps)
    return True


def drops(steps: Sequence[Step]) -> bool:
    """Whether they keep only the neuron's value, and not its sum."""
    return any(step[0] == "drop" for step in steps)


def _drop_own(nodes: NodeView, draft: Draft, parts: dict[int, mpq], row: Row) -> None:
    """relu(relu(a) − d) is relu(a − d) if d ≥ 0. So a value that is drained needs just one ReLU."""
    usual = _usual(list(parts.values()))
    if len(odd := [relu for relu, part in parts.items() if part != usual]) != 1:
        return
    (relu,), share = odd, ONE - usual / parts[odd[0]]
    if row.may_drop(weight := share * draft.terms[relu], draft.form - Form.of(relu, weight)):
        step = "drop", relu, int(not nodes[relu][0].is_zero), str(weight)
        new = nodes.side(relu).scaled(share) + Form.of(relu, ONE - share)
        draft.apply((step, relu, new.constant, list(new.terms())))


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
    shares, seen, odd = [ONE], list[Form](), list[set[int]]()
    for side in sides:
        if side.variables != first.variables:
            return None
        ratios = [a / b for a, b in zip(side.weights, first.weights, strict=True)]
        shares.append(_usual(ratios))
        seen.append(side)
        odd.append({place for place, ratio in enumerate(ratios) if ratio != shares[-1]})
        if len(odd[-1]) != 2:
            return None
    # The first side's own place is odd beside every other side, and those agree there.
    places, weights = set.intersection(*odd), list(first.weights)
    there = {
        side.weights[k] / share
        for k in places
        for side, share in zip(seen, shares[1:], strict=True)
    }
    if len(places) != 1 or len(there) != 1:
        return None
    weights[places.pop()] = there.pop()
    values = {first.variables[place] for own in odd for place in own}
    return _Family(Form(ZERO, first.variables, tuple(weights)), shares, values)


def _usual(numbers: Sequence[mpq]) -> mpq:
    """At most two differ from it. Of just three, it is the highest."""
    some = numbers[:5]
    return max(some, key=lambda number: (some.count(number), number))
