"""Which rewrites to tell. Each keeps a form's value, and makes intervals on it tighter or cheaper.

No choice here can make a proof wrong, and a checker knows none of them.
"""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from heapq import nlargest
from itertools import accumulate, chain, groupby, pairwise
from math import prod
from typing import NamedTuple

from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO, negated, ratios
from relucert.presolve.drafts import MANY_TERMS, SHORT_FORM, Change, Draft, opening, substitution
from relucert.presolve.hinges import turns
from relucert.presolve.names import Names
from relucert.presolve.node_view import NodeView
from relucert.presolve.surfaces import LEAST_HINGES, surfaces

_LONGEST_GAP_TO_LIFT, _MOST_TERMS_TO_SEARCH = 64, 32
_FEW_TERMS, _SIMPLE_RATIO = 3, 100
_MINUS_HALF = mpq(-1, 2)

#: A weighted sum of neurons: the weights, and the neurons' forms.
Signal = tuple[tuple[mpq, ...], tuple[Form, ...]]


class Row(NamedTuple):
    """What is known of the row whose sum is rewritten."""

    #: Groups of a few of its neurons, which the layer only ever reads together.
    signals: list[Signal]
    #: Whether its sum is an output, or also that of other rows.
    is_shared: bool
    #: Whether its ReLU would pass this spelling of the sum on.
    is_on: Callable[[Form], bool]
    #: Whether it takes one long sum from another that the layer also carries. Hinges of the two
    #: are then no steps, and must stay as they are to cancel later.
    compares: Callable[[], bool] = bool


class Rewriter:
    def __init__(self, nodes: NodeView) -> None:
        self._nodes, self._names = nodes, Names(nodes)
        self._lifts: dict[object, Change] = {}
        self._joins: dict[object, tuple[Change, ...]] = {}
        self._raises: dict[tuple[int, int], tuple[Change, int]] = {}
        #: Each signal's changes in this layer.
        self._signals: dict[Signal, list[Change]] = {}
        self._short_rows: Container[Sequence[int]] = ()

    @property
    def knows_dense_basis(self) -> bool:
        """Whether later choices depend on more than the graph shows."""
        return self._names.knows_dense_basis

    def start_layer(self, mixing_rows: int, short_rows: Container[Sequence[int]]) -> None:
        """Given the number of its rows that read many variables, and the variables of the rest."""
        self._short_rows = short_rows
        self._names.start_layer(mixing_rows)
        self._signals.clear()

    def rewrite(self, form: Form, row: Row) -> tuple[Form, list[Step]]:
        if len(form.weights) <= SHORT_FORM and not self._may_change(form.variables):
            return form, []
        draft, signals = Draft(form), row.signals
        if len(form.weights) >= LEAST_HINGES and self._make_lattices(draft):
            signals = []
        for weights, neurons in signals:
            draft.apply(*self._signal_changes((ratios(weights), neurons)))
        if len(draft.terms) > 1 and self._may_change(draft.terms):
            self._join_twins(draft)
            self._join_lifts(draft)
            if len(self._nodes.planar.intersection(form.variables)) > _FEW_TERMS:
                self._lift_crossing(draft)
            self._lift_running_maximum(draft)
            if len(draft.terms) > _FEW_TERMS:
                self._names.bring_out_bent(draft)
                for hinge, moved in turns(self._nodes, draft.terms, row.compares):
                    draft.apply(self._lift(hinge, moved, inner=False))
            self._names.open_cancelling(draft)
            self._names.open_dense_basis(draft)
            self._make_clips(draft, row)
            if len(draft.terms) == 2:
                self._lift_difference(draft)
            self._lift_recurring(draft)
            if len(draft.terms) > 2:
                self._lift_to_pass(draft, row)
        form, steps = draft.form, draft.steps
        if len(form.weights) > SHORT_FORM:
            # A ReLU that is the only reader of a sum is name enough.
            return self._names.named(form, steps, lambda: row.is_shared or row.is_on(form)), steps
        return form, steps

    def _may_change(self, variables: Iterable[int]) -> bool:
        nodes = self._nodes
        return not (nodes.kinked.isdisjoint(variables) and nodes.sums.isdisjoint(variables))

    def _make_lattices(self, draft: Draft) -> bool:
        for step, node, new in surfaces(self._nodes, draft.terms):
            draft.apply((step, node, new.constant, new.terms()))
        return bool(draft.changes)

    def _signal_changes(self, signal: Signal) -> list[Change]:
        """They are found once for all the rows that read the signal."""
        if (changes := self._signals.get(signal)) is None:
            part = Draft(Form.combine(zip(*signal)))
            self._join_twins(part)
            self._join_lifts(part)
            self._lift_fold(part)
            self._lift_carried(part, signal[1])
            if self._hides_terms(part.terms):
                self._lift_whole(part, signal[1])
            if len(part.terms) > 1 and not self._lift_recurring(part):
                self._lift_whole(part, signal[1])
            changes = self._signals[signal] = part.changes
        return changes

    def _lift_carried(self, part: Draft, neurons: tuple[Form, ...]) -> None:
        """Where one neuron carries a sum, the terms that both sides have belong inside too."""
        nodes, terms = self._nodes, part.terms
        carriers = [
            f for f in neurons if len(f.weights) > 1 or not nodes.sums.isdisjoint(f.variables)
        ]
        if len(carriers) != 1 or len(terms) < 2 or (top := max(terms)) not in nodes.kinked:
            return
        rest = {v: weight / terms[top] for v, weight in terms.items() if v != top}
        if top in carriers[0].variables or not rest.keys() <= set(carriers[0].variables):
            return
        read = self._names.read_by(rest) if not nodes.sums.isdisjoint(rest) else set()
        if self._cancelling(top, terms) or (
            read and read & self._names.read_by(nodes[top][2].variables)
        ):
            part.apply(self._lift(top, Form.from_terms(ZERO, rest)))

    def _hides_terms(self, terms: dict[int, mpq]) -> bool:
        """Whether the difference of two sums may show only some terms of the one that is here.

        Two scores agree in some weights by chance, and a name does not show its terms at all.
        """
        nodes = self._nodes
        if sum(map(nodes.inputs.__gt__, terms)) > 1:
            return True
        if len(terms) < 3 or nodes.sums.isdisjoint(terms) or (top := max(terms)) not in nodes.relus:
            return False
        return len((side := nodes.side(top)).weights) > SHORT_FORM and not nodes.sums_in(side)

    def _lift_fold(self, part: Draft) -> None:
        """A bend of y, beside a node with y's kink, is one surface. Only its facets are tight."""
        nodes, terms = self._nodes, part.terms
        if not 1 < len(terms) <= SHORT_FORM or (top := max(terms)) not in nodes.kinked:
            return
        if nodes.is_bend(top) and (bent := nodes[top][2].variables[0]) not in terms:
            for one, other in nodes.kin([bent, *terms.keys() - {top}]):
                if one == bent and (change := self._respelled(other, bent)):
                    part.apply(change)
                    rest = {v: w / terms[top] for v, w in terms.items() if v != top}
                    part.apply(self._lift(top, Form.from_terms(ZERO, rest)))
                    break

    def _respelled(self, node: int, like: int) -> Change | None:
        """The lift that makes one node the other, if their gaps are multiples."""
        (own, _, own_gap), (first, second, gap) = self._nodes[node], self._nodes[like]
        if not gap.weights or gap.variables != own_gap.variables:
            return None
        ratio = own_gap.weights[-1] / gap.weights[-1]
        if own_gap.key != gap.scaled(ratio).key:
            return None
        side = first if ratio > ZERO else second
        return self._lift(node, side.scaled(abs(ratio)) - own, inner=False)

    def _lift(self, node: int, moved: Form, inner: bool = True) -> Change:
        """z = max(A + S, B + S) − S, scaled and shifted so that equal nodes are found again."""
        key = node, moved.key, inner
        if (change := self._lifts.get(key)) is None:
            first, second, gap = self._nodes[node]
            first, second = first + moved, second + moved
            lead = abs((first.weights or second.weights or (ONE,))[-1])
            lead, scale = (ONE, ONE) if lead == ONE else (lead, ONE / lead)
            if (shift := -(first if second.weights else second).constant) or lead is not ONE:
                moved, gap, shift = moved.scaled(ONE, shift), gap.scaled(scale), scale * shift
                first, second = first.scaled(scale, shift), second.scaled(scale, shift)
            first, steps = self._tidied(first) if inner and first.weights[1:] else (first, ())
            second, more = self._tidied(second) if inner and second.weights[1:] else (second, ())
            step = "lift", node, moved.spelled(), str(scale), steps, more
            new = self._in_place_of(node, first, second, gap)
            change = self._lifts[key] = substitution(step, node, new, lead, moved)
        return change

    def _in_place_of(self, node: int, first: Form, second: Form, gap: Form) -> int:
        self._nodes.inherit(new := self._nodes.maximum(first, second, gap), node)
        return new

    def _tidied(self, side: Form) -> tuple[Form, Sequence[Step]]:
        draft = Draft(side)
        self._names.open_cancelling(draft)
        self._names.open_opposed(draft)
        self._join_lifts(draft)
        self._lift_recurring(draft, inner=False)
        return draft.form, tuple(draft.steps)

    def _join_lifts(self, draft: Draft) -> None:
        """Rows may have moved different terms into one node. Spelled alike, the two cancel."""
        terms = draft.terms
        for one, other in self._nodes.kin(sorted(terms)) if 1 < len(terms) <= SHORT_FORM else ():
            are_opposed = terms.get(one, ZERO) * terms.get(other, ZERO) < ZERO
            if are_opposed and (change := self._respelled(other, one)):
                draft.apply(change)

    def _join_twins(self, draft: Draft) -> None:
        """relu(−Q) = relu(Q) − Q. Where nothing else reads Q, what is left is a multiple of |Q|."""
        terms, twins, pairs = draft.terms, self._nodes.twins, []
        if factors := self._nodes.factors:
            draft.apply(*map(self._rescaled, filter(factors.__contains__, list(terms))))
        for older in filter(twins.__contains__, terms) if twins else ():
            if older < (newer := twins[older]) and newer in terms:
                pairs.append((terms[older] != -terms[newer], older, newer))
        # Those that cancel go first, since they put Q's variables back.
        for _, older, newer in sorted(pairs):
            if older in terms and newer in terms:
                side, kept, share = self._nodes.side(older), terms[older], terms[newer]
                is_alone = len(pairs) > _FEW_TERMS or terms.keys().isdisjoint(side.variables)
                is_bent = kept * share > ZERO and is_alone
                tilt = (_MINUS_HALF if kept == share else -share / (kept + share)) if is_bent else 0
                draft.apply(*self._joins.get((newer, tilt)) or self._join(older, newer, tilt))

    def _rescaled(self, node: int) -> Change:
        """At one scale, equal ReLUs are one node and opposite ones are twins."""
        if (change := self._lifts.get(node)) is None:
            side = self._nodes.side(node).scaled(factor := self._nodes.factors[node])
            step = "lift", node, NOTHING.spelled(), str(factor), (), ()
            new = self._in_place_of(node, NOTHING, side, side)
            change = self._lifts[node] = substitution(step, node, new, ONE / factor, NOTHING)
        return change

    def _join(self, older: int, newer: int, tilt: mpq) -> tuple[Change, ...]:
        """The newer node's lift gives the older one, which is then lifted by tilt·Q."""
        side = self._nodes.side(older)
        self._nodes.inherit(older, newer)
        step = "lift", newer, side.spelled(), "1", (), ()
        changes: tuple[Change, ...] = (substitution(step, newer, older, ONE, side),)
        if tilt:
            changes += (self._lift(older, side.scaled(tilt), inner=False),)
        self._joins[newer, tilt] = changes
        return changes

    def _lift_recurring(self, draft: Draft, inner: bool = True) -> bool:
        """From the newest node down, move into it the terms that cancel there, until none do."""
        terms, count = draft.terms, len(draft.changes)
        order = sorted(filter(self._nodes.is_node, terms), reverse=True)
        for place, node in enumerate(order):
            if node not in terms:
                continue
            moved = self._cancelling(node, terms) if len(terms) > 1 else {}
            if moved and not place and len(terms) > SHORT_FORM and self._nodes.is_bend(node):
                # Among many terms, one that a lone bend cancels was only added.
                moved = (
                    moved if any(self._cancelling(v, terms) for v in order[1:SHORT_FORM]) else {}
                )
            if not moved:
                if inner and 1 < len(terms) <= _MOST_TERMS_TO_SEARCH:
                    self._lift_covered(
                        draft, [v for v in order[place:] if self._is_choice(v, terms)]
                    )
                break
            if inner and len(moved) + 1 < len(terms) <= SHORT_FORM:
                moved |= self._rival(node, moved, terms)
            draft.apply(self._lift(node, Form.from_terms(ZERO, moved), inner))
        return len(draft.changes) > count

    def _lift_crossing(self, draft: Draft) -> None:
        """|a + b| + |a − b| is 2·max(|a|, |b|). No corner of a box has both terms at their top."""
        nodes, terms = self._nodes, draft.terms
        pairs = nodes.kin(sorted(nodes.kinked.intersection(terms)))
        counts = Counter(chain.from_iterable(pairs))
        for one, other in pairs:
            is_alone = counts[one] == counts[other] == 1
            if is_alone and terms.get(one, ZERO) * terms.get(other, ZERO) > ZERO:
                gap, own = nodes[one][2], nodes[other][2]
                is_planar = len(gap.weights) == 2 and gap.variables == own.variables
                if is_planar and prod((*gap.weights, *own.weights)) < ZERO:
                    draft.apply(self._lift(other, Form.of(one, terms[one] / terms[other])))

    def _lift_running_maximum(self, draft: Draft) -> None:
        """In z = relu(y + L), with L the difference of two scores, no term shows either score.

        z − L is max(−L, y), so a chain of such nodes becomes one maximum of affine leaves.
        """
        nodes, terms = self._nodes, draft.terms
        if (z := max(terms, default=0)) not in nodes.relus or not nodes.may_read(z, terms):
            return
        if len(terms) < 3 or nlargest(2, terms)[1] >= nodes.inputs:
            return
        side = nodes.side(z)
        deep = [v for v in side.variables if v >= nodes.inputs and not nodes.is_affine(v)]
        if len(deep) != 1 or deep[0] in nodes.sums or side.weight(deep[0]) < ZERO:
            return
        moved = Form.of(deep[0], side.weight(deep[0])) - side
        names = nodes.sums_in(moved)
        read = self._names.read_by(moved.variables)
        if 2 * len(read & terms.keys()) > len(read) > 1:
            draft.apply(self._lift(z, moved, inner=False), *(opening(nodes, v) for v in names))

    def _lift_difference(self, draft: Draft) -> None:
        """relu(a − c) − relu(b − c) is max(a, c) − max(b, c), if the layer spells one so too."""
        (one, own), (other, weight) = draft.terms.items()
        if not self._nodes.relus.issuperset(draft.terms) or own * weight > ZERO:
            return
        first, second = map(self._nodes.side, draft.terms)
        if not first.is_long:
            shared = {v: -w for v, w in first.terms() if own * w == -weight * second.weight(v)}
            is_spelled = any((*shared, node) in self._short_rows for node in (one, other))
            if is_spelled and 0 < len(shared) < max(len(first.weights), len(second.weights)):
                moved = Form.from_terms(ZERO, shared)
                draft.apply(self._lift(one, moved), self._lift(other, moved.scaled(-own / weight)))

    def _lift_covered(self, draft: Draft, nodes: list[int]) -> None:
        """Move into each node the terms that cancel there in full. No other term affects that."""
        for node in filter(self._nodes.kinked.__contains__, nodes):
            if moved := self._covered(node, draft.terms):
                draft.apply(self._lift(node, moved))

    def _covered(self, node: int, terms: dict[int, mpq]) -> Form | None:
        if not (factor := terms.get(node)) or not self._nodes.may_read(node, terms):
            return None
        if self._nodes.is_bend(node):
            return None
        inside = self._kinked_terms(node)
        moved = {v: -w for v, w in inside if v in terms and terms[v] / (factor * w) <= -ONE}
        return Form.from_terms(ZERO, moved) if moved else None

    def _lift_to_pass(self, draft: Draft, row: Row) -> None:
        """A running total of minima is never negative, which shows only once all are lifted."""
        nodes, lifts = self._nodes, list[tuple[int, Form]]()
        if nodes.planar.isdisjoint(draft.terms):
            return
        low, high, rest = draft.constant, draft.constant, dict(draft.terms)
        for node in sorted(nodes.planar.intersection(rest), reverse=True):
            if moved := self._covered(node, rest):
                factor, sides = rest.pop(node), (moved, nodes.side(node) + moved)
                for variable, weight in moved.terms():
                    rest[variable] -= factor * weight
                ends = sorted(factor * max(end) for end in zip(*map(nodes.interval, sides)))
                low, high, lifts = low + ends[0], high + ends[1], [*lifts, (node, moved)]
        lifted = (Form.from_terms(end, rest) for end in (low, high))
        if lifts and not row.is_on(draft.form) and all(map(row.is_on, lifted)):
            draft.apply(*(self._lift(node, moved, inner=False) for node, moved in lifts))

    def _may_cancel(self, node: int, terms: dict[int, mpq]) -> bool:
        return node in self._nodes.kinked and self._nodes.may_read(node, terms)

    def _is_choice(self, node: int, terms: dict[int, mpq]) -> bool:
        """Whether the form has exactly one of two sides that the node chooses between."""
        if node not in terms or not self._may_cancel(node, terms):
            return False
        if len(self._nodes[node][2].weights) > SHORT_FORM:
            return False
        inside, factor = list(self._kinked_terms(node)), terms[node]
        if not (ended := {v for v, w in inside if v in terms and terms[v] == -factor * w}):
            return False
        signs_left = {w > ZERO for v, w in inside if v not in ended}
        return len(signs_left) < len({w > ZERO for _, w in inside})

    def _cancelling(self, node: int, terms: dict[int, mpq]) -> dict[int, mpq]:
        """Trained weights cancel in part, by chance. A lift would copy the node for each row."""
        if not self._may_cancel(node, terms):
            return self._both_sides(node, terms)
        moved, is_meant = {}, len(terms) <= _FEW_TERMS
        kinked, relus, inside = self._nodes.kinked, self._nodes.relus, []
        for variable, weight in self._kinked_terms(node):
            if variable in terms:
                inside.append((variable, weight))
            elif variable in kinked and (variable not in relus or self._is_curve(node, variable)):
                inside += [(v, weight * w) for v, w in self._kinked_terms(variable) if v in terms]
        for variable, slope in inside:
            if (share := terms[variable] / terms[node]) == (opposite := negated(slope)):
                moved[variable], is_meant = opposite, True
            elif share * slope < ZERO:
                moved[variable] = share if abs(share) < abs(slope) else opposite
        if moved and not is_meant and len(terms) <= SHORT_FORM:
            # Nodes that share a form cancel the same simple part of all its terms.
            ratio, *others = {terms[variable] / terms[node] / slope for variable, slope in inside}
            is_meant = not others and -ratio.numerator * ratio.denominator <= _SIMPLE_RATIO
        return moved if is_meant else {}

    def _both_sides(self, node: int, terms: dict[int, mpq]) -> dict[int, mpq]:
        """a + b − max(a, b) is min(a, b). One side alone is only compared with the node."""
        nodes = self._nodes
        if len(terms) < 3 or node in nodes.sums or not nodes.may_read(node, terms):
            return {}
        first, second, _ = nodes[node]
        if len(first.weights) + len(second.weights) >= len(terms):
            return {}
        moved = dict((-(first + second)).terms())
        return moved if all(terms.get(v) == terms[node] * w for v, w in moved.items()) else {}

    def _is_curve(self, node: int, inner: int) -> bool:
        """Whether both are bends, as those of a clip are."""
        return self._nodes.is_bend(node) and self._nodes.is_bend(inner)

    def _rival(self, node: int, moved: dict[int, mpq], terms: dict[int, mpq]) -> dict[int, mpq]:
        """Another ReLU that cancels a term which this node uses up, so that it must move too.

        That makes one maximum of d + relu(a − d) + relu(b − d).
        """
        relus, side, factor = self._nodes.relus, self._nodes.side, terms[node]
        spent = [v for v, share in moved.items() if share * factor == terms[v]]
        for other, weight in terms.items():
            is_alike = other < node and other in relus and weight * factor > ZERO
            if is_alike and any(weight * side(other).weight(v) == -terms[v] for v in spent):
                return {other: weight / factor} | moved
        return {}

    def _kinked_terms(self, node: int) -> Iterable[tuple[int, mpq]]:
        if node in self._nodes.kinked:
            first, second, gap = self._nodes[node]
            if len(gap.weights) <= _LONGEST_GAP_TO_LIFT:
                return zip((*first.variables, *second.variables), first.weights + second.weights)
        return ()

    def _lift_whole(self, part: Draft, neurons: Iterable[Form]) -> None:
        """A signal a + relu(G) is max(a, a + G), even where G does not show a.

        The ReLU is a neuron of its own and the latest. One that is inside a sum was only added,
        and so is one beside inputs that it does not read.
        """
        terms = part.terms
        layers = {v: self._nodes.layer(v) for v in terms if v in self._nodes.relus}
        last = max(layers.values(), default=0)
        latest = [v for v, layer in layers.items() if layer == last]
        alone = {form.variables[0] for form in neurons if len(form.weights) == 1}
        if not (latest and alone.issuperset(latest)) or len(latest) == len(terms):
            return
        side, *others = map(self._nodes.side, latest)
        moved = terms.keys() - latest
        is_on_inputs, is_named = max(moved) < self._nodes.inputs, self._nodes.sums_in(side)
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
            total = sum(map(terms.__getitem__, latest))
            shift = Form.from_terms(ZERO, {v: terms[v] / total for v in moved})
            part.apply(*[self._lift(node, shift) for node in latest])

    def _make_clips(self, draft: Draft, row: Row) -> None:
        """ReLUs of one form whose slopes add up to a plateau become clips, which are bounded."""
        terms, relus, side = draft.terms, self._nodes.relus, self._nodes.side
        runs = draft.start.few_runs() if len(terms) > MANY_TERMS and not draft.changes else ()
        weights = [weight for weight, _ in runs] or terms.values()
        if len(terms) < 2 or min(weights) > ZERO or max(weights) < ZERO:
            return
        short = {
            v: q
            for v in filter(relus.__contains__, terms)
            if (q := side(v)).weights and not q.is_long
        }
        if len({q.variables for q in short.values()}) == len(short) or row.compares():
            return
        hinges = sorted((q.key[1:], -q.constant, v) for v, q in short.items())
        for (variables, slopes), group in groupby(hinges, lambda hinge: hinge[0]):
            nodes = [node for _, _, node in group]
            if len(nodes) < 2 or not terms.keys() >= set(nodes):
                continue
            line = Form(ZERO, variables, slopes)
            slope = terms.get(variables[-1], ZERO) / slopes[-1]
            run = [line] if slope else []
            for node, weight in [(node, terms[node]) for node in nodes]:
                run, slope = [*run, Form.of(node)], slope + weight
                if not slope:
                    for lower, upper in zip(run[-2::-1], run[::-1]):
                        self._clip(lower, upper.variables[0], draft, lower is not line)
                    run = []
            # The last hinges may make a step on a slope, as in x − floor(x).
            left = [form.variables[0] for form in reversed(run) if form is not line]
            totals = list(accumulate(terms.get(node, ZERO) for node in left))
            for top, foot in pairwise(left[: totals.index(ZERO) + 1] if ZERO in totals else ()):
                self._clip(Form.of(foot), top, draft, True)

    def _clip(self, lower: Form, upper: int, draft: Draft, is_relu: bool) -> None:
        """With d > 0, relu(Q − d) is relu(relu(Q) − d), and so relu(Q) − min(relu(Q), d)."""
        if is_relu:
            change, upper = self._raised(lower.variables[0], upper)
            draft.apply(change)
        draft.apply(self._lift(upper, -lower, inner=not is_relu))

    def _raised(self, lower: int, upper: int) -> tuple[Change, int]:
        if (lower, upper) not in self._raises:
            nodes = self._nodes
            drop = Form(nodes.side(upper).constant - nodes.side(lower).constant)
            side = Form.of(lower) + drop
            step = "raise", upper, int(nodes[upper][0].is_zero), drop.spelled()
            new = self._in_place_of(upper, NOTHING, side, side)
            self._raises[lower, upper] = substitution(step, upper, new, ONE, NOTHING), new
        return self._raises[lower, upper]
