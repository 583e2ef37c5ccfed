"""A time limit that long loops look at."""

import math
import time

from relucert.model.errors import UndecidedError


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds = seconds
        self._start = time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def check(self) -> float:
        """The seconds that are left. With none left, the query is unknown."""
        left = self.seconds - self.elapsed
        if left <= 0:
            raise UndecidedError(timeout_reason(self.seconds))
        return left


def timeout_reason(seconds: float) -> str:
    return f"timed out after {seconds:g} s"
