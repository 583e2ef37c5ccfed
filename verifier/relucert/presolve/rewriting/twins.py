"""ReLUs of opposite or proportional sides, made one node."""

from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import SHORT_FORM, Change, Draft, substitution
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.cancelling import FEW_TERMS
from relucert.presolve.rewriting.lifts import Lifts

_MINUS_HALF = mpq(-1, 2)


class Twins:
    def __init__(self, nodes: NodeView, lifts: Lifts) -> None:
        self._nodes, self._lifts = nodes, lifts
        self._joins: dict[object, tuple[Change, ...]] = {}
        self._rescalings: dict[int, Change] = {}

    def join(self, draft: Draft) -> None:
        """relu(−Q) = relu(Q) − Q. Where nothing else reads Q, what is left is a multiple of |Q|."""
        terms, twins, pairs = draft.terms, self._nodes.twins, []
        if factors := self._nodes.factors:
            draft.apply(*map(self._rescaled, filter(factors.__contains__, list(terms))))
        for older in filter(twins.__contains__, terms) if twins else ():
            newer = twins[older]
            if older < newer and newer in terms and not self._is_a_side(terms, older, newer):
                pairs.append((terms[older] != -terms[newer], older, newer))
        # Those that cancel go first, since they put Q's variables back.
        for _, older, newer in sorted(pairs):
            if older in terms and newer in terms:
                side, kept, share = self._nodes.side(older), terms[older], terms[newer]
                is_alone = len(pairs) > FEW_TERMS or terms.keys().isdisjoint(side.variables)
                is_bent = kept * share > ZERO and is_alone
                tilt = (_MINUS_HALF if kept == share else -share / (kept + share)) if is_bent else 0
                draft.apply(*self._joins.get((newer, tilt)) or self._join(older, newer, tilt))

    def _is_a_side(self, terms: dict[int, mpq], older: int, newer: int) -> bool:
        """Whether one of them is the b of some b + relu(a − b), and must stay for that lift."""
        nodes = self._nodes
        if not 2 < len(terms) <= SHORT_FORM:
            return False
        later = (v for v in terms if v > newer and v in nodes.relus and v not in nodes.twins)
        return any(
            terms[relu] * nodes.side(relu).weight(twin) == -terms[twin]
            for relu in later
            if nodes.may_read(relu, (older, newer))
            for twin in (older, newer)
        )

    def only_carry(self, form: Form) -> bool:
        """Whether it is a multiple of relu(Q) − relu(−Q)."""
        return self._nodes.are_twins(form.variables) and bool(form.weights[0] == -form.weights[1])

    def _rescaled(self, node: int) -> Change:
        """At one scale, equal ReLUs are one node and opposite ones are twins."""
        if (change := self._rescalings.get(node)) is None:
            side = self._nodes.side(node).scaled(factor := self._nodes.factors[node])
            step = "lift", node, NOTHING.spelled(), str(factor), (), ()
            new = self._lifts.in_place_of(node, NOTHING, side, side)
            change = self._rescalings[node] = substitution(step, node, new, ONE / factor, NOTHING)
        return change

    def _join(self, older: int, newer: int, tilt: mpq) -> tuple[Change, ...]:
        """The newer node's lift gives the older one, which is then lifted by tilt·Q."""
        side = self._nodes.side(older)
        self._nodes.inherit(older, newer)
        step = "lift", newer, side.spelled(), "1", (), ()
        changes: tuple[Change, ...] = (substitution(step, newer, older, ONE, side),)
        if tilt:
            changes += (self._lifts.lift(older, side.scaled(tilt), inner=False),)
        self._joins[newer, tilt] = changes
        return changes
