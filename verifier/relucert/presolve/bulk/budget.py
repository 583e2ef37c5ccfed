"""When to give a layer up, because its rows take too many different steps. Costs are in rows."""

from collections.abc import Callable

from relucert.presolve.bulk.forms import UnsuitedError

#: One try of the rewriter on a cohort takes about as long as so many rows by themselves.
_FOR_A_TRY, _FOR_A_VARIABLE = 16, 2.5
_LEAST_SHARE, _USUAL_NODES = 1 / 8, 6
#: So much may be spent on splitting cohorts before any is done.
_ADVANCE = 1 / 3


class Budget:
    """A layer may cost what it would row by row. After a failure, the next may cost half."""

    def __init__(self, look: Callable[[], None]) -> None:
        self._look, self._share, self._allowed, self._spent = look, 1.0, 0.0, 0.0

    def start(self, rows: int) -> None:
        self._allowed, self._spent = self._share * rows, 0.0

    def earn(self, rows: int, nodes_of_each: int) -> None:
        """A row that makes many nodes would take as long as several."""
        self._allowed += rows * max(nodes_of_each - _USUAL_NODES, 0)

    def spend(self, variables: int, share_left: float) -> None:
        self._look()
        self._spent += _FOR_A_TRY + _FOR_A_VARIABLE * variables
        if share_left and self._spent > self._allowed * min(_ADVANCE + 1 - share_left, 1):
            raise UnsuitedError

    def end(self, has_served: bool) -> None:
        self._share = min(2 * self._share, 1) if has_served else max(self._share / 2, _LEAST_SHARE)
