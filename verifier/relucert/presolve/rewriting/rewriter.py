"""A row's rewrites, in order."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

import weakref
from collections import Counter
from collections.abc import Callable, Collection, Container, Sequence
from heapq import nlargest
from itertools import chain
from math import prod
from typing import NamedTuple

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ZERO, ratios
from relucert.presolve.drafts import MANY_TERMS, SHORT_FORM, Draft, opening
from relucert.presolve.node_view import KeptSum, NodeView
from relucert.presolve.rewriting.cancelling import FEW_TERMS, covered, shared_side
from relucert.presolve.rewriting.clips import Clips
from relucert.presolve.rewriting.groups import Groups, Signal
from relucert.presolve.rewriting.hinges import Turns
from relucert.presolve.rewriting.lifts import Lifts
from relucert.presolve.rewriting.names import Names
from relucert.presolve.rewriting.opposed import Opposed
from relucert.presolve.rewriting.siblings import lift_siblings
from relucert.presolve.rewriting.surfaces import LEAST_HINGES, surfaces
from relucert.presolve.rewriting.twins import Twins

_STEPS_FOR_A_CLIP = 2


class Row(NamedTuple):
    """What is known of the row whose sum is rewritten."""

    #: Groups of a few of its neurons, which the layer only ever reads together.
    signals: list[Signal]
    #: Whether its sum is an output, or also that of other rows.
    is_shared: bool
    #: Whether its ReLU would pass this spelling of the sum on.
    is_on: Callable[[Form], bool]
    #: Whether it is a − b or a + b, in a layer that compares the sums a and b. The hinges of the
    #: two are then no steps of one curve, and must stay as they are to cancel later.
    compares: Callable[[], bool] = bool


class Rewritten(NamedTuple):
    form: Form
    steps: list[Step]
    #: If hinges were turned or made clips, which a later row may have to undo.
    kept_sum: KeptSum | None = None


class Rewriter:
    def __init__(self, nodes: NodeView) -> None:
        self._nodes, self._names = nodes, Names(nodes)
        # The reference is weak, since the collector of cycles is off.
        this, passing = weakref.proxy(self), Row([], True, bool)
        opposed = Opposed(nodes, lambda form: this.rewrite(form, passing)[:2])
        self._lifts = Lifts(nodes, self._names, opposed)
        self._twins, self._clips = Twins(nodes, self._lifts), Clips(nodes, self._lifts)
        self._turns = Turns(nodes)
        self.start_layer(0, ())

    @property
    def knows_dense_basis(self) -> bool:
        """Whether later choices depend on more than the graph shows."""
        return self._names.knows_dense_basis

    def start_layer(self, mixing_rows: int, short_rows: Container[Sequence[int]]) -> None:
        """Given the number of its rows that read many variables, and the variables of the rest."""
        self._short_rows = short_rows
        self._names.start_layer(mixing_rows)
        self._groups = Groups(self._nodes, self._names, self._lifts, self._twins, self._clips)

    def rewrite(self, form: Form, row: Row) -> Rewritten:
        if len(form.weights) <= SHORT_FORM and not self._may_change(form.variables):
            return Rewritten(form, [])
        draft, signals = Draft(form), row.signals
        if self._twins.only_carry(form):
            return self._carried(draft, row)
        are_apart = len(form.weights) > MANY_TERMS and self._nodes.are_apart(form.variables)
        if len(form.weights) >= LEAST_HINGES and not are_apart:
            self._make_lattices(draft)
        # A score's input may seem to go with the maximum, since no other row reads it.
        if signals and not draft.changes and len(form.weights) > SHORT_FORM:
            self._lift_running_maximum(draft)
        for weights, neurons in () if draft.changes else signals:
            draft.apply(*self._groups.changes((ratios(weights), neurons)))
        may_change = len(draft.terms) > 1 and not are_apart and self._may_change(draft.terms)
        curve_steps = self._rewrite_sum(draft, row) if may_change else 0
        new, is_sum_of_curves = draft.form, curve_steps > _STEPS_FOR_A_CLIP
        steps = draft.steps
        if len(new.weights) > (1 if is_sum_of_curves else SHORT_FORM):
            # A ReLU that is the only reader of a sum is name enough.
            spelled = form if is_sum_of_curves else None
            new = self._names.named(new, steps, lambda: row.is_shared or row.is_on(new), spelled)
        if not curve_steps:
            return Rewritten(new, steps)
        name = max(set(new.variables).difference(draft.terms), default=None)
        return Rewritten(new, steps, KeptSum(form, new, name))

    def _carried(self, draft: Draft, row: Row) -> Rewritten:
        """The twins' side has had its rewrites, in a layer that knew what it is compared with.

        It is named for its two ReLUs. With one reader, it should be as if it had not been carried.
        """
        nodes, layer = self._nodes, self._nodes.layer(draft.start.variables[0])
        self._twins.join(draft)
        if len(draft.terms) == 1 and not row.is_shared and nodes.sums.issuperset(draft.terms):
            (name,) = draft.terms
            if nodes.layer(name) == layer and not (nodes.spelling(name) or row.is_on(draft.form)):
                draft.apply(opening(nodes, name))
        return Rewritten(draft.form, draft.steps)

    def _rewrite_sum(self, draft: Draft, row: Row) -> int:
        """Gives the number of steps that turned hinges or made clips."""
        count = 0
        if lift_siblings(self._nodes, self._lifts, self._names, draft):
            return 0
        self._twins.join(draft)
        self._lifts.join_kin(draft)
        if len(self._nodes.planar.intersection(draft.start.variables)) > FEW_TERMS:
            self._lift_crossing(draft)
        self._lift_running_maximum(draft)
        if len(draft.terms) > FEW_TERMS or self._nodes.kinked.issuperset(draft.terms):
            count -= len(draft.changes)
            self._names.bring_out_bent(draft)
            for hinge, moved in self._turns.of(draft.terms, row.compares):
                draft.apply(self._lifts.lift(hinge, moved, inner=False))
            count += len(draft.changes)
        self._names.open_cancelling(draft)
        self._names.open_dense_basis(draft)
        count += self._clips.make(draft, row.compares)
        if 1 < len(draft.terms) <= FEW_TERMS and self._nodes.relus.issuperset(draft.terms):
            self._lift_difference(draft)
        if len(draft.terms) == 2:
            self._lift_capped(draft)
        self._lifts.recurring(draft)
        if len(draft.terms) > 2:
            self._lift_to_pass(draft, row)
        return count

    def _may_change(self, variables: Collection[int]) -> bool:
        """Other maxima are only lifted from a form with both their sides."""
        nodes = self._nodes
        if len(variables) > 2 and nodes.is_node(max(variables)):
            return True
        return not (nodes.kinked.isdisjoint(variables) and nodes.sums.isdisjoint(variables))

    def _make_lattices(self, draft: Draft) -> None:
        for step, node, new in surfaces(self._nodes, draft.terms):
            draft.apply((step, node, new.constant, new.terms()))

    def _lift_crossing(self, draft: Draft) -> None:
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

    def _lift_running_maximum(self, draft: Draft) -> None:
        """In z = relu(y + L), with L the difference of two scores, no term shows either score.

        z − L is max(−L, y), so a chain of such nodes becomes one maximum of affine leaves.
        """
        nodes, terms = self._nodes, draft.terms
        if (z := max(terms, default=0)) not in nodes.relus or not nodes.may_read(z, terms):
            return
        if len(terms) < 3 or nlargest(3, terms)[2] >= nodes.inputs:
            return
        side = nodes.side(z)
        # One more node may be there if it was only added, as a patch to an output is.
        if (other := nlargest(2, terms)[1]) >= nodes.inputs and (
            other not in nodes.relus or other in side.variables
        ):
            return
        deep = [v for v in side.variables if v >= nodes.inputs and not nodes.is_affine(v)]
        if len(deep) != 1 or deep[0] in nodes.sums or side.weight(deep[0]) < ZERO:
            return
        moved = Form.of(deep[0], side.weight(deep[0])) - side
        names = nodes.sums_in(moved)
        if len(self._names.read_by(moved.variables) & terms.keys()) > 1:
            draft.apply(
                self._lifts.lift(z, moved, inner=False), *(opening(nodes, v) for v in names)
            )

    def _lift_difference(self, draft: Draft) -> None:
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
            is_spelled = len(terms) == 2 and any((*shared, v) in self._short_rows for v in pair)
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
        if len(rest) != 1 or rest[0][0] in nodes.kinked or rest[0][0] in nodes.sums:
            return False
        return nodes.is_node(rest[0][0]) and rest[0][1] > ZERO and all(map(nodes.is_affine, scores))

    def _lift_capped(self, draft: Draft) -> None:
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

    def _lift_to_pass(self, draft: Draft, row: Row) -> None:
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
        if lifts and not row.is_on(draft.form) and all(map(row.is_on, lifted)):
            draft.apply(*(self._lifts.lift(node, moved, inner=False) for node, moved in lifts))
