"""Which rewrites to tell. Each keeps a form's value, and makes intervals on it tighter or cheaper.

No choice here can make a proof wrong, and a checker knows none of them.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

import numpy as np
from gmpy2 import mpq

from relucert.model.form import NOTHING, Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.nodes import Nodes

# A longer form gets a name, or running sums would grow quadratically.
SHORT_FORM = 8
_FEW_TERMS_TO_OPEN, _MOST_TERMS_TO_OPEN = 100, 20_000
_MOST_TERMS_IN_A_MIXTURE, _OVERLAP = 50_000, 4
_LONGEST_GAP_TO_LIFT = 64
_FEW_TERMS = 3

Products = list[tuple[mpq, Form]]


class Draft:
    """A form that changes in place, with the steps that changed it."""

    def __init__(self, form: Form) -> None:
        self.constant, self.terms = form.constant, dict(form.terms())
        self.steps: list[Step] = []

    @property
    def form(self) -> Form:
        return Form.from_terms(self.constant, self.terms)

    def replace(self, variable: int, by: Form) -> None:
        terms = self.terms
        if factor := terms.pop(variable, None):
            self.constant += factor * by.constant
            for other, weight in by.terms():
                if total := terms.pop(other, ZERO) + factor * weight:
                    terms[other] = total


class Rewriter:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes, self._mixing_rows = nodes, 0
        self._lifts: dict[object, tuple[Step, Form]] = {}
        self._raises: dict[tuple[int, int], tuple[Step, int]] = {}

    def rewrite(
        self, form: Form, signals: Iterable[Products], wants_name: Callable[[Form], bool]
    ) -> tuple[Form, list[Step]]:
        """`signals` are a few neurons each, which the layer only ever reads together."""
        draft = Draft(form)
        for signal in signals:
            part = Draft(Form.combine(signal))
            self._join_twins(part, draft)
            if not self._lift_recurring(part, draft):
                self._lift_whole(part, draft, signal)
        self._join_twins(draft)
        self._open_sums(draft)
        self._open_mixture(draft)
        self._make_clips(draft)
        self._lift_recurring(draft)
        if draft.steps:
            form = draft.form
        if len(form.weights) > SHORT_FORM:
            form = self._named(form, draft.steps, wants_name)
        return form, draft.steps

    def _lift(self, node: int, moved: Form, *drafts: Draft, inner: bool = True) -> None:
        """z = max(A + S, B + S) − S, scaled and shifted so that equal nodes are found again."""
        key = node, moved.key, inner
        if key not in self._lifts:
            *sides, gap = self._nodes[node]
            sides = [side + moved for side in sides]
            plain = sides[0] if sides[1].weights else sides[1]
            scale = ONE / abs((sides[0].weights or sides[1].weights or (ONE,))[-1])
            moved = moved.scaled(ONE, -plain.constant)
            sides = [side.scaled(scale, -scale * plain.constant) for side in sides]
            (first, steps), (second, more) = (self._tidied(side, inner) for side in sides)
            lifted = Form.of(self._in_place_of(node, first, second, gap.scaled(scale)))
            step = "lift", node, moved.spelled(), str(scale), steps, more
            self._lifts[key] = step, lifted.scaled(ONE / scale) - moved
        step, replacement = self._lifts[key]
        for draft in drafts:
            draft.replace(node, replacement)
        drafts[-1].steps.append(step)

    def _in_place_of(self, node: int, first: Form, second: Form, gap: Form) -> int:
        """The new node has the old one's kink, so a user knows it by the same neuron."""
        new, origins = self._nodes.maximum(first, second, gap), self._nodes.origins
        origins[new] = min(origins[new], origins[node])
        return new

    def _tidied(self, side: Form, inner: bool) -> tuple[Form, Sequence[Step]]:
        if len(side.weights) < 2 or not inner:
            return side, ()
        draft = Draft(side)
        self._open_sums(draft)
        self._lift_recurring(draft, inner=False)
        return draft.form if draft.steps else side, draft.steps

    def _join_twins(self, *drafts: Draft) -> None:
        """relu(−Q) = relu(Q) − Q. Where nothing else reads Q, what is left is a multiple of |Q|."""
        terms, twins = drafts[0].terms, self._nodes.twins
        pairs = [(v, twins[v]) for v in twins.keys() & terms.keys() if twins[v] in terms]
        # Those that cancel go first, since they put Q's variables back.
        for _, older, newer in sorted((terms[a] != -terms[b], a, b) for a, b in pairs if a < b):
            if older not in terms or newer not in terms:
                continue
            side, share = self._nodes.relus[older], terms[newer]
            is_bent = terms[older] * share > ZERO and terms.keys().isdisjoint(side.variables)
            self._lift(newer, side, *drafts, inner=False)
            if is_bent and older in terms:
                self._lift(older, side.scaled(-share / terms[older]), *drafts, inner=False)

    def _lift_recurring(self, *drafts: Draft, inner: bool = True) -> bool:
        """From the newest node down, move into it the terms that cancel there, until none do."""
        terms, found = drafts[0].terms, False
        for node in sorted(terms, reverse=True) if len(terms) > 1 else ():
            if node not in terms or self._nodes.nodes[node] is None:
                continue
            if not (moved := self._cancelling(node, terms)):
                break
            self._lift(node, Form.from_terms(ZERO, moved), *drafts, inner=inner)
            found = True
        return found

    def _cancelling(self, node: int, terms: dict[int, mpq]) -> dict[int, mpq]:
        """Trained weights cancel in part, by chance. A lift would copy the node for each row."""
        moved, is_meant = {}, len(terms) <= _FEW_TERMS
        for variable, weight in self._kinked_terms(node, ONE):
            inside = self._kinked_terms(variable, weight) if self._is_absolute(variable) else ()
            for other, slope in [(variable, weight), *inside]:
                if other in terms and (share := terms[other] / terms[node]) * slope < ZERO:
                    moved[other] = share if abs(share) < abs(slope) else -slope
                    is_meant = is_meant or share == -slope
        return moved if is_meant else {}

    def _kinked_terms(self, node: int, factor: mpq) -> list[tuple[int, mpq]]:
        if node not in self._nodes.relus and not self._is_absolute(node):
            return []
        first, second, gap = self._nodes[node]
        sides = (first, second) if len(gap.weights) <= _LONGEST_GAP_TO_LIFT else ()
        return [(v, factor * weight) for side in sides for v, weight in side.terms()]

    def _is_absolute(self, variable: int) -> bool:
        node = self._nodes.nodes[variable]
        return (
            node is not None and node[0] is not node[1] and node[0].variables == node[1].variables
        )

    def _lift_whole(self, part: Draft, whole: Draft, neurons: Products) -> None:
        """A signal a + relu(G) is max(a, a + G), even where G does not show a.

        The ReLU is a neuron of its own and the latest. One that is inside a sum was only added.
        """
        bare = {form.variables[0] for _, form in neurons if len(form.weights) == 1}
        layers = {v: self._nodes.origins[v][0] for v in part.terms if v in self._nodes.relus}
        last = max(layers.values(), default=0)
        latest = [v for v, layer in layers.items() if layer == last]
        if len(latest) == 1 < len(part.terms) and (node := latest[0]) in bare:
            moved = {v: weight / part.terms[node] for v, weight in part.terms.items() if v != node}
            self._lift(node, Form.from_terms(ZERO, moved), whole)

    def _make_clips(self, draft: Draft) -> None:
        """ReLUs of one form whose slopes add up to a plateau become clips, which are bounded."""
        terms, relus = draft.terms, self._nodes.relus
        if len(terms) < 2 or not min(terms.values()) < ZERO < max(terms.values()):
            return
        short = (v for v in relus.keys() & terms.keys() if not relus[v].is_long)
        hinges = sorted((relus[v].key[1:], -relus[v].constant, v) for v in short)
        for (variables, weights), group in groupby(hinges, lambda hinge: hinge[0]):
            nodes = [node for _, _, node in group]
            if len(nodes) < 2 or not terms.keys() >= set(nodes):
                continue
            line = Form(ZERO, variables, weights)
            slope = terms.get(variables[-1], ZERO) / weights[-1]
            run = [line] if slope else []
            for node, weight in [(node, terms[node]) for node in nodes]:
                run, slope = [*run, Form.of(node)], slope + weight
                if not slope:
                    for lower, upper in zip(run[-2::-1], run[::-1], strict=False):
                        self._clip(lower, upper.variables[0], draft, lower is not line)
                    run = []

    def _clip(self, lower: Form, upper: int, draft: Draft, is_relu: bool) -> None:
        """With d > 0, relu(Q − d) is relu(relu(Q) − d), and so relu(Q) − min(relu(Q), d)."""
        if is_relu:
            step, raised = self._raised(lower.variables[0], upper)
            draft.replace(upper, Form.of(raised))
            draft.steps.append(step)
            upper = raised
        self._lift(upper, -lower, draft, inner=not is_relu)

    def _raised(self, lower: int, upper: int) -> tuple[Step, int]:
        if (lower, upper) not in self._raises:
            nodes = self._nodes
            drop = Form(nodes.relus[upper].constant - nodes.relus[lower].constant)
            side = Form.of(lower) + drop
            step = "raise", upper, int(nodes[upper][0].is_zero), drop.spelled()
            self._raises[lower, upper] = step, self._in_place_of(upper, NOTHING, side, side)
        return self._raises[lower, upper]

    def _open_sums(self, draft: Draft) -> None:
        """Names are dropped where their terms cancel, as in another basis."""
        sums = self._nodes.sums
        names = sorted(filter(sums.__contains__, draft.terms), reverse=True)
        lengths = [len(sums[name].weights) for name in names]
        if len(draft.terms) < 2 or not names or sum(lengths) > _MOST_TERMS_TO_OPEN:
            return
        most = max(len(draft.terms), SHORT_FORM)
        if len(names) == 1 and self._takes_away(draft, names[0]):
            most = lengths[0]
        elif 2 * max(lengths) > sum(lengths) + 2 * len(draft.terms) or (
            sum(lengths) > _FEW_TERMS_TO_OPEN and not self._may_shrink(draft, names, most)
        ):
            return
        opened = Draft(draft.form)
        for name in names:
            opened.replace(name, sums[name])
        if len(opened.terms) <= most:
            draft.constant, draft.terms = opened.constant, opened.terms
            draft.steps += [("open", name) for name in names]

    def start_layer(self, rows: Iterable[Form]) -> None:
        self._mixing_rows = sum(len(row.weights) >= 2 * SHORT_FORM for row in rows)

    def _open_mixture(self, draft: Draft) -> None:
        """Many names over the same few variables, as in a dense basis, are opened to the bottom.

        Only where few rows mix them: a trained layer would cost its width times more.
        """
        sums = self._nodes.sums
        if not self._mixing_rows:
            return
        pending = list(filter(sums.__contains__, draft.terms))
        if len(pending) <= max(SHORT_FORM, _OVERLAP * self._mixing_rows):
            return
        seen, total = set(draft.terms), 0
        for name in pending:
            new = set(sums[name].variables) - seen
            seen |= new
            pending += filter(sums.__contains__, new)
            if (total := total + len(sums[name].weights)) > _MOST_TERMS_IN_A_MIXTURE:
                return
        if _OVERLAP * (len(seen) - len(pending)) <= total:
            for name in sorted(pending, reverse=True):
                if name in draft.terms:
                    draft.replace(name, sums[name])
                    draft.steps.append(("open", name))

    def _takes_away(self, draft: Draft, name: int) -> bool:
        """Whether most of the other terms undo terms of the name, as a does in a + (b − a)."""
        inside, factor = self._nodes.sums[name], draft.terms[name]
        others = [(v, weight) for v, weight in draft.terms.items() if v != name]
        return 2 * sum(weight == -factor * inside.weight(v) for v, weight in others) > len(others)

    def _may_shrink(self, draft: Draft, names: list[int], most: int) -> bool:
        """Trained weights do not cancel, which a few variables show at a fraction of the cost."""
        parts = [(draft.terms[name], self._nodes.sums[name]) for name in names]
        if max(len(part.weights) for _, part in parts) <= most:
            read = set[int](draft.terms).union(*(part.variables for _, part in parts))
            if len(read.difference(names)) <= most:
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

    def _named(self, form: Form, steps: list[Step], wants_name: Callable[[Form], bool]) -> Form:
        """A few terms that lie deeper than the rest are a running state, and stay in sight."""
        depths = self._nodes.bends_in(form)
        places = np.flatnonzero(depths > np.sort(depths)[(len(depths) - 1) // 2]).tolist()
        if len(places) > SHORT_FORM // 2:
            places = []
        if not places and not wants_name(form):
            return form
        state, rest = form.parted(places)
        steps.append(("name", list(state.variables)))
        lead = rest.weights[-1]
        return state + Form.of(self._nodes.sum(rest.scaled(ONE / lead))).scaled(lead)
