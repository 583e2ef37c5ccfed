"""A layer's sums whose bends all add, such as distances, and the rows that compare them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from relucert.model.form import Form
from relucert.model.rationals import ZERO
from relucert.presolve.nodes import Nodes

_MOST_TRIED = 1000


class Totals:
    def __init__(self, nodes: Nodes, sums: list[Form]) -> None:
        """Each has the lead 1."""
        self._nodes, self._listed = nodes, sums

    def compare(self, form: Form, neurons: Sequence[Form]) -> bool:
        """Whether the form is a difference with a side in one of them, or holds such a side.

        The two may also be the only `neurons` that it reads, which a layer just copies.
        """
        if len(neurons) == 2 and len(self._sides(form)) == 2 and all(map(self._is_total, neurons)):
            return True
        if not self._readers:
            return False
        # A total with a linear part, which a name may hide, is loose until its hinges are turned.
        if min(form.weights) > ZERO and self._nodes.kinked.issuperset(form.variables):
            return form.key in self._holders
        return next(self._holding(form), None) is not None

    def _is_total(self, form: Form) -> bool:
        return [len(side) > 1 for side in self._sides(form)] == [True]

    def _sides(self, form: Form) -> list[set[int]]:
        """The bends that it adds and those that it takes away, if there are any."""
        sides, bends = defaultdict[bool, set[int]](set), self._nodes.bends
        for variable, weight in form.terms():
            if bends[variable]:
                sides[weight > ZERO].add(variable)
        return list(sides.values())

    def _holding(self, form: Form) -> Iterator[int]:
        """Those with a whole side of the form."""
        sides = self._sides(form)
        for side in sides if len(sides) == 2 else ():
            totals = min((self._readers.get(v, []) for v in side), key=len)
            yield from (k for k in totals[:_MOST_TRIED] if side <= self._totals[k][1])

    @cached_property
    def _distinct(self) -> dict[object, Form]:
        return {form.key: form for form in self._listed if len(form.weights) > 1}

    @cached_property
    def _holders(self) -> set[object]:
        found = {k for form in self._distinct.values() for k in self._holding(form)}
        return {self._totals[k][0] for k in found}

    @cached_property
    def _totals(self) -> list[tuple[object, set[int]]]:
        """The key and the bends of each."""
        each = ((key, self._sides(form)) for key, form in self._distinct.items())
        return [(key, sides[0]) for key, sides in each if len(sides) == 1]

    @cached_property
    def _readers(self) -> dict[int, list[int]]:
        readers = defaultdict(list)
        for k, (_, variables) in enumerate(self._totals):
            for variable in variables:
                readers[variable].append(k)
        return readers
