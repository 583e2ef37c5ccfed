"""Refuses work that will not fit in memory, before the machine runs out."""

import ctypes
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from relucert.model.errors import InputError

_RESERVE = 150 * 10**6
_SECONDS_BETWEEN_LOOKS = 0.1
# Growth that has slowed by less than this over a doubling of the work is taken to go on.
_STEADY = 0.8
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def used_and_free(*, here: bool = True) -> tuple[int, int]:
    """Bytes that this process holds, and that it can still take. If not `here`, that others can."""
    import psutil

    own = psutil.Process().memory_info()
    free = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        free.append(int(_CONTAINER_LIMIT.read_bytes()) - own.rss)
    if here and sys.platform == "linux":
        cap, _ = psutil.Process().rlimit(psutil.RLIMIT_DATA)
        free += [cap - own.data] * (cap != psutil.RLIM_INFINITY)
    return own.rss, min(free) - _RESERVE


def require_memory(what: str, more: float, remedy: str, *, here: bool = True) -> None:
    used, free = used_and_free(here=here)
    if more > free:
        amount = f"about {(used + more) / 1e9:.1f} GB of" if more else "more"
        room = f"{max(0, used + free) / 1e9:.1f} GB"
        raise InputError(f"{what} needs {amount} memory, and there is room for {room}; {remedy}")


def release_free_memory() -> None:
    """glibc keeps what millions of small objects held, unless it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


class MemoryWatch:
    """Looks at a long stage now and then. Steady growth is projected to the stage's end."""

    def __init__(self, what: str) -> None:
        self._what, self._last_look = what, time.monotonic()
        #: The share of the stage that was done and the bytes held, at each doubling of the share.
        self._marks: list[tuple[float, int]] = []

    def look(self, share: float = 0) -> None:
        if time.monotonic() - self._last_look < _SECONDS_BETWEEN_LOOKS:
            return
        self._last_look = time.monotonic()
        used, free = used_and_free()
        if share >= (2 * self._marks[-1][0] if self._marks else 0.02):
            self._marks.append((share, used))
        slopes = [(b - a) / (t - s) for (s, a), (t, b) in pairwise(self._marks[-3:])]
        is_steady = len(slopes) == 2 and _STEADY * slopes[0] <= slopes[1] <= slopes[0] / _STEADY
        if is_steady or free < 0:
            more = max(0, min(slopes, default=0) * (1 - share))
            require_memory(self._what, more, "use fewer samples, or a machine with more")
