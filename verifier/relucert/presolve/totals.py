"""A layer's sums that only add, such as distances, and the rows that compare them."""

from collections import defaultdict
from functools import cached_property

from relucert.model.form import Form
from relucert.model.rationals import ZERO


class Totals:
    def __init__(self, sums: list[Form]) -> None:
        """Each has the lead 1."""
        self._sums = sums

    def has_a_side_of(self, form: Form) -> bool:
        """Whether one of them has all variables that the form adds, or all that it takes away."""
        if not self._readers:
            return False
        for is_added in (True, False):
            side = {v for v, weight in form.terms() if (weight > ZERO) == is_added}
            if 0 < len(side) < len(form.weights):
                totals = min((self._readers.get(v, []) for v in side), key=len)
                if any(side.issubset(total.variables) for total in totals):
                    return True
        return False

    @cached_property
    def _readers(self) -> dict[int, list[Form]]:
        readers = defaultdict(list)
        for total in self._sums:
            for variable in total.variables if min(total.weights) > ZERO else ():
                readers[variable].append(total)
        return readers
