"""Maxima that a row spells with no term that cancels in sight, so that `recurring` misses them."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections import Counter
from collections.abc import Callable, Collection, Container, Sequence
from heapq import nlargest
from itertools import chain
from math import prod

from relucert.model.form import Form
from relucert.model.rationals import ZERO
from relucert.presolve.drafts import Draft, opening
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.cancelling import covered, shared_side
from relucert.presolve.rewriting.lifts import Lifts
from relucert.presolve.rewriting.names import Names


class Maxima:
    def __init__(self, nodes: NodeView, names: Names, lifts: Lifts) -> None:
        self._nodes, self._names, self._lifts = nodes, names, lifts

    def lift_crossing(self, draft: Draft) -> None:
        """|a + b| + |a − b| is 2·max(|a|, |b|). No corner of a box has both terms at their top."""
        nodes, terms = self._nodes, draft.terms
        planar = (v for v in nodes.kinked.intersection(terms) if len(nodes[v][2].weights) == 2)
        likely = nodes.kin(sorted(planar))
        pairs = [(a, b) for a, b in likely if nodes[a][2].variables == nodes[b][2].variables]
        counts = Counter(chain.from_iterable(pairs))
        for one, other in pairs:
            is_alone = counts[one] == counts[other] == 1
            is_convex = is_alone and terms.get(one, ZERO) * terms.get(other, ZERO) > ZERO
            if is_convex and prod((*nodes[one][2].weights, *nodes[other][2].weights)) < ZERO:
                moved = Form.of(one, terms[one] / terms[other])
                draft.apply(self._lifts.lift(other, moved))

    def lift_running(self, draft: Draft) -> None:
        """In z = relu(y + L), with L the difference of two scores, no term shows either score.

        z − L is max(−L, y), so a chain of such nodes becomes one maximum of affine leaves.
        """
        nodes, terms = self._nodes, draft.terms
        if (z := max(terms, default=0)) not in nodes.relus or not nodes.may_read(z, terms):
            return
        # One more node may be there if it was only added, as a patch to an output is.
        others = [v for v in nlargest(3, terms)[1:] if v >= nodes.inputs]
        if len(others) > 1 or len(others) + 1 == len(terms) or not nodes.relus.issuperset(others):
            return
        if not set((side := nodes.side(z)).variables).isdisjoint(others):
            return
        deep = [v for v in side.variables if v >= nodes.inputs and not nodes.is_affine(v)]
        if len(deep) != 1 or deep[0] in nodes.sums or side.weight(deep[0]) < ZERO:
            return
        moved = Form.of(deep[0], side.weight(deep[0])) - side
        names = nodes.sums_in(moved)
        # Two scores may agree in most weights, which must not break a chain.
        goes_on = len(moved.weights) > 0 and self._has_a_score(deep[0])
        if goes_on or len(self._names.read_by(moved.variables) & terms.keys()) > 1:
            draft.apply(
                self._lifts.lift(z, moved, inner=False), *(opening(nodes, v) for v in names)
            )

    def _has_a_score(self, node: int) -> bool:
        """Whether it is a maximum of an affine form and something else, as a lifted link is."""
        nodes = self._nodes
        if not nodes.is_plain_maximum(node):
            return False
        return any(f.weights and all(map(nodes.is_affine, f.variables)) for f in nodes[node][:2])

    def lift_difference(self, draft: Draft, short_rows: Container[Sequence[int]]) -> None:
        """relu(a − c) − relu(b − c) is max(a, c) − max(b, c).

        That is meant if the layer spells one so too, or if a and b are maxima that c joins.
        """
        nodes, terms = self._nodes, draft.terms
        pair = list(terms) if len(terms) == 2 else nodes.latest_relus(terms)
        if len(pair) != 2 or prod(map(terms.__getitem__, pair)) > ZERO:
            return
        (one, other), (own, weight) = pair, map(terms.__getitem__, pair)
        first, second = map(nodes.side, pair)
        if not first.is_long:
            shared = {v: -w for v, w in first.terms() if own * w == -weight * second.weight(v)}
            is_spelled = len(terms) == 2 and any((*shared, v) in short_rows for v in pair)
            is_meant = is_spelled or all(self._is_link(side, shared) for side in (first, second))
            if is_meant and 0 < len(shared) < max(len(first.weights), len(second.weights)):
                moved = Form.from_terms(ZERO, shared)
                draft.apply(
                    self._lifts.lift(one, moved),
                    self._lifts.lift(other, moved.scaled(-own / weight)),
                )

    def _is_link(self, side: Form, scores: Collection[int]) -> bool:
        """Whether it adds just one maximum to these variables, which are affine."""
        nodes, rest = self._nodes, [(v, w) for v, w in side.terms() if v not in scores]
        if len(rest) != 1 or not nodes.is_plain_maximum(rest[0][0]):
            return False
        return rest[0][1] > ZERO and all(map(nodes.is_affine, scores))

    def lift_capped(self, draft: Draft) -> None:
        """max(a, s) − relu(s − b) is min(max(a, s), b + relu(a − s)), a clip of s if a ≤ b.

        No interval need show that order, as it would not for the two largest values so far.
        """
        nodes, terms = self._nodes, draft.terms
        if len(relus := nodes.relus.intersection(terms)) != 1 or prod(terms.values()) > ZERO:
            return
        (relu,), (other,) = relus, terms.keys() - relus
        if not nodes.is_node(other) or len((side := nodes.side(relu)).weights) != 2:
            return
        if shared_side(nodes, other, side.scaled(terms[relu] / terms[other])):
            self._lifts.take_in_the_rest(draft, [relu])

    def lift_to_pass(self, draft: Draft, is_on: Callable[[Form], bool]) -> None:
        """A running total of minima is never negative, which shows only once all are lifted."""
        nodes, lifts = self._nodes, list[tuple[int, Form]]()
        if nodes.planar.isdisjoint(draft.terms):
            return
        low, high, rest = draft.constant, draft.constant, dict(draft.terms)
        for node in sorted(nodes.planar.intersection(rest), reverse=True):
            if moved := covered(self._nodes, node, rest):
                factor, sides = rest.pop(node), (moved, nodes.side(node) + moved)
                for variable, weight in moved.terms():
                    rest[variable] -= factor * weight
                ends = sorted(factor * max(end) for end in zip(*map(nodes.interval, sides)))
                low, high, lifts = low + ends[0], high + ends[1], [*lifts, (node, moved)]
        lifted = (Form.from_terms(end, rest) for end in (low, high))
        if lifts and not is_on(draft.form) and all(map(is_on, lifted)):
            draft.apply(*(self._lifts.lift(node, moved, inner=False) for node, moved in lifts))
