"""Progress bars on standard error. Short stages show none."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 2.0
# A log file keeps every update, where a terminal overwrites them.
_SECONDS_BETWEEN_LOG_LINES = 10.0


@contextmanager
def stage(name: str, total: int | None, shown: bool) -> Iterator[Callable[[], object]]:
    """Gives the function to call after each item. With no total, only the time is shown."""
    if not shown:
        yield lambda: None
        return
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LOG_LINES
    layout = None if total is not None else "{desc}: {elapsed}"
    options = {"delay": _QUIET_SECONDS, "mininterval": interval, "miniters": 0, "unit": ""}
    with tqdm(desc=name, total=total, bar_format=layout, **options) as bar:
        is_over = threading.Event()

        def keep_time() -> None:
            """The clock runs on while one long item gives no tick."""
            while not is_over.wait(_QUIET_SECONDS / 2):
                bar.update(0)

        (clock := threading.Thread(target=keep_time, daemon=True)).start()
        try:
            yield bar.update
        finally:
            is_over.set()
            clock.join()
