"""What the runner asks of the work that it is given."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

#: The most queries that a job gets at once, unless its round says otherwise.
BATCH = 32


class Job(Protocol[R_co]):
    """Numbered queries. The job and its results must pickle."""

    def run(
        self, indices: Sequence[int], on_start: Callable[[int], object]
    ) -> Iterator[tuple[int, R_co]]:
        """A result for each index, in any order. A query's time starts with `on_start`."""

    def unknown(self, index: int, reason: str, seconds: float) -> R_co:
        """The result of a query that overran or lost its worker."""


class Records(Protocol[R]):
    """How a run's folder keeps results. It is read before there is a job."""

    def store(self, result: R) -> dict[str, Any] | None:
        """JSON values, or None for a result that a resumed run should try again."""

    def load(self, record: dict[str, Any]) -> R: ...
