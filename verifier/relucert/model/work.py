"""A budget that counts work and not seconds, so that a run repeats exactly."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from relucert.model.deadline import Deadline

_BETWEEN_LOOKS_AT_THE_CLOCK = 5_000


class OutOfWorkError(Exception):
    """The budget is used up."""


class Work:
    """One unit is about one exact operation on a term."""

    def __init__(self, deadline: Deadline) -> None:
        self.deadline = deadline
        self.left = math.inf
        self._unclocked = 0.0

    @contextmanager
    def at_most(self, budget: float) -> Iterator[None]:
        """A budget of its own, which is not charged to the one in force."""
        before, self.left = self.left, budget
        try:
            yield
        finally:
            self.left = before

    def spend(self, amount: float) -> None:
        """Call it before the work. If the budget does not cover it, nothing is spent."""
        if amount > self.left:
            raise OutOfWorkError
        self.left -= amount
        self._unclocked += amount
        if self._unclocked > _BETWEEN_LOOKS_AT_THE_CLOCK:
            self._unclocked = 0
            self.deadline.check()
