"""How a check fails."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager

from gmpy2 import mpfr, mpq


class CheckError(Exception):
    """The folder establishes nothing. The message names the file, the entry and the step."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)


@contextmanager
def within(place: str) -> Iterator[None]:
    """Names the place in any failure inside."""
    try:
        yield
    except CheckError as error:
        raise CheckError(f"{place}: {error}") from None


class _Shortened(reprlib.Repr):
    def repr_mpq(self, value: mpq, level: int) -> str:
        """In the file, this was a bare decimal."""
        text = f"{mpfr(value):.15g}"
        return text if mpq(text) == value else f"about {text}"


def show(value: object) -> str:
    """A value from a file, made short and free of control characters."""
    return _Shortened().repr(value)
