"""A layer's sums that only add, such as distances, and the rows that compare them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from relucert.model.form import Form
from relucert.model.rationals import ZERO

_MOST_TRIED = 1000


class Totals:
    def __init__(self, sums: list[Form]) -> None:
        """Each has the lead 1."""
        self._listed = sums

    def compare(self, form: Form) -> bool:
        """Whether the form is a difference with a side in one of them, or holds such a side."""
        if not self._readers:
            return False
        if _only_adds(form):
            return form.key in self._holders
        return next(self._holding(form), None) is not None

    def _holding(self, form: Form) -> Iterator[int]:
        """Those with all variables that the form adds, or all that it takes away."""
        for is_added in (True, False):
            side = {v for v, weight in form.terms() if (weight > ZERO) == is_added}
            totals = min((self._readers.get(v, []) for v in side), key=len)
            yield from (k for k in totals[:_MOST_TRIED] if side <= self._totals[k][1])

    @cached_property
    def _holders(self) -> set[object]:
        differences = {form.key: form for form in self._listed if not _only_adds(form)}
        found = {k for form in differences.values() for k in self._holding(form)}
        return {self._totals[k][0] for k in found}

    @cached_property
    def _totals(self) -> list[tuple[object, frozenset[int]]]:
        """The key and the variables of each."""
        distinct = {form.key: form for form in self._listed if _only_adds(form)}
        return [(key, frozenset(form.variables)) for key, form in distinct.items()]

    @cached_property
    def _readers(self) -> dict[int, list[int]]:
        readers = defaultdict(list)
        for k, (_, variables) in enumerate(self._totals):
            for variable in variables:
                readers[variable].append(k)
        return readers


def _only_adds(form: Form) -> bool:
    return bool(min(form.weights) > ZERO)
