"""A time limit that long loops look at."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import TypeVar

from relucert.model.errors import InputError, UndecidedError

T = TypeVar("T")


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds = seconds
        self._start = time.monotonic()

    @classmethod
    def of(cls, timeout: float | None) -> "Deadline":
        """For a caller's `timeout`, where None is no limit."""
        if timeout is not None and not 0 < timeout < math.inf:
            raise InputError(f"--timeout must be a positive number of seconds, not {timeout}")
        return cls(timeout or math.inf)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def check(self) -> float:
        """The seconds that are left. With none left, the query is unknown."""
        left = self.seconds - self.elapsed
        if left <= 0:
            raise UndecidedError(timeout_reason(self.seconds))
        return left

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Inside the block, `check_time` looks at this deadline too."""
        token = _IN_FORCE.set((*_IN_FORCE.get(), self))
        try:
            yield
        finally:
            _IN_FORCE.reset(token)


_IN_FORCE: ContextVar[tuple[Deadline, ...]] = ContextVar("deadlines", default=())


def check_time() -> float:
    """The seconds left under every deadline in force. With none left, the query is unknown."""
    return min((deadline.check() for deadline in _IN_FORCE.get()), default=math.inf)


def watched(items: Iterable[T]) -> Iterator[T]:
    """The items of a long loop of short steps, with a look at the time every so often."""
    rest = iter(items)
    while batch := list(islice(rest, 256)):
        check_time()
        yield from batch


def timeout_reason(seconds: float) -> str:
    return f"timed out after {seconds:g} s"
