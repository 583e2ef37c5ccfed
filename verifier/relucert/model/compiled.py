"""The one way to compile a loop with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

F = TypeVar("F", bound=Callable[..., Any])


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """numba's own first imports its whole compiler, which takes longer than a small proof."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(AttributeError, OSError):
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        return super().load_overload(signature, context)


def compiled(function: F, **options: bool) -> F:
    """It releases the GIL. Where no folder for the cache is writable, each process compiles."""
    dispatcher = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):
        dispatcher._cache = _QuickCache(function)
    return cast(F, dispatcher)


def compiled_step(function: F) -> F:
    """Part of a compiled loop. It may make no array, and so need not count references."""
    return compiled(function, _nrt=False, forceinline=True)


@compiled_step
def at(array: Any, index: int) -> Any:
    """For an index that is not negative. Testing for that would take as long as the rest."""
    return array[np.uint64(index)]


@compiled_step
def lesser(a: float, b: float) -> float:
    """One instruction, since unlike `min` it may drop a NaN."""
    return a if a < b else b
