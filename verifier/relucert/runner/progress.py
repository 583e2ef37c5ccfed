"""Progress bars on standard error. Short stages show none."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 2.0
# A log file keeps every update, where a terminal overwrites them.
_SECONDS_BETWEEN_LOG_LINES = 10.0


@contextmanager
def stage(name: str, total: int | None, shown: bool) -> Iterator[Callable[[], object]]:
    """Gives the function to call after each item."""
    if not shown:
        yield lambda: None
        return
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES
    with tqdm(desc=name, total=total, delay=_QUIET_SECONDS, mininterval=interval, unit="") as bar:
        yield bar.update
