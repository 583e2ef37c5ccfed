"""Long sums that a layer carries in another basis, such as a + b and a + 2b, taken apart again."""

from itertools import combinations, permutations

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ZERO
from relucert.presolve.drafts import SHORT_FORM, Change, Draft, opening, renaming
from relucert.presolve.node_view import NodeView

# By chance, the least ratio of two sums' weights is that of far fewer of their terms.
_ONE_TERM_IN = 8
_MOST_NAMES = 16


class Mixtures:
    def __init__(self, nodes: NodeView) -> None:
        self._nodes = nodes
        #: For each name that proved to be a mixture, the change that takes a part out of it.
        self._changes: dict[int, Change] = {}
        self._parts: set[int] = set()

    def __bool__(self) -> bool:
        return bool(self._changes)

    def take_apart(self, draft: Draft, names: list[int]) -> None:
        """As in Euclid's algorithm, one name is taken out of another while any fits."""
        sums, side, changes = self._nodes.sums, self._nodes.side, self._changes
        while (name := self._mixture_among(names)) is not None:
            draft.apply(changes[name])
            names = list(filter(sums.__contains__, draft.terms))
        short = [name for name in names if len(side(name).weights) <= 2 * SHORT_FORM]
        for pair in combinations(short, 2) if len(names) <= _MOST_NAMES else ():
            if draft.terms.keys() >= set(pair) and self._cancel(draft, *pair):
                draft.apply(*(opening(self._nodes, name) for name in pair))
        for name in self._parts.intersection(draft.terms):
            if len(side(name).weights) <= SHORT_FORM:
                draft.apply(opening(self._nodes, name))

    def _cancel(self, draft: Draft, name: int, other: int) -> bool:
        """Whether a term drops out of two mixtures whose parts are too alike to be told apart."""
        first, second = self._nodes.side(name), self._nodes.side(other)
        if first.variables != second.variables or not self._nodes.layer(name):
            return False
        ratio = -draft.terms[other] / draft.terms[name]
        return any(a == ratio * b for a, b in zip(first.weights, second.weights, strict=True))

    def _mixture_among(self, names: list[int]) -> int | None:
        if known := self._changes.keys() & names:
            return max(known)
        side, layer = self._nodes.side, self._nodes.layer
        carried = list(filter(layer, names)) if len(names) <= _MOST_NAMES else []
        for name, other in permutations(carried, 2):
            # The step would open a term of its own in the other name, too.
            if not side(name).weight(other) and (share := _share(side(name), side(other))):
                self._changes[name] = self._without(name, other, share)
                return name
        return None

    def _without(self, name: int, other: int, share: mpq) -> Change:
        side, moved = self._nodes.side, Form.of(other, -share)
        rest = side(name) - side(other).scaled(share)
        change, part = renaming(self._nodes, name, moved, rest, [("open", other)])
        self._parts.add(part)
        return change


def _share(whole: Form, part: Form) -> mpq:
    """The largest multiple of the part that leaves no weight negative, if it ends many terms."""
    ratios = []
    for variable, weight in part.terms():
        if weight < ZERO or (own := whole.weight(variable)) <= ZERO:
            return ZERO
        ratios.append(own / weight)
    ended = ratios.count(least := min(ratios))
    is_meant = ended == len(ratios) or ended >= max(2, len(ratios) / _ONE_TERM_IN)
    return least if is_meant and ended < len(whole.weights) else ZERO
