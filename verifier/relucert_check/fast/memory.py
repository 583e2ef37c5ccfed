"""Stops a check before the machine runs out of memory. No verdict rests on this file."""

import math
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from relucert_check.errors import require

Item = TypeVar("Item")
RESERVE = 128e6
MANY_STEPS = 256
CGROUP = "/sys/fs/cgroup"


def _figure(file: str, label: str = "") -> float:
    """The number after a label in one of Linux's files, or NaN if there is none."""
    try:
        found = re.search(rf"^{label}\s*(\d+)( kB)?", Path(file).read_text("ascii"), re.MULTILINE)
    except (OSError, ValueError):
        return math.nan
    return int(found[1]) * (1024 if found[2] else 1) if found else math.nan


def used() -> float:
    return _figure("/proc/self/status", "VmData:")


def room() -> float:
    """What the machine, the container and `ulimit -d` still allow, in bytes."""
    rooms = (
        _figure("/proc/meminfo", "MemAvailable:"),
        _figure(f"{CGROUP}/memory.max") - _figure(f"{CGROUP}/memory.stat", "anon"),
        _figure("/proc/self/limits", "Max data size") - used(),
    )
    return min((x for x in rooms if not math.isnan(x)), default=math.inf)


def _shortage(more: float) -> str:
    """Empty if there is room for so many more bytes."""
    needed, free = (more + RESERVE) / 1e6, max(room(), 0) / 1e6
    return f"{needed:,.0f} MB more memory, and {free:,.0f} MB are free" if needed > free else ""


def require_room(more: float = 0) -> None:
    shortage = _shortage(more)
    require(not shortage, f"the check needs at least {shortage}")


def forecast(steps: Iterable[Item], count: int) -> Iterator[Item]:
    """Warns after an eighth of the steps, if the rest will not fit at the latest rate of growth.

    It does not stop the check, since the later steps may be cheaper.
    """
    start, stop, before = count // 16, count // 8, math.nan
    for done, step in enumerate(steps):
        if count >= MANY_STEPS and done == start:
            before = used()
        elif count >= MANY_STEPS and done == stop:
            rate = (used() - before) / (stop - start)
            if shortage := _shortage(rate * (count - stop)):
                print(f"warning: at this rate the check needs {shortage}", file=sys.stderr)
        yield step
