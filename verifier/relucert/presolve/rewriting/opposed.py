"""Long sums that cancel, as b does in b + relu(a − b).

The rewrites of a sum depend on all its terms, so b and a − b only cancel as they were spelled.
"""

from collections.abc import Callable

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import MOST_TERMS_TO_OPEN, SHORT_FORM, Draft, opening
from relucert.presolve.node_view import KeptSum, NodeView
from relucert.presolve.rewriting.cancelling import is_simple

#: A sum is part of a difference if it has so many of its terms, and so many of those cancel.
_LEAST_COMMON, _LEAST_CANCELLED = 1 / 8, 4 / 5


class Opposed:
    def __init__(
        self, nodes: NodeView, as_a_row: Callable[[Form], tuple[Form, list[Step]]]
    ) -> None:
        self._nodes, self._as_a_row = nodes, as_a_row
        self._is_in_a_side = False

    def cancelling(self, node: int, terms: dict[int, mpq]) -> dict[int, mpq]:
        """The name among the terms that belongs inside the node, as a lift's form."""
        nodes = self._nodes
        names = sorted(nodes.sums.intersection(terms))
        if node in nodes.sums or not (names := [v for v in names if not nodes.is_affine(v)]):
            return {}
        shares = {name: terms[name] / terms[node] for name in names}
        if node in nodes.relus:
            gains = self._gains(node, shares)
        else:
            # a + b − max(a, b) is min(a, b).
            both = nodes[node][0] + nodes[node][1]
            alike = (v for v in names if nodes.side(v).variables == both.variables)
            gains = {v: not (both + shares[v] * nodes.side(v)).weights for v in alike}
        best = max(gains, key=gains.__getitem__, default=0)
        return {best: shares[best]} if gains.get(best, 0) > 0 else {}

    def _gains(self, relu: int, shares: dict[int, mpq]) -> dict[int, float]:
        """For each name, by how many terms it cancels more of the ReLU's sum than is needed."""
        nodes, side = self._nodes, self._nodes.side(relu)
        if len(side.weights) <= SHORT_FORM:
            # Sums that are compared are rows of one layer.
            shares = {
                v: share for v, share in shares.items() if nodes.layer(v) == nodes.layer(relu)
            }
        if not shares:
            return {}
        if spelling := nodes.spelling(relu):
            side = spelling.share(side) * spelling.terms
        elif len(side.weights) == 1 and side.variables[0] in nodes.sums:
            side = self._spelled(side.variables[0], side.weights[0])
        elif len(side.weights) <= SHORT_FORM and not any(map(nodes.spelling, shares)):
            return {}
        inside, gains = dict(side.terms()), {}
        for name, share in shares.items() if 1 < len(inside) <= MOST_TERMS_TO_OPEN else ():
            own = self._spelled(name, share).terms()
            # A hinge that both sums have cancels only in part.
            ratios = (-inside[v] / weight for v, weight in own if v in inside)
            common = [ratio > ZERO and is_simple(ratio) for ratio in ratios]
            if len(common) > _LEAST_COMMON * len(inside):
                gains[name] = sum(common) - _LEAST_CANCELLED * len(common)
        return gains

    def open(self, draft: Draft, node: int, side: Form, scale: mpq) -> None:
        """The draft is a new side of a lifted node, and holds the old side at this scale."""
        nodes, terms = self._nodes, draft.terms
        # The names within a long side are among the terms that may cancel.
        own = nodes.spelling(node) if side.weights and node in nodes.relus else None
        inside = side.variables if own or len(side.weights) > 2 else ()
        names = sorted(nodes.sums.intersection(terms).difference(inside))
        if len(terms) < 2 or not 0 < len(names) <= 2:
            return
        if sum(len(nodes.side(name).weights) for name in names) > MOST_TERMS_TO_OPEN:
            return
        spelled = Draft(draft.form)
        if own:
            _recall(spelled, own, -scale * own.share(side))
        is_respelled = bool(spelled.changes) or any(map(nodes.spelling, names))
        *others, last = (self._spelled(name, terms[name]) for name in names)
        rest = dict(others[0].terms()) if others else spelled.terms
        common = [rest[v] == -weight for v, weight in last.terms() if v in rest]
        if not (any(common) if others or is_respelled else len(common) > 1 and all(common)):
            return
        for name in reversed(names):
            if spelling := nodes.spelling(name):
                share = spelled.terms.get(name, ZERO) / spelling.kept.weight(name)
                _recall(spelled, spelling, -share)
            else:
                spelled.apply(opening(nodes, name))
        if is_respelled and len(spelled.terms) > 1:
            self._rewrite_anew(spelled)
        draft.become(spelled.form, spelled.steps)

    def name_again(self, draft: Draft) -> None:
        """What is left may be a sum that a row has too. Both must then be one node."""
        if draft.changes and len(draft.terms) > SHORT_FORM:
            lead, terms = _with_lead_one(draft.form)
            name = self._nodes.name_of(terms)
            if name is not None and not self._nodes.is_affine(name):
                draft.become(Form(draft.constant, (name,), (lead,)), [("name", [])])

    def _spelled(self, name: int, weight: mpq) -> Form:
        if spelling := self._nodes.spelling(name):
            return spelling.terms.scaled(weight / spelling.kept.weight(name))
        return self._nodes.side(name).scaled(weight)

    def _rewrite_anew(self, draft: Draft) -> None:
        lead, terms = _with_lead_one(draft.form)
        if spelling := self._nodes.spelled_as(terms):
            _recall(draft, spelling, lead)
        elif not self._is_in_a_side:
            # Steps may be nested only so deep.
            self._is_in_a_side = True
            draft.become(*self._as_a_row(draft.form))
            self._is_in_a_side = False


def _with_lead_one(form: Form) -> tuple[mpq, Form]:
    lead = form.weights[-1]
    return lead, Form(ZERO, form.variables, form.weights).scaled(ONE / lead)


def _recall(draft: Draft, spelling: KeptSum, factor: mpq) -> None:
    gain = factor * (spelling.kept - spelling.terms)
    draft.become(draft.form + gain, [("recall", spelling.terms.spelled(), str(factor))])
