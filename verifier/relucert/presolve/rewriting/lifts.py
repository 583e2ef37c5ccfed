"""The step `lift`, and the lifts that any form takes, also inside another lift."""

from collections.abc import Sequence

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import SHORT_FORM, Change, Draft, substitution
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.cancelling import (
    FEW_TERMS,
    cancelling,
    covered,
    is_choice,
    rival,
    shared_side,
)
from relucert.presolve.rewriting.names import Names
from relucert.presolve.rewriting.opposed import Opposed

_MOST_TERMS_TO_SEARCH = 32


class Lifts:
    def __init__(self, nodes: NodeView, names: Names, opposed: Opposed) -> None:
        self._nodes, self._names, self._opposed = nodes, names, opposed
        self._made: dict[object, Change] = {}

    def lift(self, node: int, moved: Form, inner: bool = True) -> Change:
        """z = max(A + S, B + S) − S, scaled and shifted so that equal nodes are found again."""
        key = node, moved.key, inner
        if (change := self._made.get(key)) is None:
            first, second, gap = self._nodes[node]
            first, second = first + moved, second + moved
            lead = self._nodes.lead_size(first if first.weights else second)
            lead, scale = (ONE, ONE) if lead == ONE else (lead, ONE / lead)
            if (shift := -(first if second.weights else second).constant) or lead is not ONE:
                moved, gap, shift = moved.scaled(ONE, shift), gap.scaled(scale), scale * shift
                first, second = first.scaled(scale, shift), second.scaled(scale, shift)
            first, steps = self._tidied(first, node, 0, scale) if inner else (first, ())
            second, more = self._tidied(second, node, 1, scale) if inner else (second, ())
            step = "lift", node, moved.spelled(), str(scale), steps, more
            new = self.in_place_of(node, first, second, gap)
            change = self._made[key] = substitution(step, node, new, lead, moved)
        return change

    def take_in_the_rest(self, draft: Draft, nodes: Sequence[int]) -> None:
        """All other terms move into these nodes, which share them by their weights."""
        terms = draft.terms
        total = sum(map(terms.__getitem__, nodes))
        rest = Form.from_terms(ZERO, {v: w / total for v, w in terms.items() if v not in nodes})
        draft.apply(*[self.lift(node, rest) for node in nodes])

    def in_place_of(self, node: int, first: Form, second: Form, gap: Form) -> int:
        self._nodes.inherit(new := self._nodes.maximum(first, second, gap), node)
        return new

    def respelled(self, node: int, like: int) -> Change | None:
        """The lift that makes one node the other, if their gaps are multiples."""
        (own, other, own_gap), (first, second, gap) = self._nodes[node], self._nodes[like]
        if not gap.weights or gap.variables != own_gap.variables:
            return None
        ratio = own_gap.weights[-1] / gap.weights[-1]
        if own_gap.key != gap.scaled(ratio).key:
            return None
        # A side that was rewritten still has its old gap.
        own_gap, gap = other - own, second - first
        if len(own_gap.weights) != len(gap.weights):
            return None
        moved = (first if ratio > ZERO else second).scaled(size := abs(ratio)) - own
        if own_gap.key != gap.scaled(ratio).key:
            return self.lift(node, moved, inner=False)
        self._nodes.inherit(like, node)
        step = "lift", node, moved.spelled(), str(ONE / size), (), ()
        return substitution(step, node, like, size, moved)

    def join_kin(self, draft: Draft) -> None:
        """Rows may have moved different terms into one node. Spelled alike, the two cancel."""
        terms = draft.terms
        if (
            len(terms) > SHORT_FORM
            or len(lifted := terms.keys() - self._nodes.relus.intersection(terms)) < 2
        ):
            return
        for one, other in self._nodes.kin(sorted(lifted)):
            are_opposed = terms.get(one, ZERO) * terms.get(other, ZERO) < ZERO
            if are_opposed and (change := self.respelled(other, one)):
                draft.apply(change)

    def recurring(self, draft: Draft, inner: bool = True) -> bool:
        """From the newest node down, move into it the terms that cancel there, until none do."""
        terms, count = draft.terms, len(draft.changes)
        order = sorted(filter(self._nodes.is_node, terms), reverse=True)
        for place, node in enumerate(order):
            if node not in terms:
                continue
            moved = cancelling(self._nodes, node, terms) if len(terms) > 1 else {}
            if moved and not place and len(terms) > SHORT_FORM and self._nodes.is_bend(node):
                # Among many terms, one that a lone bend cancels was only added.
                moved = (
                    moved
                    if any(cancelling(self._nodes, v, terms) for v in order[1:SHORT_FORM])
                    else {}
                )
            if not moved and inner and len(terms) <= SHORT_FORM:
                # A shuffle decides whether a name is newer than the ReLU of its own layer.
                maxima = (v for v in order[place:] if v in terms and v not in self._nodes.sums)
                moved = self._opposed.cancelling(node := next(maxima, node), terms)
            if not moved and len(terms) > _MOST_TERMS_TO_SEARCH and len(draft.changes) > count:
                # A long sum of minima goes on after one that is none.
                continue
            if not moved and inner and self._is_beside(node, order[place + 1 :], terms):
                continue
            if not moved:
                if inner and 1 < len(terms) <= _MOST_TERMS_TO_SEARCH:
                    self._lift_covered(
                        draft, [v for v in order[place:] if is_choice(self._nodes, v, terms)]
                    )
                break
            if inner and len(moved) + 1 < len(terms) <= SHORT_FORM:
                moved |= rival(self._nodes, node, moved, terms)
            draft.apply(self.lift(node, Form.from_terms(ZERO, moved), inner))
        return len(draft.changes) > count

    def _is_beside(self, node: int, older: list[int], terms: dict[int, mpq]) -> bool:
        """Whether only a shuffle has made this maximum newer than the ReLU of a short form."""
        nodes = self._nodes
        if len(terms) > FEW_TERMS or not older or not nodes.is_plain_maximum(node):
            return False
        return older[0] in nodes.relus and nodes.layer(node) < nodes.layer(older[0])

    def _lift_covered(self, draft: Draft, nodes: list[int]) -> None:
        """Move into each node the terms that cancel there in full. No other term affects that."""
        for node in filter(self._nodes.kinked.__contains__, nodes):
            if moved := covered(self._nodes, node, draft.terms):
                draft.apply(self.lift(node, moved))

    def _lift_shared_side(self, draft: Draft, old: Form) -> None:
        """max(a, s) − s is relu(a − s), for a maximum that was moved beside the old side's s."""
        terms = draft.terms
        if len(terms) == len(old.weights) + 1 <= FEW_TERMS and not draft.changes:
            for node in terms.keys() - old.variables:
                if moved := shared_side(self._nodes, node, draft.form.scaled(ONE / terms[node])):
                    draft.apply(self.lift(node, moved, inner=False))

    def _tidied(self, side: Form, node: int, place: int, scale: mpq) -> tuple[Form, Sequence[Step]]:
        if len(side.weights) < 2:
            return side, ()
        draft = Draft(side)
        self._names.open_cancelling(draft)
        self._opposed.open(draft, node, self._nodes[node][place], scale)
        self._opposed.name_again(draft)
        self.join_kin(draft)
        self._lift_shared_side(draft, self._nodes[node][place])
        self.recurring(draft, inner=False)
        return draft.form, tuple(draft.steps)
