"""A row's rewrites, in order."""

# A keyword doubles the cost of a short zip.

import weakref
from collections.abc import Collection, Container, Sequence
from typing import NamedTuple

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ratios
from relucert.presolve.drafts import MANY_TERMS, SHORT_FORM, Draft, opening
from relucert.presolve.node_view import KeptSum, NodeView
from relucert.presolve.rewriting.cancelling import FEW_TERMS
from relucert.presolve.rewriting.clips import Clips
from relucert.presolve.rewriting.groups import Groups
from relucert.presolve.rewriting.hinges import Turns
from relucert.presolve.rewriting.lifts import Lifts
from relucert.presolve.rewriting.maxima import Maxima
from relucert.presolve.rewriting.names import Names
from relucert.presolve.rewriting.opposed import Opposed
from relucert.presolve.rewriting.row import Row
from relucert.presolve.rewriting.siblings import drops, lift_siblings
from relucert.presolve.rewriting.states import States
from relucert.presolve.rewriting.surfaces import LEAST_HINGES, surfaces
from relucert.presolve.rewriting.twins import Twins

_STEPS_FOR_A_CLIP = 2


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
        self._turns, self._maxima = Turns(nodes), Maxima(nodes, self._names, self._lifts)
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
        self._states = States(self._nodes, self._names, self._groups)

    def rewrite(self, form: Form, row: Row) -> Rewritten:
        if row.value_shift is not None:
            return Rewritten(*self._states.named_value(form, row.value_shift))
        if row.state_terms:
            return Rewritten(*self._states.rewritten(form, row.state_terms))
        if row.beside_tables is not None:
            return self._with_a_lookup_sum(*form.parted(row.beside_tables), row)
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
            self._maxima.lift_running(draft)
        for weights, neurons in () if draft.changes else signals:
            draft.apply(*self._groups.changes((ratios(weights), neurons)))
        may_change = len(draft.terms) > 1 and not are_apart and self._may_change(draft.terms)
        curve_steps = self._rewrite_sum(draft, row) if may_change else 0
        new, is_sum_of_curves = draft.form, curve_steps > _STEPS_FOR_A_CLIP
        steps = draft.steps
        if drops(steps):
            # The next layer must see each value again.
            return Rewritten(new, steps)
        if len(new.weights) > (1 if is_sum_of_curves else SHORT_FORM):
            # A ReLU that is the only reader of a sum is name enough.
            spelled = form if is_sum_of_curves else None
            new = self._names.named(new, steps, lambda: row.is_shared or row.is_on(new), spelled)
        if not curve_steps:
            return Rewritten(new, steps)
        name = max(set(new.variables).difference(draft.terms), default=None)
        return Rewritten(new, steps, KeptSum(form, new, name))

    def _with_a_lookup_sum(self, others: Form, tables: Form, row: Row) -> Rewritten:
        """The tables get a name as they are, and it stays in sight."""
        steps: list[Step] = []
        draft = Draft(self._names.with_a_name(others, tables, steps))
        name = draft.terms.keys() - others.variables
        if others.weights:
            self._rewrite_sum(draft, row)
        form, steps = draft.form, steps + draft.steps
        if len(form.weights) > SHORT_FORM:
            places = [k for k, variable in enumerate(form.variables) if variable in name]
            form = self._names.with_a_name(*form.parted(places), steps)
        return Rewritten(form, steps)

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
        lift_siblings(nodes, self._lifts, self._names, draft, row)
        return Rewritten(draft.form, draft.steps)

    def _rewrite_sum(self, draft: Draft, row: Row) -> int:
        """Gives the number of steps that turned hinges or made clips."""
        count = 0
        self._twins.join(draft)
        if lift_siblings(self._nodes, self._lifts, self._names, draft, row):
            return 0
        self._lifts.join_kin(draft)
        if len(self._nodes.planar.intersection(draft.start.variables)) > FEW_TERMS:
            self._maxima.lift_crossing(draft)
        self._maxima.lift_running(draft)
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
            self._maxima.lift_difference(draft, self._short_rows)
        if len(draft.terms) == 2:
            self._maxima.lift_capped(draft)
        self._lifts.recurring(draft)
        if len(draft.terms) > 2:
            self._maxima.lift_to_pass(draft, row.is_on)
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
