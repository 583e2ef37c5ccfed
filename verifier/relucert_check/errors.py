"""How a check fails."""

import reprlib
import struct
import sys
from decimal import Context

from relucert_check.exact import Q


class CheckError(Exception):
    """The folder establishes nothing. The message names the file, the entry and the step."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)


def require_default_float_mode() -> None:
    """Outward rounding assumes subnormals, and rounding to nearest."""
    least, ulp = struct.unpack("<d", struct.pack("<Q", 1))[0], sys.float_info.epsilon
    require(
        least + least > 0 and 1 + ulp / 4 == 1 < 1 + 3 * ulp / 4,
        "this process flushes subnormal floats or does not round to nearest; "
        "call relucert.check, or run python -m relucert_check",
    )


class within:
    """Names the place in any failure inside."""

    def __init__(self, place: str) -> None:
        self.place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, CheckError):
            raise CheckError(f"{self.place}: {error}") from None


class _Shortened(reprlib.Repr):
    def repr_mpq(self, value: Q, level: int) -> str:
        """In the file, this was a bare decimal."""
        text = f"{Context(15).divide(int(value.numerator), int(value.denominator)).normalize():g}"
        text += ".0" * text.lstrip("-").isdigit()
        return text if Q(text) == value else f"about {text}"

    repr_Fraction = repr_mpq


def show(value: object) -> str:
    """A value from a file, made short and free of control characters."""
    return _Shortened().repr(value)
