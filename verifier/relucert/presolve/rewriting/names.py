"""When a long sum gets a name, and when names are opened again."""

from collections.abc import Callable, Iterable
from functools import partial

from relucert.model.form import Form
from relucert.model.outcome import Step
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import (
    MANY_TERMS,
    MOST_TERMS_TO_OPEN,
    SHORT_FORM,
    Draft,
    opening,
    renaming,
)
from relucert.presolve.node_view import NodeView
from relucert.presolve.rewriting.hinges import Hinge

_MOST_TERMS_IN_A_ROW, _MOST_TERMS_IN_A_LAYER, _OVERLAP = 50_000, 2_000_000, 4


class Names:
    def __init__(self, nodes: NodeView) -> None:
        self._nodes, self._mixing_rows = nodes, 0
        self._opening = partial(opening, nodes)
        #: In this layer, the sets of names that proved to be no dense basis.
        self._unmixed: set[tuple[int, ...]] = set()
        self._mixed: set[int] = set()

    @property
    def knows_dense_basis(self) -> bool:
        return bool(self._mixed)

    def start_layer(self, mixing_rows: int) -> None:
        self._mixing_rows = mixing_rows
        self._unmixed.clear()

    def read_by(self, variables: Iterable[int]) -> set[int]:
        """The variables, with each name's own in its place."""
        nodes, read = self._nodes, set[int]()
        for variable in variables:
            if variable not in nodes.sums:
                read.add(variable)
            elif spelling := nodes.spelling(variable):
                read.update(spelling.terms.variables)
            else:
                read.update(nodes.side(variable).variables)
        return read

    def _names(self, draft: Draft) -> list[int]:
        if len(draft.terms) > MANY_TERMS and not draft.changes:
            return self._nodes.sums_in(draft.start)
        return list(filter(self._nodes.sums.__contains__, draft.terms))

    def bring_out_bent(self, draft: Draft) -> None:
        """A running sum may take in z one layer before the relu(−z) that makes it |z|."""
        nodes, terms = self._nodes, draft.terms
        if not 0 < len(names := self._names(draft)) <= SHORT_FORM // 2:
            return
        slopes = {v: hinge for hinge, v in zip(*nodes.hinges_among(terms), strict=True)}
        for name in names if slopes else ():
            if name not in terms or not terms.keys() >= set(slopes.values()):
                continue
            if len((side := nodes.side(name)).weights) > MANY_TERMS:
                continue
            bent = ((v, w, Hinge.of(nodes, slopes[v], v)) for v, w in side.terms() if v in slopes)
            moved = {
                v: -w
                for v, w, h in bent
                if terms[name] * w * terms[h.node] * (h.left + h.right) < ZERO
            }
            if len(moved) == len(side.weights):
                draft.apply(self._opening(name))
            elif moved and not nodes.is_affine(name):
                draft.apply(renaming(nodes, name, Form.from_terms(ZERO, moved)))

    def open_cancelling(self, draft: Draft) -> None:
        """Names are dropped where their terms cancel, as in another basis."""
        if len(draft.terms) < 2 or not (names := self._names(draft)):
            return
        most = max(len(draft.terms) - 1, SHORT_FORM)
        if len(names) > 1 and not self._nodes.may_shrink(draft.terms, most):
            return
        names.sort(reverse=True)
        lengths = [len(self._nodes.side(name).weights) for name in names]
        if sum(lengths) > MOST_TERMS_TO_OPEN:
            return
        if any(map(self._nodes.spelling, names)):
            return
        if len(names) == 1 and self._takes_away(draft, names[0]):
            most = lengths[0]
        elif 2 * max(lengths) > sum(lengths) + 2 * len(draft.terms) or (
            sum(lengths) > MANY_TERMS and not self._may_shrink(draft, names, most)
        ):
            return
        opened = Draft(draft.form)
        opened.apply(*map(self._opening, names))
        if len(opened.terms) <= most:
            draft.constant, draft.terms = opened.constant, opened.terms
            draft.changes += opened.changes

    def open_dense_basis(self, draft: Draft) -> None:
        """Many names over the same few variables, as in a dense basis, are opened to the bottom.

        A trained layer would cost its width times more. So either few rows must mix them, or
        they must be affine in the inputs, where intervals then become exact.
        """
        sums, side = self._nodes.sums, self._nodes.side
        if not self._mixing_rows:
            return
        pending = self._names(draft)
        if len(pending) <= SHORT_FORM or (names := tuple(pending)) in self._unmixed:
            return
        self._unmixed.add(names)
        most = _MOST_TERMS_IN_A_ROW
        if len(names) <= _OVERLAP * self._mixing_rows:
            if not all(map(self._nodes.is_affine, draft.terms)):
                return
            most = min(most, _MOST_TERMS_IN_A_LAYER // self._mixing_rows)
        seen, total = set(draft.terms), 0
        for name in pending:
            new = set(side(name).variables) - seen
            seen |= new
            pending += filter(sums.__contains__, new)
            if (total := total + len(side(name).weights)) > most:
                return
        if _OVERLAP * (len(seen) - len(pending)) <= total:
            self._unmixed.remove(names)
            self._mixed.update(name for name in names if not side(name).is_long)
            for name in sorted(pending, reverse=True):
                if name in draft.terms:
                    draft.apply(self._opening(name))

    def _takes_away(self, draft: Draft, name: int) -> bool:
        """Whether half of the other terms undo terms of the name, as a does in a + (b − a)."""
        inside, factor = self._nodes.side(name), draft.terms[name]
        others = [(v, weight) for v, weight in draft.terms.items() if v != name]
        return 2 * sum(weight == -factor * inside.weight(v) for v, weight in others) >= len(others)

    def _may_shrink(self, draft: Draft, names: list[int], most: int) -> bool:
        """Trained weights do not cancel, which a few variables show at a fraction of the cost."""
        parts = [(draft.terms[v], side) for v in names if (side := self._nodes.side(v)).weights]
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

    def named(
        self, form: Form, steps: list[Step], is_wanted: Callable[[], bool], spelled: Form | None
    ) -> Form:
        """A few terms that lie deeper than the rest are a running state, and stay in sight.

        `spelled` is the form before its curves were rewritten. A new clip is deep, but no state.
        """
        places = self._nodes.deeper_terms(spelled or form)
        if spelled:
            deep = set(map(spelled.variables.__getitem__, places)) - self._nodes.sums
            if deep.difference(form.variables):
                # The state was lifted.
                new = map(form.variables.__getitem__, self._nodes.deeper_terms(form))
                deep.update(v for v in new if self._is_maximum(v))
            places = [k for k, variable in enumerate(form.variables) if variable in deep]
        if len(places) > SHORT_FORM // 2 or all(self._is_curve(form.variables[k]) for k in places):
            places = []
        if not (places or is_wanted()):
            return form
        state, rest = form.parted(places)
        # What a dense basis opened will be opened again, and short links would each cost a step.
        if self._mixed and (mixed := self._mixed.intersection(rest.variables)):
            flat = Draft(rest)
            flat.apply(*map(self._opening, sorted(mixed, reverse=True)))
            if flat.terms and flat.terms.keys().isdisjoint(state.variables):
                rest, steps[len(steps) :] = flat.form, flat.steps
        return self.with_a_name(state, rest, steps)

    def _is_curve(self, variable: int) -> bool:
        """Whether it is a few bends of one input. Its like may be shallower, by the hull's ends."""
        nodes, read = self._nodes, [variable]
        if variable not in nodes.kinked or not nodes.is_bend(variable):
            return False
        for node in read:
            if node in nodes.sums or len(read) > SHORT_FORM:
                return False
            if nodes.is_node(node):
                read += {v for side in nodes[node][:2] for v in side.variables}.difference(read)
        return sum(not nodes.is_node(v) for v in read) == 1

    def _is_maximum(self, variable: int) -> bool:
        """Whether it is a maximum of two different things, and so no piece of a curve."""
        nodes = self._nodes
        return nodes.is_plain_maximum(variable) and all(f.weights for f in nodes[variable][:2])

    def with_a_name(self, state: Form, rest: Form, steps: list[Step]) -> Form:
        """Their sum, with a name for the rest, which has no constant."""
        steps.append(("name", list(state.variables)))
        lead = rest.weights[-1]
        return state + Form.of(self._nodes.sum(rest.scaled(ONE / lead)), lead)
