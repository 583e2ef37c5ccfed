"""The one way to compile a loop with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F, **options: bool) -> F:
    """It releases the GIL. Where no folder for the cache is writable, each process compiles."""
    try:
        return cast(F, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:
        return cast(F, numba.njit(nogil=True, **options)(function))


def compiled_step(function: F) -> F:
    """Part of a compiled loop. It may make no array, and so need not count references."""
    return compiled(function, _nrt=False, forceinline=True)
