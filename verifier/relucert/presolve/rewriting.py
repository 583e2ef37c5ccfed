"""Which rewrites to tell. Each keeps a form's value, and makes intervals on it tighter or cheaper.

No choice here can make a proof wrong, and a checker knows none of them.
"""

# A keyword doubles the cost of a short zip.
# ruff: noqa: B905

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO, negated, ratios
from relucert.presolve.drafts import SHORT_FORM, Change, Draft, opening, substitution
from relucert.presolve.mixtures import Mixtures
from relucert.presolve.nodes import Nodes
from relucert.presolve.surfaces import LEAST_HINGES, surfaces

_FEW_TERMS_TO_OPEN, _MOST_TERMS_TO_OPEN = 100, 20_000
_MOST_TERMS_IN_A_MIXTURE, _OVERLAP = 50_000, 4
_LONGEST_GAP_TO_LIFT, _MOST_TERMS_TO_SEARCH = 64, 32
_FEW_TERMS, _SIMPLE_RATIO = 3, 100
_MINUS_HALF = mpq(-1, 2)

#: A weighted sum of neurons: the weights, and the neurons' forms.
Signal = tuple[tuple[mpq, ...], tuple[Form, ...]]


class Row(NamedTuple):
    """What is known of the row whose sum is rewritten."""

    #: How many neurons it reads, or 0 if it is long.
    neurons: int
    #: Groups of a few of them, which the layer only ever reads together.
    signals: list[Signal]
    #: Whether its sum is an output, or also that of other rows.
    is_shared: bool
    #: Whether its ReLU would pass this spelling of the sum on.
    is_on: Callable[[Form], bool]


class Rewriter:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes, self._mixing_rows = nodes, 0
        self._mixtures, self._opening = Mixtures(nodes), partial(opening, nodes)
        self._lifts: dict[object, Change] = {}
        self._joins: dict[object, tuple[Change, ...]] = {}
        self._raises: dict[tuple[int, int], tuple[Change, int]] = {}
        #: In this layer: each signal's changes, and the sets of names that proved to be no mixture.
        self._signals: dict[Signal, list[Change]] = {}
        self._unmixed: set[tuple[int, ...]] = set()
        self._mixed: set[int] = set()

    def start_layer(self, mixing_rows: int) -> None:
        """Given the number of its rows that read many variables."""
        self._mixing_rows = mixing_rows
        self._signals.clear()
        self._unmixed.clear()

    def rewrite(self, form: Form, row: Row) -> tuple[Form, list[Step]]:
        if len(form.weights) <= SHORT_FORM and not self._may_change(form.variables):
            return form, []
        draft, signals = Draft(form), row.signals
        if len(form.weights) >= LEAST_HINGES and self._make_lattices(draft):
            signals = []
        if names := self._nodes.sums and self._names(draft):
            self._mixtures.take_apart(draft, names)
        for weights, neurons in signals:
            draft.apply(*self._signal_changes((ratios(weights), neurons)))
        if len(draft.terms) > 1 and self._may_change(draft.terms):
            self._join_twins(draft, row)
            self._open_sums(draft)
            self._open_mixture(draft)
            self._make_clips(draft)
            self._lift_recurring(draft)
        form, steps = draft.form, draft.steps
        # A carried mix of two short forms is left for a later layer to take apart.
        may_be_mix = 0 < row.neurons <= SHORT_FORM and len(form.weights) <= 2 * SHORT_FORM
        if len(form.weights) > SHORT_FORM and not (may_be_mix and row.is_on(form)):
            form = self._named(form, steps, row)
        return form, steps

    def _may_change(self, variables: Iterable[int]) -> bool:
        nodes = self._nodes
        return not (nodes.kinked.isdisjoint(variables) and nodes.sums.keys().isdisjoint(variables))

    def _make_lattices(self, draft: Draft) -> bool:
        for step, node, new in surfaces(self._nodes, draft.terms):
            draft.apply((step, node, new.constant, new.terms()))
        return bool(draft.changes)

    def _signal_changes(self, signal: Signal) -> list[Change]:
        """They are found once for all the rows that read the signal."""
        if (changes := self._signals.get(signal)) is None:
            part = Draft(Form.combine(zip(*signal)))
            self._join_twins(part)
            if len(part.terms) > 1 and not self._lift_recurring(part):
                self._lift_whole(part, signal[1])
            changes = self._signals[signal] = part.changes
        return changes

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
        """The new node has the old one's kink, so a user knows it by the same neuron."""
        new, origins = self._nodes.maximum(first, second, gap), self._nodes.origins
        origins[new] = min(origins[new], origins[node])
        return new

    def _tidied(self, side: Form) -> tuple[Form, Sequence[Step]]:
        draft = Draft(side)
        self._open_sums(draft)
        self._lift_recurring(draft, inner=False)
        return draft.form, tuple(draft.steps)

    def _join_twins(self, draft: Draft, row: Row | None = None) -> None:
        """relu(−Q) = relu(Q) − Q. Where nothing else reads Q, what is left is a multiple of |Q|.

        A carried row may only mix the two, to be taken apart again.
        """
        terms, twins, pairs = draft.terms, self._nodes.twins, []
        for older in filter(twins.__contains__, terms) if twins else ():
            if older < (newer := twins[older]) and newer in terms:
                pairs.append((terms[older] != -terms[newer], older, newer))
        # Those that cancel go first, since they put Q's variables back.
        for _, older, newer in sorted(pairs):
            if older in terms and newer in terms:
                side, kept, share = self._nodes.relus[older], terms[older], terms[newer]
                if (
                    row
                    and len(terms) <= SHORT_FORM
                    and kept * share > ZERO
                    and row.is_on(draft.form)
                ):
                    self._lift_recurring(draft)
                    if terms.get(older) != kept or terms.get(newer) != kept or len(terms) == 2:
                        continue
                is_alone = len(pairs) > _FEW_TERMS or terms.keys().isdisjoint(side.variables)
                is_bent = kept * share > ZERO and is_alone
                tilt = (_MINUS_HALF if kept == share else -share / (kept + share)) if is_bent else 0
                draft.apply(*self._joins.get((newer, tilt)) or self._join(older, newer, tilt))

    def _join(self, older: int, newer: int, tilt: mpq) -> tuple[Change, ...]:
        """The newer node's lift gives the older one, which is then lifted by tilt·Q."""
        side, origins = self._nodes.relus[older], self._nodes.origins
        origins[older] = min(origins[older], origins[newer])
        step = "lift", newer, side.spelled(), "1", (), ()
        changes: tuple[Change, ...] = (substitution(step, newer, older, ONE, side),)
        if tilt:
            changes += (self._lift(older, side.scaled(tilt), inner=False),)
        self._joins[newer, tilt] = changes
        return changes

    def _lift_recurring(self, draft: Draft, inner: bool = True) -> bool:
        """From the newest node down, move into it the terms that cancel there.

        A long form is left at the first node where none do.
        """
        terms, found, nodes = draft.terms, False, self._nodes.nodes
        order = [node for node in sorted(terms, reverse=True) if nodes[node] is not None]
        for place, node in enumerate(order):
            if node not in terms or len(terms) < 2:
                continue
            moved = self._cancelling(node, terms)
            if moved and len(terms) > SHORT_FORM and not found and self._is_bend(node):
                # Among many terms, one that a lone bend cancels was only added.
                others = filter(terms.__contains__, order[place + 1 : place + SHORT_FORM])
                moved = moved if any(self._cancelling(other, terms) for other in others) else {}
            if moved:
                if inner and len(moved) + 1 < len(terms) <= SHORT_FORM:
                    moved |= self._rival(node, moved, terms)
                draft.apply(self._lift(node, Form.from_terms(ZERO, moved), inner))
                found = True
            elif not inner or len(terms) > _MOST_TERMS_TO_SEARCH:
                break
        return found

    def _is_bend(self, node: int) -> bool:
        return len(self._nodes[node][2].weights) == 1

    def _cancelling(self, node: int, terms: dict[int, mpq]) -> dict[int, mpq]:
        """Trained weights cancel in part, by chance. A lift would copy the node for each row."""
        moved, is_meant = {}, len(terms) <= _FEW_TERMS
        kinked, relus, inside = self._nodes.kinked, self._nodes.relus, []
        for variable, weight in self._kinked_terms(node):
            if variable in terms:
                inside.append((variable, weight))
            elif variable in kinked and variable not in relus:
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

    def _rival(self, node: int, moved: dict[int, mpq], terms: dict[int, mpq]) -> dict[int, mpq]:
        """Another ReLU that cancels a term which this node uses up, so that it must move too.

        That makes one maximum of d + relu(a − d) + relu(b − d).
        """
        relus, factor = self._nodes.relus, terms[node]
        spent = [v for v, share in moved.items() if share * factor == terms[v]]
        for other, weight in terms.items():
            is_alike = other < node and other in relus and weight * factor > ZERO
            if is_alike and any(weight * relus[other].weight(v) == -terms[v] for v in spent):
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

        The ReLU is a neuron of its own and the latest. One that is inside a sum was only added.
        """
        terms = part.terms
        layers = {v: self._nodes.origins[v][0] for v in terms if v in self._nodes.relus}
        last = max(layers.values(), default=0)
        latest = [v for v, layer in layers.items() if layer == last]
        if len(latest) == 1 and any(form.variables == (latest[0],) for form in neurons):
            node = latest[0]
            moved = {v: weight / terms[node] for v, weight in terms.items() if v != node}
            part.apply(self._lift(node, Form.from_terms(ZERO, moved)))

    def _make_clips(self, draft: Draft) -> None:
        """ReLUs of one form whose slopes add up to a plateau become clips, which are bounded."""
        terms, relus = draft.terms, self._nodes.relus
        runs = (
            draft.start.few_runs() if len(terms) > _FEW_TERMS_TO_OPEN and not draft.changes else ()
        )
        weights = [weight for weight, _ in runs] or terms.values()
        if len(terms) < 2 or min(weights) > ZERO or max(weights) < ZERO:
            return
        short = [v for v in filter(relus.__contains__, terms) if not relus[v].is_long]
        if len({relus[v].variables for v in short}) == len(short):
            return
        hinges = sorted((relus[v].key[1:], -relus[v].constant, v) for v in short)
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
            drop = Form(nodes.relus[upper].constant - nodes.relus[lower].constant)
            side = Form.of(lower) + drop
            step = "raise", upper, int(nodes[upper][0].is_zero), drop.spelled()
            new = self._in_place_of(upper, NOTHING, side, side)
            self._raises[lower, upper] = substitution(step, upper, new, ONE, NOTHING), new
        return self._raises[lower, upper]

    def _names(self, draft: Draft) -> list[int]:
        if len(draft.terms) > _FEW_TERMS_TO_OPEN and not draft.changes:
            return self._nodes.sums_in(draft.start)
        return list(filter(self._nodes.sums.__contains__, draft.terms))

    def _open_sums(self, draft: Draft) -> None:
        """Names are dropped where their terms cancel, as in another basis."""
        sums = self._nodes.sums
        if len(draft.terms) < 2 or not (names := self._names(draft)):
            return
        names.sort(reverse=True)
        lengths = [len(sums[name].weights) for name in names]
        if sum(lengths) > _MOST_TERMS_TO_OPEN:
            return
        most = max(len(draft.terms) - 1, SHORT_FORM)
        if len(names) == 1 and self._takes_away(draft, names[0]):
            most = lengths[0]
        elif 2 * max(lengths) > sum(lengths) + 2 * len(draft.terms) or (
            sum(lengths) > _FEW_TERMS_TO_OPEN and not self._may_shrink(draft, names, most)
        ):
            return
        opened = Draft(draft.form)
        opened.apply(*map(self._opening, names))
        if len(opened.terms) <= most:
            draft.constant, draft.terms = opened.constant, opened.terms
            draft.changes += opened.changes

    def _open_mixture(self, draft: Draft) -> None:
        """Many names over the same few variables, as in a dense basis, are opened to the bottom.

        Only where few rows mix them: a trained layer would cost its width times more.
        """
        sums = self._nodes.sums
        if not self._mixing_rows:
            return
        pending = self._names(draft)
        if len(pending) <= max(SHORT_FORM, _OVERLAP * self._mixing_rows):
            return
        if (names := tuple(pending)) in self._unmixed:
            return
        self._unmixed.add(names)
        seen, total = set(draft.terms), 0
        for name in pending:
            new = set(sums[name].variables) - seen
            seen |= new
            pending += filter(sums.__contains__, new)
            if (total := total + len(sums[name].weights)) > _MOST_TERMS_IN_A_MIXTURE:
                return
        if _OVERLAP * (len(seen) - len(pending)) <= total:
            self._unmixed.remove(names)
            self._mixed.update(name for name in names if not sums[name].is_long)
            for name in sorted(pending, reverse=True):
                if name in draft.terms:
                    draft.apply(self._opening(name))

    def _takes_away(self, draft: Draft, name: int) -> bool:
        """Whether most of the other terms undo terms of the name, as a does in a + (b − a)."""
        inside, factor = self._nodes.sums[name], draft.terms[name]
        others = [(v, weight) for v, weight in draft.terms.items() if v != name]
        return 2 * sum(weight == -factor * inside.weight(v) for v, weight in others) > len(others)

    def _may_shrink(self, draft: Draft, names: list[int], most: int) -> bool:
        """Trained weights do not cancel, which a few variables show at a fraction of the cost."""
        parts = [(draft.terms[name], self._nodes.sums[name]) for name in names]
        read = set(draft.terms).difference(names)
        for _, part in parts:
            read.update(part.variables)
            if len(read) > most + len(names):
                break
        if len(read.difference(names)) <= most and all(len(p.weights) <= most for _, p in parts):
            return True
        first = min(part.variables[0] for _, part in parts)
        last = max(part.variables[-1] for _, part in parts)
        for at, variable in ((0, first), (-1, last)):
            shares = (w * part.weights[at] for w, part in parts if part.variables[at] == variable)
            if not sum(shares, draft.terms.get(variable, ZERO)):
                return True
        variables = max((part.variables for _, part in parts), key=len)
        middle = variables[len(variables) // 2]
        return not sum(
            (w * part.weight(middle) for w, part in parts), draft.terms.get(middle, ZERO)
        )

    def _named(self, form: Form, steps: list[Step], row: Row) -> Form:
        """A few terms that lie deeper than the rest are a running state, and stay in sight."""
        depths = self._nodes.bends_in(form)
        places = np.flatnonzero(depths > np.sort(depths)[(len(depths) - 1) // 2]).tolist()
        if len(places) > SHORT_FORM // 2:
            places = []
        # A ReLU that is the only reader of a sum is name enough.
        if not (places or row.is_shared or row.is_on(form)):
            return form
        state, rest = form.parted(places)
        # What a mixture opened will be opened again, and short links would each cost a step.
        if self._mixed and (mixed := self._mixed.intersection(rest.variables)):
            flat = Draft(rest)
            flat.apply(*map(self._opening, sorted(mixed, reverse=True)))
            if flat.terms and flat.terms.keys().isdisjoint(state.variables):
                rest, steps[len(steps) :] = flat.form, flat.steps
        steps.append(("name", list(state.variables)))
        lead = rest.weights[-1]
        return state + Form.of(self._nodes.sum(rest.scaled(ONE / lead)), lead)
