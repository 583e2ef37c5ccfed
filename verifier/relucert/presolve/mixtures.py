"""Two long sums that a layer carries in another basis, as a + b and a + 2b, taken apart again."""

from collections.abc import Iterator
from itertools import permutations

from gmpy2 import mpq

from relucert.model.form import Form
from relucert.model.rationals import ONE, ZERO
from relucert.presolve.drafts import SHORT_FORM, Change, Draft, opening, substitution
from relucert.presolve.nodes import Nodes

# By chance, the least ratio of two sums' weights is that of far fewer of their terms.
_ONE_TERM_IN = 8


class Mixtures:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        #: For each name that proved to be a mixture, the changes that put its parts in its place.
        self._changes: dict[int, tuple[Change, ...]] = {}

    def take_apart(self, draft: Draft, names: list[int]) -> None:
        for name, other in permutations(names, 2) if len(names) <= SHORT_FORM else ():
            if name not in self._changes and (changes := tuple(self._parted(name, other))):
                self._changes[name] = self._changes[other] = changes
        for name in filter(self._changes.__contains__, names):
            if name in draft.terms:
                draft.apply(*self._changes[name])

    def _parted(self, name: int, other: int) -> Iterator[Change]:
        nodes = self._nodes
        if not (nodes.origins[name][0] and nodes.origins[other][0]):
            return
        share, count = _held(nodes.sums[name], nodes.sums[other])
        if count < 2 or _ONE_TERM_IN * count < len(nodes.sums[other].weights):
            return
        change, first = self._without(name, other, share)
        yield change
        if share := _held(nodes.sums[other], nodes.sums[first])[0]:
            change, other = self._without(other, first, share)
            yield change
        short = (part for part in (first, other) if len(nodes.sums[part].weights) <= SHORT_FORM)
        yield from (opening(nodes, part) for part in short)

    def _without(self, name: int, other: int, share: mpq) -> tuple[Change, int]:
        """A name for what is left of one sum, once a share of the other is taken out."""
        sums, moved = self._nodes.sums, Form.of(other, -share)
        rest, inner = sums[name] - sums[other].scaled(share), [("open", other)]
        lead = rest.weights[-1]
        new = self._nodes.sum(rest.scaled(ONE / lead))
        step = "lift", name, moved.spelled(), str(ONE / lead), inner, inner
        return substitution(step, name, new, lead, moved), new


def _held(whole: Form, part: Form) -> tuple[mpq, int]:
    """The largest multiple of the part that leaves no weight negative, and the terms it ends."""
    ratios = []
    for variable, weight in part.terms():
        if weight < ZERO or (own := whole.weight(variable)) <= ZERO:
            return ZERO, 0
        ratios.append(own / weight)
    count = ratios.count(least := min(ratios))
    return (least, count) if count < len(whole.weights) else (ZERO, 0)
