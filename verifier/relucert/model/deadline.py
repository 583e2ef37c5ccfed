"""A time limit that long loops look at."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from copy import copy
from itertools import islice
from typing import TypeVar

from relucert.model.errors import InputError, UndecidedError

S = TypeVar("S")
T = TypeVar("T")


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds = seconds
        self._start = time.monotonic()

    @classmethod
    def of(cls, timeout: "float | Deadline | None") -> "Deadline":
        """For a caller's `timeout`: seconds, no limit, or a deadline that is already running."""
        if isinstance(timeout, Deadline):
            return timeout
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

    def read(self, reader: Callable[[S], T], source: S) -> T:
        """As `call`, but with a second at least: even "unknown" describes the input."""
        patient = copy(self)
        patient.seconds = max(self.seconds, 1.0)
        return patient.call(lambda: reader(source))

    def call(self, stage: Callable[[], T]) -> T:
        """The stage's value, or UndecidedError on time, even if the stage never looks at the clock.

        It runs in a thread. One that is given up ends at its next `check_time`, so it must write
        no file and call no solver: those belong in a runner's workers, which are killed.
        """
        if self.seconds == math.inf:
            return stage()
        own = copy(self)
        value: Future[T] = Future()

        def work() -> None:
            try:
                with own.in_force():
                    value.set_result(stage())
            except BaseException as error:
                value.set_exception(error)

        self.check()
        threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
        try:
            while not wait([value], min(self.check(), 1.0)).done:
                pass
        finally:
            own.seconds = 0
        return value.result()

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Inside the block, `check_time` looks at this deadline too."""
        token = _IN_FORCE.set((*_IN_FORCE.get(), self))
        try:
            yield
        finally:
            _IN_FORCE.reset(token)


#: What a `timeout` argument takes.
Timeout = float | Deadline | None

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
