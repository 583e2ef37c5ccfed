"""Neurons that a layer only ever reads together are one value, such as a maximum."""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections.abc import Iterable

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ZERO
from relucert.presolve.drafts import SHORT_FORM, Change, Draft
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.cancelling import cancelling
from relucert.presolve.rewriting.clips import Clips
from relucert.presolve.rewriting.lifts import Lifts
from relucert.presolve.rewriting.names import Names
from relucert.presolve.rewriting.twins import Twins

#: A weighted sum of neurons: the weights, and the neurons' forms.
Signal = tuple[tuple[mpq, ...], tuple[Form, ...]]


class Groups:
    """Those of one layer."""

    def __init__(
        self, nodes: NodeView, names: Names, lifts: Lifts, twins: Twins, clips: Clips
    ) -> None:
        self._nodes, self._names, self._lifts, self._twins = nodes, names, lifts, twins
        self._clips = clips
        self._signals: dict[Signal, list[Change]] = {}

    def changes(self, signal: Signal) -> list[Change]:
        """They are found once for all the rows that read the signal."""
        if (changes := self._signals.get(signal)) is None:
            part = Draft(Form.combine(zip(*signal)))
            self._twins.join(part)
            self._lifts.join_kin(part)
            self._clips.make(part, bool)
            self._clips.make_between_forms(part)
            self._lift_fold(part)
            self._lift_carried(part, signal[1])
            if sum(map(self._nodes.inputs.__gt__, part.terms)) > 1:
                # Two scores agree in some weights by chance, and those terms belong inside too.
                self._lift_whole(part, signal[1])
            if len(part.terms) > 1 and not self._lifts.recurring(part):
                self._lift_whole(part, signal[1])
            changes = self._signals[signal] = part.changes
        return changes

    def _lift_fold(self, part: Draft) -> None:
        """A bend of y, beside a node with y's kink, is one surface. Only its facets are tight."""
        nodes, terms = self._nodes, part.terms
        if not 1 < len(terms) <= SHORT_FORM or (top := max(terms)) not in nodes.kinked:
            return
        if nodes.is_bend(top) and (bent := nodes[top][2].variables[0]) not in terms:
            for one, other in nodes.kin([bent, *terms.keys() - {top}]):
                if one == bent and (change := self._lifts.respelled(other, bent)):
                    part.apply(change)
                    self._lifts.take_in_the_rest(part, [top])
                    break

    def _lift_carried(self, part: Draft, neurons: tuple[Form, ...]) -> None:
        """Where one neuron carries a sum, the terms that both sides have belong inside too."""
        nodes, terms = self._nodes, part.terms
        # By its variables, since several neurons may each carry a share of one sum.
        each = (form.variables for form in neurons)
        carriers = list({own for own in each if len(own) > 1 or not nodes.sums.isdisjoint(own)})
        # A shuffle decides whether a name is newer than the ReLU of its own layer.
        top = max(terms.keys() - nodes.sums.intersection(terms), default=0)
        if len(carriers) != 1 or len(terms) < 2 or top not in nodes.kinked:
            return
        rest = terms.keys() - {top}
        if top in carriers[0] or not rest.issubset(carriers[0]):
            return
        read = self._names.read_by(rest) if not nodes.sums.isdisjoint(rest) else set()
        # Where a and b differ only in signs, a + b and |a − b| have no variable in common.
        is_wide = not nodes.is_bend(top) or nodes[top][2].variables[0] in nodes.sums
        is_a_distance = top not in nodes.relus and is_wide
        if (
            is_a_distance
            or cancelling(self._nodes, top, terms)
            or (read and read & self._names.read_by(nodes[top][2].variables))
        ):
            self._lifts.take_in_the_rest(part, [top])

    def _lift_whole(self, part: Draft, neurons: Iterable[Form]) -> None:
        """A signal a + relu(G) is max(a, a + G), even where G does not show a.

        The ReLU is a neuron of its own and the latest. One that is inside a sum was only added,
        and so is one beside inputs that it does not read, or beside a bend that is no older.
        """
        terms = part.terms
        latest = self._nodes.latest_relus(terms)
        alone = {form.variables[0] for form in neurons if len(form.weights) == 1}
        if not (latest and alone.issuperset(latest)) or len(latest) == len(terms):
            return
        side, *others = map(self._nodes.side, latest)
        moved = terms.keys() - latest
        is_on_inputs, is_named = max(moved) < self._nodes.inputs, self._nodes.sums_in(side)
        last, bends = self._nodes.layer(latest[0]), self._nodes.kinked.intersection(moved)
        # A hinge that an earlier layer has made too is no older for that.
        is_hinge = len(side.weights) == 1 and not is_named
        if any(is_hinge or self._nodes.layer(v) >= last for v in bends):
            return
        if others:
            # Parallel ReLUs round off one corner. On one input, they are a curve that was added.
            is_whole = (
                all(other.key[1:] == side.key[1:] for other in others)
                and len({terms[v] > ZERO for v in latest}) == 1
                and (is_on_inputs or is_named or len(side.weights) > 1)
            )
        else:
            is_whole = not is_on_inputs or is_named or not moved.isdisjoint(side.variables)
        if is_whole:
            self._lifts.take_in_the_rest(part, latest)
