"""A layer's sums that only add, such as distances, and the rows that compare them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from relucert.model.form import Form
from relucert.model.rationals import ZERO


class Totals:
    def __init__(self, sums: list[Form]) -> None:
        """Each has the lead 1."""
        self._sums = sums

    def compare(self, form: Form) -> bool:
        """Whether the form is a difference with a side in one of them, or holds such a side."""
        if not self._readers:
            return False
        return form.key in self._holders if _only_adds(form) else any(self._holding(form))

    def _holding(self, form: Form) -> Iterator[Form]:
        """Those with all variables that the form adds, or all that it takes away."""
        for is_added in (True, False):
            side = {v for v, weight in form.terms() if (weight > ZERO) == is_added}
            totals = min((self._readers.get(v, []) for v in side), key=len)
            yield from (total for total in totals if side.issubset(total.variables))

    @cached_property
    def _holders(self) -> set[object]:
        differences = (form for form in self._sums if not _only_adds(form))
        return {total.key for form in differences for total in self._holding(form)}

    @cached_property
    def _readers(self) -> dict[int, list[Form]]:
        readers = defaultdict(list)
        for total in filter(_only_adds, self._sums):
            for variable in total.variables:
                readers[variable].append(total)
        return readers


def _only_adds(form: Form) -> bool:
    return bool(min(form.weights) > ZERO)
